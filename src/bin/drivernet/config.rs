//! `drivernet config`

use anyhow::Result;

use crate::options::Options;

/// Prints the configuration in force, as TOML
///
/// Save it, change what you need, and give the file to any command with --config.
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: &Args, options: &Options) -> Result<()> {
    let toml = options.config()?.to_toml();
    options.results([])?.line(toml.trim_end())
}
