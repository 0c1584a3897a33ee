//! Many routes' windows. Their signals stay on disk, so memory holds only a short record of each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::channels::FILES;
use super::samples::{STEP_S, steps};
use super::series::{Series, interpolate};
use super::window::{Inputs, RATE, SECONDS, STREAM_RATE, Window, first_row};
use super::{Channel, Protocol, Report, Route, RouteFile, RouteName, Sample, cabin, for_each_route};
use crate::error::{check_limit, in_file};
use crate::opaque::opaque_debug;
use crate::train::Spool;
use crate::{Error, Model, Result};

const MAX_STREAM_WIDTH: usize = 8192;

/// What a [`Corpus`] reads besides the signals, and where it works.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sources {
    /// For the resampled signals, and what was seen in cabin videos.
    pub cache: PathBuf,
    /// Each is a table `NAME.csv` in a route's folder, or `log.NAME.csv` beside a log: a time and
    /// any features. [`Sources::CABIN`] is made from the cabin video instead.
    pub streams: Vec<String>,
    /// Watches the cabin video.
    pub cabin_model: Option<Model>,
    /// Each route's samples, to use in place of the protocol's own.
    pub samples: Option<BTreeMap<String, Vec<Sample>>>,
    /// In place of the samples, an unlabelled window every half second that the task applies to.
    pub unlabelled: bool,
}

impl Sources {
    /// The stream of this crate's own pose and readiness, from each route's `dcamera.mp4`.
    pub const CABIN: &str = "cabin";

    /// Only the signals.
    pub fn new(cache: impl Into<PathBuf>) -> Self {
        Self { cache: cache.into(), streams: Vec::new(), cabin_model: None, samples: None, unlabelled: false }
    }
}

/// A table at an even rate, in the spool.
struct Grid {
    start: f64,
    rows: usize,
    /// Which of the table's columns it has.
    columns: Vec<usize>,
    offset: u64,
}

pub(super) struct Stored {
    pub name: RouteName,
    #[cfg(feature = "large")]
    pub file: RouteFile,
    pub samples: Vec<Sample>,
    pub channels: BTreeSet<Channel>,
    /// The time of its first row.
    pub start_s: f64,
    files: Vec<Grid>,
    streams: Vec<Grid>,
}

/// A sample, with the index of its route.
pub(super) type Placed = (usize, Sample);

/// The windows of some routes, under one protocol.
pub struct Corpus {
    pub(super) protocol: Protocol,
    pub(super) stored: Vec<Stored>,
    pub(super) streams: Vec<(String, usize)>,
    spool: Spool,
}

opaque_debug!(Corpus, protocol);

impl Grid {
    fn store(series: &Series, wanted: impl Fn(usize) -> bool, rate: f64, spool: &Spool) -> Result<Self> {
        let has = |&column: &usize| {
            wanted(column) && series.column(column).is_some_and(|values| !values.is_empty())
        };
        let columns: Vec<_> = (0..series.columns.len()).filter(has).collect();
        let (start, rows) = (series.start(), ((series.end() - series.start()) * rate + 1e-6) as usize + 1);
        let row = |row: usize| {
            let values = columns.iter().filter_map(|&column| series.column(column));
            values.flat_map(move |values| {
                interpolate(&series.times, values, start + row as f64 / rate).to_le_bytes()
            })
        };
        let offset = spool.append(&(0..rows).flat_map(row).collect::<Vec<_>>())?;
        Ok(Self { start, rows, columns, offset })
    }

    /// Copies its rows from `first` on into `values`, each column to where `place` says.
    fn read(
        &self,
        spool: &Spool,
        first: i64,
        values: &mut [f32],
        width: usize,
        place: impl Fn(usize) -> Option<usize>,
    ) -> Result<()> {
        let [from, to] = [first, first.saturating_add((values.len() / width) as i64)]
            .map(|row| row.clamp(0, self.rows as i64) as usize);
        let (row_bytes, places) =
            (4 * self.columns.len(), self.columns.iter().map(|&column| place(column)).collect::<Vec<_>>());
        if row_bytes == 0 || from == to {
            return Ok(());
        }
        let bytes = spool.read(self.offset + (from * row_bytes) as u64, (to - from) * row_bytes)?;
        for (row, stored) in
            values.chunks_mut(width).skip((from as i64 - first) as usize).zip(bytes.chunks(row_bytes))
        {
            for (&value, place) in stored.as_chunks().0.iter().zip(&places) {
                place.inspect(|&place| row[place] = f32::from_le_bytes(value));
            }
        }
        Ok(())
    }
}

