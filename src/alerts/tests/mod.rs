//! Each row of each protocol as a short story, filmed at 5, 10 and 30 frames a second.

mod addw;
mod euro_ncap;
mod false_alarms;
mod r157;
mod r171;

use super::*;
use crate::activity::Activity;
use crate::driver::stories::*;
use crate::{Config, Decision, Signals};

type Story<'a> = &'a [(f64, Act)];

const RATES: [f64; 3] = [5.0, 10.0, 30.0];
const REACHING: Act = Act { activity: Some(Activity::Reaching), score: 0.1, ..DOWN };
const HANDS_OFF: Signals = Signals { hands_on: Some(false), ..NO_SIGNALS };
const HANDS_ON: Signals = Signals { hands_on: Some(true), ..NO_SIGNALS };

fn told(rate: f64, policy: Policy, story: Story) -> Vec<Decision> {
    tell_at(rate, calibrated(), Config { alerts: policy, ..Config::DEFAULT }, story)
}

fn onsets(decisions: &[Decision], alert: Alert) -> Vec<f64> {
    let begins = |decision: &&Decision| {
        decision.alert_details.iter().any(|it| it.name == alert && it.since == decision.time)
    };
    decisions.iter().filter(begins).map(|decision| decision.time.as_secs_f64()).collect()
}

/// Holds each time at which an alert comes on to its limit, or to at most 0.4 s before.
#[track_caller]
fn assert_raised(policy: Policy, story: Story, alert: Alert, limits: &[f64]) {
    for rate in RATES {
        let times = onsets(&told(rate, policy, story), alert);
        let in_time =
            times.iter().zip(limits).all(|(time, limit)| (-1e-6..=0.4 + 1e-6).contains(&(limit - time)));
        assert!(
            times.len() == limits.len() && in_time,
            "at {rate} frames a second, {alert} came at {times:?}"
        );
    }
}

/// After four seconds of driving, an act raises an alert by its limit, and does not if it ends 0.4 s sooner.
#[track_caller]
fn assert_limit(policy: Policy, act: Act, alert: Alert, limit: f64) {
    let driving = DRIVING.with(Signals { hands_on: None, belt: None, ..act.signals });
    assert_raised(policy, &[(4.0, driving), (limit + 1.0, act)], alert, &[4.0 + limit]);
    let back = driving.with(Signals { hands_on: Some(true), ..driving.signals });
    assert_raised(
        policy,
        &[(4.0, driving), (((limit - 0.4) * 5.0 + 1e-6).floor() / 5.0, act), (2.0, back)],
        alert,
        &[],
    );
}

fn drowsy() -> Vec<(f64, Act)> {
    [(0.6, SHUT), (1.4, DRIVING)].repeat(10)
}

fn at_speed(story: Story, speed_kmh: f32) -> Vec<(f64, Act)> {
    story.iter().map(|&(seconds, act)| (seconds, act.at(speed_kmh))).collect()
}

#[test]
fn every_protocol_raises_sleep_and_a_blocked_camera() {
    for policy in [Policy::EURO_NCAP, Policy::R171, Policy::R157, Policy::ADDW, Policy::DDAW] {
        assert_limit(policy, SHUT.at(0.0), Alert::Sleep, 3.0);
        assert_limit(policy, Act { camera: Camera::Dark, ..DRIVING }, Alert::CameraBlocked, 2.0);
    }
}

#[test]
fn ddaw_warns_of_drowsiness_from_70_and_until_65() {
    let warns = |speeds: &[f32]| {
        let story: Vec<_> = speeds.iter().flat_map(|&speed| at_speed(&drowsy(), speed)).collect();
        RATES.map(|rate| told(rate, Policy::DDAW, &story).pop().unwrap().alerts == [Alert::Drowsiness])
    };
    assert_eq!(
        [warns(&[70.0]), warns(&[71.0]), warns(&[71.0, 65.0]), warns(&[71.0, 64.0])],
        [false, true, true, false].map(|it| [it; 3])
    );
}

#[test]
fn an_alert_carries_its_level_and_when_it_began() {
    let details = told(10.0, Policy::EURO_NCAP, &[(2.0, DRIVING), (3.4, SHUT)]).pop().unwrap().alert_details;
    assert_eq!(details, [AlertDetail { name: Alert::Sleep, level: 3, since: Duration::from_millis(4900) }]);
}

