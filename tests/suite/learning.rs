//! Each whole Driver-Net on a task that needs both of its branches and the order of the frames.

use drivernet::checkpoint::Tensors;
use drivernet::learn::{Problem, Schedule, balanced_log_loss, cross_entropy, fit};
use drivernet::nn::{Dropout, Loader};
use drivernet::readiness::{Batch, DriverNet, Variant, WIDTH, WINDOW};
use drivernet::{Device, Result, Tensor};
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// A driver is ready if the head turns one way over the window, and one camera shows a sign.
///
/// The other way has the same frames in reverse. With only one of the two cues, or without the
/// order, three quarters is the best accuracy that can be had.
#[derive(Clone, Copy)]
struct Sample {
    rises: bool,
    sign: bool,
    ready: bool,
    seed: u64,
}

fn samples(count: usize, first_seed: u64) -> Vec<Sample> {
    let cues = [(true, true), (true, false), (true, true), (false, true)];
    (first_seed..)
        .zip(cues.into_iter().cycle())
        .take(count)
        .map(|(seed, (rises, sign))| Sample { rises, sign, ready: rises && sign, seed })
        .collect()
}

fn batch(samples: &[Sample]) -> Batch {
    let tensor = |shape: &[usize], signal: &dyn Fn(&Sample, usize, usize) -> f32| {
        let width: usize = shape.iter().product();
        let values = samples.iter().flat_map(|sample| {
            let mut rng = ChaCha8Rng::seed_from_u64(sample.seed * 1000 + width as u64);
            (0..WINDOW * width)
                .map(move |index| signal(sample, index / width, index % width) + rng.random_range(-0.3..0.3))
        });
        Tensor::from_vec(values.collect(), [&[samples.len(), WINDOW], shape].concat(), &Device::Cpu).unwrap()
    };
    let turn = |sample: &Sample, tick: usize, _| {
        (if sample.rises { tick } else { WINDOW - 1 - tick }) as f32 / 4.0 - 2.0
    };
    let sign = |sample: &Sample, _, at: usize| {
        if at / WIDTH == 1 && sample.sign == at.is_multiple_of(2) { 1.0 } else { 0.0 }
    };
    let nothing = |_: &Sample, _, _| 0.0;
    Batch {
        encodings: Some(tensor(&[3, WIDTH], &sign)),
        streams: Some([tensor(&[34], &nothing), tensor(&[3], &turn), tensor(&[8], &nothing)]),
    }
}

struct Task {
    network: DriverNet,
    training: Vec<Sample>,
    validation: Vec<Sample>,
}

impl Problem for Task {
    fn samples(&self) -> usize {
        self.training.len()
    }

    fn loss(&self, indices: &[usize], rng: &mut ChaCha8Rng) -> Result<Tensor> {
        let samples: Vec<_> = indices.iter().map(|&index| self.training[index]).collect();
        let classes: Vec<_> = samples.iter().map(|sample| sample.ready.into()).collect();
        cross_entropy(&self.network.forward(&batch(&samples), &mut Dropout::On(rng))?, &classes, &[1.0; 2])
    }

    fn validation_loss(&self) -> Result<f64> {
        let truths: Vec<_> = self.validation.iter().map(|sample| sample.ready).collect();
        Ok(balanced_log_loss(&self.network.log_odds(&batch(&self.validation))?, &truths))
    }
}

/// The accuracy on new samples after training.
fn accuracy(variant: Variant, shuffled: bool) -> f64 {
    let mut all = samples(512, 0);
    if shuffled {
        let mut labels: Vec<_> = all.iter().map(|sample| sample.ready).collect();
        labels.shuffle(&mut ChaCha8Rng::seed_from_u64(1));
        all.iter_mut().zip(labels).for_each(|(sample, ready)| sample.ready = ready);
    }
    let none = Tensors::new();
    let loader = Loader::new(&none, &Device::Cpu).or_random(0).training("");
    let task = Task {
        network: DriverNet::load(&loader.root(), variant).unwrap(),
        training: all[..288].to_vec(),
        validation: all[288..312].to_vec(),
    };
    fit(
        &task,
        &loader.variables(),
        &Schedule { epochs: 3, batch_size: 8, ..Schedule::default() },
        None,
        |_| Ok(()),
    )
    .unwrap();

    let test = &all[312..];
    let right = task
        .network
        .log_odds(&batch(test))
        .unwrap()
        .into_iter()
        .zip(test)
        .filter(|(log_odds, sample)| (*log_odds > 0.0) == sample.ready);
    right.count() as f64 / test.len() as f64
}

#[test]
fn each_of_the_nine_variants_learns_it() {
    for variant in Variant::table_3() {
        let accuracy = accuracy(variant, false);
        assert!(accuracy >= 0.95, "{variant}: {accuracy}");
    }
}

#[test]
fn each_stays_at_chance_on_shuffled_labels() {
    for variant in Variant::table_3() {
        // Three standard errors of 200 guesses.
        let accuracy = accuracy(variant, true);
        assert!((accuracy - 0.5).abs() <= 0.106, "{variant}: {accuracy}");
    }
}
