//! Driver monitoring in pure Rust: watches a driver through one to three cabin cameras, and says ten
//! times a second whether they could take over the car.
//!
//! Start with [`Monitor`], and give its decisions to [`alerts`]. Each network can also be used alone:
//! see [`perception`], [`encoder`], [`readiness`] and [`activity`].

pub mod activity;
pub mod alerts;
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
mod opaque;
pub mod perception;
pub mod pipeline;
pub mod readiness;
#[cfg(feature = "train")]
mod table;
pub mod takeover;
mod text;
#[cfg(feature = "train")]
pub mod train;
#[cfg(feature = "transitions")]
pub mod transitions;
#[cfg(feature = "video")]
pub mod video;
mod view;

pub use candle_core::{self, DType, Device, Tensor};

pub use self::error::{BadRow, Error, Mismatch, Result};
pub use self::file::write_atomically;
pub use self::frame::{Frame, PixelFormat};
pub use self::kernels::Precision;
pub use self::model::Model;
pub use self::monitor::{Decision, Gaze, Monitor, Reason, State};
pub use self::pipeline::Rig;
#[cfg(feature = "train")]
#[doc(hidden)]
pub use self::table::as_text;
pub use self::view::{PerView, Side, View};

/// Compiles the README's code.
#[cfg(all(doctest, feature = "weights"))]
#[doc = include_str!("../README.md")]
struct Readme;
