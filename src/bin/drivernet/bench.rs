//! `drivernet bench`

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use drivernet::checkpoint::Tensors;
use drivernet::encoder::{ResNet3d, ResNet3dConfig};
use drivernet::frame::Picture;
use drivernet::kernels::{InstructionSet, KernelCall, on_workers, peak_operations, profile};
use drivernet::learn::{AdamW, cross_entropy};
use drivernet::model::Role;
use drivernet::nn::{Dropout, Init, Loader};
use drivernet::perception::{
    Cue, Presence, Tddfa, TddfaWidth, Yolo, Yolo11Scale, YoloLayout, YuNet, coco_classes,
};
use drivernet::pipeline::Tick;
use drivernet::readiness::{
    Aggregation, Batch, DriverNet, Features, Fusion, Inputs, Stream, Variant, WIDTH, WINDOW,
};
use drivernet::{Device, Monitor, Rig, Tensor, View};
use rand::SeedableRng;
use serde_json::json;

use crate::options::Options;
use crate::output::Output;
use crate::progress;

/// Measures latency on this device
///
/// Networks get seeded random weights, which take as long as trained ones, so no files are needed.
#[derive(clap::Args)]
pub struct Args {
    /// What to time [default: all but training]
    #[arg(value_name = "CASE")]
    cases: Vec<Case>,
    /// How long to time each case for
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u64).range(..=3600))]
    seconds: u64,
    /// List the time and rate of each layer, beside this machine's peak
    #[arg(long)]
    profile: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Case {
    /// One clip of 16 x 112 x 112 through the whole network
    #[value(name = "r3d_18")]
    R3d18,
    /// The same for mc3_18
    #[value(name = "mc3_18")]
    Mc318,
    /// 384 x 640, decoded, before suppression
    Yolo11nPose,
    /// 384 x 640, decoded, before suppression
    Yolo11n,
    /// 384 x 640, decoded, before suppression
    Yolov7Tiny,
    /// 384 x 640
    Yunet,
    /// One face through mb05
    #[value(name = "3ddfa")]
    Tddfa,
    /// One window through the paper's best variant, Conv1D + CF
    DriverNet,
    /// Three 720 x 480 frames of the demo's driver in and a decision out, through every network of --model
    Tick,
    /// A training step of Conv1D + CF on 32 windows
    TrainBlocks,
    /// A training step of r3d_18 on two clips
    #[value(name = "train-r3d_18")]
    TrainR3d18,
}

type Work = Box<dyn FnMut() -> drivernet::Result<()> + Send>;

pub fn run(args: &Args, options: &Options) -> Result<()> {
    let (mut output, device) = (options.results([])?, options.device()?);
    let usual: Vec<_> =
        Case::value_variants().iter().copied().take_while(|&case| case != Case::TrainBlocks).collect();
    if device.is_cpu() {
        progress::notice(&format!("{} threads, {}", rayon::current_num_threads(), InstructionSet::best()));
    }
    let mut rows = Vec::new();
    for case in if args.cases.is_empty() { &usual } else { &args.cases } {
        let mut work = if *case == Case::Tick { tick(options)? } else { network(*case, &device)? };
        let times = on_workers(|| measure(&mut work, &device, Duration::from_secs(args.seconds)))?;
        let [median, slowest] = [0.5, 0.99]
            .map(|share| times[((times.len() - 1) as f64 * share).round() as usize].as_secs_f64() * 1e3);
        let name = case.to_possible_value().unwrap_or_default().get_name().to_owned();
        if args.profile {
            layers(&name, &mut work, times.len().min(31), &mut output)?;
            continue;
        }
        output
            .record(&json!({ "case": name, "median_ms": median, "p99_ms": slowest, "runs": times.len() }))?;
        rows.push(vec![name, format!("{median:.2} ms"), format!("{slowest:.2} ms"), times.len().to_string()]);
    }
    if rows.is_empty() { Ok(()) } else { output.table(&["case", "median", "99th percentile", "runs"], rows) }
}

/// Each kernel call of the run that was quickest.
fn layers(case: &str, work: &mut Work, runs: usize, output: &mut Output) -> Result<()> {
    let run = |_| {
        let start = Instant::now();
        let (result, calls) = profile(&mut *work);
        result.map(|()| (start.elapsed(), calls))
    };
    let (runs, peak) =
        on_workers(|| ((0..runs).map(run).collect::<drivernet::Result<Vec<_>>>(), peak_operations() / 1e9));
    let (total, mut calls) = runs?.into_iter().min_by_key(|&(total, _)| total).unwrap_or_default();
    let time = total.saturating_sub(calls.iter().map(|call| call.time).sum());
    calls.push(KernelCall { name: "everything else".into(), operations: 0, time });

    let mut rows = Vec::new();
    for KernelCall { name, operations, time } in calls {
        let (ms, rate) = (time.as_secs_f64() * 1e3, operations as f64 / time.as_nanos().max(1) as f64);
        output
            .record(&json!({ "case": case, "layer": name, "ms": ms, "gflops": rate, "peak_gflops": peak }))?;
        rows.push(vec![
            name,
            format!("{ms:.3}"),
            format!("{rate:.0}"),
            format!("{:.0} %", 100.0 * rate / peak),
        ]);
    }
    output.text(&format!(
        "{case}: {total:.2?} at best; this machine's peak is {peak:.0} GFLOP/s, which Winograd can pass\n"
    ))?;
    output.table(&["layer", "ms", "GFLOP/s", "of peak"], rows)
}

/// The time of each run after two to warm up, sorted.
fn measure(work: &mut Work, device: &Device, length: Duration) -> drivernet::Result<Vec<Duration>> {
    let mut once = || {
        let start = Instant::now();
        work()?;
        device.synchronize()?;
        Ok::<_, drivernet::Error>(start.elapsed())
    };
    once().and_then(|_| once())?;
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || start.elapsed() < length {
        times.push(once()?);
    }
    times.sort();
    Ok(times)
}

