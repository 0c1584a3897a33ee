use super::*;

const R171: Policy = Policy::R171;
const EYES: [(Alert, f64); 4] = [
    (Alert::EyesOnRequest, 5.0),
    (Alert::EyesOnEscalation, 8.0),
    (Alert::DirectControl, 13.0),
    (Alert::Unavailability, 18.0),
];

#[test]
fn eyes_off_escalates_at_5_8_13_and_18_seconds_and_not_knowing_is_not_attention() {
    let cluster = Act { head: Some([0.0, 23.0]), ..DRIVING };
    for (alert, limit) in EYES {
        for act in [AWAY, cluster, SHUT, DOWN.at(10.5)] {
            assert_limit(R171, act, alert, limit);
        }
        assert_raised(R171, &[(4.0, DRIVING), (19.0, FACE_HIDDEN)], alert, &[4.0 + limit]);
        assert_raised(R171, &[(20.0, AWAY.at(10.0))], alert, &[]);
    }
}

#[test]
fn the_limit_falls_with_speed() {
    for (speed, limit) in [(60.0, 5.0), (102.0, 4.1), (130.0, 3.5), (200.0, 3.5)] {
        assert_limit(R171, AWAY.at(speed), Alert::EyesOnRequest, limit);
    }
}

#[test]
fn attention_is_back_after_a_fifth_of_a_second() {
    for rate in RATES {
        let decisions = told(rate, R171, &[(6.0, AWAY), (1.0, DRIVING)]);
        assert_eq!([61, 62].map(|tick| decisions[tick].alerts.is_empty()), [false, true]);
    }
}

#[test]
fn a_second_glance_within_two_seconds_of_a_request_raises_another_after_one() {
    let story = |between, glance| [(5.2, AWAY), (between, DRIVING), (glance, AWAY), (1.0, DRIVING)];
    assert_raised(R171, &story(2.0, 1.4), Alert::EyesOnRequest, &[5.0, 8.2]);
    assert_raised(R171, &story(2.0, 0.6), Alert::EyesOnRequest, &[5.0]);
    assert_raised(R171, &story(2.4, 1.4), Alert::EyesOnRequest, &[5.0]);
}

#[test]
fn short_looks_at_the_road_do_not_clear_long_ones_away() {
    for rate in RATES {
        let decisions = told(rate, R171, &[(4.5, DOWN), (0.3, DRIVING)].repeat(6));
        assert!(
            onsets(&decisions, Alert::EyesOnRequest)[0] < 7.0
                && !onsets(&decisions, Alert::EyesOnEscalation).is_empty()
        );
    }
    assert_raised(R171, &[(2.0, DOWN), (3.0, DRIVING)].repeat(40), Alert::EyesOnRequest, &[]);
}

#[test]
fn hands_off_is_asked_about_after_five_seconds_or_ten_with_the_eyes_on_the_road() {
    assert_limit(R171, AWAY.with(HANDS_OFF), Alert::HandsOnRequest, 5.0);
    for (alert, limit) in
        [(Alert::HandsOnRequest, 10.0), (Alert::HandsOnEscalation, 20.0), (Alert::Unavailability, 30.0)]
    {
        assert_limit(R171, DRIVING.with(HANDS_OFF), alert, limit);
    }
    assert_raised(R171, &[(40.0, DRIVING)], Alert::HandsOnRequest, &[]);
    assert_raised(R171, &[(40.0, DRIVING.with(HANDS_OFF).at(5.0))], Alert::HandsOnRequest, &[]);
}

#[test]
fn one_unavailability_two_direct_alerts_or_three_escalations_lock_out_for_half_an_hour() {
    for (glance, limit, count) in [(19.0, 18.0, 1), (14.0, 13.0, 2), (9.0, 8.0, 3)] {
        let story = |count| [(60.0, DRIVING), (glance, AWAY)].repeat(count);
        assert_raised(
            R171,
            &story(count),
            Alert::LockedOut,
            &[count as f64 * (60.0 + glance) - glance + limit],
        );
        assert_raised(R171, &story(count - 1), Alert::LockedOut, &[]);
    }
    assert_raised(R171, &[(1000.0, DRIVING), (9.0, AWAY)].repeat(3), Alert::LockedOut, &[]);
    let decisions = told(10.0, R171, &[(19.0, AWAY), (1801.0, DRIVING)]);
    assert_eq!([18_170, 18_180].map(|tick| decisions[tick].alerts == [Alert::LockedOut]), [true, false]);
}

/// The table in `docs/alerts.md`.
#[test]
fn repeated_glances_are_alerted_when_the_manual_says() {
    let times = |away, back| {
        let decisions =
            told(10.0, R171, &[(away, DOWN), (back, DRIVING)].repeat((60.0_f64 / (away + back)) as usize));
        [0, 1, 2].map(|level| onsets(&decisions, EYES[level].0).first().copied())
    };
    assert_eq!(
        [times(20.0, 1.0), times(4.5, 0.3), times(4.0, 1.0), times(3.0, 1.0), times(2.0, 3.0)],
        [
            [Some(4.8), Some(7.8), Some(12.8)],
            [Some(5.6), Some(8.4), None],
            [Some(7.6), Some(13.8), None],
            [Some(10.2), Some(22.7), None],
            [None; 3]
        ]
    );
}
