//! Each port against the output of its original implementation.

use drivernet::checkpoint::Checkpoint;
use drivernet::encoder::{self, ResNet3d, ResNet3dConfig};
use drivernet::frame::{Normalisation, Picture, Placement, Rect};
use drivernet::model::{Bundle, Network, Role};
use drivernet::nn::Loader;
use drivernet::perception::{EfficientNet, EyeNet, FaceMesh, Search, Tddfa, Yolo, YoloLayout, YuNet};
use drivernet::video::open_picture;
use drivernet::{Device, Tensor};

use crate::support::{assert_close, assert_within, fixture, flat, json, numbers, shared, tensors, unxz};

const UNIT: Normalisation = Normalisation { bgr: false, mean: [0.0; 3], deviation: [255.0; 3], fill: 0 };

fn picture(path: &str) -> Picture {
    open_picture(shared(&format!("reference/{path}"))).unwrap()
}

fn input(path: &str, normalisation: &Normalisation) -> Tensor {
    let picture = picture(path);
    picture
        .to_tensor(&Placement::stretched(picture.bounds(), picture.size()), normalisation, &Device::Cpu)
        .unwrap()
}

fn packed(path: &str) -> Checkpoint {
    Checkpoint::from_bytes(&unxz(&shared(&format!("reference/{path}.xz")))).unwrap()
}

fn yolo(checkpoint: &Checkpoint) -> Yolo {
    let layout = YoloLayout::recognise(checkpoint).unwrap().unwrap();
    Loader::new(&checkpoint.tensors, &Device::Cpu).build(|params| Yolo::load(params, &layout)).unwrap()
}

