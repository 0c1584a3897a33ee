//! Taking samples through networks together, whichever threads they come from.
//!
//! On a GPU, a thread that finds the device free launches its own samples with all others that wait for the same
//! networks. More gather meanwhile, so batches grow with the load, and a lone stream waits for nothing.

mod map;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::sync::mpsc::{Sender, TryRecvError, channel};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use candle_core::{Device, Tensor};
use rayon::prelude::*;

pub(crate) use self::map::Map;
use super::kernels::{Cost, Path, Plan, contiguous, exclusively, is_gpu, to_f32};
use super::nn::download;
use crate::{Error, Result};

/// It bounds a batch's memory.
const MAX_BATCH: usize = 32;
/// Past this many, as with pictures of ever new sizes, all are recorded afresh.
const MAX_PLANS: usize = 96;

type Forward<'a> = Box<dyn Fn(&[Tensor]) -> Result<Vec<Tensor>> + Sync + 'a>;
/// It makes one sample's inputs: f32 on the CPU, each with a first axis of 1.
pub(crate) type Sample<'a> = Box<dyn Fn() -> Result<Vec<Tensor>> + Sync + 'a>;

/// Some samples for one network.
pub(crate) struct Pass<'a> {
    /// Its address. Passes through one network must have the same `forward`.
    network: usize,
    forward: Forward<'a>,
    samples: Vec<Sample<'a>>,
}

impl<'a> Pass<'a> {
    /// `forward` takes a batch of inputs to tensors of `(N, C)` or `(N, H, W, C)`.
    pub(crate) fn new<N: Sync>(
        network: &'a N,
        forward: impl Fn(&N, &[Tensor]) -> Result<Vec<Tensor>> + Sync + 'a,
        samples: Vec<Sample<'a>>,
    ) -> Self {
        Self {
            network: std::ptr::from_ref(network).addr(),
            forward: Box::new(move |inputs| forward(network, inputs)),
            samples,
        }
    }
}

/// Samples go together if they have the same network and the same sizes.
type Kind = (usize, Vec<Vec<usize>>);

/// By kind and batch size; `None` for a network that cannot be replayed.
type Plans = HashMap<(Kind, usize), Option<Arc<Plan>>>;

struct Request {
    inputs: Vec<Tensor>,
    /// Its place among those of its caller.
    place: usize,
    answer: Sender<(usize, Result<Vec<Map>, String>)>,
}

#[derive(Default)]
struct Queue {
    waiting: BTreeMap<Kind, Vec<Request>>,
    is_busy: bool,
}

