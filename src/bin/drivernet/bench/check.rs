//! `drivernet bench --check`

use anyhow::{Result, ensure};
use drivernet::kernels::Path;
use drivernet::{DType, Device, Precision};
use serde_json::json;

use super::{Args, Case, Target, Work, layers};
use crate::options::Options;
use crate::output::Output;
use crate::progress;

type Builder<'a> = Box<dyn Fn(&Target) -> Result<Work> + Sync + 'a>;

/// The greatest error that passes, as a share of a result's largest value.
fn tolerance(precision: Precision) -> f32 {
    match precision {
        Precision::F32 => 1e-4,
        Precision::Int8 => 1e-1,
        _ => 1e-2,
    }
}

pub fn run(args: &Args, device: &Device, options: &Options, output: &mut Output) -> Result<()> {
    let paths = match (device.is_cpu(), options.precision) {
        (true, _) if Path::current() == Path::Emulated => &[Path::Emulated][..],
        (true, Some(Precision::Int8)) => &[Path::Usual],
        (true, _) => &[Path::Composed],
        (false, _) => &[Path::Composed, Path::Kernels, Path::Fused],
    };
    let threads = rayon::current_num_threads();
    let precisions =
        options.precision.map_or(vec![Precision::F32, Precision::F16], |precision| vec![precision]);
    let (subjects, mut rows, mut failures) = (subjects(args, options), Vec::new(), 0);

    for (name, build) in progress::bar("checking", subjects.len()).wrap_iter(subjects.iter()) {
        let reference =
            || results(&mut build(&Target { device: Device::Cpu, precision: Some(Precision::F32) })?);
        let expected = Path::Usual.pool(threads)?.install(reference)?;
        for (&path, &precision) in
            paths.iter().flat_map(|path| precisions.iter().map(move |precision| (path, precision)))
        {
            let target = Target { device: device.clone(), precision: Some(precision) };
            let trial = || -> Result<_> {
                let mut work = build(&target)?;
                let error = error(&results(&mut work)?, &expected);
                // An emulated GPU's times mean nothing, and are long.
                let times = if path == Path::Emulated {
                    vec![f64::NAN]
                } else {
                    target.measure(&mut work, args.seconds.unwrap_or(0))?
                };
                Ok((error, times[times.len() / 2]))
            };
            // One that cannot run must not hide how the rest do.
            let (error, median) = path.pool(threads)?.install(trial).unwrap_or_else(|cause| {
                progress::failure(&cause.context(format!("{name}, {path}, {precision}")));
                (f32::NAN, f64::NAN)
            });
            let (passed, [path, precision]) =
                (error <= tolerance(precision), [path.to_string(), precision.to_string()]);
            failures += usize::from(!passed);
            output.record(&json!({
                "case": name, "path": path, "precision": precision, "error": error, "median_ms": median, "passed": passed,
            }))?;
            let verdict = if passed { "ok" } else { "FAILED" }.to_owned();
            rows.push(vec![
                name.clone(),
                path,
                precision,
                format!("{error:.1e}"),
                if median.is_nan() { String::new() } else { format!("{median:.2} ms") },
                verdict,
            ]);
        }
    }
    let count = rows.len();
    output.table(&["case", "path", "precision", "error", "median", "result"], rows)?;
    ensure!(failures == 0, "{failures} of {count} checks failed");
    Ok(())
}

fn layer_subjects() -> Vec<(String, Builder<'static>)> {
    let mut subjects: Vec<(String, Builder)> =
        vec![("resample".into(), Box::new(|target| Ok(layers::resample(target)?)))];
    for (name, kind) in layers::kinds() {
        subjects.push((name.into(), Box::new(move |target| Ok(kind.forward(target)?))));
        if kind.is_smooth() {
            subjects.push((format!("{name}, gradients"), Box::new(move |target| Ok(kind.backward(target)?))));
        }
    }
    subjects
}

fn subjects<'a>(args: &'a Args, options: &'a Options) -> Vec<(String, Builder<'a>)> {
    let mut subjects = if args.cases.is_empty() { layer_subjects() } else { Vec::new() };
    for case in args.cases_before(Case::TrainR3d18) {
        subjects.push((case.name(), Box::new(move |target| case.work(target, args, options))));
    }
    subjects
}

fn results(work: &mut Work) -> Result<Vec<Vec<f32>>> {
    work()?.iter().map(|result| Ok(result.to_dtype(DType::F32)?.flatten_all()?.to_vec1()?)).collect()
}

/// The worst of each result's errors over its largest value. It is infinite if any is not a number.
fn error(actual: &[Vec<f32>], expected: &[Vec<f32>]) -> f32 {
    fn largest(values: impl Iterator<Item = f32>) -> f32 {
        values.map(|value| if value.is_nan() { f32::INFINITY } else { value.abs() }).fold(0.0, f32::max)
    }
    if !actual.iter().map(Vec::len).eq(expected.iter().map(Vec::len)) {
        return f32::INFINITY;
    }
    largest(actual.iter().zip(expected).map(|(actual, expected)| {
        largest(actual.iter().zip(expected).map(|(actual, expected)| actual - expected))
            / largest(expected.iter().copied())
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_layer_passes_with_its_gradients() {
        assert_layers_pass(Path::Composed);
    }

    #[test]
    #[ignore = "needs a C++ compiler"]
    fn so_does_each_on_an_emulated_gpu() {
        assert_layers_pass(Path::Emulated);
    }

    fn assert_layers_pass(checked: Path) {
        let all = |path: Path, precision| {
            let target = &Target { device: Device::Cpu, precision: Some(precision) };
            let layer =
                |(name, build): (String, Builder)| (name, results(&mut build(target).unwrap()).unwrap());
            path.pool(0).unwrap().install(|| layer_subjects().into_iter().map(layer).collect::<Vec<_>>())
        };
        let expected = all(Path::Usual, Precision::F32);
        for precision in [Precision::F32, Precision::F16] {
            for ((name, actual), (_, expected)) in all(checked, precision).iter().zip(&expected) {
                assert!(
                    !expected.is_empty() && error(actual, expected) <= tolerance(precision),
                    "{name} in {precision}"
                );
            }
        }
    }

    #[test]
    fn a_small_result_is_held_to_its_own_size_and_nothing_broken_passes() {
        let expected = [vec![100.0, 0.0], vec![0.5]];
        assert_eq!(error(&[vec![100.0, 1.0], vec![0.25]], &expected), 0.5);
        assert_eq!(error(&[vec![100.0, f32::NAN], vec![0.5]], &expected), f32::INFINITY);
        assert_eq!(error(&expected[..1], &expected), f32::INFINITY);
    }
}
