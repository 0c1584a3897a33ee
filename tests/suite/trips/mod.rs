//! `drivernet trip`

mod cards;
mod outputs;
mod real;
mod signals;

use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use serde_json::Value;

use crate::fake::{self, AHEAD, SIZE, TURNED};
use crate::support::{Ran, program, ran};

/// The fake driver looks away in these frames of every 200.
const AWAY: Range<usize> = 50..100;

/// Some frames of one endless drive, at ten a second. A slow wave on the dashboard makes each differ from any near it.
fn drive(frames: Range<usize>) -> Vec<u8> {
    let red = |frame: usize| if AWAY.contains(&(frame % 200)) { TURNED } else { AHEAD };
    let mut y4m = fake::y4m(frames.clone().map(|frame| (red(frame), frame)));
    let (area, header) = (SIZE.0 * SIZE.1, fake::y4m([]).len());
    for (stored, frame) in y4m[header..].chunks_mut("FRAME\n".len() + 3 * area).zip(frames) {
        for (x, level) in stored["FRAME\n".len()..][area - 3 * SIZE.0..area].iter_mut().enumerate() {
            *level = (128.0 + 100.0 * (0.07 * frame as f32 + 0.2 * (x % SIZE.0) as f32).sin()) as u8;
        }
    }
    y4m
}

/// A folder to run the program in, with `card/` for the footage and `out/` for the results.
struct Depot(tempfile::TempDir);

impl Depot {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fake::saved(&fake::bundle(), folder.path());
        Self(folder)
    }

    /// With these frames of the drive in each file.
    fn with(files: &[(&str, Range<usize>)]) -> Self {
        let depot = Self::new();
        files.iter().for_each(|(name, frames)| depot.put(&format!("card/{name}"), drive(frames.clone())));
        depot
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn put(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = program(&[&"trip", &"--format", &"jsonl"]);
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command
    }

    /// With the embedded model.
    fn run_real(&self, arguments: &str) -> Ran {
        ran(&mut self.command(arguments))
    }

    /// On the card, with the fake model.
    fn run(&self, options: &str) -> Ran {
        self.run_real(&format!("card -o out --model model.safetensors {options}"))
    }

    fn file_of(&self, trip: &Value, name: &str) -> PathBuf {
        self.path(trip["folder"].as_str().unwrap()).join(name)
    }

    fn events(&self, trip: &Value) -> Vec<Value> {
        let text = std::fs::read_to_string(self.file_of(trip, "events.jsonl")).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Each event's kind, start and end.
    fn story(&self, trip: &Value) -> String {
        let tell = |event: &Value| {
            format!("{} {}-{}", event["kind"].as_str().unwrap(), event["start_s"], event["end_s"])
        };
        self.events(trip).iter().map(tell).collect::<Vec<_>>().join(", ")
    }

    fn column(&self, trip: &Value, name: &str) -> Vec<Field> {
        let file = std::fs::File::open(self.file_of(trip, "decisions.parquet")).unwrap();
        let reader = SerializedFileReader::new(file).unwrap();
        let rows = reader.get_row_iter(None).unwrap().map(|row| row.unwrap().into_columns());
        rows.map(|row| row.into_iter().find(|(own, _)| own == name).unwrap().1).collect()
    }
}

/// Each trip's number of files and its length.
fn shapes(trips: &[Value]) -> Vec<(u64, f64)> {
    trips.iter().map(|trip| (trip["files"].as_u64().unwrap(), trip["duration_s"].as_f64().unwrap())).collect()
}
