//! Columns of numbers against time, and reading them from a table.

use std::path::Path;

use crate::error::{check_limit, in_file};
use crate::table::{Row, Table};
use crate::text::plain;
use crate::{Error, Result};

const MAX_SECONDS: u64 = 48 * 3600;
/// Messages reach a logger a little out of order. A longer step back is another clock.
const MAX_STEP_BACK_S: f64 = 1.0;
const TIME: &[&str] = &["time_s", "time"];
/// The text that some columns hold, by its number. Flags are words in OpenLKA and in spreadsheets.
const WORDS: [(&str, f32); 11] = [
    ("false", 0.0),
    ("true", 1.0),
    ("off", 0.0),
    ("prelanechange", 1.0),
    ("lanechangestarting", 1.0),
    ("lanechangefinishing", 1.0),
    ("pid", 1.0),
    ("stopping", 2.0),
    ("starting", 3.0),
    ("nan", f32::NAN),
    ("inf", f32::NAN),
];

/// The rows of one file, in order of time. An empty cell is NaN.
#[derive(Clone, Debug, Default)]
pub(super) struct Series {
    pub times: Vec<f64>,
    /// `None` for a column that the file does not have.
    pub columns: Vec<Option<Vec<f32>>>,
}

impl Series {
    /// Reads a column for each set of names, of which `required` must have one.
    pub(super) fn read(path: &Path, names: &[[&str; 2]], required: Option<&[&str]>) -> Result<Self> {
        in_file(path, || {
            let table = Table::open(path, &[TIME].into_iter().chain(required).collect::<Vec<_>>())?;
            let find = |[name, other]: &[&str; 2]| Ok(table.column(name)?.or(table.column(other)?));
            Self::from_table(&table, &names.iter().map(find).collect::<Result<Vec<_>>>()?)
        })
    }

    /// Reads every column but the time.
    pub(super) fn read_all(path: &Path) -> Result<Self> {
        in_file(path, || {
            let table = Table::open(path, &[TIME])?;
            let is_value =
                |&column: &usize| Some(column) != table.first_column(TIME) && !table.name(column).is_empty();
            Self::from_table(&table, &(0..table.width()).filter(is_value).map(Some).collect::<Vec<_>>())
        })
    }

    fn from_table(table: &Table, columns: &[Option<usize>]) -> Result<Self> {
        // OpenLKA has two columns named Time. The first is its clock.
        let clock = table.first_column(TIME);
        let mut series =
            Self { times: Vec::new(), columns: columns.iter().map(|at| at.map(|_| Vec::new())).collect() };
        for row in table.timed_rows(clock) {
            let mut add = || -> std::result::Result<(), String> {
                row.check_width()?;
                let time = row.number(clock, "the time")?.ok_or("it has no time")?;
                let last = series.times.last().copied().unwrap_or(time);
                if time < last - MAX_STEP_BACK_S {
                    return Err(format!(
                        "the time goes back from {last} to {time}, by more than {MAX_STEP_BACK_S} s"
                    ));
                }
                series.times.push(time.max(last));
                for (values, &column) in series.columns.iter_mut().flatten().zip(columns.iter().flatten()) {
                    values.push(value(&row, column, table.name(column))?);
                }
                Ok(())
            };
            add().map_err(|cause| Error::Rows(vec![row.fault(cause)]))?;
        }
        check_limit("the log's length in seconds", (series.end() - series.start()) as u64, MAX_SECONDS)?;
        Ok(series)
    }

    pub(super) fn start(&self) -> f64 {
        self.times.first().copied().unwrap_or(0.0)
    }

    pub(super) fn end(&self) -> f64 {
        self.times.last().copied().unwrap_or(0.0)
    }

    pub(super) fn column(&self, index: usize) -> Option<&[f32]> {
        self.columns.get(index)?.as_deref()
    }

    /// The first row at or after a time, or else the last.
    pub(super) fn row_at(&self, time: f64) -> Option<usize> {
        Some(self.times.partition_point(|&at| at < time).min(self.times.len().checked_sub(1)?))
    }
}

fn value(row: &Row, column: usize, name: &str) -> std::result::Result<f32, String> {
    match row.number(Some(column), name) {
        Ok(number) => Ok(number.map_or(f32::NAN, |number| number as f32)),
        Err(cause) => {
            let word = plain(row.text(Some(column)).unwrap_or_default());
            WORDS.iter().find(|(known, _)| *known == word).map(|&(_, value)| value).ok_or(cause)
        }
    }
}

/// A column's value between its rows. What is not a number counts as 0.
pub(super) fn interpolate(times: &[f64], values: &[f32], time: f64) -> f32 {
    let value = |row: usize| values.get(row).copied().filter(|value| value.is_finite()).unwrap_or(0.0);
    let after = times.partition_point(|&at| at <= time);
    match (after.checked_sub(1), times.get(after)) {
        (None, _) => value(0),
        (Some(before), None) => value(before),
        (Some(before), Some(next)) => {
            let share = ((time - times[before]) / (next - times[before])) as f32;
            value(before) * (1.0 - share) + value(after) * share
        }
    }
}
