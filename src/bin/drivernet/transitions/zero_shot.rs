//! `drivernet transitions zero-shot`

use std::path::PathBuf;

use anyhow::Result;
use drivernet::transitions::{Server, Video, ZeroShot};

use super::job::{Job, SplitSource, keys, show};
use super::{DataArgs, ProtocolArgs};
use crate::options::one_of;
use crate::output::{Output, list};
use crate::progress;

const KEY_VARIABLE: &str = "DRIVERNET_API_KEY";

#[derive(clap::Args)]
#[command(mut_arg("cabin_model", |arg| arg.hide(true)))]
pub struct Args {
    #[command(flatten)]
    pub data: DataArgs,
    #[command(flatten)]
    protocol: ProtocolArgs,
    /// The base of an OpenAI-compatible API, such as http://localhost:8080/v1. Frames are sent there
    #[arg(long, value_name = "URL")]
    server: String,
    /// The server's name for its model
    #[arg(long, value_name = "NAME")]
    server_model: String,
    /// The videos to send three frames of
    #[arg(long, value_delimiter = ',', default_value = "road,cabin", value_parser = one_of(&Video::ALL))]
    videos: Vec<Video>,
    /// Also send the signals that the task may read, as text
    #[arg(long)]
    with_signals: bool,
    /// Send the signals, and no frames
    #[arg(long, conflicts_with = "videos")]
    only_signals: bool,
    /// Draw from the test routes of this split, as `train` takes it [default: from every route]
    #[arg(long)]
    pub split: Option<PathBuf>,
    /// How many samples to draw [default: 350 for actions, or else 300]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(2..=100_000))]
    count: Option<u32>,
    /// How often to ask again when the server is busy or cannot be reached
    #[arg(long, value_name = "N", default_value_t = 5)]
    retries: u32,
    /// The longest reply; a model that reasons aloud may need more
    #[arg(long, value_name = "N", default_value_t = 512)]
    max_tokens: u32,
}

pub fn run(args: &Args, job: &Job, output: &mut Output) -> Result<()> {
    let mut server = Server::new(&args.server, &args.server_model)
        .map_err(|error| crate::bad_usage(&error.to_string()))?;
    (server.retries, server.max_tokens) = (args.retries, args.max_tokens);
    server.key =
        std::env::var(KEY_VARIABLE).ok().map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
    let mut baseline = ZeroShot::new(args.data.cache.folder()?);
    baseline.videos = if args.only_signals { Vec::new() } else { args.videos.clone() };
    baseline.with_signals = args.with_signals || args.only_signals;
    baseline.count = args.count.map(|count| count as usize);

    let split = args.split.as_deref().map(SplitSource::open).transpose()?;
    let corpus = job.corpus(&args.data, args.protocol.protocol(), Vec::new(), false)?;
    let keys = match split {
        Some(split) => split.of(&corpus)?.test,
        None => keys(&corpus),
    };
    let frames = baseline.videos.iter().map(|video| format!("{video} frames"));
    let sent = list(frames.chain(baseline.with_signals.then(|| "signals".to_owned())));
    progress::notice(&format!("sending {sent} to {}", server.host()));
    show(&[baseline.evaluate(&corpus, &keys, &server, job.report)?], output)
}
