//! Every instruction set against the composed version, and that against Candle's `conv2d`.

mod gpu;

use candle_core::Var;
use proptest::prelude::*;

use super::*;
use crate::kernels::Activation;
use crate::kernels::geometry::strategy::geometry_and_input;
use crate::kernels::testing::{assert_close, assert_same_gradients, flat, noise, seeded};

#[derive(Clone, Debug)]
struct Problem {
    geometry: Geometry,
    groups: Groups,
    input: [usize; 5],
    outputs: usize,
}

impl Problem {
    fn weight(&self) -> Tensor {
        let inputs = if self.groups == Groups::Dense { self.input[4] } else { 1 };
        let [t, h, w] = self.geometry.kernel;
        (noise(&[self.outputs, inputs, t, h, w], 1) / ((inputs * t * h * w) as f64).sqrt()).unwrap()
    }

    fn run(&self, set: Option<InstructionSet>, fusion: Fusion, with_residual: bool) -> Tensor {
        let conv = PackedConv::with_instructions(
            set,
            &self.weight(),
            &noise(self.outputs, 2),
            self.geometry,
            self.groups,
            fusion,
        );
        let shape = Sweep::new(self.geometry, &self.input).unwrap().output_shape(self.outputs);
        let residual = with_residual.then(|| noise(shape, 3));
        conv.unwrap().forward(&noise(&self.input, 4), residual.as_ref()).unwrap()
    }
}

fn any_window(groups: Groups) -> impl Strategy<Value = Problem> {
    (geometry_and_input(), 1..3usize, 1..40usize, 1..90usize).prop_map(
        move |((geometry, [t, h, w]), batch, inputs, outputs)| {
            let inputs = if groups == Groups::Dense { inputs } else { outputs };
            Problem { geometry, groups, input: [batch, t, h, w, inputs], outputs }
        },
    )
}

fn winograd_window() -> impl Strategy<Value = Problem> {
    let frames = prop_oneof![4 => 3..6usize, 1 => 17..36usize];
    (
        (1..4usize, 3..5usize),
        [0..3usize, 0..3, 0..3],
        (1..3usize, frames, 3..15usize, 3..15usize),
        16..36usize,
        1..140usize,
    )
        .prop_map(|((time_taps, side), [t, y, x], (batch, frames, height, width), inputs, outputs)| Problem {
            geometry: Geometry::new([time_taps, side, side], [1; 3], [t % time_taps, y, x]),
            groups: Groups::Dense,
            input: [batch, frames, height, width, inputs],
            outputs,
        })
        .prop_filter("too small", |problem| {
            Sweep::new(problem.geometry, &problem.input)
                .is_ok_and(|sweep| winograd::pays(&sweep, problem.outputs))
        })
}

/// ResNet's, which goes through its phases.
fn stem_window() -> impl Strategy<Value = Problem> {
    (1..4usize, (1..3usize, 3..5usize, 13..24usize, 13..24usize, 3..6usize), 1..90usize).prop_map(
        |(time_taps, input, outputs)| Problem {
            geometry: Geometry::centred([time_taps, 7, 7], [1, 2, 2]),
            groups: Groups::Dense,
            input: input.into(),
            outputs,
        },
    )
}

/// Wide and shallow enough for the rowwise kernel.
fn wide_window() -> impl Strategy<Value = Problem> {
    (any_window(Groups::Dense), 1..12usize).prop_map(|(mut problem, inputs)| {
        (problem.geometry.kernel[0], problem.geometry.padding[0]) = (1, 0);
        problem.input[3] += 24 * problem.geometry.stride[2];
        problem.input[4] = inputs;
        problem
    })
}

