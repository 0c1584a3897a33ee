//! Manifests, extraction, training and evaluation.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use drivernet::learn::Schedule;
use drivernet::model::{Bundle, Role};
use drivernet::readiness::{Aggregation, Features, Fusion, Variant};
use drivernet::train::{Dataset, Extraction, Manifest, Plan, Progress, Regime, Session, evaluate};
use drivernet::{Device, Model, Rig, State, View};

use crate::fake::{self, AHEAD};
use crate::support::{drivernet, fixture};

/// A turn that the model scores low, but that is too small for a guard to forbid `ready`.
const ASIDE: u8 = 95;

/// Drivers who each face ahead and then turn, with the labels that the shipped model would *not* give.
struct Study {
    folder: tempfile::TempDir,
    manifest: PathBuf,
}

impl Study {
    fn new(drivers: usize) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("clips")).unwrap();
        let mut text = "driver,label,front,time_s\n".to_owned();
        for driver in 0..drivers {
            let reds = [[AHEAD + driver as u8; 25], [ASIDE + driver as u8; 25]].concat();
            fake::clip(&folder.path().join(format!("clips/{driver}.y4m")), reds, driver);
            for (label, time) in [("not_ready", "1.8"), ("not_ready", "2.2"), ("ready", "4.5"), ("ready", "")]
            {
                writeln!(text, "d{driver},{label},clips/{driver}.y4m,{time}").unwrap();
            }
        }
        let manifest = folder.path().join("study.csv");
        std::fs::write(&manifest, text).unwrap();
        Self { folder, manifest }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn extract(&self, bundle: Bundle) -> (Model, Dataset) {
        let model = Model::new(bundle, &Device::Cpu).unwrap();
        let manifest = Manifest::open(&self.manifest, &Rig::default()).unwrap();
        let data =
            Dataset::extract(&manifest, &model, &Extraction::new(self.path("cache")), &|_| ()).unwrap();
        (model, data)
    }
}

fn with_encoder(seed: u64) -> Bundle {
    let mut bundle = fake::bundle();
    bundle.set(Role::Encoder, fake::encoder(seed)).unwrap();
    bundle
}

fn quick(epochs: usize) -> Plan {
    Plan { schedule: Schedule { epochs, batch_size: 4, ..Schedule::default() }, ..Plan::default() }
}

fn digest(bundle: &Bundle) -> String {
    bundle.network(Role::Readiness).unwrap().digest()
}

fn files_in(folder: &Path) -> Vec<(PathBuf, std::time::SystemTime)> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
    entries
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| (entry.path().to_owned(), entry.metadata().unwrap().modified().unwrap()))
        .collect()
}

#[test]
fn train_learns_a_new_labelling_and_eval_leaves_out_what_it_learnt_from() {
    let study = Study::new(5);
    let (model, trained, cache) =
        (fake::saved(&fake::bundle(), study.folder.path()), study.path("ours"), study.path("cache"));
    let eval = |model: &PathBuf| {
        drivernet!("eval", study.manifest, "--model", model, "--cache", cache, "--format", "jsonl")
    };
    let before = &eval(&model).lines()[0];
    assert_eq!(
        [&before["accuracy"], &before["false_ready"], &before["windows"]]
            .map(|value| value.as_f64().unwrap()),
        [0.0, 1.0, 20.0]
    );

    let cached = files_in(&cache);
    let tested = drivernet!(
        "train",
        study.manifest,
        "--model",
        model,
        "--cache",
        cache,
        "-o",
        trained,
        "--format",
        "jsonl"
    )
    .lines();
    let after = eval(&trained);
    assert!(after.err.contains("16 windows are left out"), "{}", after.err);
    assert_eq!(
        (&after.lines()[0]["accuracy"], &after.lines()[0]["drivers"]),
        (&1.0.into(), &tested[0]["drivers"])
    );
    assert_eq!(files_in(&cache), cached, "nothing is extracted again, and no state is left behind");

    drivernet!("run", "--model", trained, "--side", study.path("clips/0.y4m"))
        .assert_fails_with(&["not trained for the cameras side"]);
}

