//! The program, as a user runs it.

use std::io::Write;
use std::process::Stdio;

use drivernet::{Rig, View};
use serde_json::json;

use crate::fake::{self, AHEAD, OFFSET, SIZE, TURNED};
use crate::support::{drivernet, fixture, program};

#[test]
fn run_gives_a_decision_every_tick_in_each_format() {
    let folder = tempfile::tempdir().unwrap();
    let model = fake::saved(&fake::bundle(), folder.path());
    let clip = fake::clip(&folder.path().join("clip.y4m"), [[AHEAD; 20], [TURNED; 20]].concat(), 0);
    let run = |format| drivernet!("run", "--model", model, "--front", clip, "--format", format);

    let lines = run("jsonl").lines();
    assert_eq!(lines.len(), 40);
    assert_eq!(
        [&lines[3]["time_s"], &lines[3]["state"], &lines[3]["readiness"], &lines[3]["reasons"]],
        [&json!(0.3), &json!("unknown"), &json!(null), &json!(["window_filling"])]
    );
    assert_eq!(
        (&lines[19]["state"], &lines[39]["reasons"]),
        (&json!("ready"), &json!(["looking_away", "low_score"]))
    );
    let csv = run("csv").out;
    assert!(
        csv.starts_with("time_s,state,readiness,reasons,")
            && csv.contains("advice\n0.0,unknown,,window_filling,")
    );
    let table = run("table").out;
    assert!(table.contains("0.0 s    1.4 s  unknown") && table.contains("40 decisions"), "{table}");
}

#[test]
fn a_still_picture_gives_one_decision_and_does_not_freeze_a_rig() {
    let folder = tempfile::tempdir().unwrap();
    let (model, picture) = (fake::saved(&fake::bundle(), folder.path()), folder.path().join("still.png"));
    image::save_buffer(
        &picture,
        &fake::pixels(AHEAD, 0),
        SIZE.0 as u32,
        SIZE.1 as u32,
        image::ColorType::Rgb8,
    )
    .unwrap();
    let alone = drivernet!("run", "--model", model, "--front", picture, "--format", "jsonl").lines();
    assert_eq!((alone.len(), &alone[0]["state"]), (1, &json!("ready")));

    let clip = fake::clip(&folder.path().join("clip.y4m"), [TURNED; 30], 0);
    let beside =
        drivernet!("run", "--model", model, "--front", picture, "--side", clip, "--format", "jsonl").lines();
    assert!(beside.len() == 30 && beside[29]["readiness"].is_number(), "{beside:?}");

    let seen =
        drivernet!("detect", "--model", model, "--view", "front", picture, "--format", "jsonl").lines();
    assert!(
        seen[0]["head"]["yaw"].as_f64().unwrap().abs() < 1.0
            && seen[0]["pose"].is_null()
            && seen[0]["hands"] == json!([])
    );
}

#[test]
fn a_camera_that_ends_early_ends_ready() {
    let folder = tempfile::tempdir().unwrap();
    let model = fake::saved(&fake::bundle(), folder.path());
    let [long, short] = [("long", 40), ("short", 20)]
        .map(|(name, ticks)| fake::clip(&folder.path().join(name), vec![AHEAD; ticks], 0));
    let lines =
        drivernet!("run", "--model", model, "--front", long, "--side", short, "--format", "jsonl").lines();
    assert_eq!(lines.len(), 40);
    assert!(
        lines[24..]
            .iter()
            .all(|line| line["state"] != "ready" && line["reasons"][0] == "side_camera_stalled")
    );
}

#[test]
fn a_damaged_recording_gives_its_decisions_and_then_fails() {
    let folder = tempfile::tempdir().unwrap();
    let (model, cut) = (fake::saved(&fake::bundle(), folder.path()), folder.path().join("cut.y4m"));
    let whole = fake::y4m([AHEAD; 21].into_iter().zip(0..));
    std::fs::write(&cut, &whole[..whole.len() - 5]).unwrap();
    let ran = drivernet!("run", "--model", model, "--front", cut, "--format", "jsonl");
    ran.assert_fails_with(&["cut.y4m", "truncated", "2.00s"]);
    assert_eq!(ran.lines_so_far().len(), 20);
}

