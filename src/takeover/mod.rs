//! How well drivers took over, from a vehicle's log: sections 2.2 and 3.3 of Yang et al.

#[cfg(feature = "train")]
mod files;

use std::time::Duration;

use serde::Serialize;

#[cfg(feature = "train")]
pub(crate) use self::files::read_rows;
#[cfg(feature = "train")]
pub use self::files::{Observed, Timeline, read_log};
use crate::activity::{Activity, Mode};

/// The torque before a request shows its noise.
const QUIET_S: f64 = 5.0;
/// The threshold is at least this share of the log's greatest torque.
const LEAST_SHARE: f64 = 0.05;
/// A jolt is no grip. Torque counts once it has stayed over the threshold for this long.
const GRIP_S: f64 = 0.1;
/// The car is safe once it has stayed in its lane for this long, and not only crossed it.
const SETTLED_S: f64 = 1.0;
/// An error that first grows this long after a request is not that request's.
const LATEST_DRIFT_S: f64 = 10.0;

/// One row of a log.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reading {
    /// In rising order.
    pub time_s: f64,
    /// On the wheel, in any unit.
    pub driver_torque: f64,
    /// From the path, to either side.
    pub lateral_error_m: f64,
}

/// A take-over request.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    /// On the log's clock.
    pub time_s: f64,
    /// What the driver was doing, in the log's own words.
    pub activity: Option<String>,
    /// The strength of the haptic guidance, in the log's own words.
    pub haptic_level: Option<String>,
}

/// The limits that a take-over is timed by.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Thresholds {
    /// Of the driver's torque. `None` is twice the noise in the five seconds before each request.
    pub torque: Option<f64>,
    /// The lateral error that keeps the car in its lane.
    pub safe_m: f64,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self { torque: None, safe_m: 0.7 }
    }
}

/// What followed one request.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Takeover {
    /// When it was made.
    pub request_s: f64,
    /// Whether the driver gripped the wheel before the next request or the end of the log.
    pub responded: bool,
    /// The paper's T1, from the request.
    pub hands_on_s: Option<f64>,
    /// Until the car was safe again.
    pub max_lateral_error_m: Option<f64>,
    /// The paper's T2, from the request. It is 0 if the car never left its lane, and `None` if it
    /// never came back or the driver never responded.
    pub safe_s: Option<f64>,
    /// The one that was used.
    pub torque_threshold: f64,
    /// As the request has it.
    pub activity: Option<String>,
    /// Of that activity, if it is one of the paper's.
    pub mode: Option<Mode>,
    /// As the request has it.
    pub haptic_level: Option<String>,
}

/// Times each request, up to the next. Both lists must be in order of time.
pub fn measure(readings: &[Reading], requests: &[Request], thresholds: Thresholds) -> Vec<Takeover> {
    let from = |time: f64| readings.partition_point(|reading| reading.time_s < time);
    let between = |start: f64, end: f64| readings.get(from(start)..from(end)).unwrap_or_default();
    let greatest = readings.iter().map(|reading| reading.driver_torque.abs()).fold(0.0, f64::max);
    let ends = requests.iter().skip(1).map(|next| next.time_s).chain([f64::INFINITY]);

    let time = |(request, end): (&Request, f64)| {
        let (start, after) = (request.time_s, between(request.time_s, end));
        let torque_threshold = thresholds
            .torque
            .unwrap_or_else(|| (2.0 * noise(between(start - QUIET_S, start))).max(LEAST_SHARE * greatest));
        let grips = |reading: &Reading| {
            reading.driver_torque != 0.0 && reading.driver_torque.abs() >= torque_threshold
        };
        let hands_on = first_lasting(after, GRIP_S, grips);

        let is_safe = |reading: &Reading| reading.lateral_error_m.abs() < thresholds.safe_m;
        let drift = after
            .iter()
            .take_while(|reading| reading.time_s < start + LATEST_DRIFT_S)
            .position(|reading| !is_safe(reading));
        let safe = drift.map_or(Some(start), |drift| first_lasting(&after[drift..], SETTLED_S, is_safe));
        let until = if drift.is_none() { start + LATEST_DRIFT_S } else { safe.unwrap_or(end) };
        // To the nanosecond, so that a difference of decimals prints as one.
        let since = |time: f64| ((time - start) * 1e9).round() / 1e9;
        Takeover {
            request_s: start,
            responded: hands_on.is_some(),
            hands_on_s: hands_on.map(since),
            max_lateral_error_m: between(start, until.min(end))
                .iter()
                .map(|reading| reading.lateral_error_m.abs())
                .reduce(f64::max),
            safe_s: hands_on.and(safe).map(since),
            torque_threshold,
            mode: request.activity.as_ref().and_then(|name| name.parse::<Activity>().ok()?.mode()),
            activity: request.activity.clone(),
            haptic_level: request.haptic_level.clone(),
        }
    };
    requests.iter().zip(ends).map(time).collect()
}

