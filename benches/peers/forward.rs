//! Runs one of `drivernet bench`'s networks on given weights, in f32 and int8, so that `compare.py` can
//! check that the peers compute the same thing: `forward CASE WEIGHTS INPUT OUTPUT`.

use std::collections::HashMap;

use drivernet::checkpoint::Checkpoint;
use drivernet::encoder::{ResNet3d, ResNet3dConfig};
use drivernet::nn::Loader;
use drivernet::perception::{SigLip, SigLipConfig, Tddfa, TddfaWidth, Yolo, Yolo11Scale, YoloLayout};
use drivernet::{Device, Precision, candle_core};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [case, weights, input, output] = arguments.as_slice() else {
        return Err("usage: forward CASE WEIGHTS INPUT OUTPUT".into());
    };
    let input = &Checkpoint::open(input)?.tensors.remove("input").ok_or("there is no tensor named input")?;
    let (tensors, mut results) = (Checkpoint::open(weights)?.tensors, HashMap::new());
    for precision in [Precision::F32, Precision::Int8] {
        let loader = Loader::new(&tensors, &Device::Cpu).with_precision(precision).allowing_unused();
        let result = loader.build(|params| match case.as_str() {
            "r3d_18" => ResNet3d::load(params, &ResNet3dConfig::r3d_18(400))?.logits(input),
            "3ddfa" => Tddfa::load(params, TddfaWidth::Mb05)?.forward(input),
            "siglip" => SigLip::load(&params.at("vision_model"), SigLipConfig::BASE)?.forward(input),
            "yolov7-tiny" => Yolo::load(params, &YoloLayout::yolov7_tiny())?.forward(input),
            _ => Yolo::load(params, &YoloLayout::yolo11(Yolo11Scale::N, vec!["person".into()], 17))?
                .forward(input),
        });
        results.insert(precision.to_string(), result?);
    }
    Ok(candle_core::safetensors::save(&results, output)?)
}
