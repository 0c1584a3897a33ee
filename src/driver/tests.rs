//! The beliefs, as short stories with no network.

use super::stories::*;
use super::*;
use crate::perception::Eyelids;
use crate::{Decision, Side, State, View};

fn last(decisions: Vec<Decision>) -> Decision {
    decisions.into_iter().next_back().unwrap()
}

fn uncalibrated(story: &[(f64, Act)]) -> Vec<Decision> {
    tell_at(10.0, Rig::front_only(), Config::DEFAULT, story)
}

#[test]
fn a_belief_has_its_age_and_how_long_it_has_held() {
    let eyes = last(tell(&[(2.0, DRIVING), (1.2, SHUT), (0.7, EYES_HIDDEN)])).driver.eyes_shut;
    assert_eq!((eyes.value, eyes.held_s, eyes.age_s), (Some(true), 1.9, 0.7));
    let eyes = last(tell(&[(2.0, DRIVING), (0.7, EYES_HIDDEN)])).driver.eyes_shut;
    assert_eq!((eyes.value, eyes.confidence, eyes.age_s), (None, 0.0, 0.7));
}

#[test]
fn a_glance_with_the_eyes_alone_is_seen_and_so_are_eyes_that_stay_on_the_road() {
    let gaze = |act| last(tell(&[(2.0, DRIVING), (0.5, act)])).gaze.unwrap();
    assert_eq!(gaze(EYES_DOWN), Gaze::Down);
    assert_eq!(gaze(Act { eyes_turned: [-35.0, 0.0], ..DRIVING }), Gaze::Away);
    assert_eq!(gaze(Act { head: Some([35.0, 0.0]), eyes_turned: [-25.0, 0.0], ..DRIVING }), Gaze::Road);
    assert_eq!(gaze(Act { head: Some([35.0, 0.0]), ..EYES_HIDDEN }), Gaze::Away);
    assert_eq!(gaze(Act { head: Some([0.0, 22.0]), ..EYES_HIDDEN }), Gaze::Down);
}

#[test]
fn area_3_is_bounded_by_a_plane() {
    let gaze = |yaw, pitch| Gaze::of(Direction { yaw, pitch }, false, &Config::DEFAULT.gaze);
    assert_eq!([gaze(0.0, 29.0), gaze(0.0, 31.0)], [Gaze::Away, Gaze::Down]);
    // atan(tan 30 cos 45) is 22.2 degrees.
    assert_eq!([gaze(45.0, 21.0), gaze(45.0, 23.0), gaze(56.0, 40.0)], [Gaze::Away, Gaze::Down, Gaze::Away]);
}

#[test]
fn zones_need_a_known_road_and_follow_the_driving_side() {
    for ([inboard, down], zone) in [
        ([5.0, 3.0], GazeZone::Road),
        ([35.0, -12.0], GazeZone::Mirror),
        ([-42.0, 8.0], GazeZone::Mirror),
        ([0.0, 23.0], GazeZone::Cluster),
        ([32.0, 25.0], GazeZone::CentreConsole),
        ([0.0, 50.0], GazeZone::Lap),
        ([-75.0, 0.0], GazeZone::SideWindow),
    ] {
        for (side, yaw) in [(Side::Left, inboard), (Side::Right, -inboard)] {
            let story = [(1.0, Act { head: Some([yaw, down]), ..DRIVING })];
            let rig = calibrated().with_driver_side(side);
            assert_eq!(last(tell_at(10.0, rig, Config::DEFAULT, &story)).gaze_zone, Some(zone), "{side:?}");
            assert_eq!(last(uncalibrated(&story)).gaze_zone, None);
        }
    }
}

#[test]
fn any_mounting_is_learnt_within_a_minute_with_no_hands_in_sight_and_a_dashboard_one_at_once() {
    for [yaw, pitch] in [[25.0, -33.0], [-45.0, -10.0], [60.0, 5.0], [-60.0, -25.0]] {
        let at = |turn: f32| Act { head: Some([yaw + turn, pitch]), ..DRIVING };
        let glance = -45.0 * yaw.signum();
        let story = [(2.0, at(3.0)), (2.0, at(-3.0)), (0.9, at(glance))].repeat(12);
        let decisions = uncalibrated(&[story, vec![(1.1, at(0.0)), (1.2, at(glance))]].concat());
        assert!(decisions[450..599].iter().all(|decision| decision.state == State::Ready), "{yaw}");
        assert_eq!(decisions[20].state == State::Ready, yaw.abs() < 40.0, "{yaw}");
        assert_eq!(
            (decisions[598].gaze_zone, last(decisions).state),
            (Some(GazeZone::Road), State::NotReady),
            "{yaw}"
        );
    }
}

