//! The `drivernet` program: one file for each command.

mod ablate;
mod activities;
mod annotate;
mod batch;
mod bench;
mod calibrate;
mod cameras;
mod config;
mod data;
mod demo;
mod detect;
mod eval;
mod ffmpeg;
mod files;
mod info;
mod interrupt;
mod options;
mod output;
mod pack;
mod policy;
mod progress;
mod report;
mod run;
mod spans;
mod takeover;
mod train;
mod transitions;
mod trip;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::options::Options;

/// Says ten times a second whether a driver could take over the car.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Run(run::Args),
    Trip(trip::Args),
    Detect(detect::Args),
    Calibrate(calibrate::Args),
    Config(config::Args),
    Pack(pack::Args),
    Info(info::Args),
    Bench(bench::Args),
    Train(train::Args),
    Eval(eval::Args),
    Ablate(ablate::Args),
    Takeover(takeover::Args),
    #[command(subcommand)]
    Transitions(transitions::Command),
}

fn main() -> ExitCode {
    let Cli { command, options } = Cli::parse();
    let result = options.start_threads(matches!(command, Command::Bench(_))).and_then(|()| match command {
        Command::Demo(args) => demo::run(&args, &options),
        Command::Run(args) => run::run(&args, &options),
        Command::Trip(args) => trip::run(&args, &options),
        Command::Detect(args) => detect::run(&args, &options),
        Command::Calibrate(args) => calibrate::run(&args, &options),
        Command::Config(args) => config::run(&args, &options),
        Command::Pack(args) => pack::run(&args, &options),
        Command::Info(args) => info::run(&args, &options),
        Command::Bench(args) => bench::run(&args, &options),
        Command::Train(args) => train::run(&args, &options),
        Command::Eval(args) => eval::run(&args, &options),
        Command::Ablate(args) => ablate::run(&args, &options),
        Command::Takeover(args) => takeover::run(&args, &options),
        Command::Transitions(command) => transitions::run(&command, &options),
    });
    match result.map_err(anyhow::Error::downcast::<clap::Error>) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Ok(usage)) => usage.exit(),
        // Whoever closed the pipe has all that they wanted.
        Err(Err(error)) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(Err(error)) if error.is::<AlreadySaid>() => ExitCode::FAILURE,
        Err(Err(error)) => {
            progress::failure(&error);
            ExitCode::FAILURE
        }
    }
}

/// A failure whose cause is already on standard error.
#[derive(Debug, thiserror::Error)]
#[error("it failed")]
struct AlreadySaid;

/// An error that exits like one of clap's own.
fn bad_usage(message: &str) -> anyhow::Error {
    clap::Error::raw(clap::error::ErrorKind::MissingRequiredArgument, format!("{message}\n")).into()
}