fn any_problem() -> impl Strategy<Value = Problem> {
    let pointwise =
        any_window(Groups::Dense).prop_map(|problem| Problem { geometry: Geometry::POINT, ..problem });
    let sliding = (any_window(Groups::Depthwise), prop::sample::select(vec![3, 5]), 0..3usize).prop_map(
        |(mut problem, size, stride)| {
            problem.input[2..4].iter_mut().for_each(|side| *side += 2 * usize::from(stride == 0));
            let geometry = if stride == 0 {
                Geometry::halving_as_tensorflow(size)
            } else {
                Geometry::square(size, stride)
            };
            Problem { geometry, ..problem }
        },
    );
    prop_oneof![
        any_window(Groups::Dense),
        any_window(Groups::Depthwise),
        winograd_window(),
        stem_window(),
        wide_window(),
        pointwise,
        sliding
    ]
}

fn any_fusion() -> impl Strategy<Value = Fusion> {
    let activations = vec![
        Activation::Identity,
        Activation::Relu,
        Activation::Relu6,
        Activation::LeakyRelu(0.1),
        Activation::Silu,
        Activation::Gelu,
        Activation::Sigmoid,
    ];
    let residuals = vec![Residual::BeforeActivation, Residual::AfterActivation];
    (prop::sample::select(activations), prop::sample::select(residuals))
        .prop_map(|(activation, residual)| Fusion { activation, residual })
}

proptest! {
    #![proptest_config(seeded(210))]

    #[test]
    fn kernels_equal_the_composed_version(problem in any_problem(), fusion in any_fusion(), residual: bool) {
        let expected = problem.run(None, fusion, residual);
        for set in InstructionSet::available() {
            assert_close(&problem.run(Some(set), fusion, residual), &expected, 1e-5);
        }
    }
}

/// Each layer is a window, its groups and its outputs.
fn assert_same_in_one_call(
    input: [usize; 4],
    layers: &[(Geometry, Groups, usize)],
    fusions: [Fusion; 2],
    adds: bool,
    threads: usize,
) {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    for set in InstructionSet::available() {
        let (mut maps, mut convs) = (vec![noise(&input, 1)], Vec::new());
        for (index, &(geometry, groups, outputs)) in layers.iter().enumerate() {
            let problem = Problem { geometry, groups, input: [maps[index].dims()[3]; 5], outputs };
            let conv = PackedConv::with_instructions(
                Some(set),
                &problem.weight(),
                &noise(outputs, 2),
                geometry,
                groups,
                fusions[index % 2],
            )
            .unwrap();
            maps.push(conv.forward(&maps[index], None).unwrap());
            convs.push(conv);
        }
        let (last, residual) = (layers.len() - 1, adds.then(|| noise(maps[layers.len()].shape(), 3)));
        let later: Vec<_> = convs[1..].iter().collect();
        let together = pool.install(|| convs[0].forward_then(&later, &maps[0], residual.as_ref()).unwrap());
        assert_close(&together, &convs[last].forward(&maps[last], residual.as_ref()).unwrap(), 0.0);
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn an_expansion_made_as_it_is_needed_equals_one_made_whole(
        (size, stride) in (2..6usize, 1..3usize),
        (batch, height, width, inputs) in (1..3usize, 60..70usize, 47..55usize, 1..20usize),
        (channels, outputs) in (47..70usize, 1..40usize),
        fusions in [any_fusion(), any_fusion()],
        (adds, threads) in (any::<bool>(), 1..4usize),
    ) {
        let layers = [
            (Geometry::POINT, Groups::Dense, channels),
            (Geometry::square(size, stride), Groups::Depthwise, channels),
            (Geometry::POINT, Groups::Dense, outputs),
        ];
        assert_same_in_one_call([batch, height, width, inputs], &layers, fusions, adds, threads);
    }
}

/// The size of the difference, over that of what was expected.
fn relative_error(actual: &Tensor, expected: &Tensor) -> f32 {
    let size = |tensor: &Tensor| flat(tensor).iter().map(|value| value * value).sum::<f32>().sqrt();
    size(&(actual - expected).unwrap()) / size(expected)
}

impl Problem {
    fn packed(&self, set: Option<InstructionSet>, weight: &Tensor) -> PackedConv {
        let bias = Tensor::zeros(self.outputs, weight.dtype(), weight.device()).unwrap();
        PackedConv::with_instructions(set, weight, &bias, self.geometry, self.groups, Fusion::default())
            .unwrap()
    }
}

/// Wide enough to be narrowed.
fn narrow_problem() -> impl Strategy<Value = Problem> {
    let pointwise =
        any_window(Groups::Dense).prop_map(|problem| Problem { geometry: Geometry::POINT, ..problem });
    prop_oneof![any_window(Groups::Dense), winograd_window(), pointwise].prop_map(|mut problem| {
        let least = if problem.geometry == Geometry::POINT { 96 } else { 16 };
        problem.input[4] = least + problem.input[4] / 8 * 4;
        Problem { outputs: 64 + problem.outputs / 2, ..problem }
    })
}

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn integers_are_within_their_rounding_of_floats_whatever_the_range_or_the_batch(
        problem in narrow_problem(),
        (gain, shift) in (prop::sample::select(vec![1e-6, 1.0, 1e6]), -1.5..1.5),
    ) {
        let input = noise(&problem.input, 4).affine(gain, gain * shift).unwrap();
        let expected = problem.packed(None, &problem.weight()).forward(&input, None).unwrap();
        for set in InstructionSet::available() {
            let conv = problem.packed(Some(set), &problem.weight()).narrowed();
            let actual = conv.forward(&input, None).unwrap();
            let error = relative_error(&actual, &expected);
            prop_assert!(error < 0.012, "{set}: {error}");
            // A neighbour in the batch with far larger values costs a sample none of its levels.
            let batch = Tensor::cat(&[&input, &(&input * 1000.0).unwrap()], 0).unwrap();
            let first = conv.forward(&batch, None).unwrap().narrow(0, 0, problem.input[0]).unwrap();
            prop_assert!(relative_error(&first, &expected) < 0.012, "{set}");
        }
    }
}