#[test]
fn reversing_standing_still_and_an_indicated_mirror_check_are_no_distraction() {
    let [indicating, reversing] =
        [Signals { indicator: true, ..NO_SIGNALS }, Signals { reverse: true, ..NO_SIGNALS }];
    let is_quiet = |story: Story| {
        RATES.iter().all(|&rate| told(rate, Policy::ALL, story).iter().all(|it| it.alerts.is_empty()))
    };
    assert!(is_quiet(&[(4.0, DRIVING), (20.0, AWAY.with(reversing)), (2.0, AWAY), (1.0, DRIVING)]));
    assert!(is_quiet(&[(4.0, DRIVING), (20.0, DOWN.at(0.0)), (2.0, DOWN.at(60.0)), (1.0, DRIVING)]));
    assert!(is_quiet(&[(1.0, DRIVING.with(indicating)), (4.0, AWAY.with(indicating))].repeat(5)));
    assert_limit(Policy::ALL, DOWN.with(indicating), Alert::LongDistraction, 3.0);
    assert_raised(
        Policy::ALL,
        &[(4.0, DRIVING), (9.0, AWAY.with(indicating))],
        Alert::LongDistraction,
        &[12.0],
    );
}

#[test]
fn silence_is_time_out_of_sight() {
    let (mut alerts, driving) = (Alerts::new(Policy::R171), Evidence::from(&tell(&[(2.0, DRIVING)])[19]));
    alerts.update(&driving);
    let after = alerts.update(&Evidence { time: driving.time + Duration::from_secs(6), ..driving });
    assert_eq!(after.alerts, [Alert::EyesOnRequest, Alert::CameraBlocked]);
}

#[test]
fn road_checks_give_the_checking_period_and_put_off_the_reminder() {
    let looking_up = Act { activity: Some(Activity::RoadChecking), ..DRIVING };
    let lengths = [30.0, 1.0, 45.0, 0.1, 4.0, 1.0, 0.9];
    let story: Vec<_> = lengths.into_iter().zip([REACHING, looking_up].into_iter().cycle()).collect();
    let (decisions, mut alerts) = (tell(&story), Alerts::new(Policy::R157));
    assert_eq!(decisions.iter().filter(|&decision| alerts.update(&decision.into()).road_check).count(), 2);
    let period = alerts.road_checks().by_activity()[&Activity::Reaching].period().unwrap();
    assert!((period.as_secs_f64() - (82.0 - 1.6) / 2.0).abs() < 0.1, "{period:?}");

    let steering = Act { activity: Some(Activity::Driving), ..DRIVING };
    assert_limit(Policy::R157, REACHING, Alert::CheckTheRoad, 40.0);
    assert_raised(
        Policy::R157,
        &[(30.0, REACHING), (1.0, looking_up), (30.0, REACHING)],
        Alert::CheckTheRoad,
        &[],
    );
    assert_raised(Policy::R157, &[(30.0, REACHING), (60.0, steering)], Alert::CheckTheRoad, &[]);
}

/// Each change of advice, with its tick.
fn advice(story: Story) -> Vec<(Advice, usize)> {
    let mut alerts = Alerts::new(Policy::R157);
    alerts.request_takeover(Duration::ZERO);
    let mut changes: Vec<_> =
        tell(story).iter().map(|it| alerts.update(&it.into()).advice.unwrap()).zip(0..).collect();
    changes.dedup_by_key(|(advice, _)| *advice);
    changes
}

#[test]
fn the_car_is_handed_over_only_with_eyes_and_hands_known_and_stops_after_ten_seconds() {
    let (fit, doubted) = (DRIVING.with(HANDS_ON), Act { score: 0.1, ..DRIVING.with(HANDS_ON) });
    assert_eq!(advice(&[(3.0, doubted), (1.0, fit)]), [(Advice::Wait, 0), (Advice::HandOver, 33)]);
    assert_eq!(advice(&[(0.2, fit), (0.2, doubted)].repeat(9)), [(Advice::Wait, 0)]);
    for doubtful in [DRIVING, EYES_HIDDEN.with(HANDS_ON), doubted] {
        assert_eq!(
            advice(&[(11.0, doubtful), (1.0, fit)]),
            [(Advice::Wait, 0), (Advice::MinimumRiskManoeuvre, 100)]
        );
    }
}
