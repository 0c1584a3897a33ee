//! Driver monitoring in pure Rust: watches a driver through one to three cabin cameras, and says ten
//! times a second whether they could take over the car.
//!
//! Start with [`Monitor`]. Each network can also be used alone: see [`perception`], [`encoder`] and
//! [`readiness`].

pub mod checkpoint;
pub mod encoder;
mod error;
mod file;
pub mod frame;
pub mod kernels;
#[cfg(feature = "train")]
pub mod learn;
pub mod model;
mod monitor;
pub mod nn;
pub mod perception;
pub mod pipeline;
pub mod readiness;
#[cfg(feature = "train")]
mod table;
#[cfg(feature = "train")]
pub mod train;
#[cfg(feature = "video")]
pub mod video;
mod view;

pub use candle_core::{Device, Tensor};

pub use self::error::{BadRow, Error, Mismatch, Result};
pub use self::file::write_atomically;
pub use self::frame::{Frame, PixelFormat};
pub use self::model::Model;
pub use self::monitor::{Decision, Monitor, Reason, State};
pub use self::pipeline::Rig;
pub use self::view::{PerView, Side, View};
