//! Which moments of a recording a row labels.

use std::time::Duration;

use crate::camera::Tick;
use crate::readiness::WINDOW;
use crate::table::{Row, Table};
use crate::{Error, Result};

/// Each column, and what people call it instead. Ignoring one of those would label the wrong moment.
const COLUMNS: [(&str, &[&str]); 3] = [
    ("time_s", &["time", "time_ms", "seconds", "timestamp"]),
    ("start_s", &["start", "start_ms", "start_sec", "start_time", "start_frame", "begin", "from_s"]),
    ("end_s", &["end", "end_ms", "end_sec", "end_time", "end_frame", "stop", "to_s"]),
];
/// The windows that a manifest's intervals may hold: three months of recordings.
const MAX_WINDOWS: u64 = 5_000_000;

pub(super) struct Moments {
    columns: [Option<usize>; 3],
    windows: u64,
}

impl Moments {
    pub(super) fn new(table: &Table) -> Result<Self> {
        let [time, start, end] = COLUMNS.map(|(name, _)| table.column(name));
        let columns = [time?, start?, end?];
        let is_clear = [columns[0].or(columns[2]), columns[0].or(columns[1]), columns[0].or(columns[2])];
        for ((name, others), _) in COLUMNS.into_iter().zip(is_clear).filter(|(_, column)| column.is_none()) {
            if let Some(other) = others.iter().find(|other| table.first_column(&[other]).is_some()) {
                return Err(Error::Invalid(format!(
                    "it has a column named {other}; the moment of a label goes in {name}, in seconds"
                )));
            }
        }
        Ok(Self { columns, windows: 0 })
    }

    /// In order, where `None` is the end of the recording. An interval is filled from its end with
    /// windows that do not overlap. One that is shorter than a window gives its end.
    pub(super) fn of(&mut self, row: &Row) -> Result<Vec<Option<Duration>>, String> {
        let [time, start, end] = [0, 1, 2].map(|index| {
            let name = COLUMNS[index].0;
            let time = |seconds| {
                Duration::try_from_secs_f64(seconds)
                    .map_err(|_| format!("{name} is {seconds}, outside any recording"))
            };
            row.number(self.columns[index], name)?.map(time).transpose()
        });
        let (start, end) = match (time?, start?, end?) {
            (time, None, None) => return Ok(vec![time]),
            (Some(_), ..) => return Err("it has both a time_s and an interval; give one or the other".into()),
            (None, _, None) => return Err("it has a start_s, but no end_s".into()),
            (None, start, Some(end)) => (start.unwrap_or_default(), end),
        };
        if end < start {
            return Err(format!("end_s, {}, is before start_s, {}", end.as_secs_f64(), start.as_secs_f64()));
        }
        let windows = ((Tick::of(end).0 - Tick::of(start).0 + 1) / WINDOW as u64).max(1);
        if self.windows + windows > MAX_WINDOWS {
            return Err(format!("its interval takes the manifest over the limit of {MAX_WINDOWS} windows"));
        }
        self.windows += windows;
        Ok((0..windows)
            .rev()
            .map(|back| Some(end.saturating_sub(Tick(back * WINDOW as u64).time())))
            .collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moments(header: &str, row: &str) -> Result<Vec<Option<u128>>, String> {
        let table = Table::from_text(&format!("a,{header}\nx,{row}"), &[&["a"]]).unwrap();
        let times =
            Moments::new(&table).map_err(|error| error.to_string())?.of(&table.rows().next().unwrap())?;
        Ok(times.into_iter().map(|time| time.as_ref().map(Duration::as_millis)).collect())
    }

    #[test]
    fn an_interval_gives_the_windows_that_lie_inside_it() {
        assert_eq!(moments("start_s,end_s", "2,7").unwrap(), [3800, 5400, 7000].map(Some));
        assert_eq!(moments("Start (s),End (s)", ",3.1").unwrap(), [1500, 3100].map(Some));
        assert_eq!(moments("start_s,end_s", "4,4.5").unwrap(), [Some(4500)]);
        assert_eq!(moments("time_s,start_s,end_s", "2,,").unwrap(), [Some(2000)]);
        assert_eq!(moments("start_s,end_s", ",").unwrap(), [None]);
    }

    #[test]
    fn what_could_label_the_wrong_moment_is_refused() {
        for (header, row, cause) in [
            ("start_s,end_s", "5,2", "before start_s"),
            ("start_s,end_s", "5,", "no end_s"),
            ("start_s,end_s", "-1,2", "start_s is -1"),
            ("start_s,end_s", "0,1e12", "over the limit"),
            ("time_s,end_s", "2,3", "one or the other"),
            ("start,end_s", "1,2", "named start;"),
            ("Start time,End time", "1,2", "goes in start_s"),
        ] {
            assert!(moments(header, row).unwrap_err().contains(cause), "{header}: {row}");
        }
    }
}
