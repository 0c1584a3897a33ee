//! Streams of frozen video features. `tests/fixtures/video_encoders.py` makes the expected values.

use std::path::{Path, PathBuf};

use drivernet::checkpoint::Checkpoint;
use drivernet::encoder::{ResNet3d, ResNet3dConfig};
use drivernet::model::{Architecture, Network};
use drivernet::nn::Loader;
use drivernet::{Device, Frame, PixelFormat};
use serde_json::json;

use super::{Cue, write_cabin_videos, write_routes};
use crate::fake::y4m;
use crate::support::{assert_within, drivernet, fixture, flat, json, numbers, shared, unxz};

/// The script's picture, as RGB.
fn ramps(index: usize, (width, height): (usize, usize)) -> Vec<u8> {
    let value = |at: usize| {
        let (colour, x, y) = (at % 3, at / 3 % width, at / 3 / width);
        ((3 + colour) * x + (7 - 2 * colour) * y + (11 + 20 * colour) * index) as u8
    };
    (0..3 * width * height).map(value).collect()
}

/// A route of this many seconds from 100 s on, with no videos yet.
fn route(folder: &Path, seconds: u32) -> PathBuf {
    let route = folder.join("CAR/ab12/0001--a/route_0-1");
    std::fs::create_dir_all(&route).unwrap();
    let signals = format!("time_s,cc_latActive\n100,1\n{},1\n", 100 + seconds);
    std::fs::write(route.join("vehicle_dynamics.csv"), signals).unwrap();
    route
}

/// Each row's time, and its cells, with NaN for an empty one.
fn table(path: &Path) -> Vec<(f32, Vec<f32>)> {
    let row = |line: &str| {
        let mut cells =
            line.split(',').map(|cell| if cell.is_empty() { f32::NAN } else { cell.parse().unwrap() });
        (cells.next().unwrap(), cells.collect())
    };
    std::fs::read_to_string(path).unwrap().lines().skip(1).map(row).collect()
}

#[test]
fn vjepa_2_equals_transformers_and_sees_no_later_frame() {
    let folder = tempfile::tempdir().unwrap();
    let route = route(folder.path(), 9);
    // A folder of pictures is played at 30 a second, and the script's video has 8.
    let video = route.join("qcamera.mp4");
    std::fs::create_dir(&video).unwrap();
    for frame in 0..75usize {
        let path = video.join(format!("{frame:02}.png"));
        image::save_buffer(path, &ramps((8 * frame).div_ceil(30), (16, 16)), 16, 16, image::ColorType::Rgb8)
            .unwrap();
    }
    let lines = drivernet!(
        "transitions",
        "features",
        folder.path(),
        "--encoder",
        fixture("encoders/vjepa2"),
        "--format",
        "jsonl"
    )
    .lines();
    let rows = table(&route.join("video.csv"));
    assert_eq!(Vec::from_iter(rows.iter().map(|row| row.0)), [100.0, 100.5, 101.0, 101.5, 102.0, 102.5]);
    let (road, cabin) = rows[4].1.split_at(28);
    assert_within("V-JEPA 2", road, &numbers(&json(&fixture("encoders/expected.json"))["vjepa2"]), |_| 1e-4);
    assert!(lines[0]["rows"] == 6 && cabin.len() == 28 && cabin.iter().all(|cell| cell.is_nan()));
}

#[test]
fn a_torchvision_checkpoint_gets_its_resize_and_centre_crop() {
    let tensors =
        Network::random(Architecture::Resnet3d(ResNet3dConfig::r3d_18(0).narrowed(1).as_encoder()), 0);
    let checkpoint = Checkpoint { tensors: tensors.unwrap().tensors().clone(), ..Checkpoint::default() };
    let config = ResNet3dConfig::recognise(&checkpoint).unwrap().narrowed(1).as_encoder();
    let loader = Loader::new(&checkpoint.tensors, &Device::Cpu);
    let network = loader.build(|params| ResNet3d::load(params, &config)).unwrap();
    let pixels = ramps(0, (526, 330));
    let picture = Frame::new(&pixels, PixelFormat::Rgb, (526, 330), Default::default()).unwrap().to_picture();
    let frame = Vec::from_iter(flat(&network.prepare(&picture).unwrap()).into_iter().step_by(401));
    assert_within(
        "the frame",
        &frame,
        &numbers(&json(&fixture("encoders/expected.json"))["r3d_18_frame"]),
        |_| 1e-3,
    );
}

