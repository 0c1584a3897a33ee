//! Predicting while the signals come in.

use std::collections::BTreeMap;

use super::predictor::Description;
use super::series::interpolate;
use super::window::{RATE, SECONDS, STREAM_RATE, Window, first_row};
use super::{Channel, Predictor};
use crate::opaque::opaque_debug;
use crate::{Error, Result};

/// A signal that has been silent for longer than this is missing.
const MAX_SILENCE_S: f64 = 0.5;

#[derive(Debug, Default)]
struct History {
    /// Of its very first value, where its grid starts.
    start: f64,
    times: Vec<f64>,
    values: Vec<f32>,
}

/// A predictor with the last few seconds of one car's signals.
///
/// ```no_run
/// # use drivernet::{Device, transitions::{LivePredictor, Predictor}};
/// # fn drive(bus: Vec<(f64, String, f32)>) -> drivernet::Result<()> {
/// let predictor = Predictor::open("takeover.safetensors", &Device::Cpu)?;
/// let mut live = LivePredictor::new(&predictor);
/// for (time_s, signal, value) in bus {
///     live.push(time_s, signal.parse()?, value)?;
///     println!("{:?}", live.probabilities(time_s)?);
/// }
/// # Ok(()) }
/// ```
pub struct LivePredictor<'a> {
    predictor: &'a Predictor,
    signals: BTreeMap<Channel, History>,
    /// The latest rows of each stream.
    streams: Vec<Vec<f32>>,
}

opaque_debug!(LivePredictor<'_>);

impl<'a> LivePredictor<'a> {
    /// With no signals yet.
    pub fn new(predictor: &'a Predictor) -> Self {
        let rows = predictor.window_s() * STREAM_RATE as usize;
        let streams = predictor.description.inputs.streams.iter().map(|(_, width)| vec![0.0; rows * width]);
        Self { predictor, signals: BTreeMap::new(), streams: streams.collect() }
    }

    /// Takes one value of a signal, at any rate. A signal that the predictor does not read is ignored.
    pub fn push(&mut self, time_s: f64, channel: Channel, value: f32) -> Result<()> {
        if !self.predictor.channels().contains(&channel) {
            return Ok(());
        }
        let last = self.signals.get(&channel).and_then(|history| history.times.last().copied());
        if !time_s.is_finite() || last.is_some_and(|last| time_s < last) {
            return Err(Error::Invalid(format!(
                "{channel} at {time_s} s does not follow its last value, at {last:?}"
            )));
        }
        let History { times, values, .. } =
            self.signals.entry(channel).or_insert(History { start: time_s, ..History::default() });
        times.push(time_s);
        values.push(value);
        let kept_s = self.predictor.window_s() as f64 + SECONDS;
        if times[0] < time_s - 2.0 * kept_s {
            let old = times.partition_point(|&time| time < time_s - kept_s);
            times.drain(..old);
            values.drain(..old);
        }
        Ok(())
    }

    /// Takes the next row of an extra stream. They must come twice a second.
    pub fn push_row(&mut self, stream: &str, row: &[f32]) -> Result<()> {
        let known = &self.predictor.description.inputs.streams;
        let index = known.iter().position(|(name, width)| name == stream && *width == row.len());
        let wrong = || {
            Error::Invalid(format!(
                "a row of {} values of {stream:?} is not of the streams {known:?}",
                row.len()
            ))
        };
        let rows = &mut self.streams[index.ok_or_else(wrong)?];
        rows.drain(..row.len());
        rows.extend(row.iter().map(|&value| if value.is_finite() { value } else { 0.0 }));
        Ok(())
    }

    /// Each class's probability for the window up to `end_s`; for an event, the second. `None` unless
    /// every signal that it needs came throughout that. A long window need not be full, past five seconds.
    pub fn probabilities(&self, end_s: f64) -> Result<Option<Vec<f32>>> {
        let Description { inputs, needs, .. } = &self.predictor.description;
        let starts = needs.iter().filter_map(|channel| Some(self.signals.get(channel)?.start));
        let seconds = inputs.seconds_after(end_s - starts.fold(f64::MIN, f64::max));
        let whole = |channel: &Channel| {
            self.signals.get(channel).filter(|History { times, .. }| {
                let first =
                    times.partition_point(|&time| time <= end_s - seconds as f64 + 1e-6).checked_sub(1);
                let inside = first
                    .map(|first| times[first..].iter().take_while(|&&time| time < end_s).chain([&end_s]));
                inside.is_some_and(|inside| {
                    inside.clone().zip(inside.skip(1)).all(|(before, after)| after - before <= MAX_SILENCE_S)
                })
            })
        };
        let histories: Vec<_> = self.predictor.channels().iter().map(whole).collect();
        if histories.iter().all(Option::is_none) || !needs.iter().all(|channel| whole(channel).is_some()) {
            return Ok(None);
        }
        let value = |History { start, times, values }: &History, row: usize| {
            interpolate(times, values, start + (first_row(*start, end_s, seconds) as f64 + row as f64) / RATE)
        };
        let signals = (0..seconds * RATE as usize).flat_map(|row| {
            histories.iter().map(move |history| history.map_or(0.0, |history| value(history, row)))
        });
        let streams = self
            .streams
            .iter()
            .map(|rows| rows[rows.len() - rows.len() / inputs.window_s * seconds..].to_vec());
        let window = Window([signals.collect()].into_iter().chain(streams).collect());
        Ok(self.predictor.probabilities(&[window])?.pop())
    }
}