#[test]
fn a_windows_score_in_eval_is_its_score_in_run_though_less_is_decoded() {
    let study = Study::new(3);
    let (model, data) = study.extract(with_encoder(0));
    let plan =
        Plan { variant: Some(Variant::Fused(Aggregation::Ws, Features::EXTENDED, Fusion::Af)), ..quick(1) };
    let trained =
        fake::saved(&Session::new(&model, &data, plan, &|_| ()).train().unwrap().bundle, study.folder.path());

    let long = fake::clip(&study.path("long.y4m"), (0..120).map(|tick| (100 + tick * 37 % 60) as u8), 0);
    std::fs::write(
        &study.manifest,
        "driver,label,front,time_s\nx,ready,long.y4m,1.7\nx,ready,long.y4m,11\nx,ready,long.y4m,\n",
    )
    .unwrap();
    // With no rig, `run` would learn the road ahead from more than a window.
    let rig = study.path("rig.toml");
    std::fs::write(&rig, "[front]\nroad_ahead = { yaw = 0, pitch = 0, roll = 0 }").unwrap();
    let windows = drivernet!(
        "eval",
        study.manifest,
        "--rig",
        rig,
        "--model",
        trained,
        "--cache",
        study.path("cache"),
        "--windows",
        "--format",
        "jsonl"
    )
    .lines();
    let run = drivernet!(
        "run",
        "--model",
        trained,
        "--front",
        long,
        "--rig",
        rig,
        "--measurements",
        "--format",
        "jsonl"
    )
    .lines();
    for (window, tick) in windows.iter().zip([17, 110, 119]) {
        assert!(
            window["score"].is_number() && window["score"] == run[tick]["score"],
            "{window} is not {}",
            run[tick]
        );
    }

    let mut other = Bundle::open(&trained).unwrap();
    other.set(Role::Encoder, fake::encoder(1)).unwrap();
    drivernet!("run", "--model", fake::saved(&other, study.folder.path()), "--front", long)
        .assert_fails_with(&["trained on its encoder"]);
}

#[test]
fn a_seed_repeats_a_run_even_one_that_was_killed() {
    let study = Study::new(4);
    let (model, data) = study.extract(with_encoder(0));
    let plan = Plan {
        regime: Regime::BlocksFirst,
        variant: Some(Variant::Fused(Aggregation::Gap, Features::EXTENDED, Fusion::Af)),
        ..quick(3)
    };
    let epochs = AtomicUsize::new(0);
    let train = |plan, kill_at| {
        epochs.store(0, Ordering::Relaxed);
        let report = |progress| {
            if matches!(progress, Progress::Epoch(..))
                && epochs.fetch_add(1, Ordering::Relaxed) + 1 == kill_at
            {
                std::panic::resume_unwind(Box::new("killed"));
            }
        };
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            digest(&Session::new(&model, &data, plan, &report).train().unwrap().bundle)
        }))
        .ok()
    };
    let unbroken = train(plan, 0).unwrap();
    assert_eq!(train(plan, 5), None);
    assert_eq!((train(plan, 0).unwrap(), epochs.load(Ordering::Relaxed)), (unbroken.clone(), 4));
    assert_ne!(train(Plan { schedule: Schedule { seed: 1, ..plan.schedule }, ..plan }, 0).unwrap(), unbroken);
}

#[test]
fn a_killed_ablation_keeps_its_finished_folds() {
    let study = Study::new(4);
    let (model, data) = study.extract(fake::bundle());
    let epochs = AtomicUsize::new(0);
    let ablate = |killed| {
        let report = |progress| match progress {
            Progress::Epoch(..) => drop(epochs.fetch_add(1, Ordering::Relaxed)),
            Progress::Notice(text) if killed && text == "fold 2 of 2" => {
                std::panic::resume_unwind(Box::new("killed"))
            }
            _ => {}
        };
        let rows = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            Session::new(&model, &data, Plan { folds: 2, ..quick(1) }, &report).ablate().unwrap()
        }));
        let measures =
            rows.ok().map(|rows| rows.iter().map(|row| (row.table, row.measures)).collect::<Vec<_>>());
        (measures, epochs.swap(0, Ordering::Relaxed))
    };
    let (unbroken, all) = ablate(false);
    assert_eq!(ablate(true), (None, all / 2));
    assert_eq!(ablate(false), (unbroken, all / 2));
}

