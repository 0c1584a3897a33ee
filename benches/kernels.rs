//! Each kernel on the networks' real shapes, beside the version composed of Candle's own ops.

mod support;

use criterion::{BenchmarkId, Criterion, Throughput};
use drivernet::kernels::{
    Activation, Fusion, Geometry, Groups, InstructionSet, PackedConv, attend, gru, max_pool,
};
use drivernet::readiness::WINDOW;
use drivernet::{Device, Result};

use self::support::{noise, time};

/// A name, the input's shape, the output channels, the window and the groups.
const LAYERS: [(&str, &[usize], usize, Geometry, Groups); 11] = [
    ("r3d_18 stem", &[1, 16, 112, 112, 3], 64, Geometry::centred([3, 7, 7], [1, 2, 2]), Groups::Dense),
    ("r3d_18 stage 1", &[1, 16, 56, 56, 64], 64, Geometry::centred([3; 3], [1; 3]), Groups::Dense),
    ("r3d_18 strided", &[1, 16, 56, 56, 64], 128, Geometry::centred([3; 3], [2; 3]), Groups::Dense),
    ("r3d_18 stage 3", &[1, 4, 14, 14, 256], 256, Geometry::centred([3; 3], [1; 3]), Groups::Dense),
    ("r3d_18 stage 4", &[1, 2, 7, 7, 512], 512, Geometry::centred([3; 3], [1; 3]), Groups::Dense),
    ("yolo11n stem", &[1, 384, 640, 3], 16, Geometry::square(3, 2), Groups::Dense),
    ("yolo11n 3 x 3", &[1, 48, 80, 64], 64, Geometry::square(3, 1), Groups::Dense),
    ("yolo11n pointwise", &[1, 24, 40, 192], 128, Geometry::POINT, Groups::Dense),
    ("yolo11n depthwise", &[1, 48, 80, 64], 64, Geometry::square(3, 1), Groups::Depthwise),
    ("cabin-pose depthwise", &[1, 14, 16, 528], 528, Geometry::square(5, 1), Groups::Depthwise),
    ("3ddfa depthwise", &[1, 8, 8, 256], 256, Geometry::square(3, 1), Groups::Depthwise),
];

fn convolutions(criterion: &mut Criterion, name: &str, device: &Device) -> Result<()> {
    let mut group = criterion.benchmark_group(format!("{name}/conv"));
    for (layer, shape, outputs, geometry, groups) in LAYERS {
        let inputs = if groups == Groups::Dense { shape[shape.len() - 1] } else { 1 };
        let (input, weight, bias) = (
            noise(shape, device)?,
            noise(&[outputs, inputs, geometry.taps()], device)?,
            noise(&[outputs], device)?,
        );
        for set in InstructionSet::available().filter(|_| device.is_cpu()).map(Some).chain([None]) {
            let conv = PackedConv::with_instructions(
                set,
                &weight,
                &bias,
                geometry,
                groups,
                Fusion { activation: Activation::Relu, ..Fusion::default() },
            )?;
            // Elements are floating-point operations, so Gelem/s reads as GFLOP/s.
            group.throughput(Throughput::Elements(
                (2 * conv.forward(&input, None)?.elem_count() * inputs * geometry.taps()) as u64,
            ));
            let path = set.map_or("composed".into(), |set| set.to_string());
            group.bench_function(BenchmarkId::new(layer, path), |bencher| {
                time(bencher, device, || conv.forward(&input, None))
            });
        }
    }
    Ok(())
}

/// One of the pose network's blocks, which the CPU makes in one pass.
fn banded(criterion: &mut Criterion, name: &str, device: &Device) -> Result<()> {
    let (input, mut convs, mut operations) = (noise(&[1, 56, 64, 24], device)?, Vec::new(), 0);
    for (inputs, outputs, size, groups) in
        [(24, 144, 1, Groups::Dense), (1, 144, 3, Groups::Depthwise), (144, 24, 1, Groups::Dense)]
    {
        let (weight, bias) = (noise(&[outputs, inputs, size, size], device)?, noise(&[outputs], device)?);
        convs.push(PackedConv::new(&weight, &bias, Geometry::square(size, 1), groups, Fusion::default())?);
        operations += 2 * 56 * 64 * weight.elem_count() as u64;
    }
    let mut group = criterion.benchmark_group(format!("{name}/cabin-pose block"));
    group.throughput(Throughput::Elements(operations));
    group.bench_function("together", |bencher| {
        time(bencher, device, || convs[0].forward_then(&[&convs[1], &convs[2]], &input, None))
    });
    group.bench_function("apart", |bencher| {
        time(bencher, device, || convs.iter().try_fold(input.clone(), |x, conv| conv.forward(&x, None)))
    });
    Ok(())
}

fn others(criterion: &mut Criterion, name: &str, device: &Device) -> Result<()> {
    let mut group = criterion.benchmark_group(name);
    let (map, tokens) = (noise(&[1, 12, 20, 128], device)?, noise(&[1, 240, 128], device)?);
    let (gates, weight, bias) =
        (noise(&[32, WINDOW, 192], device)?, noise(&[192, 64], device)?, noise(&[192], device)?);
    group.bench_function("max-pool", |bencher| {
        time(bencher, device, || max_pool(&map, Geometry::square(5, 1)))
    });
    group.bench_function("attention", |bencher| {
        time(bencher, device, || attend(&tokens, &tokens, &tokens, 2))
    });
    group.bench_function("gru", |bencher| time(bencher, device, || gru(&gates, &weight, &bias)));
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    support::run(&[convolutions, banded, others])
}
