//! The engine: kernels, layers, the training loop and files of weights. It knows no network.

pub(crate) mod batches;
pub mod checkpoint;
pub mod kernels;
#[cfg(feature = "train")]
pub mod learn;
pub mod nn;