#[test]
fn cross_validation_measures_every_window_once_and_leaves_none_unfitted() {
    let study = Study::new(4);
    let (model, data) = study.extract(fake::bundle());
    let trained = Session::new(&model, &data, Plan { folds: 4, ..quick(1) }, &|_| ()).train().unwrap();
    let evaluation = trained.evaluation.unwrap();
    assert_eq!(
        evaluation.outcomes.iter().map(|outcome| outcome.line).collect::<Vec<_>>(),
        Vec::from_iter(2..18)
    );
    assert!(
        evaluate(&Model::new(trained.bundle, &Device::Cpu).unwrap(), &data)
            .unwrap_err()
            .to_string()
            .contains("fitted on all 16")
    );
}

#[test]
fn unknown_counts_as_not_ready() {
    let study = Study::new(1);
    std::fs::write(study.path("frozen.y4m"), fake::y4m([(AHEAD, 0); 20])).unwrap();
    std::fs::write(
        &study.manifest,
        "driver,label,front,time_s\na,ready,frozen.y4m,\na,not_ready,frozen.y4m,\na,ready,clips/0.y4m,2\n",
    )
    .unwrap();
    let (model, data) = study.extract(fake::bundle());
    let evaluation = evaluate(&model, &data).unwrap();
    let figure =
        |wanted| evaluation.figures().into_iter().find(|&(name, _)| name == wanted).unwrap().1.value.unwrap();
    assert_eq!([figure("accuracy"), figure("unknown"), figure("false_ready")], [2.0 / 3.0, 2.0 / 3.0, 0.0]);
    assert_eq!(evaluation.count(State::Ready, State::Unknown), 1);
}

#[test]
fn ablate_writes_all_four_tables_as_markdown_and_csv() {
    let study = Study::new(4);
    let (model, tables) = (fake::saved(&with_encoder(0), study.folder.path()), study.path("tables"));
    let rows = drivernet!(
        "ablate",
        study.manifest,
        "--model",
        model,
        "--cache",
        study.path("cache"),
        "--folds",
        "2",
        "--epochs",
        "1",
        "--tables",
        tables,
        "--format",
        "jsonl"
    )
    .lines();
    assert_eq!(
        ["I", "II", "III", "IV", "extra"]
            .map(|table| rows.iter().filter(|row| row["table"] == table).count()),
        [3, 2, 9, 12, 1]
    );
    // With only a front camera, the paper's body and hands are not there to learn from.
    assert!(rows[3]["name"].as_str().unwrap().contains("head"), "{}", rows[3]);
    assert!(rows.iter().all(|row| row["accuracy"].is_number()
        && row["recall_deviation"].is_number()
        && row["latency_ms"].is_number()));
    assert!(
        std::fs::read_to_string(tables.join("tables.md"))
            .unwrap()
            .contains("| context Conv1D | together | 466,946")
    );
    assert_eq!(std::fs::read_to_string(tables.join("tables.csv")).unwrap().lines().count(), 28);
}

#[test]
fn a_manifest_as_people_save_one_gives_the_same_entries() {
    let study = Study::new(1);
    let entries = |text: &[u8]| {
        std::fs::write(&study.manifest, text).unwrap();
        let manifest = Manifest::open(&study.manifest, &Rig::default()).unwrap();
        assert_eq!(manifest.faults, []);
        manifest
            .entries
            .into_iter()
            .map(|entry| (entry.driver, entry.ready, entry.cameras, entry.time))
            .collect::<Vec<_>>()
    };
    let clean = entries(
        "driver,label,front,time_s\nZoë,not_ready,clips/0.y4m,1.8\nZoë,ready,clips/0.y4m,\n".as_bytes(),
    );
    let saved = "\u{FEFF}Study of 3 May;;;\r\n\r\nDriver;LABEL;Front ;Time (s);Notes\r\nZoë;Not ready;clips\\0.y4m;1,8;\r\n;;;\r\nZoë; READY ;.\\clips\\0.y4m;;fine\r\n";
    assert_eq!(entries(saved.as_bytes()), clean);
    assert_eq!(
        entries(&saved.replace(';', "\t").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()),
        clean
    );
}

