//! Short stories of a driver, and the events in them.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::driver::stories::*;
use crate::{Config, Signals};

const DARK: Act = Act { camera: Camera::Dark, ..FACE_HIDDEN };

/// In order of their starts. The car's signals are those of the first act throughout.
fn events_at(sensitivity: Sensitivity, story: &[(f64, Act)]) -> Vec<Event> {
    let mut finder = EventFinder::new(&Config::DEFAULT, sensitivity);
    let mut events: Vec<_> =
        tell(story).iter().flat_map(|decision| finder.push(decision, story[0].1.signals)).collect();
    events.extend(finder.finish());
    events.sort_by_key(|event| (event.start, event.kind));
    events
}

fn told_at(sensitivity: Sensitivity, story: &[(f64, Act)]) -> String {
    let tell = |event: &Event| format!("{} {:?}-{:?}", event.kind, event.start, event.end);
    events_at(sensitivity, story).iter().map(tell).collect::<Vec<_>>().join(", ")
}

/// What happens between 5 s of driving before and after.
fn amid_driving(acts: &[(f64, Act)]) -> String {
    told_at(Sensitivity::Normal, &[&[(5.0, DRIVING)], acts, &[(5.0, DRIVING)]].concat())
}

#[test]
fn an_episode_is_one_event_from_its_very_start_to_its_end() {
    assert_eq!(amid_driving(&[(4.6, SHUT)]), "sleep 5s-9.6s");
    assert_eq!(amid_driving(&[(1.5, SHUT)]), "microsleep 5s-6.5s");
    assert_eq!(amid_driving(&[(4.0, AWAY)]), "distraction 5s-9s");
    assert_eq!(amid_driving(&[(4.0, PHONE)]), "phone 5s-9s");
    assert_eq!(amid_driving(&[(3.0, YAWN)]), "yawning 5s-8s");
    assert_eq!(amid_driving(&[(4.0, DARK)]), "camera_blocked 5s-9s");
    assert_eq!(amid_driving(&[(1.2, SHUT), (0.5, DRIVING), (3.5, SHUT)]), "sleep 5s-10.2s");
    assert_eq!(amid_driving(&[(4.0, PHONE), (3.0, DRIVING), (4.0, PHONE)]), "phone 5s-16s");
    assert_eq!(amid_driving(&[(3.0, SHUT), (3.0, DRIVING), (3.0, SHUT)]), "sleep 5s-8s, sleep 11s-14s");
}

#[test]
fn blinks_and_glances_are_no_events_until_they_add_up() {
    assert_eq!(amid_driving(&[(0.2, SHUT), (3.0, DRIVING), (1.0, AWAY), (5.0, DRIVING)].repeat(20)), "");
    assert_eq!(amid_driving(&[(2.0, AWAY), (1.0, DRIVING)].repeat(8)), "distraction 5s-28s");
    let slow_blinks = amid_driving(&[(0.8, SHUT), (2.0, DRIVING)].repeat(20));
    assert!(slow_blinks.starts_with("drowsiness") && !slow_blinks.contains(','), "{slow_blinks}");
}

#[test]
fn what_is_only_assumed_of_a_hidden_driver_is_no_event() {
    assert_eq!(amid_driving(&[(20.0, EMPTY)]), "camera_blocked 5s-25s");
    assert_eq!(amid_driving(&[(1.5, SHUT), (4.0, DARK)]), "microsleep 5s-6.9s, camera_blocked 6.5s-10.5s");
    let across = amid_driving(&[(2.0, SHUT), (2.5, DARK), (2.0, SHUT)]);
    assert_eq!(across, "sleep 5s-11.5s, camera_blocked 7s-9.5s");
    // A head that sinks takes the eyes out of sight, and the sleep goes on, less surely.
    let sunk = [(5.0, DRIVING), (1.5, SHUT), (4.0, Act { eyes_shut: None, ..DOWN }), (5.0, DRIVING)];
    assert_eq!(told_at(Sensitivity::Normal, &sunk), "sleep 5s-10.5s");
    assert!((0.2..0.5).contains(&events_at(Sensitivity::Normal, &sunk)[0].confidence));
    assert_eq!(amid_driving(&[(6.5, Act { eyes_shut: Some(true), ..DOWN })]), "sleep 5s-11.5s");
}

#[test]
fn a_parked_driver_may_look_away_use_a_phone_unbuckle_and_get_out() {
    let told = |speed_kmh| {
        let signals = Signals { speed_kmh: Some(speed_kmh), belt: Some(false), ..NO_SIGNALS };
        let story = [DRIVING, AWAY, PHONE, DRIVING, EMPTY].map(|act| (5.0, act.with(signals)));
        let events = events_at(Sensitivity::Normal, &story);
        assert!(events.iter().all(|event| event.speed_kmh == Some(speed_kmh)));
        events.iter().map(|event| event.kind.to_string()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!([told(0.0), told(50.0)], ["", "no_belt distraction phone camera_blocked"]);
}

#[test]
fn sensitivity_sets_how_long_an_episode_must_last() {
    let story: Vec<_> =
        [0.8, 1.2, 2.0].into_iter().flat_map(|shut_s| [(5.0, DRIVING), (shut_s, SHUT)]).collect();
    assert_eq!(Sensitivity::ALL.map(|sensitivity| events_at(sensitivity, &story).len()), [1, 2, 3]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn events_lie_within_the_trip_and_those_of_a_kind_never_overlap(
        story in prop::collection::vec(
            ((1..70).prop_map(|ticks| f64::from(ticks) / 10.0), prop::sample::select(
                &[DRIVING, DRIVING, SHUT, AWAY, DOWN, PHONE, YAWN, EYES_HIDDEN, FACE_HIDDEN, EMPTY, DARK][..],
            )),
            1..25,
        ),
        sensitivity in prop::sample::select(&Sensitivity::ALL[..]),
    ) {
        let (events, length_s) = (events_at(sensitivity, &story), story.iter().map(|act| act.0).sum::<f64>());
        for (index, event) in events.iter().enumerate() {
            prop_assert!(event.start < event.end && event.end.as_secs_f64() <= length_s + 1e-6, "{event:?}");
            prop_assert!(event.start <= event.raised && (0.0..=1.0).contains(&event.confidence), "{event:?}");
            let overlaps = |earlier: &Event| earlier.kind == event.kind && earlier.end > event.start;
            prop_assert!(!events[..index].iter().any(overlaps), "{events:?}");
        }
    }
}
