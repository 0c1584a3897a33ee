//! Helpers for tests of numerics.

use std::sync::LazyLock;

use candle_core::{DType, Device, Result, Shape, Tensor, Var};
use rand::{Rng, SeedableRng};

use super::{Cost, InstructionSet, Path};

/// An operation's output, and then each input's gradient, as f32 on the CPU.
fn with_gradients<const N: usize>(
    inputs: [&Tensor; N],
    operation: impl Fn([&Tensor; N]) -> Result<Tensor>,
) -> Vec<Tensor> {
    let variables = inputs.map(|input| Var::from_tensor(input).unwrap());
    let inputs = variables.each_ref().map(Var::as_tensor);
    let output = operation(inputs).unwrap().to_dtype(DType::F32).unwrap();
    let weights = noise(output.shape(), 99).to_device(output.device()).unwrap();
    let gradients = (&output * weights).unwrap().sum_all().unwrap().backward().unwrap();
    let all = [&output].into_iter().chain(inputs.map(|input| gradients.get(input).unwrap()));
    all.map(|result| result.to_dtype(DType::F32).unwrap().to_device(&Device::Cpu).unwrap()).collect()
}

#[track_caller]
fn assert_all_close(actual: &[Tensor], expected: &[Tensor], tolerance: f32) {
    actual.iter().zip(expected).for_each(|(actual, expected)| assert_close(actual, expected, tolerance));
}

/// Holds a kernel, on every instruction set, to its reference: in its output, and in the
/// gradient of each input.
pub fn assert_same_gradients<const N: usize>(
    inputs: [Tensor; N],
    kernel: impl Fn(InstructionSet, [&Tensor; N]) -> Result<Tensor>,
    reference: impl Fn([&Tensor; N]) -> Result<Tensor>,
) {
    let expected = with_gradients(inputs.each_ref(), reference);
    for set in InstructionSet::available() {
        assert_all_close(&with_gradients(inputs.each_ref(), |inputs| kernel(set, inputs)), &expected, 2e-5);
    }
}

/// Runs `work` on the fused path, with the GPU of this build or an emulated one.
pub fn on_gpu<T>(work: impl FnOnce(&Device) -> T) -> T {
    static DEVICE: LazyLock<Device> = LazyLock::new(|| match () {
        () if cfg!(feature = "cuda") => Device::new_cuda_with_stream(0).unwrap(),
        () if cfg!(feature = "metal") => Device::new_metal(0).unwrap(),
        () => Device::Cpu,
    });
    if DEVICE.is_cpu() { Path::Emulated } else { Path::Fused }.take_in_thread();
    let result = work(&DEVICE);
    Path::Usual.take_in_thread();
    result
}

/// Gives `check` the inputs [`on_gpu`], in f32 and in f16, each with its tolerance.
fn in_each_precision<const N: usize>(inputs: [&Tensor; N], in_f32: f32, check: impl Fn([&Tensor; N], f32)) {
    for (dtype, tolerance) in [(DType::F32, in_f32), (DType::F16, 5e-3)] {
        on_gpu(|device| {
            check(
                inputs.map(|input| input.to_dtype(dtype).unwrap().to_device(device).unwrap()).each_ref(),
                tolerance,
            )
        });
    }
}

/// Holds an operation on a GPU to what is expected.
pub fn assert_same_on_gpu<const N: usize>(
    inputs: [&Tensor; N],
    expected: &Tensor,
    kernel: impl Fn([&Tensor; N]) -> Result<Tensor>,
) {
    in_each_precision(inputs, 1e-5, |inputs, tolerance| {
        let (output, profile) = super::profile(|| kernel(inputs).unwrap());
        assert!(profile.costs[Cost::Launches as usize] > 0, "no kernel of ours ran");
        assert_close(&output.to_dtype(DType::F32).unwrap(), expected, tolerance);
    });
}

/// The same for its gradients too, against a reference on the CPU.
pub fn assert_same_gradients_on_gpu<const N: usize>(
    inputs: [&Tensor; N],
    kernel: impl Fn([&Tensor; N]) -> Result<Tensor>,
    reference: impl Fn([&Tensor; N]) -> Result<Tensor>,
) {
    let expected = with_gradients(inputs, reference);
    in_each_precision(inputs, 2e-5, |inputs, tolerance| {
        assert_all_close(&with_gradients(inputs, &kernel), &expected, tolerance)
    });
}

/// Values spread evenly over -1 to 1.
pub fn noise(shape: impl Into<Shape>, seed: u64) -> Tensor {
    let shape = shape.into();
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
    let values = (0..shape.elem_count()).map(|_| rng.random_range(-1f32..1.0));
    Tensor::from_vec(values.collect(), shape, &Device::Cpu).unwrap()
}

pub fn flat(tensor: &Tensor) -> Vec<f32> {
    tensor.flatten_all().unwrap().to_vec1().unwrap()
}

/// Holds every value to `tolerance`, relative to the largest expected one if that is over 1.
#[track_caller]
pub fn assert_close(actual: &Tensor, expected: &Tensor, tolerance: f32) {
    assert_eq!(actual.dims(), expected.dims());
    let (actual, expected) = (flat(actual), flat(expected));
    let scale = expected.iter().fold(1f32, |most, value| most.max(value.abs()));
    for (index, (a, e)) in actual.iter().zip(&expected).enumerate() {
        assert!((a - e).abs() <= tolerance * scale, "value {index} is {a}, not {e}");
    }
}

/// The same cases on every run.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(7),
        failure_persistence: None,
        ..Default::default()
    }
}
