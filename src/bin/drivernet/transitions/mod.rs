//! `drivernet transitions`

mod features;
mod job;
mod zero_shot;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use clap::ValueEnum;
use drivernet::transitions::{self, ModelKind, Progress, Protocol, Recipe, Task, Video};

use self::job::Job;
use crate::data::CacheArgs;
use crate::options::{Options, one_of};
use crate::progress;

/// Predicts handovers and takeovers from vehicle signals: the BATON benchmark
///
/// PATH is a folder of BATON's routes, a folder of CSV logs such as OpenLKA's, or one of either. A
/// route that cannot be read is named, the rest carry on, and the exit code is 1.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Lists every handover and takeover
    Events { path: PathBuf },
    /// Lists a task's labelled windows, or writes all of BATON's tables
    Samples {
        path: PathBuf,
        #[command(flatten)]
        protocol: ProtocolArgs,
        /// Write the routes, events, actions, samples of every task and splits into this folder
        #[arg(long, value_name = "DIR")]
        tables: Option<PathBuf>,
    },
    /// Encodes each route's videos, and writes their features into its folder as a stream
    ///
    /// A route that already has that stream is left as it is, so the same command carries on.
    Features(features::Args),
    /// Trains a predictor, writes it to -o, and measures it on the test routes
    Train(TrainArgs),
    /// Measures the predictor --model on the routes that it was not fitted on
    Eval {
        #[command(flatten)]
        data: DataArgs,
        /// Measure only the test routes of this split file
        #[arg(long, value_name = "FILE.json")]
        split: Option<PathBuf>,
    },
    /// Scores a window every half second with the predictor --model
    Predict(DataArgs),
    /// Sends a draw of samples to a vision-language model on your --server, and measures its replies
    ///
    /// Replies are kept in the cache, so the same command carries on. The variable DRIVERNET_API_KEY
    /// is sent as the key, if it is set.
    ZeroShot(zero_shot::Args),
}

#[derive(Clone, Copy, ValueEnum)]
enum TaskName {
    /// Task 1: which of seven things the car is doing
    #[value(alias = "1")]
    Action,
    /// Task 2: the driver is about to engage the automation
    #[value(alias = "2")]
    Handover,
    /// Task 3-D: they are about to take over
    #[value(aliases = ["3", "3-d"])]
    Takeover,
    /// Task 3-A: the same, before they touch a control
    #[value(alias = "3-a")]
    Anticipation,
}

#[derive(clap::Args)]
pub struct ProtocolArgs {
    /// What to predict
    #[arg(long, default_value = "takeover", ignore_case = true)]
    task: TaskName,
    /// How far ahead, in seconds
    #[arg(long, value_name = "SECONDS", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=30))]
    horizon: u8,
    /// Let models read the signals that give the label away
    #[arg(long)]
    allow_leaks: bool,
}

#[derive(clap::Args)]
pub struct DataArgs {
    path: PathBuf,
    /// One of BATON's sample tables, to use in place of samples made here
    #[arg(long, value_name = "FILE")]
    samples: Option<PathBuf>,
    /// The bundle that watches cabin videos, for the stream `cabin` [default: the embedded one]
    #[arg(long, value_name = "FILE")]
    cabin_model: Option<PathBuf>,
    #[command(flatten)]
    cache: CacheArgs,
}

#[derive(clap::Args)]
pub struct TrainArgs {
    #[command(flatten)]
    data: DataArgs,
    #[command(flatten)]
    protocol: ProtocolArgs,
    /// The model
    #[arg(long, default_value = "trees", value_parser = one_of(&ModelKind::ALL))]
    kind: ModelKind,
    /// How far back logistic, trees and lcat look, up to 120 [default: 5, or 60 for lcat]
    #[arg(long, value_name = "SECONDS")]
    window: Option<usize>,
    /// cross-driver, cross-vehicle, temporal, random, or one of BATON's split files
    #[arg(long, default_value = "cross-driver")]
    split: PathBuf,
    /// Also read each route's NAME.csv of features; `cabin` is pose and readiness from dcamera.mp4
    #[arg(long = "stream", value_name = "NAME")]
    streams: Vec<String>,
    /// Train once for each, and give the mean and deviation. The first is the one that is written
    #[arg(long, value_delimiter = ',', default_value = "42")]
    seeds: Vec<u64>,
    /// Of a network
    #[arg(long, default_value_t = Recipe::default().width)]
    width: usize,
    /// The most passes over the data
    #[arg(long, default_value_t = Recipe::default().schedule.epochs)]
    epochs: usize,
    /// Windows in a step
    #[arg(long, default_value_t = Recipe::default().schedule.batch_size)]
    batch_size: usize,
    /// The highest learning rate
    #[arg(long, default_value_t = Recipe::default().schedule.rate)]
    learning_rate: f64,
}

