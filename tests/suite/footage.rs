//! Real drivers, through the published detectors and our own.

use std::fmt::Write as _;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use drivernet::frame::Picture;
use drivernet::perception::Perception;
use drivernet::perception::{Observation, Presence};
use drivernet::video::{Recording, open_picture};
use drivernet::{Frame, Model, Monitor, PixelFormat, Rig, Side, State, View};
use serde_json::Value;

use crate::support::{drivernet, program, ran, shared, unxz};

fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

fn published() -> &'static Path {
    static BUNDLE: OnceLock<PathBuf> = OnceLock::new();
    BUNDLE.get_or_init(|| {
        let [pose, objects] =
            ["yolo11n-pose", "yolo11n"].map(|name| shared(&format!("reference/yolo11/{name}.safetensors")));
        let [face, head] = ["yunet_s", "mb05_120x120"].map(|name| shared(&format!("checkpoints/{name}.pth")));
        let path = scratch("published.safetensors");
        drivernet!("pack", "--pose", pose, "--objects", objects, "--face", face, "--head", head, "-o", path)
            .lines();
        path
    })
}

#[track_caller]
pub fn assert_states(lines: &[Value], seconds: RangeInclusive<f64>, test: impl Fn(&Value) -> bool) {
    let inside: Vec<_> =
        lines.iter().filter(|line| seconds.contains(&line["time_s"].as_f64().unwrap())).collect();
    assert!(inside.len() as f64 >= 10.0 * (seconds.end() - seconds.start()));
    inside.iter().for_each(|line| assert!(test(&line["state"]), "{line}"));
}

/// The real clips and photographs, through a bundle or else the embedded one.
pub struct Footage<'a>(pub Option<&'a Path>);

impl Footage<'_> {
    fn run(&self, view: &str, file: &str, options: &[&str]) -> Vec<Value> {
        let mut command = program(&[&"run", &view, &shared(&format!("data/{file}")), &"--format", &"jsonl"]);
        ran(command.args(options).args(self.0.into_iter().flat_map(|model| [Path::new("--model"), model])))
            .lines()
    }

    /// Returns the decisions of the phone call.
    pub fn assert_expected_states(&self) -> Vec<Value> {
        let looking = self.run("--front", "clips/front-looking-around.mp4", &[]);
        assert_states(&looking, 1.6..=2.4, |state| state == "ready");
        assert_states(&looking, 9.5..=14.0, |state| state != "ready");
        assert!(self.0.is_some() || looking.iter().all(|line| line["activity"] != "drinking"));
        let dozing = self.run("--front", "clips/front-eyes-closing.mp4", &[]);
        assert_states(&dozing, 1.6..=4.2, |state| state == "ready");
        assert_states(&dozing, 5.7..=8.5, |state| state == "not_ready");

        for (name, options, state) in [
            ("drinking", &[][..], "not_ready"),
            ("phone-in-hand", &[], "not_ready"),
            ("through-window", &[], "ready"),
            ("right-hand-drive", &["--driver-side", "right"], "ready"),
        ] {
            let lines = self.run("--side", &format!("photos/side-{name}.jpg"), options);
            assert!(lines.len() == 1 && lines[0]["state"] == state, "{name}: {lines:?}");
        }
        let calling = self.run("--side", "clips/side-phone-call.mp4", &[]);
        assert_states(&calling, 0.0..=2.9, |state| state != "ready");
        assert_states(&calling, 1.6..=2.9, |state| state == "not_ready");
        calling
    }
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn real_clips_and_photographs_get_their_states() {
    Footage(Some(published())).assert_expected_states();
}

