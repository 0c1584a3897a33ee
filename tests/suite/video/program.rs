//! The program on recordings that are odd, damaged, or need ffmpeg.

use std::path::Path;

use serde_json::Value;

use super::ffmpeg::ffmpeg;
use super::{bytes, video};
use crate::fake::{self, AHEAD};
use crate::footage::assert_states;
use crate::support::{Ran, drivernet, program, ran, shared};

fn run_fake(folder: &Path, recording: &str) -> Ran {
    let model = fake::saved(&fake::bundle(), folder);
    let front = format!("--front={recording}");
    ran(program(&[&"run", &"--model", &model, &"--format", &"jsonl", &front]).current_dir(folder))
}

#[test]
fn a_gap_that_damage_leaves_is_unknown_and_decisions_go_on_after_it() {
    let folder = tempfile::tempdir().unwrap();
    let mut y4m = fake::y4m([AHEAD; 60].into_iter().zip(0..));
    let frame = y4m.len() / 60;
    y4m[20 * frame..30 * frame].fill(0);
    std::fs::write(folder.path().join("wiped"), y4m).unwrap();
    let ran = run_fake(folder.path(), "wiped");
    ran.assert_fails_with(&["wiped", "damaged", "2.00s"]);
    let lines = ran.lines_so_far();
    assert_eq!(lines.len(), 60);
    assert_states(&lines, 2.5..=3.5, |state| state == "unknown");
    assert_states(&lines, 5.0..=5.9, |state| state == "ready");
}

#[test]
fn a_step_of_the_clock_and_an_assumed_rate_are_notices() {
    let folder = tempfile::tempdir().unwrap();
    for (contents, notice, ticks) in [
        (bytes("tiny.ts").repeat(2), "steps back by 1.0 s", 20),
        (bytes("tiny.mjpeg"), "taken as 30 frames", 4),
    ] {
        std::fs::write(folder.path().join("odd"), contents).unwrap();
        let ran = run_fake(folder.path(), "odd");
        assert!(ran.lines().len() == ticks && ran.err.contains(notice), "{ran:?}");
    }
}

#[test]
fn with_no_ffmpeg_the_error_names_the_codec() {
    ran(program(&[&"run", &"--front", &video("mpeg4.mp4")]).env("PATH", "/nowhere")).assert_fails_with(&[
        "mpeg4.mp4",
        "MPEG-4 part 2",
        "install ffmpeg",
    ]);
}

#[test]
#[ignore = "needs ffmpeg"]
fn ffmpeg_keeps_times_and_tracks_takes_any_name_for_a_file_and_reports_damage() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    fake::clip(&path("clip.y4m"), [AHEAD; 50], 0);
    let gap = "-vf select=lt(t\\,2)+gte(t\\,3) -fps_mode vfr -pix_fmt yuv420p";
    ffmpeg(folder.path(), &format!("-i clip.y4m {gap} -c:v mpeg4 -q:v 2 gap.mp4"));
    for name in ["-version", "concat:gap.mp4", "pipe:0", "a b'%d.mp4"] {
        std::fs::copy(path("gap.mp4"), path(name)).unwrap();
        let ran = run_fake(folder.path(), name);
        assert!(ran.lines().len() == 50 && ran.err.contains("so ffmpeg decodes it"), "{ran:?}");
        assert_states(&ran.lines(), 1.6..=1.9, |state| state == "ready");
        assert_states(&ran.lines(), 2.5..=3.0, |state| state == "unknown");
    }

    ffmpeg(folder.path(), "-t 1 -i clip.y4m -i clip.y4m -map 0 -map 1 -pix_fmt yuv420p -c:v libvpx two.webm");
    run_fake(folder.path(), "two.webm").assert_fails_with(&["#1 (VP8", "#2 (VP8"]);
    assert_eq!(
        ["two.webm#1", "two.webm#2"].map(|name| run_fake(folder.path(), name).lines().len()),
        [10, 50]
    );

    ffmpeg(folder.path(), "-i clip.y4m -c:v mpeg4 whole.avi");
    let whole = std::fs::read(path("whole.avi")).unwrap();
    std::fs::write(
        path("wiped.avi"),
        [&whole[..whole.len() * 3 / 4], &[0x55; 300], &whole[whole.len() * 3 / 4 + 300..]].concat(),
    )
    .unwrap();
    let wiped = run_fake(folder.path(), "wiped.avi");
    assert!(
        wiped.code == Some(1) && wiped.err.contains("could not decode") && wiped.lines_so_far().len() > 40,
        "{wiped:?}"
    );

    std::fs::write(path("list.csv"), "driver,label,front,start_s,end_s,notes\na,ready,whole.avi,0,4.9,x\n")
        .unwrap();
    let evaluated = drivernet!(
        "eval",
        path("list.csv"),
        "--model",
        path("model.safetensors"),
        "--cache",
        path("cache"),
        "--format",
        "jsonl"
    );
    assert!(evaluated.lines()[0]["windows"] == 3 && evaluated.err.contains("\"notes\""), "{evaluated:?}");
}

