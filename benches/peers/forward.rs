//! Runs one of `drivernet bench`'s networks on given weights, so that `compare.py` can check that
//! the peers compute the same thing: `forward CASE WEIGHTS INPUT OUTPUT`.

use drivernet::Device;
use drivernet::checkpoint::Checkpoint;
use drivernet::encoder::ResNet3d;
use drivernet::nn::Loader;
use drivernet::perception::{Tddfa, Yolo, YoloLayout};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [case, weights, input, output] = arguments.as_slice() else {
        return Err("usage: forward CASE WEIGHTS INPUT OUTPUT".into());
    };
    let input = Checkpoint::open(input)?.tensors.remove("input").ok_or("there is no tensor named input")?;
    let result = match case.as_str() {
        "r3d_18" => ResNet3d::open(weights, &Device::Cpu)?.logits(&input),
        "3ddfa" => Tddfa::open(weights, &Device::Cpu)?.forward(&input),
        "yolov7-tiny" => {
            let tensors = Checkpoint::open(weights)?.tensors;
            Loader::new(&tensors, &Device::Cpu)
                .build(|params| Yolo::load(params, &YoloLayout::yolov7_tiny()))?
                .forward(&input)
        }
        _ => Yolo::open(weights, &Device::Cpu)?.forward(&input),
    };
    Ok(result?.save_safetensors("output", output)?)
}