#[test]
fn integers_neither_overflow_nor_hide_a_nan_and_join_parts() {
    for geometry in [Geometry::POINT, Geometry::square(3, 2), Geometry::centred([3; 3], [1; 3])] {
        let problem = Problem { geometry, groups: Groups::Dense, input: [1, 3, 8, 8, 128], outputs: 64 };
        let weight = problem.weight().ones_like().unwrap();
        // These signs give a corner of Winograd's points its whole gain.
        let sign = |at: usize| if at % 4 == 1 { -1f32 } else { 1.0 };
        let mut values: Vec<_> = (0..3 * 64 * 128).map(|at| sign(at / 128) * sign(at / 1024)).collect();
        let tensor = |values: &[f32]| Tensor::from_slice(values, &problem.input, weight.device()).unwrap();
        let input = tensor(&values);
        values[1000] = f32::NAN;
        let expected = problem.packed(None, &weight).forward(&input, None).unwrap();
        for set in InstructionSet::available() {
            let conv = problem.packed(Some(set), &weight).narrowed();
            let actual = conv.forward(&input, None).unwrap();
            assert!(relative_error(&actual, &expected) < 0.012, "{set} {geometry:?}");
            let parts = [(0, 37), (37, 91)].map(|(start, len)| input.narrow(4, start, len).unwrap());
            assert_close(&conv.forward_joined(&parts).unwrap(), &actual, 0.0);
            assert!(flat(&conv.forward(&tensor(&values), None).unwrap()).iter().any(|value| value.is_nan()));
        }
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn a_prelu_equals_the_composed_version(problem in any_problem(), adds: bool) {
        let shape = Sweep::new(problem.geometry, &problem.input).unwrap().output_shape(problem.outputs);
        let (input, residual) = (noise(&problem.input, 4), adds.then(|| noise(shape, 3)));
        let run = |set| {
            let Problem { geometry, groups, outputs, .. } = problem;
            let conv = PackedConv::with_instructions(set, &problem.weight(), &noise(outputs, 2), geometry, groups, Fusion::default());
            conv.unwrap().with_slopes(&noise(outputs, 5)).unwrap().forward(&input, residual.as_ref()).unwrap()
        };
        let expected = run(None);
        InstructionSet::available().for_each(|set| assert_close(&run(Some(set)), &expected, 1e-5));
    }

    #[test]
    fn the_thread_count_changes_no_bit(problem in any_problem()) {
        let on_threads = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            flat(&pool.install(|| problem.run(Some(InstructionSet::best()), Fusion::default(), false)))
        };
        let alone = on_threads(1);
        prop_assert_eq!(&on_threads(2), &alone);
        prop_assert_eq!(&on_threads(7), &alone);
    }

    #[test]
    fn several_in_one_call_equal_one_after_the_other(
        (size, stride) in (1..6usize, 1..3usize),
        (batch, height, width, channels, outputs) in (1..3usize, 5..40usize, 5..70usize, 1..70usize, 1..90usize),
        fusions in [any_fusion(), any_fusion()],
        (adds, dense, threads) in (any::<bool>(), any::<bool>(), 1..4usize),
    ) {
        let (groups, inputs) = if dense { (Groups::Dense, 3) } else { (Groups::Depthwise, channels) };
        let layers = [
            (Geometry::square(size, stride), groups, channels),
            (Geometry::POINT, Groups::Dense, outputs),
            (Geometry::square(3, 1), Groups::Depthwise, outputs),
        ];
        for count in [2, 3] {
            assert_same_in_one_call([batch, height, width, inputs], &layers[..count], fusions, adds, threads);
        }
    }

    #[test]
    fn gradients_equal_those_of_the_composed_version(problem in prop_oneof![any_window(Groups::Dense), winograd_window(), stem_window(), wide_window()]) {
        let filter = Filter::new(&problem.weight(), problem.geometry, problem.groups).unwrap();
        assert_same_gradients(
            [noise(&problem.input, 4), problem.weight()],
            |set, [input, weight]| gradient::on_instructions(Some(set), input, weight, filter),
            |[input, weight]| gradient::on_instructions(None, input, weight, filter),
        );
    }

    #[test]
    fn the_composed_version_equals_candles_conv2d(size in 1..6usize, stride in 1..4usize, depthwise: bool) {
        let (groups, inputs, group_count) = if depthwise { (Groups::Depthwise, 1, 5) } else { (Groups::Dense, 5, 1) };
        let (input, weight) = (noise((2, 9, 8, 5), 1), noise((5, inputs, size, size), 2));
        let geometry = Geometry::square(size, stride);
        let actual = gradient::on_instructions(None, &input, &weight, Filter::new(&weight, geometry, groups).unwrap()).unwrap();
        let planar = input.permute((0, 3, 1, 2)).unwrap().contiguous().unwrap();
        let expected = planar.conv2d(&weight, size / 2, stride, 1, group_count).unwrap();
        assert_close(&actual, &expected.permute((0, 2, 3, 1)).unwrap(), 1e-5);
    }
}

