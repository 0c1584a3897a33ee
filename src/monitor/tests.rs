//! The guards, as short stories with no network: `decide` is simply told the score.

use proptest::prelude::*;

use super::guards::decide;
use super::*;
use crate::activity::Activity;
use crate::kernels::testing::seeded;
use crate::perception::{Cue, HeadAngles, Observation, Presence};
use crate::pipeline::{Fault, Sighting, Track, Window};

/// One letter a tick: `d` the driver, `o` and `z` with their eyes open and shut, `h` with their
/// head unseen, `e` an empty seat,
/// `2` two people, `b` black, `f` frozen, `.` no frame.
fn track(story: &str) -> Track {
    let mut track = Track::default();
    for (letter, tick) in story.chars().zip(0..) {
        let eyes_shut = "oz".find(letter).map(|shut| shut as f32);
        let live = |driver, head| Sighting::Live {
            observation: Observation { driver, head, eyes_shut, ..Observation::default() }.into(),
            encoding: Vec::new(),
        };
        let sighting = match letter {
            'd' | 'o' | 'z' => live(Presence::Present, Some(HeadAngles::default())),
            'h' => live(Presence::Present, None),
            'e' => live(Presence::Absent, None),
            '2' => live(Presence::Ambiguous, None),
            'b' => Sighting::Dark,
            'f' => Sighting::Frozen,
            _ => continue,
        };
        track.push(Tick(tick), sighting);
    }
    track
}

/// The decision at the end of a story for each camera, front first.
fn after(stories: &[&str], score: f32) -> Decision {
    let end = Tick(stories[0].len() as u64 - 1);
    let tracks =
        View::ALL.into_iter().zip(stories).map(|(view, story)| (view, track(story).until(end))).collect();
    decide(&Window { end, rig: Rig::new(View::ALL.into_iter().take(stories.len())), tracks }, Some(score))
}

fn verdict(stories: &[&str]) -> (State, Vec<Reason>) {
    let decision = after(stories, 0.99);
    assert_eq!(decision.readiness.is_none(), decision.state == State::Unknown);
    (decision.state, decision.reasons)
}

fn driving(ticks: usize) -> String {
    "d".repeat(ticks)
}

const READY: (State, Vec<Reason>) = (State::Ready, Vec::new());

fn unknown(reason: Reason) -> (State, Vec<Reason>) {
    (State::Unknown, vec![reason])
}

#[test]
fn nothing_is_ready_until_a_whole_window_has_shown_the_driver() {
    for before in ["", "eeeeeeee", "dddddddddddddddddddd......", "ddddddddddddddddddddbbbbb"] {
        assert_eq!(
            verdict(&[&format!("{before}{}", driving(15))]),
            unknown(Reason::WindowFilling),
            "{before}"
        );
        assert_eq!(verdict(&[&format!("{before}{}", driving(16))]), READY, "{before}");
    }
}

#[test]
fn a_single_camera_that_fails_ends_ready_within_half_a_second() {
    for (fault, ticks, cause) in [
        ("b", 1, Fault::Dark),
        ("e", 1, Fault::NoDriver),
        ("2", 1, Fault::Ambiguous),
        ("f", 5, Fault::Frozen),
        (".", 5, Fault::Stalled),
    ] {
        assert_eq!(verdict(&[&(driving(20) + &fault.repeat(ticks - 1))]), READY);
        assert_eq!(
            verdict(&[&(driving(20) + &fault.repeat(ticks))]),
            unknown(Reason::Camera(View::Front, cause))
        );
    }
}

#[test]
fn one_failed_camera_of_two_forbids_ready_but_not_not_ready() {
    let failed = driving(20) + "bbbbb";
    assert_eq!(verdict(&[&driving(24), &failed[..24]]), READY);
    assert_eq!(verdict(&[&driving(25), &failed]), unknown(Reason::Camera(View::Side, Fault::Dark)));
    assert_eq!(after(&[&driving(25), &failed], 0.2).state, State::NotReady);
    assert_eq!(verdict(&[&driving(30), &(failed + "ddddd")]), unknown(Reason::WindowFilling));
}

#[test]
fn three_frames_a_second_are_enough_and_two_are_not() {
    for end in 30..40 {
        assert_eq!(verdict(&[&"d..d..d...".repeat(4)[..end]]), READY);
        for slow in ["d....", "d......"] {
            assert_eq!(verdict(&[&slow.repeat(8)[..end]]).0, State::Unknown, "{slow} at {end}");
        }
    }
    assert_eq!(verdict(&[&"d....".repeat(8)]), unknown(Reason::Camera(View::Front, Fault::TooSlow)));
    assert_eq!(after(&[&"d....".repeat(8)], 0.1).state, State::Unknown);
    assert_eq!(after(&[&"d....".repeat(8), &driving(40)], 0.1).state, State::NotReady);
}

#[test]
fn a_head_that_no_camera_sees_is_never_ready() {
    let turned_away = driving(20) + "hhhhh";
    assert_eq!(verdict(&[&turned_away]), unknown(Reason::Unseen(Cue::Head)));
    assert_eq!(verdict(&[&turned_away, &driving(25)]), READY);
    assert!(after(&[&driving(20)], 0.9).unseen.contains(&Cue::Eyes));

    let tracks = [(View::Shoulder, track(&turned_away).until(Tick(24)))].into_iter().collect();
    let from_behind = decide(&Window { end: Tick(24), rig: Rig::new([View::Shoulder]), tracks }, Some(0.99));
    assert_eq!((from_behind.state, from_behind.reasons), unknown(Reason::Unseen(Cue::Head)));
}

#[test]
fn steering_counts_as_watching_the_road_only_while_a_head_is_seen() {
    let gaze = |story: &str| {
        let steering = Decision { gaze: None, activity: Some(Activity::Driving), ..after(&[story], 0.2) };
        crate::alerts::Evidence::from(&steering).gaze
    };
    assert_eq!([gaze(&driving(25)), gaze(&(driving(20) + "hhhhh"))], [Some(Gaze::Road), None]);
}

#[test]
fn eyes_shut_for_a_second_are_not_ready_and_blinks_do_not_matter() {
    let asleep = (State::NotReady, vec![Reason::EyesShut]);
    for story in ["zzzzzzzzzz", "zzzzozzzoz", "z..z..z...", "zzzddddddd"] {
        assert_eq!(verdict(&[&("o".repeat(20) + story)]), asleep, "{story}");
        assert_eq!(verdict(&[&driving(30), &("o".repeat(20) + story)]), asleep, "{story}");
    }
    for story in ["ozzzoozzzzo", "ooozzzzzzz", "zzzzzzzzzzzzooo", "zoddddddddd"] {
        assert_eq!(verdict(&[&("o".repeat(20) + story)]), READY, "{story}");
    }
    assert_eq!(after(&[&"z".repeat(20)], 0.99).readiness, Some(0.0));
}

#[test]
fn a_score_that_is_no_probability_is_unknown() {
    for score in [f32::NAN, f32::INFINITY, -1.0] {
        assert_eq!(after(&[&driving(20)], score).state, State::Unknown);
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn guards_only_lower_and_always_say_why(front in "d{12}[dddozzhe2bf.]{12}", side in "[ddddddhe2bf.]{24}", score in 0f32..1.0) {
        let decision = after(&[&front, &side], score);
        prop_assert!(decision.state != State::Ready || score >= 0.5);
        prop_assert_eq!(decision.reasons.is_empty(), decision.state == State::Ready);
    }
}
