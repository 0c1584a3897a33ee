//! The embedded bundle, with default settings.

use std::time::Duration;

use drivernet::frame::{Picture, Rect};
use drivernet::model::{Bundle, Role};
use drivernet::perception::{Behaviour, Cue, HeadAngles, Observation, Perception};
use drivernet::video::{Recording, open_picture};
use drivernet::{Frame, Model, Monitor, PixelFormat, Rig, State, View};
use serde_json::Value;

use crate::footage::{Footage, assert_states};
use crate::support::{drivernet, program, ran, shared};

#[test]
fn the_bundle_and_the_demo_fit_in_a_crate_and_serve_every_cue() {
    let size = |path: &str| {
        std::fs::metadata(format!("{}/weights/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap().len()
    };
    assert!(size("drivernet.safetensors") <= 10_000_000);
    assert!(View::ALL.map(|view| size(&format!("demo/{view}.mp4"))).iter().sum::<u64>() <= 400_000);
    let bundle = Bundle::embedded().unwrap();
    let roles = [
        Role::Pose,
        Role::Face,
        Role::Head,
        Role::Landmarks,
        Role::Eyes,
        Role::Behaviours,
        Role::Hands,
        Role::Wheel,
        Role::Encoder,
        Role::Readiness,
        Role::Activity,
    ];
    assert!(roles.iter().all(|&role| bundle.network(role).unwrap().licence == env!("CARGO_PKG_LICENSE")));
}

#[test]
fn the_demos_driver_puts_the_phone_down_and_is_handed_the_car() {
    let folder = tempfile::tempdir().unwrap();
    let lines = ran(program(&[&"demo", &"--format", &"jsonl"]).current_dir(&folder)).lines();
    assert_states(&lines, 1.5..=3.6, |state| state == "not_ready");
    assert_states(&lines, 5.0..=6.9, |state| state == "ready");
    let has_phone = |line: &Value| line["behaviours"] == serde_json::json!(["phone"]);
    assert!(lines[17..36].iter().all(has_phone) && !lines[50..].iter().any(has_phone));
    assert_eq!(lines.iter().filter(|line| line["advice"] == "hand_over").count(), 1);
    assert!(folder.path().join("drivernet-demo.html").exists());

    let [front, side, shoulder] =
        View::ALL.map(|view| format!("{}/weights/demo/{view}.mp4", env!("CARGO_MANIFEST_DIR")));
    let run = drivernet!(
        "run",
        "--front",
        front,
        "--side",
        side,
        "--shoulder",
        shoulder,
        "--request-at",
        "2.5",
        "--format",
        "jsonl"
    );
    assert_eq!(run.lines(), lines);
    assert!(
        drivernet!("bench", "tick", "--seconds", "0", "--format", "jsonl").lines()[0]["median_ms"]
            .is_number()
    );
}

#[test]
fn the_path_that_gpus_take_gives_the_same_decision_in_both_precisions() {
    let folder = tempfile::tempdir().unwrap();
    let shots = Recording::open(format!("{}/weights/demo/side.mp4", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let picture =
        shots.shots(|time| time.as_secs() >= 6).next().unwrap().unwrap().frame().unwrap().to_picture();
    let (still, (width, height)) = (folder.path().join("still.png"), picture.size());
    image::save_buffer(&still, picture.as_bytes(), width as u32, height as u32, image::ColorType::Rgb8)
        .unwrap();
    let log_odds = |composed, precision| {
        let mut run =
            program(&[&"run", &"--side", &still, &"--precision", &precision, &"--format", &"jsonl"]);
        let readiness =
            ran(run.env("DRIVERNET_COMPOSED", composed)).lines()[0]["readiness"].as_f64().unwrap();
        (readiness / (1.0 - readiness)).ln()
    };
    let [usual, composed, half] = [log_odds("0", "f32"), log_odds("1", "f32"), log_odds("1", "f16")];
    assert!((composed - usual).abs() < 1e-3 && (half - usual).abs() < 0.1, "{usual} {composed} {half}");
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn real_clips_and_photographs_get_their_states() {
    let lines = Footage(None).assert_expected_states();
    assert!(lines[16..].iter().all(|line| line["activity"] == "phone_call"), "{lines:?}");
}

fn detect(view: &str, files: &[std::path::PathBuf]) -> Vec<Observation> {
    let lines = ran(program(&[&"detect", &"--format", &"jsonl", &"--view", &view]).args(files)).lines();
    lines.into_iter().map(|line: Value| serde_json::from_value(line).unwrap()).collect()
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn from_behind_both_hands_are_on_the_wheel_and_a_mounted_phone_is_not_held() {
    for seen in detect(
        "shoulder",
        &["both-hands", "mounted-phone"].map(|name| shared(&format!("data/photos/shoulder-{name}.jpg"))),
    ) {
        let on_wheel = seen.hands.iter().filter(|hand| hand.on_wheel == Some(true)).count();
        assert!(on_wheel == 2 && seen.behaviours[&Behaviour::Phone] < 0.5, "{seen:?}");
    }
    let texting = &detect("side", &[shared("data/photos/side-phone-in-hand.jpg")])[0];
    assert_eq!(texting.hand(drivernet::Side::Right).unwrap().on_wheel, Some(false));
    // He wears sunglasses.
    assert!(texting.has(Cue::Head) && !texting.has(Cue::Eyes), "{texting:?}");
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn a_mask_hides_neither_the_driver_nor_their_eyes_and_nor_does_a_grey_camera() {
    let picture = open_picture(shared("data/pointing04/person08146+0+0.jpg")).unwrap();
    let perception = Perception::new(Model::embedded().unwrap(), Rig::front_only()).unwrap();
    let face = perception.observe(View::Front, &picture.as_frame(Duration::ZERO)).unwrap().face.unwrap();
    let mask = Rect { top: face.top + 0.55 * face.height(), ..face };
    let grey = picture.pixels().iter().enumerate().map(|(index, pixel)| {
        let place = drivernet::frame::Point::new(
            (index % picture.size().0) as f32,
            (index / picture.size().0) as f32,
        );
        if mask.distance(place) == 0.0 { 200 } else { pixel[1] }
    });
    let grey: Vec<_> = grey.collect();
    let seen = perception
        .observe(View::Front, &Frame::new(&grey, PixelFormat::Grey, picture.size(), Duration::ZERO).unwrap())
        .unwrap();
    assert!(seen.has(Cue::Head) && seen.eyes_shut.is_some_and(|shut| shut < 0.5), "{seen:?}");
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn joints_that_are_out_of_the_picture_are_absent() {
    let pose = detect("front", &[shared("data/pointing04/person08146+0+0.jpg")])[0].pose.unwrap();
    assert!(pose.nose().is_some() && (7..17).all(|joint| pose.point(joint).is_none()), "{pose:?}");
}

/// The states of a front camera that shows each picture for two seconds. It sways, so it is not frozen.
fn states(pictures: &[Picture]) -> Vec<State> {
    let mut monitor = Monitor::new(Model::embedded().unwrap(), Rig::front_only()).unwrap();
    let decisions = (0..20 * pictures.len()).flat_map(|tick| {
        let (picture, left) = (&pictures[tick / 20], (tick % 7) as f32);
        let bounds = picture.bounds();
        let swayed = picture.cropped(&Rect { left, right: bounds.right - 6.0 + left, ..bounds }).unwrap();
        monitor.push(View::Front, &swayed.as_frame(Duration::from_millis(100 * tick as u64))).unwrap()
    });
    let decisions = decisions.inspect(|decision| assert!(decision.readiness.is_none_or(f32::is_finite)));
    decisions.map(|decision| decision.state).collect()
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn nobody_and_then_a_driver_is_unknown_and_then_ready() {
    let driver = open_picture(shared("data/pointing04/person08146+0+0.jpg")).unwrap();
    let (width, height) = driver.size();
    let stripes: Vec<_> = (0..width * height).map(|index| (60 + 4 * (index % width % 32)) as u8).collect();
    let nobody = Frame::new(&stripes, PixelFormat::Grey, (width, height), Duration::ZERO).unwrap();
    let states = states(&[nobody.to_picture(), driver]);
    assert_eq!((&states[..35], &states[35..]), (&[State::Unknown; 35][..], &[State::Ready; 5][..]));
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn a_head_that_turns_into_full_profile_is_never_ready() {
    let turn = ["51+0+75", "52+0+90"]
        .map(|pose| open_picture(shared(&format!("data/pointing04/person081{pose}.jpg"))).unwrap());
    let states = states(&turn);
    assert!(!states.contains(&State::Ready) && states.contains(&State::NotReady), "{states:?}");
}

/// The rows of a set's labels that `wanted` accepts, with what `detect` sees in each picture.
fn labelled(
    set: &str,
    view: &str,
    wanted: impl Fn(&[Option<f32>]) -> bool,
) -> Vec<(Vec<Option<f32>>, Observation)> {
    let text = std::fs::read_to_string(shared(&format!("data/{set}/labels.csv"))).unwrap();
    let rows = text.lines().skip(1).map(|line| line.split_once(',').unwrap());
    let rows = rows.map(|(file, cells)| {
        (
            shared(&format!("data/{set}/{file}")),
            cells.split(',').map(|cell| cell.parse().ok()).collect::<Vec<_>>(),
        )
    });
    let (files, labels): (Vec<_>, Vec<_>) = rows.filter(|(_, cells)| wanted(cells)).unzip();
    labels.into_iter().zip(detect(view, &files)).collect()
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn seven_in_ten_joints_of_coco_people_are_placed() {
    let people = labelled("coco-people", "side", |_| true);
    let hits = people.iter().flat_map(|(cells, seen)| {
        [0, 5, 6, 7, 8, 9, 10].into_iter().filter_map(move |joint| {
            let truth = drivernet::frame::Point::new(cells[1 + 2 * joint]?, cells[2 + 2 * joint]?);
            Some(f64::from(
                seen.pose.is_some_and(|pose| pose.0[joint].point.distance(truth) <= 0.1 * cells[0].unwrap()),
            ))
        })
    });
    let share = drivernet::learn::metrics::Spread::of(hits).unwrap().mean;
    println!("PCK {share:.3}");
    assert!(share >= 0.7, "{share}");
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn head_angles_of_unseen_people_are_within_seven_and_nine_degrees() {
    let wanted = |cells: &[Option<f32>]| {
        cells[0] > Some(7.0) && cells[2..4].iter().all(|angle| angle.unwrap().abs() <= 60.0)
    };
    let heads = labelled("pointing04", "front", wanted);
    // A head that is missed counts as facing the camera.
    let errors = heads.iter().map(|(cells, seen)| {
        let HeadAngles { yaw, pitch, .. } = seen.head.unwrap_or_default();
        [(yaw - cells[3].unwrap()).abs(), (pitch + cells[2].unwrap()).abs()]
    });
    let [yaw, pitch] =
        [0, 1].map(|angle| errors.clone().map(|errors| errors[angle]).sum::<f32>() / heads.len() as f32);
    println!("yaw {yaw:.1}, pitch {pitch:.1}, over {} heads", heads.len());
    assert!(yaw <= 7.0 && pitch <= 9.0, "{yaw}, {pitch}");
}
