//! Which frame stands for each tick when the light comes and goes.

use drivernet::video::Recording;

/// The number and the level of each frame that is used, of one-pixel frames at these levels.
fn used(rate: u32, levels: impl IntoIterator<Item = u8>) -> Vec<(u32, u8)> {
    let mut y4m = format!("YUV4MPEG2 W1 H1 F{rate}:1 Cmono\n").into_bytes();
    levels.into_iter().for_each(|level| y4m.extend(b"FRAME\n".iter().chain(&[level])));
    let frames = Recording::from_y4m(std::io::Cursor::new(y4m), "levels").unwrap().ticks(Default::default());
    let number = |time: std::time::Duration| (time.as_secs_f64() * f64::from(rate)).round() as u32;
    frames.map(Result::unwrap).map(|frame| (number(frame.time), frame.bytes()[0])).collect()
}

#[test]
fn only_lit_frames_are_used_whatever_the_rate_and_the_phase() {
    for (rate, period) in [(20, 3), (30, 2), (30, 3), (60, 2), (60, 6), (25, 4)] {
        for phase in 0..period {
            let frames =
                used(rate, (0..5 * rate).map(|index| if index % period == phase { 120 } else { 15 }));
            assert!(frames.iter().all(|&(_, level)| level == 120), "{rate} {period} {phase}: {frames:?}");
            assert!(frames.len() as u32 >= (5 * rate / period).min(50) - 1, "{rate} {period} {phase}");
        }
    }
}

#[test]
fn pulses_that_begin_later_are_found_even_between_the_first_frames_of_ticks() {
    let frames = used(30, (0..150).map(|index| if index < 60 || index % 3 == 1 { 120 } else { 50 }));
    assert!(frames.len() == 50 && frames.iter().all(|&(_, level)| level == 120), "{frames:?}");
}

#[test]
fn a_lasting_change_or_a_flash_loses_no_tick() {
    let changes: [fn(u32) -> u8; 4] = [
        |index| if index < 40 { 200 } else { 5 },
        |index| if index < 40 { 5 } else { 200 },
        |index| if index == 39 { 250 } else { 60 },
        |_| 0,
    ];
    for level in changes {
        let numbers: Vec<_> = used(30, (0..90).map(level)).into_iter().map(|(number, _)| number).collect();
        assert_eq!(numbers, Vec::from_iter((0..90).step_by(3)));
    }
}
