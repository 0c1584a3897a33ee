use super::*;

#[test]
fn area_3_is_timed_by_the_speed_whether_the_head_or_only_the_eyes_go_there() {
    for act in [DOWN, Act { eyes_turned: [0.0, 55.0], ..DRIVING }] {
        assert_limit(Policy::ADDW, act.at(50.0), Alert::Addw, 3.5);
        assert_limit(Policy::ADDW, act.at(49.5), Alert::Addw, 6.0);
        assert_limit(Policy::ADDW, act.at(20.0), Alert::Addw, 6.0);
    }
    for act in [DOWN.at(19.0), DOWN, AWAY.at(90.0)] {
        assert_raised(Policy::ADDW, &[(4.0, DRIVING), (9.0, act)], Alert::Addw, &[]);
    }
}

#[test]
fn neither_a_brief_exit_nor_losing_the_face_restarts_it() {
    let story = [(4.0, DRIVING), (2.0, DOWN), (0.1, DRIVING), (0.9, DOWN), (2.0, FACE_HIDDEN)];
    assert_raised(Policy::ADDW, &at_speed(&story, 60.0), Alert::Addw, &[7.5]);
}
