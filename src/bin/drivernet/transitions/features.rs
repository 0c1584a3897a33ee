//! `drivernet transitions features`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use drivernet::transitions::{self, FeatureStream, Video, VideoEncoder};
use serde_json::json;

use super::job::Job;
use crate::options::one_of;
use crate::output::{Output, list};
use crate::progress;

#[derive(clap::Args)]
pub struct Args {
    pub path: PathBuf,
    /// A ResNet-18-3D checkpoint, or a folder with V-JEPA 2 [default: SigLIP with --model large, or
    /// else the model's own encoder]
    #[arg(long, value_name = "FILE|DIR", conflicts_with = "model")]
    pub encoder: Option<PathBuf>,
    /// The videos to encode
    #[arg(long, value_delimiter = ',', default_value = "road,cabin", value_parser = one_of(&Video::ALL))]
    videos: Vec<Video>,
    /// The stream's name: each route gets NAME.csv
    #[arg(long = "stream", value_name = "NAME", default_value = "video")]
    name: String,
}

pub fn run(args: &Args, Job { files, report, options }: &Job, output: &mut Output) -> Result<()> {
    let stream = FeatureStream::new(&args.name, args.videos.iter().copied())
        .map_err(|error| crate::bad_usage(&error.to_string()))?;
    let (filmed, unfilmed): (Vec<_>, Vec<_>) =
        files.iter().partition(|file| args.videos.iter().any(|video| video.of(file).is_some()));
    let names = list(args.videos.iter().map(|video| video.file_name()));
    ensure!(!filmed.is_empty(), "{}: no route has any of {names}", args.path.display());
    let (done, to_do): (Vec<_>, Vec<_>) = filmed.into_iter().partition(|file| stream.path(file).exists());
    to_do.iter().try_for_each(|file| options.files.will_write("--stream", &stream.path(file)))?;
    if let Some(first) = unfilmed.first() {
        let (count, first) = (unfilmed.len(), first.path.display());
        progress::notice(&format!("{count} routes have none of {names}, such as {first}"));
    }
    if !done.is_empty() {
        progress::notice(&format!(
            "{} routes already have {}.csv, which is left as it is",
            done.len(),
            args.name
        ));
    }
    if to_do.is_empty() {
        return Ok(());
    }

    let encoder = match &args.encoder {
        Some(path) => VideoEncoder::open(path, &options.device()?)?,
        None => VideoEncoder::of(options.model()?)?,
    };
    let written = transitions::for_each_route(files, *report, |route| {
        let rows = stream.write(&route, &encoder, *report)?;
        Ok(rows.map(|rows| (route.name.key.clone(), stream.path(route.file()).display().to_string(), rows)))
    })?;
    let written = || written.iter().flatten();
    written().try_for_each(|(route, file, rows)| {
        output.record(&json!({ "route": route, "file": file, "rows": rows }))
    })?;
    output.table(&["file", "rows"], written().map(|(_, file, rows)| vec![file.clone(), rows.to_string()]))
}
