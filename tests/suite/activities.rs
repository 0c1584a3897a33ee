//! Training the recognisers of activities, and timing take-overs.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};

use drivernet::model::{Bundle, Role};
use serde_json::json;

use crate::fake::{self, AHEAD, TURNED};
use crate::support::drivernet;

/// Neither feed alone tells these apart.
pub const BY_BOTH_FEEDS: [(&str, u8, u8); 4] =
    [("Check", 20, 20), ("Drive", 20, 230), ("Read", 230, 20), ("Game", 230, 230)];

/// Each driver does each thing once, with the head's red and the hands' given here.
pub fn study(folder: &Path, drivers: usize, activities: &[(&str, u8, u8)]) -> PathBuf {
    let mut text = "driver,activity,front,shoulder\n".to_owned();
    for (driver, &(name, head, hands)) in
        (0..drivers).flat_map(|driver| activities.iter().map(move |activity| (driver, activity)))
    {
        let [front, shoulder] = [("front", head), ("shoulder", hands)].map(|(view, red)| {
            fake::clip(
                &folder.join(format!("{driver}-{name}-{view}.y4m")),
                [red + driver as u8; 16],
                driver + usize::from(view == "front") * 7,
            )
        });
        writeln!(text, "{driver},{name},{},{}", front.display(), shoulder.display()).unwrap();
    }
    std::fs::write(folder.join("study.csv"), text).unwrap();
    folder.join("study.csv")
}

#[test]
fn the_two_feed_recogniser_learns_from_both_feeds() {
    let folder = tempfile::tempdir().unwrap();
    let (model, trained, cache) =
        (fake::saved(&fake::bundle(), folder.path()), folder.path().join("trained"), folder.path());
    let manifest = study(cache, 4, &BY_BOTH_FEEDS);
    let lines = drivernet!(
        "train",
        manifest,
        "--model",
        model,
        "--activities",
        "two-feed",
        "--width",
        "2",
        "--epochs",
        "20",
        "--batch-size",
        "2",
        "--learning-rate",
        "0.02",
        "--cache",
        cache,
        "-o",
        trained,
        "--format",
        "jsonl"
    )
    .lines();
    assert_eq!((&lines[0]["moments"], &lines[0]["weighted_f1"]), (&json!(4), &json!(1.0)), "{lines:?}");
    let measured = drivernet!(
        "eval",
        manifest,
        "--model",
        trained,
        "--activities",
        "two-feed",
        "--cache",
        cache,
        "--format",
        "jsonl"
    );
    assert!(measured.err.contains("12 moments are left out") && measured.lines() == lines, "{measured:?}");
}

#[test]
fn on_the_models_encoder_it_names_the_activity_in_a_run_with_both_cameras() {
    let (folder, mut bundle) = (tempfile::tempdir().unwrap(), fake::bundle());
    let (trained, cache) = (folder.path().join("trained"), folder.path());
    bundle.set(Role::Encoder, fake::encoder(1)).unwrap();
    let activities =
        [("Check", AHEAD, 150), ("Drive", AHEAD, 230), ("Read", TURNED, 150), ("Game", TURNED, 230)];
    let (model, manifest) = (fake::saved(&bundle, cache), study(cache, 4, &activities));
    let ran = drivernet!(
        "train",
        manifest,
        "--model",
        model,
        "--activities",
        "two-feed",
        "--cache",
        cache,
        "-o",
        trained,
        "--format",
        "jsonl"
    );
    assert!(
        ran.err.contains("starting from the model's encoder") && ran.lines()[0]["accuracy"] == 1.0,
        "{ran:?}"
    );

    // It holds its own copy of the encoder, so it serves a model that has none.
    let mut bundle = fake::bundle();
    bundle
        .set(Role::TwoFeed, Bundle::open(&trained).unwrap().network(Role::TwoFeed).unwrap().clone())
        .unwrap();
    let model = fake::saved(&bundle, cache);
    let front = fake::clip(&cache.join("front.y4m"), [AHEAD + 1; 70], 9);
    let shoulder = fake::clip(&cache.join("shoulder.y4m"), [[231; 35], [151; 35]].concat(), 2);
    let lines =
        drivernet!("run", "--model", model, "--front", front, "--shoulder", shoulder, "--format", "jsonl")
            .lines();
    assert_eq!(
        [5, 30, 69].map(|tick| lines[tick]["activity"].clone()),
        [json!(null), json!("driving"), json!("road_checking")]
    );
    let alone = drivernet!("run", "--model", model, "--front", front, "--format", "jsonl").lines();
    assert!(alone[69]["activity"].is_null());
}

