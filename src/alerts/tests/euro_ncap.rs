use super::*;

const NCAP: Policy = Policy::EURO_NCAP;

#[test]
fn one_glance_of_three_seconds_is_a_long_distraction_from_20_kmh() {
    for act in [AWAY, DOWN.at(20.0), EYES_DOWN] {
        assert_limit(NCAP, act, Alert::LongDistraction, 3.0);
    }
    assert_raised(NCAP, &[(4.0, DRIVING), (4.0, FACE_HIDDEN)], Alert::LongDistraction, &[7.0]);
    assert_raised(NCAP, &[(9.0, AWAY.at(19.0))], Alert::LongDistraction, &[]);
}

#[test]
fn ten_seconds_of_glances_within_thirty_add_up() {
    let glances = |on_road| [(on_road, DRIVING), (2.4, AWAY)].repeat(5);
    assert_raised(NCAP, &glances(1.0), Alert::LongDistraction, &[]);
    assert_raised(NCAP, &glances(1.0), Alert::AccumulatedDistraction, &[15.0]);
    assert_raised(NCAP, &glances(6.0), Alert::AccumulatedDistraction, &[]);
}

#[test]
fn a_phone_in_use_is_reported_while_moving() {
    assert_raised(NCAP, &[(4.0, DRIVING), (5.0, PHONE)], Alert::Phone, &[7.0]);
    assert_raised(NCAP, &[(4.0, DRIVING), (2.6, PHONE), (3.0, DRIVING)], Alert::Phone, &[]);
    assert_raised(NCAP, &[(9.0, PHONE.at(0.0))], Alert::Phone, &[]);
}

#[test]
fn drowsiness_counts_from_50_kmh() {
    for rate in RATES {
        let warnings =
            |speed| onsets(&told(rate, NCAP, &at_speed(&drowsy(), speed)), Alert::Drowsiness).len();
        assert_eq!([warnings(49.0), warnings(50.0)], [0, 1], "{rate}");
    }
}

#[test]
fn shut_eyes_are_a_microsleep_then_sleep_and_then_unresponsive() {
    for (alert, limit) in [(Alert::Microsleep, 1.0), (Alert::Sleep, 3.0), (Alert::Unresponsive, 6.0)] {
        assert_limit(NCAP, SHUT, alert, limit);
        assert_raised(NCAP, &[(4.0, DRIVING), (0.8, SHUT), (7.0, FACE_HIDDEN)], alert, &[4.0 + limit]);
    }
    assert_raised(NCAP, &[(0.4, SHUT), (0.4, DRIVING)].repeat(9), Alert::Microsleep, &[]);
}

#[test]
fn a_gaze_that_is_not_back_three_seconds_after_a_warning_is_unresponsive() {
    assert_limit(NCAP, AWAY, Alert::Unresponsive, 6.0);
}

#[test]
fn it_says_within_ten_seconds_that_it_cannot_see_the_eyes() {
    assert_limit(NCAP, EYES_HIDDEN, Alert::EyesUnseen, 10.0);
}

#[test]
fn an_undone_belt_is_reported_at_once_while_moving() {
    let undone = DRIVING.with(Signals { belt: Some(false), ..NO_SIGNALS });
    assert_raised(NCAP, &[(4.0, DRIVING), (1.0, undone)], Alert::NoBelt, &[4.0]);
    assert_raised(NCAP, &[(4.0, undone.at(0.0))], Alert::NoBelt, &[]);
}
