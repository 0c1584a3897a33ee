//! What the benchmarks share.

use criterion::Criterion;
use drivernet::checkpoint::Tensors;
use drivernet::kernels::{on_workers, start_threads};
use drivernet::nn::{Init, Loader};
use drivernet::{Device, Result, Tensor};

/// Is given a device and its name.
type Group = fn(&mut Criterion, &str, &Device) -> Result<()>;

pub fn noise(shape: &[usize], device: &Device) -> Result<Tensor> {
    Loader::new(&Tensors::new(), device).or_random(0).root().get("noise", shape, Init::Uniform(0.1))
}

/// A device may only have been told to start, so each run waits for it.
pub fn time<T, E: std::fmt::Debug>(
    bencher: &mut criterion::Bencher,
    device: &Device,
    mut work: impl FnMut() -> Result<T, E> + Send,
) {
    bencher.iter_custom(|runs| {
        on_workers(|| {
            let start = std::time::Instant::now();
            for _ in 0..runs {
                work().expect("the shapes fit");
                device.synchronize().expect("the device works");
            }
            start.elapsed()
        })
    });
}

/// Runs each group on every device that is compiled in and present.
pub fn run(groups: &[Group]) -> Result<(), Box<dyn std::error::Error>> {
    start_threads(0)?;
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let devices = [("cpu", Ok(Device::Cpu)), ("cuda", Device::new_cuda(0)), ("metal", Device::new_metal(0))];
    for (name, device) in devices.into_iter().filter_map(|(name, device)| Some((name, device.ok()?))) {
        groups.iter().try_for_each(|group| group(&mut criterion, name, &device))?;
    }
    criterion.final_summary();
    Ok(())
}
