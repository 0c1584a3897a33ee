//! A real sleeper, cut up as dashcams do it.

use super::*;
use crate::support::shared;
use crate::video::ffmpeg::ffmpeg;

#[test]
#[ignore = "needs the real clips and ffmpeg"]
fn a_sleep_across_a_cut_is_one_event_within_300_ms_of_the_uncut_clips() {
    let depot = Depot::new();
    depot.put("whole.mp4", std::fs::read(shared("data/clips/front-eyes-closing.mp4")).unwrap());
    let sleep_in = |path: &str, files: u64| {
        let ran = depot.run_real(&format!("{path} -o out --no-pictures"));
        let [trip] = &ran.lines()[..] else { panic!("{ran:?}") };
        let [event] = &depot.events(trip)[..] else { panic!("{path}: {}", depot.story(trip)) };
        assert!(trip["files"] == files && event["kind"] == "sleep", "{trip} {event}");
        [&event["start_s"], &event["end_s"], &trip["duration_s"]].map(|time| time.as_f64().unwrap())
    };
    let whole = sleep_in("whole.mp4", 1);

    let road = "-f lavfi -i testsrc2=s=320x180:r=20";
    let dated = "-metadata creation_time=2026-03-01T08:15:0SZ";
    // Each has the second at which the later file starts, and how its files are made and named. The first ends at 6.4 s.
    for (folder, second_s, outputs) in [
        (
            "named",
            5.4,
            "-map 0:v -t T named/2026_0301_08150S_I.ts -t T -map 1:v named/2026_0301_08150S_F.ts".to_owned(),
        ),
        ("recorded", 6.4, format!("-map 0:v -t T {dated} recorded/N.mkv")),
        ("tracks", 4.9, format!("-map 1:v -map 0:v -t T {dated} tracks/N.mp4")),
        ("numbered", 5.65, "-map 0:v -t T numbered/FILE000S.MOV".to_owned()),
    ] {
        std::fs::create_dir(depot.path(folder)).unwrap();
        for (start_s, length_s, name) in [(0.0, 6.4, "z"), (second_s, 10.15 - second_s, "a")] {
            let outputs =
                outputs.replace("0S", &format!("{:02}", start_s as u8)).replace("/N.", &format!("/{name}."));
            let outputs = outputs.replace("-t T", &format!("-t {length_s} -c:v libx264 -preset ultrafast"));
            ffmpeg(depot.0.path(), &format!("-ss {start_s} -i whole.mp4 {road} {outputs}"));
        }
        let cut = sleep_in(folder, 2);
        assert!(
            whole.iter().zip(cut).all(|(whole, cut)| (whole - cut).abs() <= 0.3),
            "{folder}: {cut:?} {whole:?}"
        );
    }
}
