//! Driver-Net, the encoder, the optimiser and the metrics against PyTorch and scikit-learn.
//! `tests/fixtures/make.py` makes the expected values.

use candle_core::Var;
use drivernet::activity::TwoFeed;
use drivernet::checkpoint::Tensors;
use drivernet::encoder::{Memory, ResNet3d, ResNet3dConfig, Stage};
use drivernet::learn::metrics::{
    Confusion, auroc, average_precision, calibration_error, macro_f1, precision_at_recall, weighted_f1,
};
use drivernet::learn::{AdamW, cross_entropy};
use drivernet::nn::{Dropout, Loader, Params, Variables};
use drivernet::readiness::{Aggregation, Batch, DriverNet, Features, Fusion, Variant};
use drivernet::{Device, Tensor};

use crate::support::{assert_close, assert_within, fixture, flat, json, numbers, tensors};

fn seeded(name: &str, shape: &[usize]) -> Tensor {
    let (low, high) = name.bytes().fold((1, 0), |(low, high), byte| {
        ((low + u32::from(byte)) % 65521, (high + low + u32::from(byte)) % 65521)
    });
    let value = |index: u32| {
        let mixed =
            (0..3).fold(index.wrapping_add(high << 16 | low), |x, _| (x ^ x >> 15).wrapping_mul(0x2C1B_3C6D));
        (mixed >> 8) as f32 / (1 << 23) as f32 - 1.0
    };
    Tensor::from_vec((0..shape.iter().product::<usize>() as u32).map(value).collect(), shape, &Device::Cpu)
        .unwrap()
}

/// A network with the weights that the script gives its twin, and its variables if it is `training`.
fn twin<T>(training: bool, load: impl Fn(&Params) -> drivernet::Result<T>) -> (T, Variables) {
    let none = Tensors::new();
    let shapes = Loader::new(&none, &Device::Cpu).or_random(0);
    load(&shapes.root()).unwrap();
    let weight = |(name, like): (String, Tensor)| {
        let (scale, shift) = match like.dims() {
            [_] => (0.25, f64::from(name.ends_with("weight") || name.ends_with("running_var"))),
            dims => ((3.0 * dims[0] as f64 / like.elem_count() as f64).sqrt(), 0.0),
        };
        (name.clone(), seeded(&name, like.dims()).affine(scale, shift).unwrap())
    };
    let weights = shapes.finish().unwrap().into_iter().map(weight).collect();
    let loader = Loader::new(&weights, &Device::Cpu);
    let loader = if training { loader.training("") } else { loader };
    (load(&loader.root()).unwrap(), loader.variables())
}

fn sample(tensor: &Tensor) -> Vec<f32> {
    let values = flat(tensor);
    let count = values.len().min(24);
    let norm = values.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt();
    (0..count)
        .map(|index| values[index * (values.len() - 1) / (count - 1).max(1)])
        .chain([norm as f32])
        .collect()
}

fn loss(logits: &Tensor) -> Tensor {
    cross_entropy(logits, &[0, 1, 1], &[1.5, 0.75]).unwrap()
}

/// Checks the logits, the loss, and a gradient for exactly the parameters that PyTorch has.
fn assert_gradients(logits: &Tensor, variables: &Variables, expected: &Tensors, prefix: &str) {
    assert_close(prefix, logits, &expected[&format!("{prefix}logits")], 1e-4);
    assert_close(prefix, &loss(logits), &expected[&format!("{prefix}loss")], 1e-4);
    let gradients = loss(logits).backward().unwrap();
    let learnt: Vec<_> = variables.iter().filter(|(name, _)| !name.contains("running_")).collect();
    assert_eq!(
        learnt.len(),
        expected.keys().filter(|name| name.starts_with(&format!("{prefix}gradient/"))).count()
    );
    for (name, variable) in learnt {
        let expected = flat(&expected[&format!("{prefix}gradient/{name}")]);
        // Relative to the gradient's own size, so that a small one cannot pass by being zero.
        let (norm, values) = expected.split_last().unwrap();
        let largest = values
            .iter()
            .fold(norm / (variable.elem_count() as f32).sqrt(), |most, value| most.max(value.abs()));
        assert!(*norm > 0.0, "{prefix}{name}");
        let actual =
            sample(gradients.get(variable).unwrap_or_else(|| panic!("{prefix}{name} has no gradient")));
        assert_within(&format!("{prefix}{name}"), &actual, &expected, |index| {
            2e-4 * if index < values.len() { largest } else { *norm }
        });
    }
}

fn windows() -> Batch {
    let streams =
        [("body", 34), ("head", 3), ("hands", 8)].map(|(name, width)| seeded(name, &[3, 16, width]));
    Batch { encodings: Some(seeded("encodings", &[3, 16, 3, 256])), streams: Some(streams) }
}

#[test]
fn every_variant_equals_pytorch_in_its_output_and_every_gradient() {
    let expected = tensors(&fixture("networks/driver-net.safetensors"));
    for variant in Variant::table_1().chain(Variant::table_2()).chain(Variant::table_3()) {
        let (network, variables) = twin(true, |params| DriverNet::load(params, variant));
        assert_gradients(
            &network.forward(&windows(), &mut Dropout::Off).unwrap(),
            &variables,
            &expected,
            &format!("{variant}/"),
        );
    }
}