/// Compares rows of `(1, candidates, values)`, pixels and scores each with their own tolerance.
fn assert_rows(yolo: &Yolo, input: &Tensor, expected: &Tensor, pixels: f32, scores: f32) {
    let actual = yolo.forward(input).unwrap();
    assert_eq!(actual.dims(), expected.dims());
    let width = actual.dim(2).unwrap();
    let keypoints = width - 3 * yolo.layout().keypoints;
    let is_pixels = |column: usize| column < 4 || (column >= keypoints && (column - keypoints) % 3 < 2);
    assert_within(&yolo.layout().name, &flat(&actual), &flat(expected), |index| {
        if is_pixels(index % width) { pixels } else { scores }
    });
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn yolo11_in_integers_finds_what_it_does_in_floats() {
    let checkpoint = Checkpoint::open(shared("reference/yolo11/yolo11n-pose.safetensors")).unwrap();
    let layout = YoloLayout::recognise(&checkpoint).unwrap().unwrap();
    let loader = Loader::new(&checkpoint.tensors, &Device::Cpu).with_precision(drivernet::Precision::Int8);
    let (narrow, mut people) = (loader.build(|params| Yolo::load(params, &layout)).unwrap(), 0);
    for (picture, expected) in tensors(&shared("reference/yolo11/yolo11n-pose.expected.safetensors")) {
        let actual = flat(&narrow.forward(&input(&format!("yolo11/{picture}-320.png"), &UNIT)).unwrap());
        for (actual, expected) in actual.chunks(56).zip(flat(&expected.t().unwrap()).chunks(56)) {
            assert!((actual[4] - expected[4]).abs() < 0.2, "{picture}: {actual:?}");
            if expected[4] > 0.7 {
                assert_within(&picture, &actual[..5], &expected[..5], |at| if at < 4 { 4.0 } else { 0.05 });
                people += 1;
            }
        }
    }
    assert!(people > 0);
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn yolo11_equals_ultralytics() {
    for (name, parameters) in [("yolo11n", 2_616_248), ("yolo11n-pose", 2_866_468)] {
        let path = shared(&format!("reference/yolo11/{name}.safetensors"));
        let yolo = Yolo::open(&path, &Device::Cpu).unwrap();
        assert_eq!(
            (yolo.layout().name.as_str(), Network::open(&path).unwrap().parameters),
            (name, parameters)
        );
        for (picture, expected) in tensors(&shared(&format!("reference/yolo11/{name}.expected.safetensors")))
        {
            assert_rows(
                &yolo,
                &input(&format!("yolo11/{picture}-320.png"), &UNIT),
                &expected.t().unwrap(),
                0.02,
                1e-4,
            );
        }
    }
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn a_pickled_unfused_yolo11_equals_ultralytics() {
    let checkpoint = packed("yolo11/yolo11n-pose.pt");
    let expected = &tensors(&shared("reference/yolo11/yolo11n-pose.pt.expected.safetensors"))["driver"];
    assert_rows(
        &yolo(&checkpoint),
        &input("yolo11/driver-320.png", &UNIT),
        &expected.t().unwrap(),
        0.02,
        1e-4,
    );
    assert_eq!(Network::from_checkpoint(&checkpoint, "").unwrap().parameters, 2_866_468);
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn yolo11_finds_what_ultralytics_finds_in_the_original_pixels() {
    for name in ["yolo11n", "yolo11n-pose"] {
        let yolo = Yolo::open(shared(&format!("reference/yolo11/{name}.safetensors")), &Device::Cpu).unwrap();
        let expected = json(&shared(&format!("reference/yolo11/{name}.detections.json")));
        let expected = expected["bus"]["640"]["detections"].as_array().unwrap();
        let found = yolo.detect(&picture("pictures/bus.png"), &Search::default()).unwrap();
        assert_eq!(found.len(), expected.len());
        for (found, expected) in found.iter().zip(expected) {
            assert_eq!(yolo.layout().classes[found.class], expected["label"]);
            // OpenCV rounds its resized pixels to bytes, and we do not.
            assert_within(name, &<[f32; 4]>::from(found.rect), &numbers(&expected["box"]), |_| 1.0);
            assert_within(name, &[found.score], &numbers(&expected["score"]), |_| 0.01);
        }
    }
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn yolov7_equals_the_original() {
    for (name, size, parameters) in [
        ("yolov7-tiny", "160x224", 6_219_709),
        ("yolov7", "160x224", 36_905_341),
        ("yolov7-w6-pose", "192x256", 80_178_356),
        ("yolov7-tiny-finetuned", "192x256", 6_010_302),
    ] {
        let checkpoint = packed(&format!("yolov7/{name}.pt"));
        let expected = tensors(&shared(&format!("reference/yolov7/{name}.expected.safetensors")));
        assert_rows(
            &yolo(&checkpoint),
            &input(&format!("yolov7/input-{size}.png"), &UNIT),
            &expected["output"],
            0.2,
            2e-4,
        );
        let network = Network::from_checkpoint(&checkpoint, "").unwrap();
        assert_eq!(
            (network.architecture.name().as_str(), network.parameters),
            (name.trim_end_matches("-finetuned"), parameters)
        );
    }
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn the_built_in_layout_of_yolov7_tiny_is_that_of_its_file() {
    assert_eq!(
        YoloLayout::recognise(&packed("yolov7/yolov7-tiny.pt")).unwrap().unwrap(),
        YoloLayout::yolov7_tiny()
    );
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn the_video_resnets_equal_torchvisions() {
    let clip =
        input("video-resnet/clip-16x112x112.png", &encoder::PIXELS).reshape((1, 16, 112, 112, 3)).unwrap();
    for (name, parameters) in [("r3d_18", 33_371_472), ("mc3_18", 11_695_440)] {
        let checkpoint = packed(&format!("video-resnet/{name}.pth"));
        let config = ResNet3dConfig::recognise(&checkpoint).unwrap();
        let loader = Loader::new(&checkpoint.tensors, &Device::Cpu);
        let network = ResNet3d::load(&loader.root(), &config).unwrap();
        assert_eq!((config.name(), loader.parameters()), (name, parameters));
        loader.finish().unwrap();

        let expected = tensors(&shared(&format!("reference/video-resnet/{name}.expected.safetensors")));
        for (stage, number) in network.stage_features(&clip).unwrap().iter().zip(1..) {
            assert_close(name, &stage.t().unwrap(), &expected[&format!("layer{number}")], 1e-4);
        }
        assert_close(name, &network.logits(&clip).unwrap(), &expected["logits"], 1e-4);
    }
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn yunet_equals_opencvs() {
    let yunet = YuNet::open(shared("checkpoints/yunet_s.pth"), &Device::Cpu).unwrap();
    let profile = picture("head-pose/driver-profile.png");
    let placement = Placement::padded(profile.bounds(), profile.bounds().size() as usize, 32);
    let input = profile
        .to_tensor(&placement, &Normalisation { bgr: true, deviation: [1.0; 3], ..UNIT }, &Device::Cpu)
        .unwrap();
    let expected = tensors(&shared("reference/head-pose/driver-profile.detectors.safetensors"));
    for (maps, stride) in yunet.forward(&input).unwrap().into_iter().zip([8, 16, 32]) {
        let [class, object] =
            [maps.class, maps.object].map(|logits| candle_nn::ops::sigmoid(&logits).unwrap());
        for (name, map) in [("cls", class), ("obj", object), ("bbox", maps.rect), ("kps", maps.landmarks)] {
            assert_close(
                name,
                &map.flatten(1, 2).unwrap(),
                &expected[&format!("yunet_s.{name}_{stride}")],
                2e-4,
            );
        }
    }

    for (name, face) in json(&shared("reference/head-pose/faces.json")).as_object().unwrap() {
        let found =
            yunet.detect(&picture(&format!("head-pose/{}", face["picture"].as_str().unwrap()))).unwrap();
        let expected = face["detections"]["yunet_s"].as_array().unwrap();
        assert_eq!(found.len(), expected.len(), "{name}");
        for (found, expected) in found.iter().zip(expected) {
            let points: Vec<_> =
                found.keypoints.iter().flat_map(|landmark| [landmark.point.x, landmark.point.y]).collect();
            assert_within(name, &<[f32; 4]>::from(found.rect), &numbers(&expected["box"]), |_| 0.01);
            assert_within(name, &points, &numbers(&expected["points"]), |_| 0.01);
            assert_within(name, &[found.score], &numbers(&expected["score"]), |_| 2e-4);
        }
    }
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn tddfa_equals_the_original() {
    let tddfa = Tddfa::open(shared("checkpoints/mb05_120x120.pth"), &Device::Cpu).unwrap();
    for (name, face) in json(&shared("reference/head-pose/faces.json")).as_object().unwrap() {
        let [crop, whole] =
            ["crop", "picture"].map(|key| format!("head-pose/{}", face[key].as_str().unwrap()));
        let output = tddfa
            .forward(&input(
                &crop,
                &Normalisation { bgr: true, mean: [127.5; 3], deviation: [128.0; 3], fill: 0 },
            ))
            .unwrap();
        assert_within(name, &flat(&output), &numbers(&face["network_output"]), |_| 1e-4);

        let expected = ["yaw", "pitch", "roll"].map(|angle| numbers(&face[angle])[0]);
        let rect = Rect::from(<[f32; 4]>::try_from(numbers(&face["box"])).unwrap());
        let own_resize = if ["driver-phone", "driver-drinking"].contains(&name.as_str()) { 3.0 } else { 0.3 };
        let from_crop = tddfa.estimate_in(&picture(&crop), picture(&crop).bounds());
        for (angles, tolerance) in
            [(from_crop.unwrap(), 0.01), (tddfa.estimate(&picture(&whole), &rect).unwrap(), own_resize)]
        {
            assert_within(name, &[angles.yaw, angles.pitch, angles.roll], &expected, |_| tolerance);
        }
    }
}

/// The picture that the reference outputs of the next two are for, from 0 to 255.
fn pattern() -> Tensor {
    let byte = |index: usize| {
        let (x, y, channel) = (index / 3 % 256, index / 3 / 256, index % 3);
        ((3 * x + 5 * y + x * y / 64 + 85 * channel) % 256) as f32
    };
    Tensor::from_iter((0..256 * 256 * 3).map(byte), &Device::Cpu).unwrap().reshape((1, 256, 256, 3)).unwrap()
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn the_classifier_of_behaviours_equals_timms() {
    let stored = tensors(&shared("student/student.safetensors"));
    let network = Loader::new(&stored, &Device::Cpu).build(|params| EfficientNet::load(params, 7)).unwrap();
    let [mean, deviation] =
        [[0.485f32, 0.456, 0.406], [0.229, 0.224, 0.225]].map(|it| Tensor::new(&it, &Device::Cpu).unwrap());
    let input = (pattern() / 255.0).unwrap().broadcast_sub(&mean).unwrap().broadcast_div(&deviation).unwrap();
    let expected = numbers(&json(&shared("student/reference.json"))["student.safetensors"]["logits"]);
    assert_within("logits", &flat(&network.forward(&input).unwrap()), &expected, |_| 1e-3);
}

/// `tests/fixtures/faces.py` puts the shipped weights into Google's own graph, and into the eye network's twin.
#[test]
fn the_face_mesh_equals_mediapipes_and_the_eye_network_its_twin() {
    let (bundle, expected) = (Bundle::embedded().unwrap(), json(&fixture("networks/faces.json")));
    let loader = |role| Loader::new(bundle.network(role).unwrap().tensors(), &Device::Cpu);
    let mesh = loader(Role::Landmarks).build(FaceMesh::load).unwrap().forward(&(pattern() / 255.0).unwrap());
    assert_within("landmarks", &flat(&mesh.unwrap())[..57], &numbers(&expected["mesh"]), |_| 0.01);

    let crop = pattern().narrow(1, 0, 32).unwrap().narrow(2, 0, 48).unwrap().narrow(3, 0, 1).unwrap();
    let [mean, deviation] = <[f32; 2]>::try_from(numbers(&expected["crop"])).unwrap().map(f64::from);
    let cues = Tensor::from_vec(numbers(&expected["cues"]), (1, 6), &Device::Cpu).unwrap();
    let eye = loader(Role::Eyes)
        .build(EyeNet::load)
        .unwrap()
        .forward(&((crop - mean).unwrap() / (deviation + 4.0)).unwrap(), &cues);
    assert_within("eye", &flat(&eye.unwrap()), &numbers(&expected["eye"]), |_| 1e-3);
}
