//! What users stored with 0.2.0 opens whole. That version wrote these fixtures, so they are never made again.

use drivernet::frame::{Rect, Rotation};
use drivernet::model::{Bundle, Role};
use drivernet::{Rig, Side, View};

use crate::activities::{BY_BOTH_FEEDS, study};
use crate::fake;
use crate::support::{assert_within, drivernet, fixture, json, numbers};

#[test]
fn each_format_of_bundle_opens_whole_and_keeps_its_thresholds() {
    let folder = tempfile::tempdir().unwrap();
    let [first, second] =
        [1, 2].map(|format| Bundle::open(fixture(&format!("bundles/format-{format}.safetensors"))).unwrap());
    assert_eq!(first.readiness().map(|record| record.rigs.len()), Some(7));
    let mut face = second.network(Role::Face).unwrap().clone();
    assert_eq!(face.thresholds["lone_face"], 0.75);

    let mut changed = first.clone();
    face.thresholds.insert("lone_face".into(), 0.9);
    changed.set(Role::Face, face).unwrap();
    let reopened = Bundle::open(fake::saved(&changed, folder.path())).unwrap();
    assert_eq!(reopened.network(Role::Face).unwrap().thresholds["lone_face"], 0.9);
    assert_eq!(
        reopened.network(Role::Readiness).unwrap().digest(),
        first.network(Role::Readiness).unwrap().digest()
    );
}

/// It learnt from other drivers of such a study. The bundle's other networks were taken out, to keep it small.
#[test]
fn a_two_feed_recogniser_still_tells_the_activities_apart() {
    let (folder, mut bundle) = (tempfile::tempdir().unwrap(), fake::bundle());
    let stored = Bundle::open(fixture("bundles/two-feed-format-1.safetensors")).unwrap();
    bundle.set(Role::TwoFeed, stored.network(Role::TwoFeed).unwrap().clone()).unwrap();
    let cache = folder.path();
    let (model, manifest) = (fake::saved(&bundle, cache), study(cache, 2, &BY_BOTH_FEEDS));
    let lines = drivernet!(
        "eval",
        manifest,
        "--model",
        model,
        "--activities=two-feed",
        "--cache",
        cache,
        "--format=jsonl"
    )
    .lines();
    assert!(lines[0]["moments"] == 8 && lines[0]["accuracy"] == 1.0, "{lines:?}");
}

/// The expected scores are from that version's `predict`.
#[test]
fn predictors_give_the_scores_that_they_gave() {
    let (cache, expected) = (tempfile::tempdir().unwrap(), json(&fixture("predictors/scores.json")));
    for kind in ["trees", "rg-hbt-q"] {
        let [log, model] =
            ["drive.csv", &format!("{kind}.safetensors")].map(|name| fixture("predictors").join(name));
        let lines = drivernet!(
            "transitions",
            "predict",
            log,
            "--model",
            model,
            "--cache",
            cache.path(),
            "--format=jsonl"
        )
        .lines();
        let scores: Vec<_> = lines.iter().flat_map(|line| numbers(&line["score"])).collect();
        assert_within(kind, &scores, &numbers(&expected[kind]), |_| 1e-5);
    }
}

#[test]
fn rig_files_keep_every_setting() {
    let [typed, calibrated] =
        ["typed", "calibrated"].map(|name| Rig::open(fixture(&format!("rigs/{name}.toml"))).unwrap());
    assert_eq!([typed.driver_side, calibrated.driver_side], [Some(Side::Left), Some(Side::Right)]);

    let [typed, calibrated] = [typed, calibrated].map(|rig| rig.cameras[View::Front].unwrap());
    assert_eq!((typed.offset_s, typed.rotation, typed.mirror), (-0.2, Rotation::Quarter, true));
    assert_eq!(
        [typed.crop, typed.wheel],
        [[100.0, 0.0, 1180.0, 720.0], [310.0, 520.0, 760.0, 720.0]].map(|edges| Some(Rect::from(edges)))
    );
    assert_eq!(
        [typed, calibrated].map(|camera| camera.road_ahead.map(|road| [road.yaw, road.pitch, road.roll])),
        [Some([21.0, -6.0, 0.0]), Some([-1.393_153_1, -5.267_185, 2.204_172_1])]
    );
}
