//! Short stories with no model, each told at irregular frame rates.

use super::*;

const DRIVING: Evidence = Evidence {
    time: Duration::ZERO,
    ready: true,
    gaze: Some(Gaze::Road),
    eyes_shut: Some(false),
    hands_on_wheel: Some(true),
    activity: Some(Activity::Driving),
    camera_fault: false,
    speed_kmh: None,
};
const AWAY: Evidence = Evidence { ready: false, gaze: Some(Gaze::Away), activity: None, ..DRIVING };
const READING: Evidence = Evidence {
    gaze: Some(Gaze::Down),
    hands_on_wheel: Some(false),
    activity: Some(Activity::Reading),
    ..AWAY
};
const LOOKING_UP: Evidence =
    Evidence { gaze: Some(Gaze::Road), activity: Some(Activity::RoadChecking), ..READING };
const ASLEEP: Evidence = Evidence { ready: false, eyes_shut: Some(true), ..DRIVING };
const UNSEEN: Evidence = Evidence { gaze: None, eyes_shut: None, hands_on_wheel: None, ..AWAY };

/// Each part lasts its seconds, and has frames 15 to 100 ms apart from its very start.
fn tell(alerts: &mut Alerts, story: &[(f64, Evidence)]) -> Vec<(f64, Status)> {
    let (mut start, mut steps, mut told) = (0, [33, 100, 15, 67, 90].into_iter().cycle(), Vec::new());
    for &(seconds, evidence) in story {
        let (end, mut time) = (start + (1000.0 * seconds) as u64, start);
        while time < end {
            told.push((
                time as f64 / 1000.0,
                alerts.update(&Evidence { time: Duration::from_millis(time), ..evidence }),
            ));
            time += steps.next().unwrap();
        }
        start = end;
    }
    told
}

/// Holds the times at which an alert comes on to within one tick after those expected.
#[track_caller]
fn assert_raised(policy: Policy, story: &[(f64, Evidence)], alert: Alert, expected: &[f64]) {
    let told = tell(&mut Alerts::new(policy), story);
    let onsets = told
        .windows(2)
        .filter(|pair| pair.iter().map(|(_, status)| status.alerts.contains(&alert)).eq([false, true]));
    let times: Vec<_> = onsets.map(|pair| pair[1].0).collect();
    let on_time = times.iter().zip(expected).all(|(time, due)| (-1e-9..=0.1).contains(&(time - due)));
    assert!(times.len() == expected.len() && on_time, "{alert} came at {times:?}");
}

#[test]
fn eyes_off_escalates_at_5_8_and_13_seconds_and_not_knowing_is_not_attention() {
    for off in [AWAY, UNSEEN, ASLEEP] {
        for (alert, due) in
            [(Alert::EyesOnRequest, 7.0), (Alert::EyesOnEscalation, 10.0), (Alert::DirectControl, 15.0)]
        {
            assert_raised(Policy::R171, &[(2.0, DRIVING), (14.0, off)], alert, &[due]);
        }
    }
    assert_raised(
        Policy::R171,
        &[(20.0, Evidence { speed_kmh: Some(5.0), ..AWAY })],
        Alert::EyesOnRequest,
        &[],
    );
    assert_raised(Policy::R157, &[(20.0, AWAY)], Alert::EyesOnRequest, &[]);
}

#[test]
fn only_a_fifth_of_a_second_on_the_road_restarts_the_timer() {
    assert_raised(Policy::R171, &[(4.0, AWAY), (0.15, DRIVING), (6.0, AWAY)], Alert::EyesOnRequest, &[5.0]);
    assert_raised(Policy::R171, &[(4.0, AWAY), (0.25, DRIVING), (6.0, AWAY)], Alert::EyesOnRequest, &[9.25]);
}

#[test]
fn addw_times_only_a_look_down_and_by_the_speed() {
    let at = |speed_kmh, evidence| [(1.0, DRIVING), (8.0, Evidence { speed_kmh, ..evidence })];
    assert_raised(Policy::ADDW, &at(Some(50.0), READING), Alert::Addw, &[4.5]);
    assert_raised(Policy::ADDW, &at(Some(20.0), READING), Alert::Addw, &[7.0]);
    for story in [at(Some(19.0), READING), at(None, READING), at(Some(90.0), AWAY)] {
        assert_raised(Policy::ADDW, &story, Alert::Addw, &[]);
    }
}