#[test]
fn an_overhanging_window_equals_one_more_padding_after() {
    for size in [3, 5] {
        let overhanging = Geometry::halving_as_tensorflow(size);
        let problem =
            Problem { geometry: overhanging, groups: Groups::Dense, input: [1, 1, 8, 60, 3], outputs: 9 };
        let plain = Problem { geometry: Geometry { overhangs: false, ..overhanging }, ..problem };
        let (input, weight, set) = (noise(&problem.input, 0), problem.weight(), Some(InstructionSet::best()));
        let padded = input.pad_with_zeros(2, 0, 1).unwrap().pad_with_zeros(3, 0, 1).unwrap();
        let expected = plain.packed(None, &weight).forward(&padded, None).unwrap();
        assert_close(&problem.packed(set, &weight).forward(&input, None).unwrap(), &expected, 1e-5);
    }
}

#[test]
fn parts_are_read_as_if_they_were_joined() {
    let parts = [5, 32, 19].map(|channels| noise((2, 9, 13, channels), channels as u64));
    for size in [1, 3] {
        let (weight, bias) = (noise((70, 56, size, size), 1), noise(70, 2));
        let conv = |set| {
            PackedConv::with_instructions(
                set,
                &weight,
                &bias,
                Geometry::square(size, 1),
                Groups::Dense,
                Fusion::default(),
            )
            .unwrap()
        };
        let expected = conv(None).forward(&Tensor::cat(&parts, 3).unwrap(), None).unwrap();
        for set in InstructionSet::available() {
            assert_close(&conv(Some(set)).forward_joined(&parts).unwrap(), &expected, 1e-5);
            assert!(conv(Some(set)).forward_joined(&parts[1..]).is_err());
        }
    }
}