fn network(case: Case, device: &Device) -> drivernet::Result<Work> {
    let none = Tensors::new();
    let loader = Loader::new(&none, device).or_random(0);
    let loader =
        if matches!(case, Case::TrainBlocks | Case::TrainR3d18) { loader.training("") } else { loader };
    let params = &loader.root();
    let noise = |shape: &[usize]| {
        Loader::new(&none, device).or_random(1).root().get("input", shape, Init::Uniform(1.0))
    };
    let windows = |count: usize| -> drivernet::Result<_> {
        let [body, head, hands] =
            Stream::ALL.map(|stream| noise(&[count, WINDOW, Inputs::Paper.width(stream)]));
        let batch = Batch {
            encodings: Some(noise(&[count, WINDOW, 3, WIDTH])?),
            streams: Some([body?, head?, hands?]),
        };
        Ok((
            DriverNet::load(params, Variant::Fused(Aggregation::Conv1d, Features::PAPER, Fusion::Cf))?,
            batch,
        ))
    };
    let clips = |config, count| {
        Ok::<_, drivernet::Error>((ResNet3d::load(params, &config)?, noise(&[count, 16, 112, 112, 3])?))
    };
    let yolo = |layout| -> drivernet::Result<Work> {
        let (yolo, picture) = (Yolo::load(params, &layout)?, noise(&[1, 384, 640, 3])?);
        Ok(Box::new(move || yolo.forward(&picture).map(drop)))
    };

    Ok(match case {
        Case::R3d18 | Case::Mc318 => {
            let (network, clip) = clips(
                if case == Case::R3d18 { ResNet3dConfig::r3d_18(400) } else { ResNet3dConfig::mc3_18(400) },
                1,
            )?;
            Box::new(move || network.logits(&clip).map(drop))
        }
        Case::Yolo11nPose => yolo(YoloLayout::yolo11(Yolo11Scale::N, vec!["person".into()], 17))?,
        Case::Yolo11n => yolo(YoloLayout::yolo11(Yolo11Scale::N, coco_classes(), 0))?,
        Case::Yolov7Tiny => yolo(YoloLayout::yolov7_tiny())?,
        Case::Yunet => {
            let (network, picture) = (YuNet::load(params)?, noise(&[1, 384, 640, 3])?);
            Box::new(move || network.forward(&picture).map(drop))
        }
        Case::Tddfa => {
            let (network, face) = (Tddfa::load(params, TddfaWidth::Mb05)?, noise(&[1, 120, 120, 3])?);
            Box::new(move || network.forward(&face).map(drop))
        }
        Case::DriverNet | Case::Tick => {
            let (network, batch) = windows(1)?;
            Box::new(move || network.log_odds(&batch).map(drop))
        }
        Case::TrainBlocks => {
            let ((network, batch), mut rng) = (windows(32)?, rand_chacha::ChaCha8Rng::seed_from_u64(0));
            training_step(&loader, move || network.forward(&batch, &mut Dropout::On(&mut rng)))?
        }
        Case::TrainR3d18 => {
            let (network, clips) = clips(ResNet3dConfig::r3d_18(2), 2)?;
            training_step(&loader, move || network.logits(&clips))?
        }
    })
}

/// Forward, loss, backward and AdamW.
fn training_step(
    loader: &Loader,
    mut logits: impl FnMut() -> drivernet::Result<Tensor> + Send + 'static,
) -> drivernet::Result<Work> {
    let mut optimiser = AdamW::new(loader.variables(), 0.01)?;
    Ok(Box::new(move || {
        let logits = logits()?;
        let classes: Vec<_> = (0..logits.dim(0)?).map(|index| index % 2).collect();
        // So slow a rate that the loss never reaches zero, where gradients would be subnormal.
        optimiser.step(&cross_entropy(&logits, &classes, &[1.0; 2])?.backward()?, 1e-7)
    }))
}

/// One tick a call, round and round a second of the demo.
fn tick(options: &Options) -> Result<Work> {
    let second = |view| -> drivernet::Result<Vec<Picture>> {
        let shots = crate::demo::recording(view)?.ticks(Default::default()).take(10);
        shots.map(|shot| Ok(shot?.frame()?.to_picture().shrunk(720, 480))).collect()
    };
    let (model, pictures) =
        (options.model()?, View::ALL.map(second).into_iter().collect::<Result<Vec<_>, _>>()?);
    let (mut monitor, mut tick) = (Monitor::new(model.clone(), Rig::new(View::ALL))?, Tick(0));
    let mut step = move || -> drivernet::Result<_> {
        tick = tick.next();
        View::ALL.into_iter().zip(&pictures).try_fold(Vec::new(), |_, (view, pictures)| {
            monitor.push(view, &pictures[tick.0 as usize % pictures.len()].as_frame(tick.time()))
        })
    };

    let decision = (0..=WINDOW).try_fold(Vec::new(), |_, _| step())?.pop();
    let needs = [(Role::Head, Cue::Head), (Role::Eyes, Cue::Eyes), (Role::Objects, Cue::Objects)];
    let all_ran = decision.is_some_and(|decision| {
        decision.readiness.is_some()
            && decision.observations.iter().filter(|(_, seen)| seen.driver == Presence::Present).count() == 3
            && needs
                .iter()
                .all(|(role, cue)| model.bundle().network(*role).is_none() || !decision.unseen.contains(cue))
    });
    ensure!(
        all_ran,
        "not every network ran: this model does not see the demo's driver with all three cameras"
    );
    Ok(Box::new(move || step().map(drop)))
}
