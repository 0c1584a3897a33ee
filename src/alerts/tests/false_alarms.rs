//! Ten hours of attentive driving, seen with the errors of real footage by an uncalibrated camera.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;
use crate::Rig;

const TICKS_AN_HOUR: usize = 36_000;

/// What goes wrong for a while: how many times in a tick it starts, and its least and most ticks.
struct Lapse(f64, std::ops::RangeInclusive<usize>);

// The first two, and the wander, were measured in 457 ticks of real clips that are labelled ready. The eyes
// and face were never lost there, nor a phone seen, so the others are guesses.
const CALLED_SHUT: Lapse = Lapse(11.0 / 457.0, 1..=3);
const LOW_SCORE: Lapse = Lapse(10.0 / 457.0, 1..=13);
const EYES_LOST: Lapse = Lapse(0.002, 1..=20);
const FACE_LOST: Lapse = Lapse(0.001, 1..=6);
/// One of the classifier's looks in 335 was false on real clips, and each stands for four ticks.
const FALSE_PHONE: Lapse = Lapse(0.25 / 335.0, 4..=8);
/// A mirror or the instruments, every ten seconds or so.
const GLANCE: Lapse = Lapse(0.01, 4..=11);

impl Lapse {
    /// Whether it holds at each tick.
    fn hour(&self, random: &mut ChaCha8Rng) -> Vec<bool> {
        let mut ticks = Vec::new();
        while ticks.len() < TICKS_AN_HOUR {
            let length = if random.random_bool(self.0) { random.random_range(self.1.clone()) } else { 0 };
            ticks.extend(std::iter::repeat_n(true, length).chain([false]));
        }
        ticks
    }
}

/// Degrees that stray by `spread` and change by `step` from tick to tick, as standard deviations.
fn wander(random: &mut ChaCha8Rng, spread: f32, step: f32) -> Vec<f32> {
    let (kept, mut value) = (1.0 - 0.5 * (step / spread).powi(2), 0.0);
    let next = |_| {
        let normal = (0..12).map(|_| random.random::<f32>()).sum::<f32>() - 6.0;
        value = kept * value + spread * (1.0 - kept * kept).sqrt() * normal;
        value
    };
    (0..TICKS_AN_HOUR).map(next).collect()
}

fn hour(random: &mut ChaCha8Rng) -> Vec<(f64, Act)> {
    let [shut, low, eyes_lost, face_lost, phone, glance] =
        [CALLED_SHUT, LOW_SCORE, EYES_LOST, FACE_LOST, FALSE_PHONE, GLANCE].map(|lapse| lapse.hour(random));
    let [yaw, pitch, eye_yaw, eye_pitch] =
        [(4.3, 2.2), (3.9, 2.9), (4.1, 3.0), (5.1, 3.0)].map(|(spread, step)| wander(random, spread, step));
    let mounting = [random.random_range(-25.0..25.0), random.random_range(-25.0..5.0)];
    let mut target = [0.0; 2];
    let act = |tick: usize| {
        if !glance[tick] {
            target = [[-45.0, 0.0], [35.0, -10.0], [55.0, 0.0], [0.0, 25.0]][random.random_range(0..4)];
        }
        let look = if glance[tick] { target } else { [0.0; 2] };
        let head = [mounting[0] + yaw[tick] + 0.6 * look[0], mounting[1] + pitch[tick] + 0.6 * look[1]];
        let act = Act {
            head: (!face_lost[tick]).then_some(head),
            eyes_turned: [eye_yaw[tick] + 0.4 * look[0], eye_pitch[tick] + 0.4 * look[1]],
            eyes_shut: (!face_lost[tick] && !eyes_lost[tick]).then_some(shut[tick]),
            phone: Some(phone[tick]),
            score: if low[tick] { 0.3 } else { 0.9 },
            ..DRIVING.at(100.0)
        };
        (0.1, act)
    };
    (0..TICKS_AN_HOUR).map(act).collect()
}

#[test]
fn ten_hours_of_attentive_driving_raise_under_one_alert_an_hour() {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let decisions =
        (0..10).flat_map(|_| tell_at(10.0, Rig::front_only(), Config::DEFAULT, &hour(&mut random)));
    let begun = |decision: Decision| {
        let details = decision.alert_details.into_iter();
        details.filter(move |alert| alert.since == decision.time).map(|alert| (alert.name, alert.since))
    };
    let alerts: Vec<_> = decisions.flat_map(begun).collect();
    println!("{alerts:?}");
    assert!(alerts.len() < 10, "{} alerts", alerts.len());
}