#[test]
fn a_stalled_pipe_still_gets_decisions_and_a_recorded_one_equals_its_file() {
    use std::io::BufRead;
    let folder = tempfile::tempdir().unwrap();
    let (model, clip) = (
        fake::saved(&fake::bundle(), folder.path()),
        fake::clip(&folder.path().join("clip"), [AHEAD; 20], 0),
    );
    let arguments: [&dyn AsRef<std::ffi::OsStr>; 7] =
        [&"run", &"--model", &model, &"--format", &"jsonl", &"--front", &"-"];

    let mut live = program(&arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    live.stdin.as_mut().unwrap().write_all(&std::fs::read(&clip).unwrap()).unwrap();
    let mut lines = std::io::BufReader::new(live.stdout.take().unwrap()).lines();
    assert!(lines.nth(26).unwrap().unwrap().contains("front_camera_stalled"));
    assert!(live.wait().unwrap().success());

    let piped =
        crate::support::ran(program(&arguments).arg("--recorded").stdin(std::fs::File::open(&clip).unwrap()));
    assert_eq!(
        piped.lines(),
        drivernet!("run", "--model", model, "--format", "jsonl", "--front", clip).lines()
    );
}

#[test]
fn every_kind_of_bad_file_gets_one_line_that_names_it_and_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let (model, bad, out) = (
        fake::saved(&fake::bundle(), folder.path()),
        folder.path().join("bad.bin"),
        folder.path().join("out"),
    );
    let clip = fixture("video/audio.mp4");
    let commands: [&dyn Fn() -> _; 6] = [
        &|| drivernet!("run", "--model", model, "--front", bad),
        &|| drivernet!("run", "--model", bad, "--front", clip),
        &|| drivernet!("detect", "--model", model, "--view", "side", bad),
        &|| drivernet!("pack", "--pose", bad, "-o", out),
        &|| drivernet!("info", bad),
        &|| drivernet!("eval", "--model", model, bad),
    ];
    commands.iter().for_each(|command| command().assert_fails_with(&["bad.bin", "No such file"]));
    for (contents, cause) in [
        (&b""[..], "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n", "Git LFS pointer"),
        (b"<!DOCTYPE html>\n<html><body>Not found</body></html>", "HTML page"),
        (b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03", "gz"),
    ] {
        std::fs::write(&bad, contents).unwrap();
        commands.iter().for_each(|command| command().assert_fails_with(&["bad.bin", cause]));
    }
    for (whole, command) in [
        (fixture("video/hevc.mp4"), 0),
        (model.clone(), 1),
        (fixture("video/turned-90.png"), 2),
        (fixture("checkpoints/module.pt"), 3),
    ] {
        let bytes = std::fs::read(whole).unwrap();
        std::fs::write(&bad, &bytes[..bytes.len() / 2]).unwrap();
        commands[command]().assert_fails_with(&["bad.bin", "truncated"]);
    }
    assert!(!out.exists());
}

#[test]
fn what_is_missing_or_impossible_is_said() {
    let clip = fixture("video/audio.mp4");
    drivernet!("run", "--model", fixture("bundles/format-1.safetensors"), "--front", clip)
        .assert_fails_with(&["no detectors", "drivernet pack"]);
    drivernet!("info", fixture("networks/resnet.safetensors"))
        .assert_fails_with(&["resnet.safetensors", "expected YOLO11"]);
    if cfg!(not(feature = "cuda")) {
        drivernet!("bench", "--device", "cuda:0").assert_fails_with(&["--features cuda"]);
    }
    if cfg!(not(feature = "metal")) {
        drivernet!("demo", "--device", "metal").assert_fails_with(&["--features metal"]);
    }
    for usage in [
        drivernet!("run"),
        drivernet!("pack"),
        drivernet!("run", "--front", clip, "--driver-side", "middle"),
        drivernet!("bench", "nothing"),
    ] {
        assert_eq!(usage.code, Some(2), "{usage:?}");
    }
}

#[test]
fn an_input_is_never_written_over() {
    let folder = tempfile::tempdir().unwrap();
    let (model, clip) =
        (fake::saved(&fake::bundle(), folder.path()), fake::clip(&folder.path().join("clip"), [AHEAD; 2], 0));
    let (before, link) = (std::fs::read(&clip).unwrap(), folder.path().join("link"));
    std::fs::hard_link(&clip, &link).unwrap();
    for output in [&clip, &link, &model] {
        drivernet!("run", "--model", model, "--front", clip, "-o", output)
            .assert_fails_with(&["is an input"]);
    }
    drivernet!("run", "--front", model, "-o", clip).assert_fails_with(&["safetensors"]);
    assert_eq!(std::fs::read(&clip).unwrap(), before);
}

#[test]
fn info_counts_the_context_blocks_as_the_paper_does() {
    let lines = drivernet!("info", "--variants", "--format", "jsonl").lines();
    assert_eq!(lines.len(), 16);
    assert_eq!([0, 1, 2].map(|row| lines[row]["parameters"].clone()), [270_338, 270_341, 466_946]);
}

#[test]
fn bench_needs_no_files() {
    let lines = drivernet!("bench", "3ddfa", "driver-net", "--seconds", "0", "--format", "jsonl").lines();
    assert!(lines.len() == 2 && lines[0]["case"] == "3ddfa" && lines[0]["median_ms"].is_number());
    let layers = drivernet!("bench", "3ddfa", "--profile", "--seconds", "0", "--format", "jsonl").lines();
    assert_eq!(layers[0]["layer"], "rowwise 3x3/2, 3 to 16 on 120x120");
    // Which layers share a pass depends on the threads, but all 27 convolutions are counted once.
    let operations =
        layers.iter().map(|line| line["ms"].as_f64().unwrap() * line["gflops"].as_f64().unwrap());
    assert_eq!((1e6 * operations.sum::<f64>()).round(), 92_848_256.0);
}

#[test]
fn a_check_holds_the_composed_path_to_the_kernels_in_both_precisions() {
    let lines =
        drivernet!("bench", "--check", "3ddfa", "cabin-encoder", "train-blocks", "--format", "jsonl").lines();
    let errors: Vec<_> = lines.iter().map(|line| line["error"].as_f64().unwrap()).collect();
    assert!(lines.len() == 6 && lines.iter().all(|line| line["passed"] == true), "{lines:?}");
    // Were the two one path, or f16 not used, these would be equal.
    assert!(0.0 < errors[0] && 10.0 * errors[0] < errors[1], "{errors:?}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_closed_pipe_is_no_failure_and_a_full_disk_is_one() {
    let folder = tempfile::tempdir().unwrap();
    let (model, clip) = (
        fake::saved(&fake::bundle(), folder.path()),
        fake::clip(&folder.path().join("clip"), [AHEAD; 20], 0),
    );
    let run = || program(&[&"run", &"--model", &model, &"--front", &clip, &"--format", &"jsonl"]);
    let (_, closed) = std::io::pipe().unwrap();
    let unread = crate::support::ran(run().stdout(closed));
    assert_eq!((unread.code, unread.err.as_str()), (Some(0), ""));
    crate::support::ran(run().args(["-o", "/dev/full"])).assert_fails_with(&["/dev/full", "No space"]);
}

#[test]
fn calibrate_makes_an_offset_camera_ready_and_keeps_the_other_settings() {
    let folder = tempfile::tempdir().unwrap();
    let (model, clip) = (
        fake::saved(&fake::bundle(), folder.path()),
        fake::clip(&folder.path().join("clip"), [OFFSET; 20], 0),
    );
    let [old, new] = ["old.toml", "new.toml"].map(|name| folder.path().join(name));
    std::fs::write(&old, "driver_side = 'left'\n[front]\noffset_s = 0.5\n[side]\nrotation = 90\n").unwrap();
    let last_state = |rig| {
        drivernet!("run", "--model", model, "--front", clip, "--rig", rig, "--format", "jsonl").lines()[19]["state"].clone()
    };

    drivernet!("calibrate", "--model", model, "--front", clip, "--rig", old, "-o", new).lines();
    assert_eq!([last_state(&old), last_state(&new)], ["not_ready", "ready"]);
    let mut rig = Rig::open(&new).unwrap();
    rig.cameras[View::Front].as_mut().unwrap().road_ahead.take().unwrap();
    assert_eq!(rig, Rig::open(&old).unwrap());
}

#[test]
fn a_list_is_scored_past_a_bad_row_and_only_what_changed_is_done_again() {
    let folder = tempfile::tempdir().unwrap();
    let (model, list, out) = (
        fake::saved(&fake::bundle(), folder.path()),
        folder.path().join("list.csv"),
        folder.path().join("out"),
    );
    let record = |day: &str, red| {
        std::fs::create_dir_all(folder.path().join(day)).unwrap();
        fake::clip(&folder.path().join(day).join("clip.y4m"), [red; 17], 0);
    };
    ["a", "b", "c"].into_iter().for_each(|day| record(day, AHEAD));
    std::fs::write(&list, "Front\na/clip.y4m\ngone.y4m\nb/clip.y4m\nc/clip.y4m\n").unwrap();
    let run = |shard| {
        drivernet!(
            "run",
            "--model",
            model,
            "--manifest",
            list,
            "--shard",
            shard,
            "--format",
            "jsonl",
            "-o",
            out
        )
    };
    let results = || {
        out.read_dir()
            .unwrap()
            .filter(|entry| entry.as_ref().unwrap().path().extension().unwrap() == "jsonl")
            .count()
    };

    assert_eq!((run("0/2").code, results()), (Some(0), 2));
    let second = run("1/2");
    assert!(second.code == Some(1) && second.err.contains("line 3") && results() == 3, "{second:?}");
    record("b", TURNED);
    assert!(run("1/1").err.contains("4 recordings, of which 2 were already done"));
}