#[test]
fn every_fault_is_reported_by_line_before_any_work_and_the_old_bundle_stays() {
    let study = Study::new(3);
    let (model, out, cache) =
        (fake::saved(&fake::bundle(), study.folder.path()), study.path("out"), study.path("cache"));
    std::fs::write(&out, "the old bundle").unwrap();
    let train = |rows: &str| {
        std::fs::write(&study.manifest, format!("driver,label,front,time_s\n{rows}")).unwrap();
        drivernet!("train", study.manifest, "--model", model, "--cache", cache, "-o", out)
    };
    let ran = train(
        "a,ready,clips/0.y4m,\n\nb,redy,gone.mp4,\n,ready,clips/1.y4m,9\nc,ready,clips/2.y4m,0.4\nc,ready,,\nc,ready,clips/2.y4m,1,8\n",
    );
    let expected = [
        (4, "\"redy\""),
        (4, "gone.mp4"),
        (5, "driver is empty"),
        (5, "ends at 4.9 s"),
        (6, "needs 1.5 s"),
        (7, "no recording"),
        (8, "past the last column"),
    ];
    assert_eq!((ran.code, ran.err.lines().count()), (Some(1), 1 + expected.len()), "{}", ran.err);
    assert!(
        ran.err
            .lines()
            .skip(1)
            .zip(expected)
            .all(|(text, (line, cause))| text.contains(&format!("line {line}: ")) && text.contains(cause)),
        "{}",
        ran.err
    );

    train("Ann,ready,clips/0.y4m,\nann ,ready,clips/1.y4m,\n7,ready,clips/2.y4m,\n007,ready,clips/2.y4m,\n")
        .assert_fails_with(&["too few drivers: there are 2"]);
    std::fs::copy(study.path("clips/0.y4m"), study.path("copy.y4m")).unwrap();
    train("a,ready,clips/0.y4m,\nb,ready,clips/1.y4m,\nc,ready,copy.y4m,\n")
        .assert_fails_with(&["line 4", "line 2 gives to another driver"]);
    assert!(!cache.exists());
    assert_eq!(std::fs::read(&out).unwrap(), b"the old bundle");
}

#[test]
fn dmd_labels_include_both_ends_and_cameras_are_shifted() {
    let folder = tempfile::tempdir().unwrap();
    let stem = folder.path().join("gB_7_s2_2019-03-11T14;12;25+01;00_rgb").display().to_string();
    for camera in ["face", "hands"] {
        std::fs::copy(fixture("video/audio.mp4"), format!("{stem}_{camera}.mp4")).unwrap();
    }
    let stream =
        |shift: i32| serde_json::json!({ "stream_properties": { "sync": { "frame_shift": shift } } });
    let action = |label: &str, start: u32, end: u32| serde_json::json!({ "type": label, "frame_intervals": [{ "frame_start": start, "frame_end": end }] });
    let annotations = serde_json::json!({ "vcd": {
        "streams": { "face_camera": stream(0), "body_camera": stream(-6), "hands_camera": stream(3) },
        "actions": { "0": action("driver_actions/safe_drive", 0, 78), "1": action("gaze_on_road/not_looking_road", 72, 75) },
    }});
    std::fs::write(format!("{stem}_ann_distraction.json"), annotations.to_string()).unwrap();

    let mapping = drivernet::train::DmdMapping { every_s: 0.1, ..Default::default() };
    let entries = Manifest::from_dmd(folder.path(), &mapping, &Rig::default()).unwrap().entries;
    let moments: Vec<_> = entries
        .iter()
        .map(|entry| ((entry.time.unwrap().as_secs_f64() * 30.0).round(), entry.ready))
        .collect();
    assert_eq!(moments, [(69.0, true), (72.0, false), (75.0, false), (78.0, true)]);
    let offset = |view| (entries[0].rig.cameras[view].unwrap().offset_s * 1e3).round();
    assert_eq!(
        (entries[0].driver.as_str(), offset(View::Front), offset(View::Shoulder)),
        ("7", 200.0, 300.0)
    );
}
