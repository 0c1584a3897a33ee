//! The one clock: from a container's stamps to times that never go back.

use std::time::Duration;

const SECOND: i64 = 1_000_000_000;
/// A longer step forward is a clock that was set, or a pause that is not worth a decision a tick.
pub(in crate::video) const MAX_GAP: i64 = 60 * SECOND;
/// What is left of such a step: enough that nothing seen before it counts for what follows.
const SHORTENED_GAP: i64 = SECOND;
/// A smaller step back is jitter.
const JITTER: i64 = SECOND / 4;

/// All in nanoseconds.
pub(super) struct Clock {
    /// From a stamp to its time.
    offset: Option<i64>,
    last: Option<i64>,
    /// The latest time of any frame, even one that could not be placed.
    reached: i64,
    /// From one frame to the next, for those with no stamp.
    interval: i64,
    /// The time of the last frame that had a stamp, and the frames since.
    stamped: Option<(i64, i64)>,
}

impl Clock {
    pub(super) fn new(is_from_start: bool, rate: f64) -> Self {
        let interval = ((SECOND as f64 / rate).round() as i64).clamp(0, 1 << 50);
        Self { offset: is_from_start.then_some(0), last: None, reached: 0, interval, stamped: None }
    }

    /// Lets a frame go by whose place among the others is not known.
    pub(super) fn pass(&mut self, stamp: Option<i64>) {
        match stamp.zip(self.offset).zip(self.last) {
            Some(((stamp, offset), _)) if stamp + offset <= self.reached + MAX_GAP => {
                self.reached = self.reached.max(stamp + offset);
            }
            Some(_) => {}
            None => drop(self.time(stamp, None)),
        }
    }

    /// The time of the next frame to be shown, and a notice if the clock stepped there. `following`
    /// is the stamp of the frame after it.
    pub(super) fn time(&mut self, stamp: Option<i64>, following: Option<i64>) -> (Duration, Option<String>) {
        let expected = self.last.map_or(0, |last| last + self.interval);
        let offset = self.offset.or(stamp.map(|stamp| expected - stamp)).unwrap_or_default();
        self.offset = self.offset.or(stamp.map(|_| offset));
        let [stated, following] = [stamp, following].map(|stamp| stamp.map(|stamp| stamp + offset));
        let (mut time, mut notice) = (stated.unwrap_or(expected).max(0), None);
        if let Some((stated, last)) = stated.zip(self.last) {
            let carries_on = following.filter(|following| (last..last + SECOND).contains(following));
            if carries_on.is_some_and(|following| !(last - JITTER..following + JITTER).contains(&stated)) {
                // One wild stamp is not a step.
                time = expected;
            } else if !(last - JITTER..=self.reached + MAX_GAP).contains(&stated) {
                time = if stated < last { expected } else { self.reached + SHORTENED_GAP };
                self.offset = Some(offset + time - stated);
                notice = Some(describe_step(last, stated - expected));
            }
            time = time.max(last);
        }
        self.learn_interval(stated.map(|_| time));
        (self.last, self.reached) = (Some(time), self.reached.max(time));
        (Duration::from_nanos(time as u64), notice)
    }

    fn learn_interval(&mut self, stamped_time: Option<i64>) {
        self.stamped.iter_mut().for_each(|(_, frames)| *frames += 1);
        let Some(time) = stamped_time else { return };
        let mean = self.stamped.replace((time, 0)).map(|(earlier, frames)| (time - earlier) / frames);
        self.interval = mean.filter(|mean| (1..SECOND).contains(mean)).unwrap_or(self.interval);
    }
}

fn describe_step(after: i64, step: i64) -> String {
    let [after, size] = [after, step.abs()].map(|nanos| nanos as f64 / SECOND as f64);
    let (way, outcome) = if step < 0 {
        ("back", "the times go on from there")
    } else {
        ("forward", "the gap is shortened to 1 s")
    };
    format!("its clock steps {way} by {size:.1} s after {after:.1} s; {outcome}")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Milliseconds in and out, with -1 for no stamp, and the number of notices.
    fn played(stamps: &[i64]) -> (Vec<u128>, usize) {
        let stamp = |index: usize| stamps.get(index).filter(|&&ms| ms >= 0).map(|ms| ms * 1_000_000);
        let mut clock = Clock::new(false, 25.0);
        let (times, notices): (Vec<_>, Vec<_>) =
            (0..stamps.len()).map(|index| clock.time(stamp(index), stamp(index + 1))).unzip();
        (times.iter().map(Duration::as_millis).collect(), notices.iter().flatten().count())
    }

    #[test]
    fn steps_are_closed_up_and_told_but_gaps_jitter_and_wild_stamps_are_not_steps() {
        assert_eq!(played(&[9000, 9100, 4000, 4100]), (vec![0, 100, 200, 300], 1));
        assert_eq!(played(&[0, 100, 3_600_000, 3_600_100]), (vec![0, 100, 1100, 1200], 1));
        assert_eq!(played(&[0, 100, 30_000, 30_100]), (vec![0, 100, 30_000, 30_100], 0));
        assert_eq!(played(&[0, 100, 90, 200]), (vec![0, 100, 100, 200], 0));
        assert_eq!(played(&[1000, 1100, 31_000, 1300, 7, 1500]), (vec![0, 100, 200, 300, 400, 500], 0));
    }

    #[test]
    fn frames_with_no_stamp_follow_at_the_rate_so_far() {
        assert_eq!(played(&[-1, -1, -1]), (vec![0, 40, 80], 0));
        assert_eq!(played(&[500, -1, 600, -1, 700]), (vec![0, 40, 100, 150, 200], 0));
    }
}
