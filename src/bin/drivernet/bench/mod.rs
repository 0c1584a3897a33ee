//! `drivernet bench`

mod cases;
mod check;
mod layers;
mod profile;
mod tick;

use std::time::{Duration, Instant};

use anyhow::Result;
use clap::ValueEnum;
use drivernet::checkpoint::Tensors;
use drivernet::kernels::{InstructionSet, is_gpu, working_for};
use drivernet::nn::{Init, Loader};
use drivernet::{Device, Precision, Tensor};
use serde_json::json;

use self::cases::Case;
use crate::options::Options;
use crate::progress;

/// Measures latency on this device, or checks its results
///
/// Networks get seeded random weights, which take as long as trained ones, so no files are needed.
#[derive(clap::Args)]
pub struct Args {
    /// What to run [default: all but training]
    #[arg(value_name = "CASE")]
    cases: Vec<Case>,
    /// How long to time each case for [default: 3, or three runs with --check]
    #[arg(long, value_parser = clap::value_parser!(u64).range(..=3600))]
    seconds: Option<u64>,
    /// The clips in a batch of r3d_18 or mc3_18
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=16))]
    clips: u8,
    /// The monitors that share one model in a tick. The time is for one tick of them all
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1024), conflicts_with_all = ["check", "profile"])]
    streams: u16,
    /// List the time and rate of each layer on the CPU, beside this machine's peak. On a GPU, or with
    /// --device emulated, count launches, allocations, copies and waits
    #[arg(long)]
    profile: bool,
    /// Hold each of the device's paths, in each precision, to the CPU's kernels. With no CASE, that
    /// is for every kind of layer too, and a step of training
    #[arg(long, conflicts_with = "profile")]
    check: bool,
}

/// One run of something, with its results.
type Work = Box<dyn FnMut() -> drivernet::Result<Vec<Tensor>> + Send>;

/// Where and how work is done.
#[derive(Clone)]
struct Target {
    device: Device,
    /// With none, a whole model takes its usual one, and a network by itself f32.
    precision: Option<Precision>,
}

impl Target {
    /// Whatever `stored` lacks is random, and the same on every target.
    fn loader<'a>(&self, stored: &'a Tensors) -> Loader<'a> {
        Loader::new(stored, &self.device).with_precision(self.precision.unwrap_or_default()).or_random(0)
    }

    fn noise(&self, shape: &[usize]) -> drivernet::Result<Tensor> {
        self.loader(&Tensors::new()).or_random(1).root().get("noise", shape, Init::Uniform(1.0))
    }

    /// The time of each run in milliseconds, after two to warm up, sorted.
    fn measure(&self, work: &mut Work, seconds: u64) -> drivernet::Result<Vec<f64>> {
        let mut once = || {
            let start = Instant::now();
            work()?;
            self.device.synchronize()?;
            Ok::<_, drivernet::Error>(start.elapsed().as_secs_f64() * 1e3)
        };
        working_for(&self.device, || {
            once().and_then(|_| once())?;
            let (start, mut times) = (Instant::now(), Vec::new());
            while times.len() < 3 || start.elapsed() < Duration::from_secs(seconds) {
                times.push(once()?);
            }
            times.sort_by(f64::total_cmp);
            Ok(times)
        })
    }
}

impl Args {
    /// Those that were named, or else those that come before `end`.
    fn cases_before(&self, end: Case) -> Vec<Case> {
        let usual = Case::value_variants().iter().copied().take_while(|&case| case != end);
        if self.cases.is_empty() { usual.collect() } else { self.cases.clone() }
    }
}

pub fn run(args: &Args, options: &Options) -> Result<()> {
    let target = Target { device: options.device()?, precision: options.precision };
    let mut output = options.results([])?;
    if !is_gpu(&target.device) {
        progress::notice(&format!("{} threads, {}", rayon::current_num_threads(), InstructionSet::best()));
    }
    if args.check {
        return check::run(args, &target.device, options, &mut output);
    }

    let mut rows = Vec::new();
    for case in args.cases_before(Case::TrainBlocks) {
        let (name, mut work) = (case.name(), case.work(&target, args, options)?);
        if args.profile && is_gpu(&target.device) {
            profile::show_costs(&name, &mut work, &mut output)?;
            continue;
        }
        let times = target.measure(&mut work, args.seconds.unwrap_or(3))?;
        if args.profile {
            profile::show(&name, &mut work, times.len().min(31), &mut output)?;
            continue;
        }
        let [median, slowest] =
            [0.5, 0.99].map(|share| times[((times.len() - 1) as f64 * share).round() as usize]);
        output
            .record(&json!({ "case": name, "median_ms": median, "p99_ms": slowest, "runs": times.len() }))?;
        rows.push(vec![name, format!("{median:.2} ms"), format!("{slowest:.2} ms"), times.len().to_string()]);
    }
    if rows.is_empty() { Ok(()) } else { output.table(&["case", "median", "99th percentile", "runs"], rows) }
}