#[test]
fn one_long_glance_or_many_short_ones_are_distraction() {
    assert_raised(Policy::EURO_NCAP, &[(4.0, DRIVING), (4.0, AWAY)], Alert::LongDistraction, &[7.0]);
    let glances = |on_road| [(2.25, AWAY), (on_road, DRIVING)].repeat(5);
    assert_raised(Policy::EURO_NCAP, &glances(1.0), Alert::LongDistraction, &[]);
    assert_raised(Policy::EURO_NCAP, &glances(1.0), Alert::AccumulatedDistraction, &[14.0]);
    assert_raised(Policy::EURO_NCAP, &glances(6.0), Alert::AccumulatedDistraction, &[]);
}

#[test]
fn blinks_are_nothing_and_sleep_goes_on_when_the_eyes_drop_out_of_sight() {
    assert_raised(Policy::ALL, &[(0.4, ASLEEP), (0.3, DRIVING)].repeat(9), Alert::Microsleep, &[]);
    let nodding_off = [(1.0, DRIVING), (1.5, ASLEEP), (3.0, UNSEEN)];
    assert_raised(Policy::ALL, &nodding_off, Alert::Microsleep, &[2.0]);
    assert_raised(Policy::ALL, &nodding_off, Alert::Sleep, &[4.0]);
    assert_raised(Policy::ALL, &[(1.0, DRIVING), (9.0, UNSEEN)], Alert::Sleep, &[]);
}

#[test]
fn a_blocked_camera_is_reported_and_so_is_silence() {
    assert_raised(
        Policy::ALL,
        &[(1.0, DRIVING), (4.0, Evidence { camera_fault: true, ..UNSEEN })],
        Alert::CameraBlocked,
        &[3.0],
    );
    let mut alerts = Alerts::new(Policy::R171);
    alerts.update(&DRIVING);
    let after = alerts.update(&Evidence { time: Duration::from_secs(6), ..DRIVING });
    assert_eq!(after.alerts, [Alert::EyesOnRequest, Alert::CameraBlocked]);
}

#[test]
fn road_checks_give_the_checking_period_and_put_off_the_reminder() {
    let story = [
        (30.0, READING),
        (1.0, LOOKING_UP),
        (0.1, READING),
        (1.0, LOOKING_UP),
        (45.0, READING),
        (0.1, LOOKING_UP),
        (2.0, READING),
        (1.0, LOOKING_UP),
        (0.9, READING),
    ];
    let mut alerts = Alerts::new(Policy::R157);
    assert_eq!(tell(&mut alerts, &story).iter().filter(|(_, status)| status.road_check).count(), 2);
    let period = alerts.road_checks().by_activity()[&Activity::Reading].period().unwrap();
    assert!((period.as_secs_f64() - 81.1 / 2.0).abs() < 0.1, "{period:?}");
    assert_raised(Policy::R157, &[(1.0, DRIVING), (45.0, READING)], Alert::CheckTheRoad, &[41.0]);
    assert_raised(
        Policy::R157,
        &[(30.0, READING), (1.0, LOOKING_UP), (30.0, READING)],
        Alert::CheckTheRoad,
        &[],
    );
    assert_raised(Policy::R157, &[(30.0, READING), (60.0, DRIVING)], Alert::CheckTheRoad, &[]);
}

fn advice(story: &[(f64, Evidence)]) -> Vec<(Advice, u32)> {
    let mut alerts = Alerts::new(Policy::R157);
    alerts.request_takeover(Duration::ZERO);
    let mut changes: Vec<_> = tell(&mut alerts, story)
        .iter()
        .map(|(time, status)| (status.advice.unwrap(), (10.0 * time) as u32))
        .collect();
    changes.dedup_by_key(|(advice, _)| *advice);
    changes
}

#[test]
fn the_car_is_handed_over_only_with_eyes_and_hands_known_and_stops_after_ten_seconds() {
    assert_eq!(advice(&[(3.0, READING), (1.0, DRIVING)]), [(Advice::Wait, 0), (Advice::HandOver, 33)]);
    assert_eq!(advice(&[(0.2, DRIVING), (0.2, AWAY)].repeat(9)), [(Advice::Wait, 0)]);
    for doubtful in [
        Evidence { hands_on_wheel: None, ..DRIVING },
        Evidence { eyes_shut: None, ..DRIVING },
        Evidence { ready: false, ..DRIVING },
    ] {
        assert_eq!(
            advice(&[(11.0, doubtful), (1.0, DRIVING)]),
            [(Advice::Wait, 0), (Advice::MinimumRiskManoeuvre, 100)]
        );
    }
}