/// The way to one device. Its networks must outlive it, as it knows them by their addresses.
pub(crate) struct Batcher {
    device: Device,
    queue: Mutex<Queue>,
    freed: Condvar,
    /// `None` if nothing is recorded.
    plans: Option<Mutex<Plans>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Batcher {
    /// For many calls, so that recording them pays.
    pub(crate) fn lasting(device: &Device) -> Self {
        Self { plans: Some(Mutex::default()), ..Self::for_one_call(device) }
    }

    pub(crate) fn for_one_call(device: &Device) -> Self {
        Self { device: device.clone(), queue: Mutex::default(), freed: Condvar::new(), plans: None }
    }

    /// The maps of every sample of each pass, in order. On the CPU they run side by side, since a small network
    /// keeps only one core busy and one sample's maps stay in its cache.
    pub(crate) fn run(&self, passes: &[Pass]) -> Result<Vec<Vec<Map>>> {
        let samples = Vec::from_iter(
            passes.iter().flat_map(|pass| pass.samples.iter().map(move |sample| (pass, sample))),
        );
        let samples = samples.into_par_iter().with_max_len(1);
        if is_gpu(&self.device) {
            return self.run_queued(
                passes,
                samples.map(|(pass, sample)| Ok((pass.network, sample()?))).collect::<Result<_>>()?,
            );
        }
        samples
            .map(|(pass, sample)| Ok(Map::of_batch(&(pass.forward)(&sample()?)?, 1)?.swap_remove(0)))
            .collect()
    }

    fn run_queued(&self, passes: &[Pass], samples: Vec<(usize, Vec<Tensor>)>) -> Result<Vec<Vec<Map>>> {
        let ((answer, answers), mut found) = (channel(), BTreeMap::new());
        let (count, mut queue) = (samples.len(), lock(&self.queue));
        for (place, (network, inputs)) in samples.into_iter().enumerate() {
            let kind = (network, inputs.iter().map(|input| input.dims().to_vec()).collect());
            queue.waiting.entry(kind).or_default().push(Request { inputs, place, answer: answer.clone() });
        }
        drop(answer);
        while found.len() < count {
            match answers.try_recv() {
                Ok((place, maps)) => drop(found.insert(place, maps.map_err(Error::Invalid))),
                Err(TryRecvError::Disconnected) => {
                    return Err(Error::Invalid("the thread that ran a batch panicked".into()));
                }
                Err(TryRecvError::Empty) if queue.is_busy => {
                    queue = self.freed.wait(queue).unwrap_or_else(PoisonError::into_inner)
                }
                Err(TryRecvError::Empty) => {
                    let batches = queue.take_for(passes);
                    let busy = Busy::begin(self, queue);
                    exclusively(&self.device, || self.answer(&batches));
                    drop((batches, busy));
                    queue = lock(&self.queue);
                }
            }
        }
        found.into_values().collect()
    }

    /// Sends all the inputs, then launches all the batches, and only then waits.
    fn answer(&self, batches: &[Batch]) {
        let run = || -> Result<Vec<Vec<Map>>> {
            let sent = batches.iter().map(|batch| self.send(batch)).collect::<Result<Vec<_>>>()?;
            let launch = |(batch, sent): (&Batch, Sent)| match sent {
                Sent::Into(plan) => Ok(plan.replay()?),
                Sent::As(inputs) => (batch.pass.forward)(&inputs),
            };
            let outputs = batches.iter().zip(sent).map(launch).collect::<Result<Vec<_>>>()?;
            let fetched = &mut download(&outputs.concat())?.into_iter();
            Ok(batches
                .iter()
                .zip(&outputs)
                .flat_map(|(batch, own)| Map::divided(own, fetched, batch.requests.len()))
                .collect())
        };
        let mut maps = run().map(Vec::into_iter).map_err(|error| error.to_string());
        for Request { place, answer, .. } in batches.iter().flat_map(|batch| &batch.requests) {
            let own =
                maps.as_mut().map(|maps| maps.next().unwrap_or_default()).map_err(|cause| cause.clone());
            answer.send((*place, own)).ok();
        }
    }

    fn send(&self, batch: &Batch) -> Result<Sent> {
        if let Some(plan) = self.plan(batch)? {
            batch
                .requests
                .iter()
                .enumerate()
                .try_for_each(|(place, request)| plan.upload(place, &request.inputs))?;
            return Ok(Sent::Into(plan));
        }
        let parts = batch.kind.1.len();
        [(Cost::EagerPasses, 1), (Cost::Allocations, parts), (Cost::Copies, parts)]
            .into_iter()
            .for_each(|(cost, times)| cost.note(times));
        let joined = |part| {
            Tensor::cat(&Vec::from_iter(batch.requests.iter().map(|own| &own.inputs[part])), 0)?
                .to_device(&self.device)
        };
        Ok(Sent::As((0..parts).map(joined).collect::<candle_core::Result<_>>()?))
    }

    /// A plan's batch is a power of two, so that there are few. Its spare places keep what they last held.
    fn plan(&self, Batch { pass, kind, requests }: &Batch) -> Result<Option<Arc<Plan>>> {
        let Some(plans) = self.plans.as_ref().filter(|_| Path::on(&self.device) == Path::Fused) else {
            return Ok(None);
        };
        let (mut plans, size) = (lock(plans), requests.len().next_power_of_two());
        if let Some(plan) = plans.get(&(kind.clone(), size)) {
            return Ok(plan.clone());
        }
        if plans.iter().any(|((known, _), plan)| known == kind && plan.is_none()) {
            return Ok(None);
        }
        if plans.len() >= MAX_PLANS {
            plans.clear();
        }
        let shapes = kind.1.iter().map(|dims| [&[size], &dims[1..]].concat().into());
        let forward = |inputs: &[Tensor]| -> Result<Vec<Tensor>> {
            (pass.forward)(inputs)?.iter().map(|output| Ok(contiguous(&to_f32(output)?)?)).collect()
        };
        let plan = Plan::record(shapes, &self.device, forward)?.map(Arc::new);
        Ok(plans.entry((kind.clone(), size)).or_insert(plan).clone())
    }
}

struct Batch<'a> {
    pass: &'a Pass<'a>,
    kind: Kind,
    requests: Vec<Request>,
}

/// Where a batch's inputs are on the device.
enum Sent {
    Into(Arc<Plan>),
    As(Vec<Tensor>),
}

impl Queue {
    /// One batch of each kind that these passes can run, the oldest requests first.
    fn take_for<'a>(&mut self, passes: &'a [Pass<'a>]) -> Vec<Batch<'a>> {
        let batches = self.waiting.iter_mut().filter_map(|(kind, waiting)| {
            let pass = passes.iter().find(|pass| pass.network == kind.0)?;
            Some(Batch {
                pass,
                kind: kind.clone(),
                requests: waiting.drain(..waiting.len().min(MAX_BATCH)).collect(),
            })
        });
        let batches = batches.collect();
        self.waiting.retain(|_, waiting| !waiting.is_empty());
        batches
    }
}

/// While it lives, other threads only add to the queue.
struct Busy<'a>(&'a Batcher);

impl<'a> Busy<'a> {
    fn begin(batcher: &'a Batcher, mut queue: MutexGuard<Queue>) -> Self {
        queue.is_busy = true;
        Self(batcher)
    }
}

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        lock(&self.0.queue).is_busy = false;
        self.0.freed.notify_all();
    }
}