impl ProtocolArgs {
    fn protocol(&self) -> Protocol {
        let task = [Task::Action, Task::Handover, Task::Takeover, Task::Anticipation][self.task as usize];
        Protocol { task, horizon_s: self.horizon, leak_safe: !self.allow_leaks }
    }
}

pub fn run(command: &Command, options: &Options) -> Result<()> {
    let (path, others) = match command {
        Command::Events { path } | Command::Samples { path, .. } => (path, vec![]),
        Command::Features(args) => (&args.path, vec![args.encoder.as_ref()]),
        Command::Train(TrainArgs { data, split, .. }) => {
            (&data.path, vec![data.samples.as_ref(), data.cabin_model.as_ref(), Some(split)])
        }
        Command::Eval { data, split } => {
            (&data.path, vec![data.samples.as_ref(), data.cabin_model.as_ref(), split.as_ref()])
        }
        Command::ZeroShot(args) => (&args.data.path, vec![args.data.samples.as_ref(), args.split.as_ref()]),
        Command::Predict(data) => (&data.path, vec![data.samples.as_ref(), data.cabin_model.as_ref()]),
    };
    let files = transitions::find_routes(path)?;
    let inside = |folder: &Path| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let inputs: Vec<_> =
        files.iter().flat_map(|file| inside(&file.path).chain([file.path.clone()])).collect();
    // A log's videos are beside it.
    let videos: Vec<_> =
        files.iter().flat_map(|file| Video::ALL.map(|video| video.of(file))).flatten().collect();
    let mut output = options.results(inputs.iter().chain(&videos).chain(others.into_iter().flatten()))?;
    if let Command::Samples { tables: Some(folder), .. } = command {
        transitions::table_names()
            .try_for_each(|name| options.files.will_write("--tables", &folder.join(name)))?;
    }

    let (bar, bad) = (progress::bar("reading routes", files.len()), AtomicUsize::new(0));
    let asking = LazyLock::new(|| progress::bar("asking", 0));
    let report = |progress| match progress {
        Progress::Route if bar.position() + 1 == files.len() as u64 => bar.finish_and_clear(),
        Progress::Route => bar.inc(1),
        Progress::BadRoute(error) => {
            bad.fetch_add(1, Ordering::Relaxed);
            progress::failure(&error.into());
        }
        Progress::Epoch(epoch) => progress::notice(&format!(
            "epoch {}, loss {:.4}, merit on validation {:.4}",
            epoch.number, epoch.training_loss, -epoch.validation_loss
        )),
        Progress::Asked { done, total } if done == total => asking.finish_and_clear(),
        Progress::Asked { done, total } => {
            asking.set_length(total as u64);
            asking.set_position(done as u64);
        }
        Progress::Notice(text) => progress::notice(&text),
        _ => {}
    };
    let job = Job { files: &files, report: &report, options };
    let result = match command {
        Command::Events { .. } => job.events(&mut output),
        Command::Samples { tables: Some(folder), .. } => {
            Ok(transitions::write_tables(&files, folder, &report)?)
        }
        Command::Samples { protocol, .. } => job.samples(protocol.protocol(), &mut output),
        Command::Features(args) => features::run(args, &job, &mut output),
        Command::Train(args) => job.train(args),
        Command::Eval { data, split } => job.eval(data, split.as_deref(), &mut output),
        Command::Predict(data) => job.predict(data, &mut output),
        Command::ZeroShot(args) => zero_shot::run(args, &job, &mut output),
    };
    match bad.into_inner() {
        0 => result,
        1 if files.len() == 1 => Err(crate::AlreadySaid.into()),
        bad => result.and(Err(anyhow::anyhow!("{bad} of {} routes could not be read", files.len()))),
    }
}