#[test]
fn windows_deeper_than_a_block_of_weights_are_summed_whole() {
    let problem = Problem {
        geometry: Geometry::centred([3; 3], [2; 3]),
        groups: Groups::Dense,
        input: [1, 3, 7, 7, 230],
        outputs: 20,
    };
    let expected = problem.run(None, Fusion::default(), false);
    assert_close(&problem.run(Some(InstructionSet::best()), Fusion::default(), false), &expected, 1e-5);
}

#[test]
fn threads_that_share_each_of_winograds_steps_change_no_bit() {
    for (time_taps, input) in [(1, [1, 1, 13, 14, 90]), (3, [2, 5, 14, 13, 33])] {
        let geometry = Geometry::centred([time_taps, 3, 3], [1; 3]);
        let problem = Problem { geometry, groups: Groups::Dense, input, outputs: 85 };
        let expected = problem.run(None, Fusion::default(), true);
        for set in InstructionSet::available() {
            let [alone, shared] = [1, 3].map(|threads| {
                let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
                pool.install(|| problem.run(Some(set), Fusion::default(), true))
            });
            assert_close(&alone, &expected, 1e-5);
            assert_eq!(flat(&shared), flat(&alone));
        }
    }
}

#[test]
fn silu_is_accurate_far_from_zero() {
    let values = Tensor::arange_step(-200f32, 200.0, 0.37, &candle_core::Device::Cpu).unwrap();
    let one = noise((1, 1, 1), 0).ones_like().unwrap();
    let fusion = Fusion { activation: Activation::Silu, ..Fusion::default() };
    for set in InstructionSet::available() {
        let conv = PackedConv::with_instructions(
            Some(set),
            &one,
            &noise(1, 0).zeros_like().unwrap(),
            Geometry::POINT,
            Groups::Dense,
            fusion,
        );
        let actual = conv.unwrap().forward(&values.reshape((1, (), 1)).unwrap(), None).unwrap();
        for (x, actual) in flat(&values).into_iter().zip(flat(&actual)) {
            let expected = f64::from(x) / (1.0 + f64::from(-x).exp());
            assert!((f64::from(actual) - expected).abs() <= 1e-6 * expected.abs() + 1e-30, "{set} at {x}");
        }
    }
}

#[test]
fn inputs_that_do_not_fit_are_refused() {
    let conv = PackedConv::new(
        &noise((4, 3, 3, 3), 1),
        &noise(4, 2),
        Geometry::square(3, 1),
        Groups::Dense,
        Fusion::default(),
    )
    .unwrap();
    let refusal = |input: &Tensor, residual| conv.forward(input, residual).unwrap_err().to_string();
    let (good, small) = (noise((1, 5, 5, 3), 3), noise((1, 4, 5, 4), 3));
    assert!(refusal(&noise((1, 5, 5, 2), 3), None).contains("over 3 channels"));
    assert!(refusal(&noise((1, 0, 5, 3), 3), None).contains("does not fit"));
    assert!(refusal(&good, Some(&small)).contains("residual of shape"));
    assert!(refusal(&Var::from_tensor(&good).unwrap(), None).contains("passes no gradient"));
}
