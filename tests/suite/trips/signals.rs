//! Speeds, from a log that is given or from those beside the videos.

use super::*;

const TRIP: [(&str, Range<usize>); 2] =
    [("20260301_101500_I.y4m", 0..60), ("20260301_101506_I.y4m", 60..120)];

/// A track that begins at a time in UTC, with a point every second, each 1 m/s faster than the last.
fn gpx(minute: &str, seconds: Range<u32>) -> String {
    let point = |second: u32| {
        let time = format!("2026-03-01T{minute}:{second:02}Z");
        format!(r#"<trkpt lat="1" lon="1"><time>{time}</time><speed>{}</speed></trkpt>"#, 10 + second)
    };
    format!("<gpx><trk><trkseg>{}</trkseg></trk></gpx>", seconds.map(point).collect::<String>())
}

/// In m/s at 1 s and at 8 s, and the notices.
fn speeds(depot: &Depot, options: &str) -> ([Option<f32>; 2], String) {
    let ran = depot.run(options);
    let column = depot.column(&ran.lines()[0], "speed_kmh");
    (
        [10, 80]
            .map(|tick| if let Field::Float(kmh) = column[tick] { Some((kmh / 3.6).round()) } else { None }),
        ran.err,
    )
}

#[test]
fn a_log_beside_a_video_is_of_that_video_whatever_the_zone() {
    let depot = Depot::with(&TRIP);
    depot.put("card/20260301_101500_I.GPX", gpx("08:15", 0..6));
    assert_eq!(speeds(&depot, "").0, [Some(11.0), None]);
    // Of the other channel, by a clock that is seven minutes out.
    depot.put("card/20260301_101506_F.gpx", gpx("08:22", 30..36));
    assert_eq!(speeds(&depot, "").0, [Some(11.0), Some(42.0)]);
    std::fs::remove_file(depot.path("card/20260301_101506_F.gpx")).unwrap();
    depot.put("card/20260301_101500_I.GPX", gpx("08:15", 0..20));
    assert_eq!(speeds(&depot, "").0, [Some(11.0), Some(18.0)]);
}

#[test]
fn a_gps_log_is_matched_by_the_clock_and_any_doubt_about_the_zone_is_told() {
    let depot = Depot::with(&TRIP);
    depot.put("same.gpx", gpx("08:15", 1..15));
    let (found, said) = speeds(&depot, "--signals same.gpx");
    assert!(found == [Some(11.0), Some(18.0)] && said.contains("taken to be UTC+2"), "{found:?} {said}");

    depot.put("day.gpx", gpx("08:15", 0..15).replace("08:15:00", "06:00:00"));
    let (found, said) = speeds(&depot, "--signals day.gpx");
    assert!(found == [None; 2] && said.contains("not during this trip; --utc-offset"), "{found:?} {said}");
    assert_eq!(
        speeds(&depot, "--signals day.gpx --utc-offset +02:00"),
        ([Some(11.0), Some(18.0)], String::new())
    );
}

#[test]
fn a_table_gives_events_their_speed_and_a_parked_driver_none() {
    let depot = Depot::with(&TRIP);
    depot.put("card/car.csv", "time_s;Speed (km/h);belt\n0;72;1\n7;90;1");
    let trip = &depot.run("").lines()[0];
    assert_eq!(depot.events(trip)[0]["speed_kmh"], 90.0);
    assert!(!trip["not_looked_for"].to_string().contains("no_belt") && trip["speed_known"] == 1.0);
    depot.put(
        "parked.csv",
        "timestamp,speed\n2026-03-01 10:14:00,50\n2026-03-01 10:15:04,0\n2026-03-01 10:20:00,0",
    );
    assert_eq!(depot.run("--signals parked.csv").lines()[0]["events"], 0);

    depot.put("serial.csv", "time,speed\n46082.42708,50");
    assert!(depot.run("--signals serial.csv").err.contains("46082.42708, after this trip's end"));

    depot.put("card/20260301_170000_I.y4m", drive(0..20));
    assert!(depot.run("").err.contains("car.csv is left out: it is not clear which trip"));
    depot.run("--signals card/car.csv").assert_fails_with(&["car.csv", "2 trips"]);
}
