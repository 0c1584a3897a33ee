//! The guards, as short stories with no network.

use proptest::prelude::*;

use super::*;
use crate::alerts::Alert;
use crate::driver::stories::*;
use crate::driver::{DriverFilter, Fault, Gaze};
use crate::kernels::testing::seeded;
use crate::perception::{Cue, Presence};

/// One letter a tick: `d` the driver with their eyes unseen, `o` and `z` with them open and shut, `h` with
/// their head unseen, `e` an empty seat, `2` two people, `b` black, `f` a repeat, `.` no frame.
fn act(letter: u8) -> Act {
    let camera = |camera| Act { camera, ..DRIVING };
    match letter {
        b'd' => EYES_HIDDEN,
        b'o' => DRIVING,
        b'z' => SHUT,
        b'h' => FACE_HIDDEN,
        b'e' => EMPTY,
        b'2' => camera(Camera::Shows(Presence::Ambiguous)),
        b'b' => camera(Camera::Dark),
        b'f' => camera(Camera::Repeats),
        _ => camera(Camera::Silent),
    }
}

/// The decision at the end of a story for each camera, front first.
fn after(stories: &[&str], score: f32) -> Decision {
    after_in(&View::ALL[..stories.len()], stories, score)
}

fn after_in(views: &[View], stories: &[&str], score: f32) -> Decision {
    let mut filter = DriverFilter::new(Rig::new(views.iter().copied()), Config::DEFAULT);
    let decide = |at: usize| {
        let (tick, readings): (_, Vec<_>) =
            (Tick(at as u64), stories.iter().map(|story| act(story.as_bytes()[at]).reading()).collect());
        let readings = views
            .iter()
            .zip(&readings)
            .filter_map(|(&view, reading)| Some((view, (tick, reading.as_ref()?))));
        filter.observe(tick, readings.collect(), NO_SIGNALS);
        Decision::new(
            tick,
            filter.conclude(Inference { score: Some(score), activity: None }).clone(),
            &Config::DEFAULT,
        )
    };
    (0..stories[0].len()).map(decide).reduce(|_, last| last).unwrap()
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

    let from_behind = after_in(&[View::Shoulder], &[&turned_away], 0.99);
    assert_eq!((from_behind.state, from_behind.reasons), unknown(Reason::Unseen(Cue::Head)));
}

#[test]
fn the_score_stands_in_for_the_gaze_only_where_no_camera_can_measure_it() {
    let is_off = |view, story: &str, score| after_in(&[view], &[story], score).driver.eyes_off_road.value;
    assert_eq!([0.9, 0.2].map(|score| is_off(View::Side, &driving(25), score)), [Some(false), Some(true)]);
    assert_eq!(is_off(View::Side, &(driving(20) + "hhhhh"), 0.9), Some(true));
    assert_eq!(is_off(View::Front, &driving(25), 0.2), Some(false));
}