impl Corpus {
    /// Reads the routes. Channels that the protocol withholds are not even stored.
    pub fn build(files: &[RouteFile], protocol: Protocol, sources: &Sources, report: Report) -> Result<Self> {
        protocol.check()?;
        let spool = Spool::new(&sources.cache)?;
        let stored = for_each_route(files, report, |route| store(&route, protocol, sources, &spool))?;
        if stored.is_empty() {
            return Err(Error::Invalid(format!("none of the {} routes could be read", files.len())));
        }
        let stream = |(index, name): (usize, &String)| {
            let widths =
                stored.iter().map(|route| route.streams[index].columns.len()).filter(|&width| width > 0);
            match Vec::from_iter(widths.collect::<BTreeSet<_>>())[..] {
                [width] => Ok((name.clone(), width)),
                [] => Err(Error::Invalid(format!("no route has the stream {name:?}"))),
                ref widths => Err(Error::Invalid(format!(
                    "the stream {name:?} has {widths:?} columns in different routes"
                ))),
            }
        };
        let streams = sources.streams.iter().enumerate().map(stream).collect::<Result<_>>()?;
        Ok(Self { protocol, stored, streams, spool })
    }

    /// The routes that could be read.
    pub fn routes(&self) -> impl Iterator<Item = &RouteName> {
        self.stored.iter().map(|route| &route.name)
    }

    /// The samples of the routes with these keys.
    pub(super) fn samples(&self, keys: &BTreeSet<String>) -> Vec<Placed> {
        let routes = self.stored.iter().enumerate().filter(|(_, route)| keys.contains(&route.name.key));
        routes.flat_map(|(index, route)| route.samples.iter().map(move |&sample| (index, sample))).collect()
    }

    pub(super) fn window(&self, (route, Sample { end_s, .. }): Placed, inputs: &Inputs) -> Result<Window> {
        let (route, width) = (&self.stored[route], inputs.channels.len());
        let seconds = inputs.seconds_after(end_s - route.start_s);
        let (mut parts, stream_rows) =
            (vec![vec![0.0; seconds * RATE as usize * width]], seconds * STREAM_RATE as usize);
        for (grid, (_, channels)) in route.files.iter().zip(FILES) {
            let place =
                |column| inputs.channels.iter().position(|channel| channel.0 == channels.start + column);
            grid.read(&self.spool, first_row(grid.start, end_s, seconds), &mut parts[0], width, place)?;
        }
        for (grid, &(_, width)) in route.streams.iter().zip(&inputs.streams) {
            let mut values = vec![0.0; stream_rows * width];
            // Rounded down, so that its last row is never after the window's end.
            let last = ((end_s - grid.start) * STREAM_RATE + 1e-6).floor() as i64;
            grid.read(&self.spool, last.saturating_sub(stream_rows as i64 - 1), &mut values, width, Some)?;
            parts.push(values);
        }
        Ok(Window(parts))
    }
}

fn store(route: &Route, protocol: Protocol, sources: &Sources, spool: &Spool) -> Result<Stored> {
    let samples = match &sources.samples {
        _ if sources.unlabelled => steps(route.span().0 + SECONDS, route.span().1, STEP_S)
            .filter(|&end_s| protocol.task.applies(route.is_assisted_at(end_s)))
            .map(|end_s| Sample { end_s, class: 0, event_s: None })
            .collect(),
        Some(given) => given.get(&route.name.key).cloned().unwrap_or_default(),
        None => protocol.samples(route),
    };
    let channels: BTreeSet<_> =
        protocol.channels().filter(|&channel| route.channel(channel).is_some()).collect();
    let files = route.series.iter().zip(FILES).map(|(series, (_, own))| {
        Grid::store(
            series,
            |column| !samples.is_empty() && channels.contains(&Channel(own.start + column)),
            RATE,
            spool,
        )
    });
    let streams = sources.streams.iter().map(|name| {
        let path = route.file.stream(name);
        let series = match &sources.cabin_model {
            Some(model) if name == Sources::CABIN => cabin::watch(route, model, &sources.cache)?,
            _ if path.exists() => Series::read_all(&path)?,
            _ => Series::default(),
        };
        in_file(&path, || check_limit("the number of columns", series.columns.len(), MAX_STREAM_WIDTH))?;
        Grid::store(&held(&series), |_| true, STREAM_RATE, spool)
    });
    let (files, streams) = (files.collect::<Result<_>>()?, streams.collect::<Result<_>>()?);
    Ok(Stored {
        name: route.name.clone(),
        #[cfg(feature = "large")]
        file: route.file.clone(),
        start_s: route.span().0,
        samples,
        channels,
        files,
        streams,
    })
}

/// A stream at its own rate, each row the latest by then. Interpolating would look into the future.
fn held(series: &Series) -> Series {
    let end = series.times.last().map_or(0.0, |last| last + 2e-6);
    let times: Vec<_> = steps(series.start(), end, STREAM_RATE.recip()).collect();
    let rows: Vec<_> =
        times.iter().map(|&time| series.times.partition_point(|&at| at <= time + 1e-6) - 1).collect();
    let column = |values: &Vec<f32>| rows.iter().map(|&row| values[row]).collect();
    Series { times, columns: series.columns.iter().map(|values| values.as_ref().map(column)).collect() }
}
