//! A GPU's convolutions and their gradients against the composed version.

use super::*;
use crate::kernels::gpu::layers;
use crate::kernels::testing::{assert_same_gradients_on_gpu, assert_same_on_gpu};

/// With a PReLU if it is given its slopes.
fn packed(
    problem: &Problem,
    [weight, bias]: [&Tensor; 2],
    slopes: Option<&Tensor>,
    fusion: Fusion,
) -> Result<PackedConv> {
    let conv = PackedConv::with_instructions(None, weight, bias, problem.geometry, problem.groups, fusion)?;
    slopes.into_iter().try_fold(conv, PackedConv::with_slopes)
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    #[ignore = "needs a GPU or a C++ compiler"]
    fn one_convolution_equals_the_composed_version(problem in any_problem(), fusion in any_fusion(), adds: bool, prelu: bool) {
        let filter = Filter::new(&problem.weight(), problem.geometry, problem.groups).unwrap();
        let (sweep, outputs) = (filter.sweep(&problem.input).unwrap(), problem.outputs);
        let inputs = [&noise(&problem.input, 4), &problem.weight(), &noise(outputs, 2), &noise(sweep.output_shape(outputs), 3), &noise(outputs, 5)];
        let whole = |[input, weight, bias, residual, slopes]: [&Tensor; 5]| {
            packed(&problem, [weight, bias], prelu.then_some(slopes), fusion)?.forward(input, adds.then_some(residual))
        };
        assert_same_on_gpu(inputs, &whole(inputs).unwrap(), whole);
        if problem.groups == Groups::Dense {
            assert_same_on_gpu(inputs, &problem.run(None, fusion, adds), |[input, weight, bias, residual, _]| {
                let sums = layers::dense_sums(input, &composed::arrange(weight, &filter)?, &Default::default(), &sweep)?;
                layers::finish(&sums, bias, adds.then_some(residual), fusion)
            });
        }
    }

    #[test]
    #[ignore = "needs a GPU or a C++ compiler"]
    fn a_depthwise_one_or_gates_before_it_equal_the_composed_version(
        first in any_window(Groups::Depthwise),
        outputs in 1..70usize,
        fusions in [any_fusion(), any_fusion()],
    ) {
        let second = Problem { geometry: Geometry::POINT, groups: Groups::Dense, outputs, ..first };
        let (channels, shape) = (first.outputs, Sweep::new(first.geometry, &first.input).unwrap().output_shape(outputs));
        let gates = &noise((first.input[0], 1, 1, channels), 5);
        let inputs = [&noise(&first.input, 1), &first.weight(), &noise(channels, 2), &second.weight(), &noise(outputs, 3), &noise(shape, 4), gates];
        let separable = |[input, taps, shift, weight, bias, residual, _]: [&Tensor; 7]| {
            let later = [&packed(&second, [weight, bias], None, fusions[1])?];
            packed(&first, [taps, shift], None, fusions[0])?.forward_then(&later, input, Some(residual))
        };
        let gated = |[input, _, _, weight, bias, _, gates]: [&Tensor; 7]| {
            packed(&second, [weight, bias], None, fusions[1])?.forward_gated(&input.flatten(1, 2)?, gates, None)
        };
        assert_same_on_gpu(inputs, &separable(inputs).unwrap(), separable);
        assert_same_on_gpu(inputs, &gated(inputs).unwrap(), gated);
    }

    #[test]
    #[ignore = "needs a GPU or a C++ compiler"]
    fn gradients_equal_those_of_the_composed_version(problem in prop_oneof![any_window(Groups::Dense), any_window(Groups::Depthwise)]) {
        let filter = Filter::new(&problem.weight(), problem.geometry, problem.groups).unwrap();
        assert_same_gradients_on_gpu(
            [&noise(&problem.input, 4), &problem.weight()],
            |[input, weight]| conv_with_gradients(input, weight, problem.geometry, problem.groups),
            |[input, weight]| gradient::on_instructions(None, input, weight, filter),
        );
    }
}