#[test]
fn eyes_shut_for_a_second_are_not_ready_and_blinks_do_not_matter() {
    let asleep = (State::NotReady, vec![Reason::EyesShut]);
    for story in ["zzzzzzzzzz", "zzzzozzzoz", "z..z..z...", "zzzzzzdddd"] {
        assert_eq!(verdict(&[&("o".repeat(20) + story)]), asleep, "{story}");
        assert_eq!(verdict(&[&driving(30), &("o".repeat(20) + story)]), asleep, "{story}");
    }
    for story in ["ozzzoozzzzo", "ooozzzzzzz", "zzzzzzzzzzzzooo", "zoddddddddd", "zzzddddddd"] {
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

fn first_alert(decisions: &[Decision], alert: Alert) -> Option<usize> {
    decisions.iter().position(|decision| decision.alerts.contains(&alert))
}

fn ready_ticks(decisions: &[Decision]) -> Vec<usize> {
    (0..decisions.len()).filter(|&tick| decisions[tick].state == State::Ready).collect()
}

#[test]
fn eyes_that_shut_and_are_hidden_stay_shut_until_they_are_seen_open() {
    let decisions =
        tell(&[(2.0, DRIVING), (1.0, SHUT), (60.0, EYES_HIDDEN), (0.1, DRIVING), (9.0, EYES_HIDDEN)]);
    assert_eq!(
        (ready_ticks(&decisions), first_alert(&decisions, Alert::Sleep)),
        ((15..27).collect(), Some(49))
    );
}

#[test]
fn a_blink_before_the_head_turns_away_is_looking_away_and_no_sleep() {
    let decisions = tell(&[(2.0, DRIVING), (0.3, SHUT), (8.0, Act { eyes_shut: None, ..AWAY })]);
    assert_eq!([Alert::Microsleep, Alert::Sleep].map(|alert| first_alert(&decisions, alert)), [None; 2]);
    assert_eq!(decisions[50].reasons, [Reason::LookingAway]);
}

#[test]
fn one_open_tick_in_nine_does_not_restart_sleep() {
    let decisions = tell(&[&[(2.0, DRIVING)][..], &[(0.8, SHUT), (0.1, DRIVING)].repeat(9)].concat());
    assert_eq!(first_alert(&decisions, Alert::Sleep), Some(49));
    assert!(decisions[49..].iter().all(|decision| decision.alerts.contains(&Alert::Sleep)));
}

#[test]
fn with_the_eyes_unseen_only_signs_of_life_keep_a_driver_ready() {
    let still = tell(&[(20.0, EYES_HIDDEN)]);
    assert_eq!((ready_ticks(&still), first_alert(&still, Alert::EyesUnseen)), ((15..99).collect(), Some(99)));
    assert_eq!(still[99].reasons, [Reason::Unseen(Cue::Eyes)]);
    let turning = [(8.0, EYES_HIDDEN), (0.5, Act { head: Some([20.0, 0.0]), ..EYES_HIDDEN })].repeat(4);
    let steering = [(34.0, EYES_HIDDEN.with(Signals { driving_manually: true, ..NO_SIGNALS }))];
    assert!(
        [&turning[..], &steering].iter().all(|story| ready_ticks(&tell(story)) == Vec::from_iter(15..340))
    );
    let resting = EYES_HIDDEN.with(Signals { hands_on: Some(true), ..NO_SIGNALS });
    assert_eq!(ready_ticks(&tell(&[(20.0, resting)])).last(), Some(&98));
}

#[test]
fn a_picture_that_freezes_under_noise_is_never_ready_after_a_second_and_a_half() {
    let frozen = Act { camera: Camera::Frozen, ..DRIVING };
    let decisions = tell(&[(3.0, DRIVING), (4.0, frozen), (0.1, DRIVING), (4.0, frozen)]);
    assert_eq!(ready_ticks(&decisions), Vec::from_iter(15..44));
    assert_eq!(decisions[44].reasons, [Reason::Camera(View::Front, Fault::Frozen)]);
}

#[test]
fn a_high_score_does_not_overrule_the_gaze_even_with_no_calibration() {
    for yaw in [-45.0, 60.0] {
        let story = [(15.0, Act { head: Some([yaw, 0.0]), ..DRIVING })];
        let decisions = tell_at(10.0, Rig::front_only(), Config::DEFAULT, &story);
        assert!(ready_ticks(&decisions).is_empty() && decisions.iter().all(|it| it.gaze == Some(Gaze::Away)));
        assert_eq!(
            [Alert::LongDistraction, Alert::EyesOnRequest].map(|it| first_alert(&decisions, it)),
            [Some(28), Some(48)]
        );
    }
}

#[test]
fn a_decision_reads_back_from_json_with_every_reason() {
    let mut decision = tell(&[(9.0, PHONE), (4.0, SHUT)]).pop().unwrap();
    decision.reasons = Reason::all().collect();
    assert_eq!(
        serde_json::from_str::<Decision>(&serde_json::to_string(&decision).unwrap()).unwrap(),
        decision
    );
}

const ACTS: [Act; 10] =
    [DRIVING, DRIVING, AWAY, DOWN, EYES_DOWN, SHUT, EYES_HIDDEN, FACE_HIDDEN, PHONE, YAWN];

/// The same act with some of its evidence hidden, frozen or dropped.
fn degraded(act: Act, how: usize) -> Act {
    let camera = |camera| Act { camera, ..act };
    let ways = [
        act,
        Act { eyes_shut: None, ..act },
        Act { phone: None, ..act },
        Act { eyes_shut: None, head: None, ..act },
        camera(Camera::Frozen),
        camera(Camera::Repeats),
        camera(Camera::Dark),
        camera(Camera::Silent),
        camera(Camera::Shows(Presence::Absent)),
    ];
    ways[how]
}

fn story(acts: std::ops::Range<usize>) -> impl Strategy<Value = Vec<(f64, Act)>> {
    prop::collection::vec(
        (1..40u8, 0..ACTS.len()).prop_map(|(ticks, act)| (f64::from(ticks) / 10.0, ACTS[act])),
        acts,
    )
}

proptest! {
    #![proptest_config(seeded(500))]

    /// From any moment at which the driver is not ready, and goes on as they were.
    #[test]
    fn hiding_freezing_or_dropping_evidence_never_raises_a_decision(
        before in story(1..8),
        losses in prop::collection::vec((1..60u8, 0..9usize), 1..8),
        is_calibrated: bool,
    ) {
        let (rig, last) = (if is_calibrated { calibrated() } else { Rig::front_only() }, before[before.len() - 1].1);
        let carried_on = |how: fn(usize) -> usize| {
            let rest = losses.iter().map(|&(ticks, loss)| (f64::from(ticks) / 10.0, degraded(last, how(loss))));
            tell_at(10.0, rig, Config::DEFAULT, &before.iter().copied().chain(rest).collect::<Vec<_>>())
        };
        let (whole, lacking, from) = (carried_on(|_| 0), carried_on(|loss| loss), tell(&before).len() - 1);
        let is_known = whole[from].state != State::Ready && !whole[from].reasons.contains(&Reason::WindowFilling);
        let cause = &whole[from].reasons;
        for (whole, lacking) in whole.iter().zip(&lacking).skip(from).take_while(|(whole, _)| is_known && whole.reasons == *cause) {
            prop_assert!(lacking.state != State::Ready, "{:?} {:?}", whole.time, whole.reasons);
        }
    }

    #[test]
    fn a_decision_never_contradicts_itself(story in story(1..20), is_calibrated: bool) {
        let decisions = tell_at(10.0, if is_calibrated { calibrated() } else { Rig::front_only() }, Config::DEFAULT, &story);
        for tick in ready_ticks(&decisions) {
            let Decision { alerts, behaviours, drowsy, .. } = &decisions[tick];
            let grave = [Alert::Microsleep, Alert::Sleep, Alert::LongDistraction, Alert::Phone, Alert::Unresponsive];
            prop_assert!(!drowsy && !alerts.iter().any(|alert| grave.contains(alert)), "{tick} {alerts:?}");
            prop_assert!(!behaviours.contains(&crate::perception::Behaviour::Phone));
            prop_assert!(decisions[tick - 9..=tick].iter().any(|decision| decision.gaze == Some(Gaze::Road)), "{tick}");
        }
    }

    #[test]
    fn guards_only_lower_and_always_say_why(front in "d{12}[dddozzhe2bf.]{12}", side in "[ddddddhe2bf.]{24}", score in 0f32..1.0) {
        let decision = after(&[&front, &side], score);
        prop_assert!(decision.state != State::Ready || score >= 0.5);
        prop_assert_eq!(decision.reasons.is_empty(), decision.state == State::Ready);
    }
}

#[test]
fn a_frozen_driver_who_is_found_only_now_and_then_is_never_ready() {
    let flickers = [(0.1, Act { camera: Camera::Frozen, ..DRIVING }), (0.1, EMPTY)].repeat(20);
    let decisions = tell(&[vec![(2.0, DRIVING)], flickers].concat());
    assert!(
        decisions[19].state == State::Ready && decisions[36..].iter().all(|it| it.state == State::Unknown)
    );
}
