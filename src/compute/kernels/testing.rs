//! Helpers for tests of numerics.

use std::sync::LazyLock;

use candle_core::{DType, Device, Result, Shape, Tensor, Var};
use rand::{Rng, SeedableRng};

use super::InstructionSet;

/// Holds a kernel, on every instruction set, to its reference: in its output, and in the
/// gradient of each input.
pub fn assert_same_gradients<const N: usize>(
    inputs: [Tensor; N],
    kernel: impl Fn(InstructionSet, [&Tensor; N]) -> Result<Tensor>,
    reference: impl Fn([&Tensor; N]) -> Result<Tensor>,
) {
    let variables = inputs.map(|input| Var::from_tensor(&input).unwrap());
    let inputs = variables.each_ref().map(Var::as_tensor);
    let with_gradients = |output: Tensor| {
        let gradients = (&output * noise(output.shape(), 99)).unwrap().sum_all().unwrap().backward().unwrap();
        [vec![output], inputs.map(|input| gradients.get(input).unwrap().clone()).to_vec()].concat()
    };
    let expected = with_gradients(reference(inputs).unwrap());
    for set in InstructionSet::available() {
        for (actual, expected) in with_gradients(kernel(set, inputs).unwrap()).iter().zip(&expected) {
            assert_close(actual, expected, 2e-5);
        }
    }
}

/// Holds a GPU kernel to what is expected, in f32 and f16: on the GPU of this build, or emulated.
pub fn assert_same_on_gpu<const N: usize>(
    inputs: [&Tensor; N],
    expected: &Tensor,
    kernel: impl Fn([&Tensor; N]) -> Result<Tensor>,
) {
    static DEVICE: LazyLock<Device> = LazyLock::new(|| match () {
        () if cfg!(feature = "cuda") => Device::new_cuda_with_stream(0).unwrap(),
        () if cfg!(feature = "metal") => Device::new_metal(0).unwrap(),
        () => Device::Cpu,
    });
    for (dtype, tolerance) in [(DType::F32, 1e-5), (DType::F16, 5e-3)] {
        let inputs = inputs.map(|input| input.to_dtype(dtype).unwrap().to_device(&DEVICE).unwrap());
        assert_close(&kernel(inputs.each_ref()).unwrap().to_dtype(DType::F32).unwrap(), expected, tolerance);
    }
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