#[test]
fn a_vjepa_2_that_does_not_fit_its_configuration_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(route(folder.path(), 1).join("qcamera.mp4"), y4m([(0, 0)])).unwrap();
    std::fs::copy(fixture("encoders/vjepa2/model.safetensors"), folder.path().join("model.safetensors"))
        .unwrap();
    for (key, value, cause) in [
        ("model_type", json!("vit"), "the model_type \"vit\""),
        ("num_attention_heads", json!(0), "not a network that can be built"),
        ("crop_size", json!(1 << 20), "not a network that can be built"),
        ("num_hidden_layers", json!(3), "16 missing"),
        ("patch_size", json!(8), "1 misshapen"),
    ] {
        let mut config = json(&fixture("encoders/vjepa2/config.json"));
        config[key] = value;
        std::fs::write(folder.path().join("config.json"), config.to_string()).unwrap();
        drivernet!("transitions", "features", folder.path(), "--encoder", folder.path())
            .assert_fails_with(&[cause]);
    }
}

#[test]
fn features_of_a_video_teach_a_predictor_and_replace_no_file() {
    let (folder, cache) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (routes, model) = (folder.path(), cache.path().join("model"));
    // No signal that a model may read holds the cue.
    write_routes(routes, 3, Cue::Withheld);
    write_cabin_videos(routes);
    let encode = |stream: &str| {
        let encoder = fixture("encoders/vjepa2");
        drivernet!(
            "transitions",
            "features",
            routes,
            "--encoder",
            encoder,
            "--videos",
            "cabin",
            "--stream",
            stream,
            "--format",
            "jsonl"
        )
    };
    let own = routes.join("CAR_0/0000/0001--a/route_0-1/video.csv");
    let (before, again) = (std::fs::read(&own).unwrap(), encode("video"));
    assert!(again.lines().is_empty() && again.err.contains("3 routes already have video.csv"), "{again:?}");
    assert_eq!(std::fs::read(&own).unwrap(), before);
    assert!(["radar", "Cabin", "../out"].iter().all(|name| encode(name).code == Some(2)));

    assert_eq!(encode("inside").lines().len(), 3);
    let figures = drivernet!(
        "transitions",
        "train",
        routes,
        "--stream",
        "inside",
        "--cache",
        cache.path(),
        "-o",
        model,
        "--format",
        "jsonl"
    )
    .lines();
    assert!(figures[0]["sample_auprc"].as_f64() > Some(0.95), "{figures:?}");
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES, and downloads SigLIP"]
fn real_footage_goes_through_a_resnet_checkpoint_and_each_models_own_encoder() {
    let folder = tempfile::tempdir().unwrap();
    let (route, checkpoint) = (route(folder.path(), 1), folder.path().join("r3d_18.pth"));
    std::fs::copy(shared("data/clips/side-phone-call.mp4"), route.join("dcamera.mp4")).unwrap();
    std::fs::write(&checkpoint, unxz(&shared("reference/video-resnet/r3d_18.pth.xz"))).unwrap();
    for (name, option, encoder, width) in [
        ("r3d", "--encoder", &*checkpoint, 512),
        ("own", "--model", Path::new("embedded"), 256),
        ("siglip", "--model", Path::new("large"), 768),
    ] {
        drivernet!(
            "transitions",
            "features",
            route,
            option,
            encoder,
            "--videos",
            "cabin",
            "--stream",
            name,
            "--format",
            "jsonl"
        )
        .lines();
        let rows = table(&route.join(format!("{name}.csv")));
        assert!(rows.len() == 3 && rows[0].1 != rows[2].1, "{name}");
        assert!(
            rows.iter().all(|(_, cells)| cells.len() == width && cells.iter().all(|cell| cell.is_finite()))
        );
    }
}
