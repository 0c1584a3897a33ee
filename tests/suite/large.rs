//! The large model. The tests that are marked `ignore` download SigLIP if the hub's cache lacks it.

use std::collections::HashMap;
use std::io::Write;
use std::net::TcpListener;
use std::path::PathBuf;
use std::time::Duration;

use candle_nn::{Module, VarBuilder};
use candle_transformers::models::siglip::{Config as Reference, VisionConfig, VisionModel};
use drivernet::checkpoint::Tensors;
use drivernet::config::Description;
use drivernet::model::{Bundle, Hub};
use drivernet::nn::Loader;
use drivernet::perception::{Behaviour, Perception, SigLip, SigLipConfig};
use drivernet::video::{Recording, open_picture};
use drivernet::{Config, DType, Decision, Device, Model, Monitor, Precision, Rig, Tensor, View};

use crate::support::{assert_close, drivernet, flat, program, ran, shared};

fn reference(config: &VisionConfig, tensors: HashMap<String, Tensor>, pictures: &Tensor) -> Tensor {
    let weights = VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu).pp("vision_model");
    let channels_first = pictures.permute((0, 3, 1, 2)).unwrap().contiguous().unwrap();
    VisionModel::new(config, true, weights).unwrap().forward(&channels_first).unwrap()
}

fn folder() -> PathBuf {
    Hub::from_env().unwrap().siglip(|_, _| {}).unwrap()
}

#[test]
fn a_small_tower_equals_that_of_candle_transformers() {
    let none = Tensors::new();
    let loader = Loader::new(&none, &Device::Cpu).or_random(3);
    let config = SigLipConfig { side: 48, width: 24, heads: 3, layers: 2 };
    let tower = SigLip::load(&loader.root().at("vision_model"), config).unwrap();
    let theirs = VisionConfig {
        image_size: 48,
        hidden_size: 24,
        intermediate_size: 96,
        num_attention_heads: 3,
        num_hidden_layers: 2,
        ..Reference::base_patch16_224().vision_config
    };
    let ramp = Tensor::arange(0f32, 13824.0, &Device::Cpu).unwrap();
    let pictures = ramp.sqr().unwrap().sin().unwrap().reshape((2, 48, 48, 3)).unwrap();
    let expected = reference(&theirs, loader.finish().unwrap().into_iter().collect(), &pictures);
    assert_close("embeddings", &tower.forward(&pictures).unwrap(), &expected, 1e-4);
}

#[test]
fn with_no_hub_the_error_says_what_to_download_and_where_to_put_it() {
    let (cache, listener) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            stream.write_all(b"HTTP/1.1 503 Down\r\nContent-Length: 0\r\n\r\n").ok();
        }
    });
    for offline in ["0", "1"] {
        let mut command = program(&[&"info", &"--model", &"large"]);
        command
            .env("HF_HUB_CACHE", cache.path())
            .env("HF_ENDPOINT", &endpoint)
            .env("HF_HUB_OFFLINE", offline);
        let folder = cache.path().join("models--google--siglip-base-patch16-224").display().to_string();
        ran(command.env("NO_PROXY", "*")).assert_fails_with(&[
            &endpoint,
            "model.safetensors",
            &folder,
            "--siglip",
        ]);
    }
}

