//! Each whole network, the paper's nine variants, and a tick, on every enabled device.

mod support;

use std::time::Duration;

use criterion::{BenchmarkId, Criterion};
use drivernet::checkpoint::Tensors;
use drivernet::encoder::{ResNet3d, ResNet3dConfig};
use drivernet::frame::Picture;
use drivernet::model::Bundle;
use drivernet::nn::Loader;
use drivernet::perception::{Tddfa, TddfaWidth, Yolo, Yolo11Scale, YoloLayout, YuNet};
use drivernet::readiness::{Batch, DriverNet, Inputs, Stream, Variant, WIDTH, WINDOW};
use drivernet::video::Recording;
use drivernet::{Device, Model, Monitor, Result, Rig, View};

use self::support::{noise, time};

fn published(criterion: &mut Criterion, name: &str, device: &Device) -> Result<()> {
    let (mut group, none) = (criterion.benchmark_group(name), Tensors::new());
    let loader = Loader::new(&none, device).or_random(0);
    let params = &loader.root();
    let (clip, picture, face) = (
        noise(&[1, 16, 112, 112, 3], device)?,
        noise(&[1, 384, 640, 3], device)?,
        noise(&[1, 120, 120, 3], device)?,
    );
    for config in [ResNet3dConfig::r3d_18(400), ResNet3dConfig::mc3_18(400)] {
        let network = ResNet3d::load(params, &config)?;
        group.bench_function(config.name(), |bencher| time(bencher, device, || network.logits(&clip)));
    }
    for layout in [YoloLayout::yolo11(Yolo11Scale::N, vec!["person".into()], 17), YoloLayout::yolov7_tiny()] {
        let network = Yolo::load(params, &layout)?;
        group.bench_function(&layout.name, |bencher| time(bencher, device, || network.forward(&picture)));
    }
    let (faces, heads) = (YuNet::load(params)?, Tddfa::load(params, TddfaWidth::Mb05)?);
    group.bench_function("yunet", |bencher| time(bencher, device, || faces.forward(&picture)));
    group.bench_function("3ddfa", |bencher| time(bencher, device, || heads.forward(&face)));

    let [body, head, hands] =
        Stream::ALL.map(|stream| noise(&[1, WINDOW, Inputs::Paper.width(stream)], device));
    let window = Batch {
        encodings: Some(noise(&[1, WINDOW, 3, WIDTH], device)?),
        streams: Some([body?, head?, hands?]),
    };
    for variant in Variant::table_3() {
        let network = DriverNet::load(params, variant)?;
        group.bench_function(BenchmarkId::new("driver-net", variant), |bencher| {
            time(bencher, device, || network.log_odds(&window))
        });
    }
    Ok(())
}

/// Round and round the demo, through the embedded bundle.
fn tick(criterion: &mut Criterion, name: &str, device: &Device) -> Result<()> {
    let pictures = |view| -> Result<Vec<Picture>> {
        let recording = Recording::open(format!("{}/weights/demo/{view}.mp4", env!("CARGO_MANIFEST_DIR")))?;
        recording.shots(|_| true).map(|shot| Ok(shot?.frame()?.to_picture())).collect()
    };
    let cameras = View::ALL.map(pictures).into_iter().collect::<Result<Vec<_>>>()?;
    let (mut monitor, mut tick) =
        (Monitor::new(Model::new(Bundle::embedded()?, device)?, Rig::new(View::ALL))?, 0);
    let mut step = || {
        tick += 1;
        let time = Duration::from_millis(100 * tick as u64);
        View::ALL.into_iter().zip(&cameras).try_for_each(|(view, pictures)| {
            monitor.push(view, &pictures[tick % pictures.len()].as_frame(time)).map(drop)
        })
    };
    criterion.bench_function(&format!("{name}/tick"), |bencher| time(bencher, device, &mut step));
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    support::run(&[published, tick])
}