#[test]
fn eyes_that_lean_to_a_low_camera_are_on_the_road_and_the_same_turn_before_a_level_one_is_not() {
    let seen_from =
        |pitch: f32, turn: f32| Act { head: Some([20.0, pitch]), eyes_turned: [0.0, turn], ..DRIVING };
    for turn in [12.0, 19.0, 21.0, 26.0] {
        let decisions = uncalibrated(&[(5.0, seen_from(-34.0, turn)), (1.2, seen_from(-34.0, turn + 25.0))]);
        assert!(decisions[15..50].iter().all(|decision| decision.state == State::Ready), "{turn}");
        assert_eq!(last(decisions).state, State::NotReady, "{turn}");
    }
    assert_eq!(last(uncalibrated(&[(5.0, seen_from(0.0, 26.0))])).state, State::NotReady);
}

#[test]
fn ten_minutes_of_a_screen_teach_it_nothing() {
    let hands_off = Signals { hands_on: Some(false), ..NO_SIGNALS };
    for story in [
        vec![(600.0, DOWN)],
        vec![(600.0, AWAY.with(hands_off))],
        vec![(600.0, AWAY.at(0.0))],
        vec![(600.0, Act { phone: Some(true), ..AWAY })],
        vec![(60.0, DRIVING), (600.0, AWAY)],
        vec![(60.0, DRIVING), (600.0, EYES_DOWN)],
    ] {
        assert_ne!(last(uncalibrated(&story)).gaze, Some(Gaze::Road), "{story:?}");
    }
}

#[test]
fn lids_that_follow_a_glance_are_no_sleep_but_a_head_that_sinks_after_them_is() {
    let lowered = Act { head: Some([0.0, 12.0]), ..SHUT };
    let glance = tell(&[(2.0, DRIVING), (6.0, lowered)]);
    assert!(glance[28..].iter().all(|decision| decision.state == State::NotReady));
    assert_eq!((glance[60].gaze, glance[60].eyes_shut), (Some(Gaze::Down), Some(false)));
    assert_eq!([69, 70].map(|tick| glance[tick].driver.dozing.value), [Some(false), Some(true)]);
    assert_eq!(
        last(tell(&[(2.0, DRIVING), (0.8, SHUT), (1.0, lowered)])).driver.dozing.true_for(),
        Some(1.8)
    );
}

#[test]
fn a_yawn_is_told_from_talking_and_from_sleep_by_how_long_it_lasts() {
    let talking = [(0.4, Act { mouth: 0.9, ..DRIVING }), (0.2, DRIVING)].repeat(20);
    assert!(tell(&talking).iter().all(|decision| decision.behaviours.is_empty()));
    let yawn = tell(&[(2.0, DRIVING), (4.0, YAWN), (1.0, DRIVING)]);
    assert_eq!([30, 32, 62].map(|tick| yawn[tick].behaviours == [Behaviour::Yawning]), [false, true, false]);
    assert!(yawn.iter().all(|decision| decision.alerts.is_empty()) && yawn[50].state == State::NotReady);
    assert!(last(tell(&[(2.0, DRIVING), (6.2, YAWN)])).driver.dozing.has_lasted(6.0));
}

#[test]
fn perclos_is_the_share_of_time_with_the_eyes_shut_and_slow_closures_are_drowsy() {
    let blinking = |shut: f64, open: f64| {
        last(tell(&[(shut, SHUT), (open, DRIVING)].repeat((90.0 / (shut + open)) as usize)))
    };
    let (drowsy, quick) = (blinking(0.5, 0.6), blinking(0.2, 1.3));
    assert!(
        (drowsy.perclos.unwrap() - 0.45).abs() < 0.02 && drowsy.drowsy && drowsy.state == State::NotReady
    );
    let Drowsiness { perclos, blink_s, blinks_per_minute, .. } = quick.driver.drowsiness;
    assert!((perclos.unwrap() - 0.133).abs() < 0.01 && (blink_s.unwrap() - 0.2).abs() < 0.01);
    assert!((blinks_per_minute.unwrap() - 40.0).abs() < 1.5 && quick.state == State::Ready);
}

#[test]
fn yawns_and_nods_add_to_drowsiness_and_it_passes_only_while_the_eyes_are_seen() {
    let nod = [(0.7, SHUT), (0.2, Act { head: Some([0.0, 16.0]), ..SHUT }), (30.0, DRIVING)];
    let yawn = [(3.0, YAWN), (30.0, DRIVING)];
    let three = [&[(2.0, DRIVING)][..], &nod, &yawn, &nod].concat();
    let Drowsiness { yawns, nods, drowsy, .. } = last(tell(&three)).driver.drowsiness;
    assert_eq!((yawns, nods, drowsy.value), (1, 2, Some(false)));
    let after = |act| last(tell(&[&three[..], &yawn, &[(300.0, act)]].concat())).drowsy;
    assert_eq!([after(EYES_HIDDEN), after(DRIVING)], [true, false]);
}