#[track_caller]
fn assert_as_clean(path: &Path) {
    let lines = drivernet!("run", "--front", path, "--fps", "20", "--format", "jsonl").lines();
    println!("{}", path.display());
    assert_states(&lines, 1.6..=4.2, |state| state == "ready");
    assert_states(&lines, 5.7..=8.5, |state| state != "ready");
    let is_asleep = |line: &Value| line["alerts"].as_array().unwrap().contains(&"sleep".into());
    let raised = lines.windows(2).filter(|pair| !is_asleep(&pair[0]) && is_asleep(&pair[1]));
    let raised: Vec<_> = raised.map(|pair| pair[1]["time_s"].as_f64().unwrap()).collect();
    assert!(matches!(raised[..], [7.1..=7.8]), "sleep was raised at {raised:?}");
}

#[test]
#[ignore = "needs ffmpeg and the real test data"]
fn a_real_driver_has_the_same_states_in_every_kind_of_recording() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::copy(shared("data/clips/front-eyes-closing.mp4"), folder.path().join("clean.mp4")).unwrap();
    std::fs::create_dir(folder.path().join("ten-bits")).unwrap();
    let (small, quick) = ("-an -vf scale=360:640", "-preset veryfast -crf 18");
    for recipe in [
        "-c copy h264.ts".to_owned(),
        "-c copy h264.mkv".into(),
        "-c copy raw.h264".into(),
        "-c copy -bsf:v h264_metadata=level=1.3 level-too-low.mp4".into(),
        "-map 0:a -map 0:v -c copy -movflags frag_keyframe+empty_moov+omit_tfhd_offset -frag_duration 1000000 audio-first.mp4".into(),
        format!("{small} -c:v libx265 -x265-params log-level=none {quick} raw.hevc"),
        format!("{small} -c:v mjpeg -q:v 3 mjpeg.avi"),
        format!("{small} -c:v mjpeg -q:v 3 raw.mjpeg"),
        format!("{small} -c:v mpeg4 -q:v 3 mpeg4.mp4"),
        format!("{small} -c:v libvpx -b:v 2M -deadline realtime vp8.webm"),
        format!("-vf scale=iw/2:ih {quick} wide-pixels.mp4"),
        format!("-vf hue=s=0,eq=brightness=-0.6:enable='mod(n,3)' {quick} pulsed-light.mp4"),
        "-vf scale=180:320,fps=10 -f apng animated.png".into(),
        "-vf scale=180:320,fps=10 -c:v libwebp -quality 90 animated.webp".into(),
        "-vf scale=180:320 -pix_fmt gray16le -strict -1 grey16.y4m".into(),
        "-vf scale=180:320,format=gray16le,lut=c0=val/64 ten-bits/%d.png".into(),
    ] {
        ffmpeg(folder.path(), &format!("-i clean.mp4 {recipe}"));
        assert_as_clean(&folder.path().join(recipe.rsplit(' ').next().unwrap().trim_end_matches("/%d.png")));
    }

    ffmpeg(
        folder.path(),
        "-f lavfi -i testsrc2=s=64x48:d=1 -i clean.mp4 -map 0 -map 1:v -c:v:1 copy two-tracks.mp4",
    );
    assert_as_clean(&folder.path().join("two-tracks.mp4#2"));
    ffmpeg(
        folder.path(),
        &format!("-i clean.mp4 -an -vf scale=270:480 -t 3 {quick} start.h264 -an -ss 3 {quick} end.h264"),
    );
    let parts = ["start.h264", "end.h264"].map(|name| std::fs::read(folder.path().join(name)).unwrap());
    std::fs::write(folder.path().join("grows.h264"), parts.concat()).unwrap();
    assert_as_clean(&folder.path().join("grows.h264"));
}
