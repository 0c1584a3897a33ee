use super::*;

#[test]
fn looking_away_is_allowed() {
    let story = [(5.0, AWAY), (0.2, Act { eyes_shut: Some(true), ..AWAY })].repeat(20);
    assert!(told(10.0, Policy::R157, &story).iter().all(|decision| decision.alerts.is_empty()));
}

#[test]
fn an_empty_seat_or_an_undone_belt_is_a_transition_demand_which_escalates() {
    assert_limit(Policy::R157, EMPTY, Alert::TransitionDemand, 1.0);
    let undone = DRIVING.with(Signals { belt: Some(false), ..NO_SIGNALS });
    assert_raised(Policy::R157, &[(4.0, DRIVING), (1.0, undone)], Alert::TransitionDemand, &[4.0]);
    for rate in RATES {
        let decisions = told(rate, Policy::R157, &[(4.0, DRIVING), (5.0, undone)]);
        assert_eq!([79, 80].map(|tick| decisions[tick].alert_details[0].level), [2, 3]);
    }
}

#[test]
fn two_kinds_of_sign_in_thirty_seconds_show_availability() {
    assert_raised(Policy::R157, &[(50.0, DRIVING)], Alert::AvailabilityWarning, &[30.0]);
    assert_raised(Policy::R157, &[(50.0, DRIVING)], Alert::TransitionDemand, &[45.0]);
    assert_raised(
        Policy::R157,
        &[(44.0, DRIVING), (0.2, SHUT), (9.0, DRIVING)],
        Alert::TransitionDemand,
        &[],
    );
    let indicating = DRIVING.with(Signals { indicator: true, ..NO_SIGNALS });
    for sign in [SHUT, AWAY, indicating] {
        assert_raised(
            Policy::R157,
            &[(28.0, DRIVING), (0.4, sign)].repeat(4),
            Alert::AvailabilityWarning,
            &[],
        );
    }
    let turning = [(5.0, EYES_HIDDEN), (1.0, Act { eyes_shut: None, ..AWAY })].repeat(6);
    assert_raised(Policy::R157, &turning, Alert::AvailabilityWarning, &[30.0]);
}
