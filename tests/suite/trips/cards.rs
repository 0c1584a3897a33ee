//! Which files make which trips.

use drivernet::video::Recording;
use proptest::prelude::*;

use super::*;
use crate::support::{fixture, seeded};

proptest! {
    #![proptest_config(seeded(8))]

    #[test]
    fn however_a_drive_is_cut_and_named_it_is_one_trip_with_the_same_events(
        cuts in prop::collection::vec((30..50usize, prop_oneof![Just(0), 3..16usize]), 3),
        has_times: bool,
    ) {
        let (depot, mut end) = (Depot::new(), 0);
        for (index, (length, repeated)) in cuts.into_iter().chain([(60, 10)]).enumerate() {
            let frames = end - repeated.min(end)..if index == 3 { 180 } else { end + length };
            let (timed, numbered) = (format!("20260301_0815{:02}_I", frames.start / 10), format!("part{}", 8 + index));
            depot.put(&format!("card/{}.y4m", if has_times { timed } else { numbered }), drive(frames.clone()));
            end = frames.end;
        }
        let trips = depot.run("--no-pictures").lines();
        prop_assert_eq!(shapes(&trips), [(4, 18.0)]);
        prop_assert_eq!(depot.story(&trips[0]), "distraction 5.0-10.0");
    }
}

#[test]
fn a_short_gap_stays_in_a_trip_as_unseen_and_a_long_one_ends_it() {
    let files = [
        ("a_20260301_235950.y4m", 0..40),
        ("a_20260301_235959.y4m", 100..130),
        ("a_20260302_000100.y4m", 0..20),
    ];
    let depot = Depot::with(&files);
    let trips = depot.run("").lines();
    assert_eq!(shapes(&trips), [(2, 12.0), (1, 2.0)]);
    assert!(trips[0]["events"] == 0 && trips[0]["notes"][0] == "5.0 s between its files were not recorded");
    assert!(trips[0]["driver_seen"].as_f64().unwrap() < 0.65 && trips[1]["driver_seen"] == 1.0, "{trips:?}");
}

#[test]
fn a_locked_file_fills_its_gap_a_copy_is_left_out_and_vehicles_stay_apart() {
    let depot = Depot::with(&[
        ("van1/20260301_081500.y4m", 100..140),
        ("van1/RO/20260301_081504.y4m", 140..180),
        ("van1/20260301_081508.y4m", 180..240),
        ("van1/RO/EV20260301_081510.y4m", 200..230),
        ("van2/20260301_081500.y4m", 100..140),
        ("van2/20260301_081504.y4m", 140..240),
    ]);
    let ran = depot.run("card/van1/20260301_081500.y4m");
    let mut found = shapes(&ran.lines());
    found.sort_by_key(|&(files, _)| files);
    assert_eq!(found, [(2, 14.0), (3, 14.0)], "{ran:?}");
    assert!(ran.err.contains("EV20260301_081510.y4m is left out: it repeats"), "{ran:?}");
}

#[test]
fn files_with_no_time_are_joined_only_if_their_pictures_carry_on() {
    let depot = Depot::with(&[("clip1.y4m", 0..30), ("clip2.y4m", 30..45), ("clip3.y4m", 60..80)]);
    let trips = depot.run("").lines();
    assert_eq!(shapes(&trips), [(2, 4.5), (1, 2.0)]);
    assert!(trips[0]["start"].is_null() && trips[0]["trip"].as_str().unwrap().starts_with("clip1-"));
}

#[test]
fn a_recorded_time_comes_before_a_name_and_a_name_gives_it_its_zone() {
    // 2026-03-01 08:15:00 is this many seconds after 1904.
    const RECORDED: u32 = 3_855_197_700;
    let dated = |later_s: u32| {
        let mut mp4 = std::fs::read(fixture("video/tiny.mp4")).unwrap();
        let header = mp4.windows(4).position(|kind| kind == b"mvhd").unwrap();
        mp4[header + 8..][..4].copy_from_slice(&(RECORDED + later_s).to_be_bytes());
        mp4
    };
    assert_eq!(Recording::open(fixture("video/tiny.mp4")).unwrap().recorded_at(), None);
    let depot = Depot::new();
    for (name, later_s) in [("z.mp4", 0), ("y_20200101_000000.mp4", 100), ("x_20260301_102000.mp4", 300)] {
        depot.put(&format!("card/{name}"), dated(later_s));
    }
    let starts: Vec<_> = depot.run("").lines().iter().map(|trip| trip["start"].clone()).collect();
    assert_eq!(starts, ["08:15:00", "08:16:40", "10:20:00"].map(|time| format!("2026-03-01T{time}.000")));
}

#[test]
fn the_channel_that_shows_the_driver_is_used_and_a_covered_camera_is_kept() {
    let depot = Depot::new();
    let y4m = |level: fn(usize, usize) -> u8| {
        let frame = |index| b"FRAME\n".iter().copied().chain((0..160 * 90).map(move |at| level(index, at)));
        b"YUV4MPEG2 W160 H90 F10:1 Cmono\n".iter().copied().chain((0..70).flat_map(frame)).collect::<Vec<_>>()
    };
    depot.put("card/van1/20260301_081500_A.y4m", y4m(|index, at| (at % 160 + at / 160 + 3 * index) as u8));
    depot.put("card/van1/20260301_081501_B.mp4", include_bytes!("../../../weights/demo/front.mp4"));
    depot.put("card/van2/20260301_081500_B.y4m", y4m(|_, _| 16));
    let ran = depot.run_real("card -o out");
    assert!(ran.err.contains("081500_A.y4m is left out: its channel does not show the driver"), "{ran:?}");
    let told: Vec<_> =
        ran.lines().iter().map(|trip| format!("{} {}", trip["source"], trip["kinds"])).collect();
    assert_eq!(told, [r#""card/van2" {"camera_blocked":1}"#, r#""card/van1" {"distraction":1}"#]);
}

#[test]
fn a_bad_file_is_named_and_the_rest_are_scored() {
    let depot = Depot::with(&[("20260301_081500.y4m", 0..110)]);
    depot.put("card/20260301_081511.y4m", &drive(110..140)[..200_000]);
    depot.put("card/20260301_090000.mp4", [0; 1000]);
    depot.put("card/notes.txt", "Van 7");
    depot.put("card/._20260301_081500.y4m", "a Mac's notes");
    for _ in 0..2 {
        let ran = depot.run("");
        assert_eq!((ran.code, shapes(&ran.lines_so_far())), (Some(1), vec![(2, 13.1)]), "{ran:?}");
        for said in [
            "error: card/20260301_090000.mp4 is left out",
            "081511.y4m: the file is truncated",
            "notes.txt is left out",
        ] {
            assert!(ran.err.contains(said) && !ran.err.contains("._"), "{ran:?}");
        }
    }
    assert_eq!(depot.read("out/left-out.jsonl").lines().count(), 2);
    depot.run("nowhere").assert_fails_with(&["nowhere"]);
}
