//! A trip's decisions as Parquet, in flat, typed columns.

use std::fmt::Display;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use drivernet::Decision;
use drivernet::perception::Behaviour;
use drivernet::trip::card::Place;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use parquet::basic::Compression;
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, FloatType, Int64Type};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::parser::parse_message_type;

use super::summary::seconds;
use crate::policy::Numbers;

/// Ten minutes are held in memory, and then written.
const GROUP_ROWS: usize = 6000;

/// One decision, and where it belongs.
pub struct Row<'a> {
    trip: &'a str,
    place: Place<'a>,
    pub decision: &'a Decision,
    pub speed_kmh: Option<f32>,
    numbers: Numbers,
}

impl<'a> Row<'a> {
    pub fn new(trip: &'a str, place: Place<'a>, decision: &'a Decision, speed_kmh: Option<f32>) -> Self {
        Self { trip, place, decision, speed_kmh, numbers: Numbers::of(&decision.driver) }
    }

    pub fn is_driver_seen(&self) -> bool {
        self.decision.driver.visibility.faults.is_empty()
    }

    /// `None` if it was not looked for, or could not be seen.
    fn holds(&self, behaviour: Behaviour) -> Option<bool> {
        self.decision.driver.behaviours.get(&behaviour)?.value
    }
}

fn word(value: Option<impl Display>) -> Option<String> {
    value.map(|value| value.to_string())
}

fn words(values: &[impl Display]) -> Option<String> {
    Some(values.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "))
}

fn milliseconds(clock: DateTime) -> Option<i64> {
    Some(Offset::UTC.to_timestamp(clock).ok()?.as_millisecond())
}

fn columns() -> Vec<Box<dyn Column>> {
    let text = |name, get| Values::<ByteArrayType, String>::boxed("binary", name, "(STRING)", get);
    let time = |name, get| Values::<DoubleType, f64>::boxed("double", name, "", get);
    let number = |name, get| Values::<FloatType, f32>::boxed("float", name, "", get);
    let flag = |name, get| Values::<BoolType, bool>::boxed("boolean", name, "", get);
    let clock = |name, get| Values::<Int64Type, i64>::boxed("int64", name, "(TIMESTAMP(MILLIS,false))", get);
    vec![
        text("trip", |row| word(Some(row.trip))),
        time("time_s", |row| Some(seconds(row.decision.time))),
        clock("time", |row| milliseconds(row.place.clock?)),
        text("file", |row| word(Some(row.place.file.display()))),
        time("offset_s", |row| Some(seconds(row.place.offset))),
        number("speed_kmh", |row| row.speed_kmh),
        flag("driver_seen", |row| Some(row.is_driver_seen())),
        text("state", |row| word(Some(row.decision.state))),
        number("readiness", |row| row.decision.readiness),
        text("reasons", |row| words(&row.decision.reasons)),
        text("alerts", |row| words(&row.decision.alerts)),
        text("unseen", |row| words(&row.decision.unseen)),
        text("behaviours", |row| words(&row.decision.behaviours)),
        flag("phone", |row| row.holds(Behaviour::Phone)),
        flag("drinking", |row| row.holds(Behaviour::Drinking)),
        flag("eating", |row| row.holds(Behaviour::Eating)),
        flag("smoking", |row| row.holds(Behaviour::Smoking)),
        flag("yawning", |row| row.holds(Behaviour::Yawning)),
        flag("no_belt", |row| row.holds(Behaviour::NoBelt)),
        text("activity", |row| word(row.decision.activity)),
        text("gaze", |row| word(row.decision.gaze)),
        text("gaze_zone", |row| word(row.decision.gaze_zone)),
        flag("eyes_shut", |row| row.decision.eyes_shut),
        flag("hands_on_wheel", |row| row.decision.hands_on_wheel),
        flag("drowsy", |row| row.decision.driver.drowsiness.drowsy.value),
        number("perclos", |row| row.decision.perclos),
        number("head_yaw", |row| row.numbers.head_yaw),
        number("head_pitch", |row| row.numbers.head_pitch),
        number("head_roll", |row| row.numbers.head_roll),
        number("gaze_yaw", |row| row.numbers.gaze_yaw),
        number("gaze_pitch", |row| row.numbers.gaze_pitch),
        number("eye_openness", |row| row.numbers.eye_openness),
        number("mouth_opening", |row| row.numbers.mouth_opening),
    ]
}

trait Column {
    /// Its line of the schema.
    fn declaration(&self) -> &str;
    fn add(&mut self, row: &Row);
    fn drain_into(&mut self, writer: &mut SerializedColumnWriter) -> Result<()>;
}

/// The values of a column that have not been written yet. `V` is how a row gives one.
struct Values<T: DataType, V> {
    declaration: String,
    get: fn(&Row) -> Option<V>,
    present: Vec<T::T>,
    /// For each row, 1 if it has a value.
    levels: Vec<i16>,
}

/// What Parquet stores a value as.
trait Stored<T> {
    fn stored(self) -> T;
}

impl<T: Copy> Stored<T> for T {
    fn stored(self) -> T {
        self
    }
}

impl Stored<ByteArray> for String {
    fn stored(self) -> ByteArray {
        self.into_bytes().into()
    }
}

impl<T: DataType, V: Stored<T::T> + 'static> Values<T, V> {
    fn boxed(kind: &str, name: &str, meaning: &str, get: fn(&Row) -> Option<V>) -> Box<dyn Column> {
        let declaration = format!("optional {kind} {name} {meaning};");
        Box::new(Self { declaration, get, present: Vec::new(), levels: Vec::new() })
    }
}