#[test]
fn a_folder_with_other_weights_and_a_description_with_no_siglip_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    drivernet!("info", "--siglip", folder.path()).assert_fails_with(&["model.safetensors"]);
    std::fs::write(folder.path().join("model.safetensors"), "other").unwrap();
    drivernet!("info", "--siglip", folder.path()).assert_fails_with(&["5 bytes", "siglip-base-patch16-224"]);

    let config = Config::from_toml("[[described]]\nname = 'pet'\nsentence = 'a dog'").unwrap();
    let monitor = Monitor::new(Model::embedded().unwrap(), Rig::front_only()).unwrap();
    assert!(monitor.with_config(config).unwrap_err().to_string().contains("--model large"));
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES, and downloads SigLIP"]
fn the_real_tower_equals_that_of_candle_transformers() {
    let picture = open_picture(shared("data/photos/side-drinking.jpg")).unwrap().shrunk(224, 224);
    let pixels = Tensor::from_slice(picture.as_bytes(), (1, 224, 224, 3), &Device::Cpu).unwrap();
    let pictures = pixels.to_dtype(DType::F32).unwrap().affine(1.0 / 127.5, -1.0).unwrap();
    let tensors = drivernet::candle_core::safetensors::load(folder().join("model.safetensors"), &Device::Cpu);
    let expected = reference(&Reference::base_patch16_224().vision_config, tensors.unwrap(), &pictures);
    let [actual, narrow] = [Precision::F32, Precision::Int8].map(|precision| {
        let model = Model::with_precision(Bundle::embedded().unwrap(), &Device::Cpu, precision).unwrap();
        model.with_siglip(folder()).unwrap().vision_tower().unwrap().forward(&pictures).unwrap()
    });
    assert_close("embedding", &actual, &expected, 1e-3);
    let dot = |a: &Tensor, b: &Tensor| flat(&(a * b).unwrap()).iter().sum::<f32>();
    let cosine = dot(&narrow, &expected) / (dot(&narrow, &narrow) * dot(&expected, &expected)).sqrt();
    assert!(cosine > 0.99, "{cosine}");
}

fn watch(model: &Model, config: Config) -> Vec<Decision> {
    let monitor = Monitor::new(model.clone(), Rig::new([View::Side])).unwrap();
    let mut monitor = monitor.with_config(config).unwrap().for_recording();
    let shots = Recording::open(shared("data/clips/side-phone-call.mp4"))
        .unwrap()
        .ticks(Default::default())
        .map(Result::unwrap);
    shots.flat_map(|shot| monitor.push(View::Side, &shot.frame().unwrap()).unwrap()).collect()
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES, and downloads SigLIP"]
fn a_phone_in_a_mount_is_not_in_use() {
    let photo = shared("data/photos/shoulder-mounted-phone.jpg");
    let lines = drivernet!("run", "--shoulder", photo, "--siglip", folder(), "--format", "jsonl").lines();
    assert_eq!(lines[0]["behaviours"], serde_json::json!([]));
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES, and downloads SigLIP"]
fn a_described_behaviour_is_found_where_it_holds_and_the_same_on_every_run() {
    let (model, mut config) = (Model::large().unwrap(), Config::default());
    let seated =
        Description::new("seated", "a person in a car").unwrap().with_otherwise("an empty seat").unwrap();
    let shades = Description::new("shades", "a driver wearing sunglasses").unwrap();
    let mut shades = shades.with_otherwise("a driver with bare eyes").unwrap();
    shades.from_score = 0.9;
    let pet = Description::new("pet", "a driver with a dog on their lap").unwrap();
    config.described = vec![seated, shades, pet].try_into().unwrap();
    let decisions = watch(&model, config);
    assert!(decisions.len() > 25 && decisions == watch(&model, config));
    for decision in &decisions[20..] {
        assert_eq!(decision.behaviours, [Behaviour::Phone, seated.behaviour()], "{:?}", decision.time);
    }

    let perception = Perception::new(model, Rig::new([View::Side])).unwrap().with_config(config).unwrap();
    let seen_in = |name: &str| {
        let photo = open_picture(shared(&format!("data/photos/side-{name}.jpg"))).unwrap();
        let scores = perception
            .observe(View::Side, &photo.as_frame(Duration::ZERO))
            .unwrap()
            .second_opinion
            .unwrap()
            .behaviours;
        Vec::from_iter(scores.into_iter().filter(|&(_, score)| score > 0.5).map(|(behaviour, _)| behaviour))
    };
    assert_eq!(seen_in("phone-in-hand"), [Behaviour::Phone, seated.behaviour(), shades.behaviour()]);
    assert_eq!(seen_in("drinking"), [Behaviour::Drinking, seated.behaviour()]);
}