/// The torque that nine in ten of the quietest second's readings stay under. Other seconds may hold
/// the steering of an earlier take-over.
fn noise(readings: &[Reading]) -> f64 {
    let start = readings.first().map_or(0.0, |first| first.time_s);
    let seconds = readings.chunk_by(|a, b| (a.time_s - start).floor() == (b.time_s - start).floor());
    let levels = seconds.filter(|second| 10 * second.len() >= readings.len()).map(|second| {
        let mut sizes: Vec<_> = second.iter().map(|reading| reading.driver_torque.abs()).collect();
        sizes.sort_by(f64::total_cmp);
        sizes[(sizes.len() * 9 / 10).min(sizes.len() - 1)]
    });
    levels.reduce(f64::min).unwrap_or(0.0)
}

/// When `test` first holds for `seconds` on end, or from more than one reading to the last.
fn first_lasting(readings: &[Reading], seconds: f64, test: impl Fn(&Reading) -> bool) -> Option<f64> {
    let last = readings.last()?.time_s;
    let lasts = |run: &&[Reading]| {
        let (start, end) = (run[0].time_s, run[run.len() - 1].time_s);
        test(&run[0]) && (end - start >= seconds - 1e-6 || (end == last && run.len() > 1))
    };
    Some(readings.chunk_by(|a, b| test(a) == test(b)).find(lasts)?[0].time_s)
}

/// The torque that guides a driver's steering and then fades: equation 6.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HapticGuidance {
    /// The paper's K_p, per unit of steering angle. Its sign is the motor's convention.
    pub gain: f64,
    /// The most torque, as a share of the motor's. The paper tried 0.35, 0.45 and 0.55.
    pub level: f64,
    /// How long it takes to fade. The paper's is 8 s.
    pub fade: Duration,
}

impl HapticGuidance {
    /// The torque this long after the driver gripped the wheel. It fades in a straight line.
    pub fn torque(&self, since_grip: Duration, steering: f64, reference: f64) -> f64 {
        let remaining = self.fade.saturating_sub(since_grip).div_duration_f64(self.fade);
        let (full, most) = (self.gain * (steering - reference), self.level.abs());
        if (full * remaining * most).is_finite() { remaining * full.clamp(-most, most) } else { 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A minute at 100 Hz with a request every 20 s. The car drifts at 1 m/s until the driver
    /// responds, this long after each, and then comes back as fast.
    fn takeovers(responses: [Option<f64>; 3], noise: f64, thresholds: Thresholds) -> Vec<Takeover> {
        let reading = |row: usize| {
            let (time_s, response) = (row as f64 / 100.0, responses[row / 2000]);
            let (since, turn) = (time_s % 20.0 - 6.0, response.unwrap_or(f64::INFINITY));
            let jolt = if row % 2000 == 650 { 3.0 } else { noise * (row as f64 * 2.3).sin() };
            let drift = if since < turn { 1.5 + since } else { 1.5 + 2.0 * turn - since };
            Reading {
                time_s,
                driver_torque: jolt - if (turn - 1e-9..turn + 6.0).contains(&since) { 2.0 } else { 0.0 },
                lateral_error_m: -drift.max(0.0),
            }
        };
        let requests = [6.0, 26.0, 46.0].map(|time_s| Request {
            time_s,
            activity: Some("Game".into()),
            haptic_level: None,
        });
        measure(&(0..6000).map(reading).collect::<Vec<_>>(), &requests, thresholds)
    }

    #[test]
    fn times_equal_the_worked_example_whatever_the_noise() {
        for (noise, torque) in [(0.0, None), (0.3, None), (0.3, Some(1.0))] {
            let all = takeovers(
                [Some(1.3), Some(2.5), None],
                noise,
                Thresholds { torque, ..Thresholds::default() },
            );
            for (takeover, turn) in all.iter().zip([1.3, 2.5]) {
                let found =
                    [takeover.hands_on_s, takeover.max_lateral_error_m, takeover.safe_s].map(Option::unwrap);
                assert!(
                    found
                        .iter()
                        .zip([turn, 1.5 + turn, 0.8 + 2.0 * turn])
                        .all(|(a, b)| (a - b).abs() < 0.011),
                    "{takeover:?}"
                );
            }
            assert_eq!(
                (all[2].responded, all[2].hands_on_s, all[2].safe_s, all[2].mode),
                (false, None, None, Some(Mode::Active))
            );
        }
    }

    #[test]
    fn crossing_the_lane_is_not_being_back_in_it() {
        let errors = [2.0, 1.0, 0.0, -1.0, -2.5, -1.0, -0.5, 0.0, 0.0, 0.0, 0.0];
        let reading = |(row, &lateral_error_m): (usize, &f64)| Reading {
            time_s: row as f64 / 2.0,
            driver_torque: 1.0,
            lateral_error_m,
        };
        let readings: Vec<_> = errors.iter().enumerate().map(reading).collect();
        let takeover = &measure(&readings, &[Request::default()], Thresholds::default())[0];
        assert_eq!((takeover.safe_s, takeover.max_lateral_error_m), (Some(3.0), Some(2.5)));
    }

    #[test]
    fn haptic_torque_is_limited_and_fades_to_nothing() {
        let guidance = HapticGuidance { gain: 0.1, level: 0.45, fade: Duration::from_secs(8) };
        let torque = |seconds, steering| guidance.torque(Duration::from_secs(seconds), steering, 1.0);
        assert_eq!(
            [torque(0, 3.0), torque(4, 3.0), torque(0, -90.0), torque(8, 3.0), torque(0, f64::NAN)],
            [0.2, 0.1, -0.45, 0.0, 0.0]
        );
    }
}