#[test]
fn closure_is_judged_against_the_drivers_own_eyes_within_bounds() {
    // As perception gives it: each 0.01 of gap under 0.04 adds a half to the log odds.
    let is_shut = |own_gap: f32, gap: f32| {
        let mut filter = DriverFilter::new(calibrated(), Config::DEFAULT);
        let shut = (0..3000).map(|tick| {
            let gap = if tick < 2999 { own_gap } else { gap };
            let reading = Reading::of(Observation {
                driver: crate::perception::Presence::Present,
                eyes_shut: Some(crate::networks::sigmoid(50.0 * (0.04 - gap))),
                eyelids: Some(Eyelids { gap, narrow_logit: 1.0 }),
                ..Observation::default()
            });
            filter
                .observe(
                    Tick(tick),
                    [(View::Front, (Tick(tick), &reading))].into_iter().collect(),
                    NO_SIGNALS,
                )
                .eyes_shut
                .value
        });
        shut.reduce(|_, last| last).unwrap().unwrap()
    };
    assert_eq!([is_shut(0.075, 0.035), is_shut(0.055, 0.035)], [true, false]);
    assert!(is_shut(0.041, 0.027));
}

#[test]
fn the_large_model_settles_a_doubtful_phone_but_does_not_hold_back_a_plain_one() {
    let has_phone = |phone, sureness, opinion| {
        let act = Act { phone: Some(phone), sureness, ..DRIVING };
        let story =
            [(0.5, DRIVING), (0.1, Act { opinion: Some((Behaviour::Phone, opinion)), ..act }), (0.9, act)];
        tell(&story).pop().unwrap().behaviours == [Behaviour::Phone]
    };
    assert!(has_phone(false, 0.1, 0.9) && !has_phone(true, 0.1, 0.01));
    assert!(has_phone(true, 0.45, 0.0001) && !has_phone(false, 0.45, 0.9999));
}

#[test]
fn what_only_the_large_model_sees_takes_two_looks_to_start_and_one_to_end() {
    let pet = Behaviour::Described("pet".parse().unwrap());
    for (behaviour, forbids_ready) in [(Behaviour::Eating, true), (Behaviour::Smoking, false), (pet, false)] {
        let look = |score| [(0.1, Act { opinion: Some((behaviour, score)), ..DRIVING }), (0.9, DRIVING)];
        let decisions = tell(&[0.1, 0.9, 0.1, 0.9, 0.9, 0.9, 0.1].map(look).concat());
        for (tick, decision) in decisions.iter().enumerate().skip(20) {
            let holds = (40..60).contains(&tick);
            assert_eq!(decision.behaviours == [behaviour], holds, "{behaviour} at {tick}");
            assert_eq!(decision.state != State::Ready, holds && forbids_ready, "{behaviour} at {tick}");
        }
    }
}

#[test]
fn the_large_model_sways_a_doubtful_score_only_where_the_gaze_cannot_be_measured() {
    let state = |view, score, attention: f32| {
        let act = Act { score, opinion: Some((Behaviour::Smoking, 1.0 - attention)), ..DRIVING };
        last(tell_at(10.0, Rig::new([view]), Config::DEFAULT, &[(3.0, act)])).state
    };
    assert_eq!([state(View::Side, 0.4, 0.95), state(View::Side, 0.6, 0.05)], [State::Ready, State::NotReady]);
    assert_eq!([state(View::Front, 0.4, 0.95), state(View::Side, 0.1, 1.0)], [State::NotReady; 2]);
}

#[test]
fn a_hand_at_the_ear_is_no_call_if_the_classifier_sees_no_phone() {
    let activity =
        |phone| last(tell(&[(3.0, Act { phone, activity: Some(Activity::PhoneCall), ..DRIVING })])).activity;
    assert_eq!(
        [Some(true), None, Some(false)].map(activity),
        [Some(Activity::PhoneCall), Some(Activity::PhoneCall), None]
    );
}

#[test]
fn a_dark_camera_after_a_short_closure_does_not_make_the_driver_drowsy() {
    let dark = Act { camera: Camera::Dark, ..DRIVING };
    let last = tell(&[(20.0, DRIVING), (1.5, SHUT), (20.0, dark), (5.0, DRIVING)]).pop().unwrap();
    assert!(!last.drowsy && last.perclos.unwrap() < 0.1, "{last:?}");
}

#[test]
fn one_false_look_is_no_phone_and_one_missed_look_does_not_end_it() {
    let unlooked = Act { phone: None, ..DRIVING };
    let looks = |found: &[bool]| {
        let story: Vec<_> = found
            .iter()
            .flat_map(|&found| [(0.1, Act { phone: Some(found), ..DRIVING }), (0.3, unlooked)])
            .collect();
        tell(&story).chunks(4).map(|ticks| ticks[3].behaviours == [Behaviour::Phone]).collect::<Vec<_>>()
    };
    assert_eq!(looks(&[false, true, false, true, false]), [false; 5]);
    assert_eq!(
        looks(&[true, true, false, true, false, false, false]),
        [false, true, true, true, true, true, false]
    );
}