#[test]
fn a_light_recogniser_that_was_trained_names_the_activity_in_a_run() {
    let folder = tempfile::tempdir().unwrap();
    let (model, trained, cache) =
        (fake::saved(&fake::bundle(), folder.path()), folder.path().join("trained"), folder.path());
    let manifest =
        study(cache, 4, &[("driving", AHEAD, AHEAD), ("Phone call", TURNED, TURNED), ("reading", 130, 130)]);
    drivernet!(
        "train",
        manifest,
        "--model",
        model,
        "--activities",
        "light",
        "--learning-rate",
        "0.01",
        "--cache",
        cache,
        "-o",
        trained,
        "--format",
        "jsonl"
    )
    .lines();
    let last = |red| {
        let clip = fake::clip(&folder.path().join("new.y4m"), [red; 17], 3);
        drivernet!("run", "--model", trained, "--front", clip, "--shoulder", clip, "--format", "jsonl")
            .lines()
            .pop()
            .unwrap()
    };
    assert_eq!([&last(AHEAD)["activity"], &last(TURNED)["activity"]], ["driving", "phone_call"]);
    // With no hands in view, it does not guess at what they do.
    assert!(last(130)["activity"].is_null() && last(TURNED)["activity_probability"].as_f64() > Some(0.5));

    std::fs::write(&manifest, "driver,activity,front\n1,juggling,new.y4m\n").unwrap();
    drivernet!("eval", manifest, "--model", trained, "--activities", "light", "--cache", cache)
        .assert_fails_with(&["line 2", "juggling"]);
}

#[test]
fn run_raises_alerts_and_never_advises_a_handover_with_the_hands_unseen() {
    let folder = tempfile::tempdir().unwrap();
    let (model, reds) =
        (fake::saved(&fake::bundle(), folder.path()), [vec![AHEAD; 110], vec![TURNED; 60]].concat());
    let clip = fake::clip(&folder.path().join("clip.y4m"), reds, 0);
    let lines = drivernet!(
        "run",
        "--model",
        model,
        "--front",
        clip,
        "--alerts",
        "r171",
        "--request-at",
        "0.5",
        "--format",
        "jsonl"
    )
    .lines();
    assert_eq!(
        [4, 104, 105].map(|tick| lines[tick]["advice"].clone()),
        [json!(null), json!("wait"), json!("minimum_risk_manoeuvre")]
    );
    assert_eq!(
        (&lines[90]["state"], &lines[157]["alerts"], &lines[159]["alerts"]),
        (&json!("ready"), &json!([]), &json!(["eyes_on_request"]))
    );
    let table = drivernet!("run", "--model", model, "--front", clip).out;
    assert!(table.contains("alert: long_distraction"), "{table}");
}

#[test]
fn takeover_times_a_log_however_it_was_saved_and_joins_the_decisions() {
    let folder = tempfile::tempdir().unwrap();
    let [log, decisions] = ["log.csv", "decisions.jsonl"].map(|name| folder.path().join(name));
    let mut text = "time_s,request,driver_torque,lateral_error_m,activity,haptic_level\n".to_owned();
    for row in 0..400 {
        // The first driver grips after 1.5 s and is back in the lane after 4. The second never responds.
        let (torque, error) = (
            if (65..120).contains(&row) { 2.5 } else { 0.05 },
            if (50..90).contains(&row) || row >= 250 { 1.75 } else { 0.25 },
        );
        let (request, activity) = (u8::from(row % 200 == 50), if row < 200 { "Read" } else { "" });
        writeln!(text, "{:.1},{request},{torque},{error},{activity},0.45", f64::from(row) / 10.0).unwrap();
    }
    std::fs::write(&log, &text).unwrap();
    let ticks = [(25.0, "not_ready", 0.1, "playing"), (27.0, "ready", 0.9, "driving")];
    let ticks = ticks.map(|(time, state, readiness, activity)| {
        json!({ "time_s": time, "state": state, "readiness": readiness, "activity": activity }).to_string()
    });
    std::fs::write(&decisions, ticks.join("\n")).unwrap();

    let run = || drivernet!("takeover", log, "--decisions", decisions, "--format", "jsonl");
    let lines = run().lines();
    let fields =
        |line: usize, names: &[&str]| json!(names.iter().map(|name| &lines[line][name]).collect::<Vec<_>>());
    assert_eq!(
        fields(0, &["hands_on_s", "max_lateral_error_m", "safe_s", "mode", "state_at_request"]),
        json!([1.5, 1.75, 4.0, "passive", null])
    );
    assert_eq!(
        fields(1, &["responded", "hands_on_s", "safe_s", "mode", "readiness_2_s_later"]),
        json!([false, null, null, "active", 0.9])
    );
    let means = drivernet!("takeover", log, "--summary", "--format", "jsonl").lines();
    assert_eq!(
        [&means[0]["requests"], &means[0]["no_response"], &means[0]["safe_s"]],
        [&json!(2), &json!(1), &json!(4.0)]
    );

    let saved = text.replace(',', ";").replace('.', ",").replace('\n', "\r\n").replace("time_s", "Time (s)");
    let saved = saved.replacen("\r\n", "\r\n[s];-;[Nm];[m];;\r\n", 1);
    std::fs::write(&log, format!("\u{feff}Trial 4\r\n\r\n{saved}")).unwrap();
    assert_eq!(run().lines(), lines);
    std::fs::write(&log, text.replace("driver_torque", "torque")).unwrap();
    run().assert_fails_with(&["log.csv", "no column named driver_torque"]);
}
