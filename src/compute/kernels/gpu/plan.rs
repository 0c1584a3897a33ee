//! Recording a network's launches once, to replay them on other inputs with nothing allocated.

use std::cell::RefCell;
use std::collections::HashSet;

use candle_core::{DType, Device, Shape, Storage, Tensor};

use super::launch::{Launch, empty};
use crate::kernels::Cost;

thread_local! {
    static RECORDING: RefCell<Option<Vec<Launch>>> = const { RefCell::new(None) };
}

pub(super) fn record_or_run(launch: Launch) -> candle_core::Result<()> {
    RECORDING.with_borrow_mut(|recording| {
        let Some(launches) = recording else { return launch.run() };
        launches.push(launch);
        Ok(())
    })
}

/// A forward pass over inputs of fixed sizes. It keeps the memory of every step.
pub(crate) struct Plan {
    /// First, so that it is dropped before the memory that it uses.
    #[cfg(feature = "cuda")]
    graph: Option<super::cuda::Graph>,
    inputs: Vec<Tensor>,
    recorded: Recorded,
}

struct Recorded {
    launches: Vec<Launch>,
    outputs: Vec<Tensor>,
}

impl Recorded {
    fn of<E>(forward: impl FnOnce() -> Result<Vec<Tensor>, E>) -> Result<Self, E> {
        struct Recording;
        impl Drop for Recording {
            fn drop(&mut self) {
                RECORDING.take();
            }
        }
        RECORDING.set(Some(Vec::new()));
        let _until_the_end = Recording;
        let outputs = forward()?;
        Ok(Self { launches: RECORDING.take().unwrap_or_default(), outputs })
    }

    /// The memory that is read although no launch wrote it, in order.
    fn given(&self) -> Vec<*const Storage> {
        let memory = |tensor: &Tensor| std::ptr::from_ref(&*tensor.storage_and_layout().0);
        let written: HashSet<_> = self.launches.iter().map(|launch| memory(&launch.output)).collect();
        let read = self.launches.iter().flat_map(|launch| &launch.inputs).chain(&self.outputs);
        read.map(memory).filter(|memory| !written.contains(memory)).collect()
    }
}

impl Plan {
    /// `None` if `forward` takes any op of Candle's, which a replay would leave out.
    pub(crate) fn record<E: From<candle_core::Error>>(
        shapes: impl IntoIterator<Item = Shape>,
        device: &Device,
        forward: impl Fn(&[Tensor]) -> Result<Vec<Tensor>, E>,
    ) -> Result<Option<Self>, E> {
        // SAFETY: any bits are a float, and no kernel takes an index from one.
        let inputs = shapes.into_iter().map(|shape| unsafe { empty(shape, DType::F32, device) });
        let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
        // The inputs and the weights are the same memory both times. What Candle works out is not.
        let (recorded, again) = (Recorded::of(|| forward(&inputs))?, Recorded::of(|| forward(&inputs))?);
        if recorded.given() != again.given() {
            return Ok(None);
        }
        Ok(Some(Self {
            #[cfg(feature = "cuda")]
            graph: device
                .as_cuda_device()
                .ok()
                .map(|device| super::cuda::Graph::of(&recorded.launches, device))
                .transpose()?,
            inputs,
            recorded,
        }))
    }

    /// Sends one sample's `inputs` from the host to its `place` in the batch.
    pub(crate) fn upload(&self, place: usize, inputs: &[Tensor]) -> candle_core::Result<()> {
        Cost::Copies.note(inputs.len());
        self.inputs.iter().zip(inputs).try_for_each(|(batch, input)| match batch.device() {
            #[cfg(feature = "cuda")]
            Device::Cuda(device) => super::cuda::upload(input, &batch.narrow(0, place, 1)?, device),
            device => batch.slice_set(&input.to_device(device)?.contiguous()?, 0, place),
        })
    }

    /// Launches it all, and gives the outputs, which the next replay writes over.
    pub(crate) fn replay(&self) -> candle_core::Result<Vec<Tensor>> {
        Cost::Replays.note(1);
        #[cfg(feature = "cuda")]
        if let Some(graph) = &self.graph {
            Cost::Launches.note(self.recorded.launches.len());
            return graph.launch().map(|()| self.recorded.outputs.clone());
        }
        self.recorded.launches.iter().try_for_each(Launch::run)?;
        Ok(self.recorded.outputs.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::testing::{assert_close, noise, on_gpu};
    use crate::kernels::{add, layer_norm};

    #[test]
    #[ignore = "needs a GPU or a C++ compiler"]
    fn a_replay_follows_its_inputs_and_an_op_of_candles_forbids_one() {
        let expected =
            [1, 2].map(|seed| (layer_norm(&noise((1, 9), seed)).unwrap() + noise((1, 9), 0)).unwrap());
        on_gpu(|device| {
            let shift = noise((1, 9), 0).to_device(device).unwrap().broadcast_as((2, 9)).unwrap();
            let record = |between: fn(Tensor) -> candle_core::Result<Tensor>| {
                let forward = |x: &[Tensor]| Ok(vec![add(&between(layer_norm(&x[0])?)?, &shift)?]);
                Plan::record::<candle_core::Error>([(2, 9).into()], device, forward).unwrap()
            };
            assert!(record(|x| x.relu()).is_none());
            let plan = record(Ok).unwrap();
            for (seed, expected) in (1..).zip(&expected) {
                plan.upload(1, &[noise((1, 9), seed)]).unwrap();
                assert_close(&plan.replay().unwrap()[0].narrow(0, 1, 1).unwrap(), expected, 1e-5);
            }
        });
    }
}
