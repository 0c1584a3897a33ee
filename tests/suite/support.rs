//! Files, comparisons and the program.

use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use drivernet::Tensor;
use drivernet::checkpoint::{Checkpoint, Tensors};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use serde_json::Value;

/// A file of the real test data, which is not part of the repository.
pub fn shared(path: &str) -> PathBuf {
    let folder = std::env::var_os("DRIVERNET_FIXTURES")
        .expect("DRIVERNET_FIXTURES names the folder of real test data");
    let path = Path::new(&folder).join(path);
    assert!(path.exists(), "{} is missing", path.display());
    path
}

/// A file that is committed beside the script that made it.
pub fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(path)
}

pub fn unxz(path: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    lzma_rust2::XzReader::new(&std::fs::read(path).unwrap()[..], false).read_to_end(&mut bytes).unwrap();
    bytes
}

pub fn tensors(path: &Path) -> Tensors {
    Checkpoint::open(path).unwrap().tensors
}

pub fn json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

pub fn numbers(value: &Value) -> Vec<f32> {
    match value {
        Value::Array(items) => items.iter().flat_map(numbers).collect(),
        number => vec![number.as_f64().unwrap() as f32],
    }
}

pub fn flat(tensor: &Tensor) -> Vec<f32> {
    tensor.flatten_all().unwrap().to_vec1().unwrap()
}

/// Holds each value to the absolute tolerance that its index has.
#[track_caller]
pub fn assert_within(what: &str, actual: &[f32], expected: &[f32], tolerance: impl Fn(usize) -> f32) {
    assert_eq!(actual.len(), expected.len(), "{what}");
    for (index, (a, e)) in actual.iter().zip(expected).enumerate() {
        assert!((a - e).abs() <= tolerance(index), "{what}: value {index} is {a}, not {e}");
    }
}

#[track_caller]
pub fn assert_close(what: &str, actual: &Tensor, expected: &Tensor, tolerance: f32) {
    assert_eq!(actual.dims(), expected.dims(), "{what}");
    assert_within(what, &flat(actual), &flat(expected), |_| tolerance);
}

/// What the program did.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ran {
    /// The JSON lines of a run that succeeded.
    #[track_caller]
    pub fn lines(&self) -> Vec<Value> {
        assert_eq!(self.code, Some(0), "{}", self.err);
        self.lines_so_far()
    }

    pub fn lines_so_far(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Checks that it failed with one line that has all these parts.
    #[track_caller]
    pub fn assert_fails_with(&self, parts: &[&str]) {
        assert_eq!((self.code, self.err.lines().count()), (Some(1), 1), "{self:?}");
        assert!(parts.iter().all(|part| self.err.contains(part)), "{parts:?} is not in {}", self.err);
    }
}

pub fn program(arguments: &[&dyn AsRef<OsStr>]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_drivernet"));
    command.args(arguments.iter().map(|argument| argument.as_ref()));
    command
}

pub fn ran(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { code: output.status.code(), out, err }
}

/// Runs the program with arguments of any type.
macro_rules! drivernet {
    ($($argument:expr),* $(,)?) => {
        $crate::support::ran(&mut $crate::support::program(&[$(&$argument),*]))
    };
}
pub(crate) use drivernet;

/// The same cases on every run. `PROPTEST_CASES` asks for more, to fuzz.
pub fn seeded(cases: u32) -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Places in a file, each with a byte and how many times to write it there.
pub fn mutations() -> impl Strategy<Value = Vec<(Index, u8, usize)>> {
    let byte = prop_oneof![any::<u8>(), Just(0), Just(1), Just(255)];
    prop::collection::vec((any::<Index>(), byte, prop_oneof![3 => Just(1usize), 1 => 2..9usize]), 1..4)
}

pub fn mutated(mut bytes: Vec<u8>, changes: &[(Index, u8, usize)]) -> Vec<u8> {
    for &(at, value, count) in changes {
        let start = at.index(bytes.len());
        bytes.iter_mut().skip(start).take(count).for_each(|byte| *byte = value);
    }
    bytes
}