#[test]
fn optimiser_steps_equal_pytorchs() {
    let expected = tensors(&fixture("networks/adamw.safetensors"));
    let (_, variables) = twin(true, |params| {
        DriverNet::load(params, Variant::Fused(Aggregation::Ws, Features::PAPER, Fusion::Caf))
    });
    let mut optimiser = AdamW::new(variables.clone(), 0.1).unwrap();
    for step in 1..=3 {
        let term = |(name, variable): (&String, &Var)| {
            (variable.as_tensor() * seeded(&format!("{step}/{name}"), variable.dims()))
                .unwrap()
                .sum_all()
                .unwrap()
        };
        let loss = variables.iter().map(term).reduce(|a, b| (a + b).unwrap()).unwrap();
        optimiser.step(&loss.backward().unwrap(), 1e-2).unwrap();
        for (name, variable) in &variables {
            let expected = flat(&expected[&format!("{step}/{name}")]);
            assert_within(name, &sample(variable), &expected, |index| 2e-6 * expected[index].abs().max(1.0));
        }
    }
}

fn small_resnet(time_stride: usize) -> ResNet3dConfig {
    let stages = vec![
        Stage { channels: 16, time_taps: 3, time_stride: 1, stride: 1 },
        Stage { channels: 24, time_taps: 3, time_stride, stride: 2 },
    ];
    ResNet3dConfig {
        stem_channels: 8,
        stem_kernel: [3, 5, 5],
        stem_pool: true,
        stages,
        classes: Some(2),
        causal: false,
        centre_crop: false,
    }
}

#[test]
fn a_resnet_in_training_has_pytorchs_gradients_and_statistics() {
    let expected = tensors(&fixture("networks/resnet.safetensors"));
    let (network, variables) = twin(true, |params| ResNet3d::load(params, &small_resnet(2)));
    assert_gradients(
        &network.logits(&seeded("clip", &[3, 7, 30, 34, 3])).unwrap(),
        &variables,
        &expected,
        "",
    );
    for (name, variable) in variables.iter().filter(|(name, _)| name.contains("running_")) {
        assert_within(name, &sample(variable), &flat(&expected[&format!("after/{name}")]), |_| 1e-5);
    }
}

#[test]
fn the_causal_encoder_equals_pytorch_however_the_clip_is_cut() {
    let expected = &tensors(&fixture("networks/resnet.safetensors"))["causal"];
    let (encoder, _) = twin(false, |params| ResNet3d::load(params, &small_resnet(2).as_encoder()));
    let clip = seeded("clip", &[3, 7, 30, 34, 3]);
    for lengths in [&[7][..], &[1; 7], &[2, 1, 4]] {
        let (mut memory, mut start, mut features) = (Memory::default(), 0, Vec::new());
        for &len in lengths {
            features.push(encoder.features_after(&mut memory, &clip.narrow(1, start, len).unwrap()).unwrap());
            start += len;
        }
        assert_close("features", &Tensor::cat(&features, 1).unwrap(), expected, 1e-5);
    }
}

#[test]
fn the_causal_encoder_forgets_after_its_history_and_a_still_is_its_steady_state() {
    let (encoder, _) = twin(false, |params| ResNet3d::load(params, &small_resnet(2).as_encoder()));
    let (still, history) = (seeded("still", &[1, 1, 16, 16, 3]), encoder.config().history());
    let clip = Tensor::cat(
        &[vec![seeded("other", &[1, 3, 16, 16, 3])], vec![still.clone(); history + 1]].concat(),
        1,
    )
    .unwrap();
    let last = encoder.features(&clip).unwrap().narrow(1, history + 3, 1).unwrap();
    assert_close("features", &last, &encoder.features(&still).unwrap(), 1e-5);
}

#[test]
fn the_two_feed_recogniser_equals_pytorch() {
    let (network, _) = twin(false, |params| TwoFeed::load(params, &ResNet3dConfig::r3d_18(0).narrowed(4)));
    let [head, hands] = ["head", "hands"].map(|feed| seeded(feed, &[2, 16, 112, 112, 3]));
    let expected = &tensors(&fixture("networks/two-feed.safetensors"))["scores"];
    assert_close("scores", &network.scores(&head, &hands).unwrap(), expected, 1e-4);
}

#[test]
fn metrics_equal_scikit_learns() {
    for case in json(&fixture("metrics/scikit-learn.json")).as_array().unwrap() {
        let truths = case["truths"].as_array().unwrap().iter().map(|truth| truth.as_bool().unwrap());
        let scored: Vec<_> = numbers(&case["scores"]).into_iter().zip(truths).collect();
        let confusion = Confusion::count(scored.iter().map(|&(score, truth)| (truth, score >= 0.5)));
        assert_eq!(serde_json::to_value(confusion).unwrap(), case["confusion"]);
        let classes: Vec<(usize, usize)> = serde_json::from_value(case["classes"].clone()).unwrap();
        for (name, actual) in [
            ("average_precision", average_precision(&scored)),
            ("precision_at_recall", precision_at_recall(&scored, 0.8)),
            ("macro_f1", macro_f1(&classes)),
            ("weighted_f1", weighted_f1(&classes)),
            ("accuracy", confusion.accuracy()),
            ("precision", confusion.macro_precision()),
            ("recall", confusion.macro_recall()),
            ("auroc", auroc(&scored)),
            ("calibration_error", calibration_error(&scored)),
        ] {
            assert!((actual.unwrap() - case[name].as_f64().unwrap()).abs() < 1e-12, "{name}");
        }
    }
}