fn observe(model: &Model, rig: Rig, view: View, picture: &Picture) -> Observation {
    Perception::new(model.clone(), rig.with_views([view]))
        .unwrap()
        .observe(view, &picture.as_frame(Duration::ZERO))
        .unwrap()
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn a_phone_in_a_mount_is_not_held() {
    let photo = open_picture(shared("data/photos/shoulder-mounted-phone.jpg")).unwrap();
    let seen = observe(&Model::open(published()).unwrap(), Rig::default(), View::Shoulder, &photo);
    assert!(seen.searched && seen.held().next().is_none(), "{seen:?}");
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn joints_land_on_the_original_pixels_at_any_size() {
    let (model, photo) =
        (Model::embedded().unwrap(), open_picture(shared("data/photos/side-phone-in-hand.jpg")).unwrap());
    let nose = |picture: &Picture| {
        observe(&model, Rig::default(), View::Side, picture).pose.unwrap().nose().unwrap()
    };
    let original = nose(&photo);
    let (large, portrait) =
        (photo.shrunk(3775, 2517), photo.cropped(&[260.0, 0.0, 700.0, 640.0].into()).unwrap());
    assert!((nose(&large) * (960.0 / 3775.0)).distance(original) < 6.0);
    assert!((nose(&portrait) + drivernet::frame::Point::new(260.0, 0.0)).distance(original) < 6.0);
    assert_eq!(observe(&model, Rig::default(), View::Side, &photo.shrunk(1, 1)).driver, Presence::Absent);
}

fn pictures(clip: &str, from: f64, to: f64) -> Vec<Picture> {
    let shots = Recording::open(shared(&format!("data/clips/{clip}.mp4")))
        .unwrap()
        .ticks(Default::default())
        .map(Result::unwrap);
    let shots = shots
        .skip_while(|shot| shot.time.as_secs_f64() < from)
        .take_while(|shot| shot.time.as_secs_f64() < to);
    shots.map(|shot| shot.frame().unwrap().to_picture()).collect()
}

fn decide(rig: Rig, view: View, pictures: impl IntoIterator<Item = Picture>) -> Vec<drivernet::Decision> {
    let mut monitor = Monitor::new(Model::embedded().unwrap(), rig.with_views([view])).unwrap();
    pictures
        .into_iter()
        .zip(0..)
        .flat_map(|(picture, tick)| {
            monitor.push(view, &picture.as_frame(Duration::from_millis(100 * tick))).unwrap()
        })
        .collect()
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn the_mirrored_clip_with_the_other_driving_side_gets_the_same_score() {
    let clip = pictures("side-phone-call", 0.0, 1.7);
    let left = decide(Rig::default().with_driver_side(Side::Left), View::Side, clip.clone()).pop().unwrap();
    let right = decide(
        Rig::default().with_driver_side(Side::Right),
        View::Side,
        clip.into_iter().map(Picture::mirrored),
    )
    .pop()
    .unwrap();
    assert!((left.readiness.unwrap() - right.readiness.unwrap()).abs() < 1e-4);
    let [left, right] = [left, right].map(|decision| decision.observations[View::Side].clone().unwrap());
    assert_eq!(
        (left.head.unwrap().yaw, left.hands[0].side),
        (-right.head.unwrap().yaw, right.hands[0].side.opposite())
    );
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn the_driver_is_judged_not_a_larger_passenger_who_stays_after_them() {
    const SEAT: (usize, usize) = (360, 640);
    let passengers = pictures("front-eyes-closing", 0.0, 3.0)
        .into_iter()
        .map(|picture| picture.cropped(&[45.0, 100.0, 495.0, 900.0].into()).unwrap());
    let drivers =
        pictures("front-looking-around", 12.0, 14.0).into_iter().map(Some).chain(std::iter::repeat(None));
    let cabin: Vec<_> = passengers
        .zip(drivers)
        .map(|(passenger, driver)| {
            let [left, right] = [Some(passenger), driver].map(|half| {
                half.map_or(vec![90; 3 * SEAT.0 * SEAT.1], |half| {
                    half.shrunk(SEAT.0, SEAT.1).as_bytes().to_vec()
                })
            });
            let rows: Vec<u8> = left
                .chunks(3 * SEAT.0)
                .zip(right.chunks(3 * SEAT.0))
                .flat_map(|(left, right)| [left, right].concat())
                .collect();
            Frame::new(&rows, PixelFormat::Rgb, (2 * SEAT.0, SEAT.1), Duration::ZERO).unwrap().to_picture()
        })
        .collect();
    let states = |rig| {
        decide(rig, View::Front, cabin.clone()).into_iter().map(|decision| decision.state).collect::<Vec<_>>()
    };
    let known = states(Rig::default().with_driver_side(Side::Left));
    assert!(
        known[16..20].iter().all(|&state| state == State::NotReady)
            && known[20..].iter().all(|&state| state == State::Unknown),
        "{known:?}"
    );
    assert!(states(Rig::default()).iter().all(|&state| state == State::Unknown));
}

/// Pointing'04 as a manifest with balanced classes, for the people that `wanted` accepts.
fn pointing(
    name: &str,
    view: View,
    wanted: impl Fn(u32) -> bool,
    label: fn(i32, i32) -> Option<bool>,
) -> PathBuf {
    let (folder, mut classes) = (shared("data/pointing04").canonicalize().unwrap(), [Vec::new(), Vec::new()]);
    for line in std::fs::read_to_string(folder.join("labels.csv")).unwrap().lines().skip(1) {
        let cells: Vec<_> = line.split(',').collect();
        let (person, ready) =
            (cells[1].parse().unwrap(), label(cells[3].parse().unwrap(), cells[4].parse().unwrap()));
        ready
            .filter(|_| wanted(person))
            .into_iter()
            .for_each(|ready| classes[usize::from(ready)].push((person, folder.join(cells[0]))));
    }
    let (count, mut text) = (classes[0].len().min(classes[1].len()), format!("driver,label,{view}\n"));
    for (class, label) in classes.iter().zip(["not_ready", "ready"]) {
        for (person, file) in (0..count).map(|index| &class[index * class.len() / count]) {
            writeln!(text, "{person},{label},{}", file.display()).unwrap();
        }
    }
    std::fs::write(scratch(name), text).unwrap();
    scratch(name)
}

/// The accuracy on people 8 to 10 before learning from the other seven, and its mean over `seeds` after.
fn learn_pointing(name: &str, view: View, seeds: &[&str], label: fn(i32, i32) -> Option<bool>) -> [f64; 2] {
    let (seven, three) = (
        pointing(&format!("{name}-7.csv"), view, |person| person <= 7, label),
        pointing(&format!("{name}-3.csv"), view, |person| person > 7, label),
    );
    let (cache, trained) = (tempfile::tempdir().unwrap(), scratch(name));
    let accuracy = |model: &Path| {
        drivernet!("eval", three, "--model", model, "--cache", cache.path(), "--format", "jsonl").lines()[0]["accuracy"].as_f64().unwrap()
    };
    let after = seeds.iter().map(|seed| {
        drivernet!(
            "train",
            seven,
            "--cache",
            cache.path(),
            "--test-share",
            "0",
            "--seed",
            seed,
            "-o",
            trained
        )
        .lines();
        accuracy(&trained)
    });
    let accuracies = [
        accuracy(Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/weights/drivernet.safetensors"))),
        after.sum::<f64>() / seeds.len() as f64,
    ];
    println!("{name}: {accuracies:?}");
    accuracies
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn pointing_04_is_learnt_for_people_left_out() {
    let [_, after] = learn_pointing("ahead", View::Front, &["0"], |tilt, pan| {
        Some(tilt.abs().max(pan.abs())).filter(|turn| !(16..45).contains(turn)).map(|turn| turn <= 15)
    });
    assert!(after >= 0.9, "{after}");
}

/// Facing a side camera is ready, and a turn of 30 to 60 degrees is not. The camera is at the side because
/// from the front a measured look away vetoes the score, whatever was learnt.
#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn so_is_a_labelling_that_the_shipped_model_gets_wrong() {
    let [before, after] = learn_pointing("turned", View::Side, &["0", "1", "2"], |tilt, pan| {
        (tilt.abs() <= 30 && pan.abs() <= 60).then_some(pan.abs() < 30)
    });
    assert!(before < 0.6 && after >= 0.9, "{before} and then {after}");
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn a_real_dmd_annotation_file_gives_labelled_moments() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::copy(
        shared("data/annotations/dmd-openlabel.json"),
        folder.path().join("gA_1_s1_rgb_ann_distraction.json"),
    )
    .unwrap();
    std::fs::copy(shared("data/clips/front-eyes-closing.mp4"), folder.path().join("gA_1_s1_rgb_face.mp4"))
        .unwrap();
    let entries = drivernet::train::Manifest::from_dmd(folder.path(), &Default::default(), &Rig::default())
        .unwrap()
        .entries;
    assert!(!entries.is_empty() && entries.iter().all(|entry| entry.driver == "1"));
}

/// The YOLOv7 files have synthetic weights. In some pictures they imagine a second person, and those
/// rightly get no score.
#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn the_papers_configuration_packs_trains_and_runs() {
    let folder = tempfile::tempdir().unwrap();
    let [pose, objects, hands, encoder] = [
        "yolov7/yolov7-w6-pose.pt",
        "yolov7/yolov7.pt",
        "yolov7/yolov7-tiny-finetuned.pt",
        "video-resnet/r3d_18.pth",
    ]
    .map(|name| {
        let path = folder.path().join(Path::new(name).file_name().unwrap());
        std::fs::write(&path, unxz(&shared(&format!("reference/{name}.xz")))).unwrap();
        path
    });
    let [packed, trained, manifest] =
        ["packed", "trained", "people.csv"].map(|name| folder.path().join(name));
    drivernet!(
        "pack",
        "--model",
        published(),
        "--pose",
        pose,
        "--objects",
        objects,
        "--hands",
        hands,
        "--encoder",
        encoder,
        "-o",
        packed
    )
    .lines();
    let picture = |name: &str| shared(&format!("data/pointing04/{name}.jpg")).canonicalize().unwrap();
    drivernet!("run", "--model", packed, "--front", picture("person01146+0+0"))
        .assert_fails_with(&["drivernet train"]);

    let rows = (1..=2).flat_map(|person| {
        [("ready", "46+0+0"), ("not_ready", "50+0+60")].map(|(label, pose)| {
            format!("{person},{label},{}\n", picture(&format!("person0{person}1{pose}")).display())
        })
    });
    std::fs::write(&manifest, rows.fold("driver,label,front\n".to_owned(), |text, row| text + &row)).unwrap();
    drivernet!(
        "train",
        manifest,
        "--model",
        packed,
        "--cache",
        folder.path(),
        "--inputs",
        "paper",
        "--regime",
        "together",
        "--aggregation",
        "conv1d",
        "--fusion",
        "cf",
        "--test-share",
        "0",
        "--epochs",
        "2",
        "-o",
        trained
    )
    .lines();
    let info = drivernet!("info", trained, "--format", "jsonl").lines();
    let network = |role: &str| info.iter().find(|line| line["roles"][0] == role).unwrap();
    assert_eq!(
        (&network("readiness")["parameters"], &network("encoder")["parameters"]),
        (&2_673_778.into(), &8_257_472.into())
    );
    assert!(
        drivernet!("run", "--model", trained, "--front", picture("person04146+0+0"), "--format", "jsonl")
            .lines()[0]["readiness"]
            .is_number()
    );
}