impl<T: DataType, V: Stored<T::T>> Column for Values<T, V> {
    fn declaration(&self) -> &str {
        &self.declaration
    }

    fn add(&mut self, row: &Row) {
        let value = (self.get)(row);
        self.levels.push(value.is_some().into());
        self.present.extend(value.map(V::stored));
    }

    fn drain_into(&mut self, writer: &mut SerializedColumnWriter) -> Result<()> {
        writer.typed::<T>().write_batch(&self.present, Some(&self.levels), None)?;
        self.present.clear();
        self.levels.clear();
        Ok(())
    }
}

/// The file has its name only once it is whole.
pub struct DecisionTable {
    path: PathBuf,
    draft: PathBuf,
    writer: SerializedFileWriter<File>,
    columns: Vec<Box<dyn Column>>,
    rows: usize,
}

impl DecisionTable {
    pub fn create(path: PathBuf) -> Result<Self> {
        let (draft, columns) = (path.with_file_name(".draft-decisions"), columns());
        let fields: String = columns.iter().map(|column| column.declaration()).collect();
        let schema = parse_message_type(&format!("message decision {{ {fields} }}"))?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk);
        let file = File::create(&draft).with_context(|| path.display().to_string())?;
        let writer = SerializedFileWriter::new(file, Arc::new(schema), Arc::new(properties.build()))?;
        Ok(Self { path, draft, writer, columns, rows: 0 })
    }

    pub fn add(&mut self, row: &Row) -> Result<()> {
        if self.rows == GROUP_ROWS {
            self.write_group().with_context(|| self.path.display().to_string())?;
        }
        self.columns.iter_mut().for_each(|column| column.add(row));
        self.rows += 1;
        Ok(())
    }

    fn write_group(&mut self) -> Result<()> {
        let mut group = self.writer.next_row_group()?;
        for column in &mut self.columns {
            let mut writer = group.next_column()?.context("the schema has too few columns")?;
            column.drain_into(&mut writer)?;
            writer.close()?;
        }
        group.close()?;
        self.rows = 0;
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        let name = self.path.display().to_string();
        let finish = || -> Result<()> {
            self.write_group()?;
            self.writer.into_inner()?.sync_all()?;
            Ok(std::fs::rename(self.draft, self.path)?)
        };
        finish().context(name)
    }
}
