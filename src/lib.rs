//! Driver monitoring in pure Rust: watches a driver through one to three cabin cameras, and says ten
//! times a second whether they could take over the car.
//!
//! Start with [`Monitor`], and give its decisions to [`alerts`]. Each network can also be used alone:
//! see [`perception`], [`encoder`], [`readiness`] and [`activity`].

pub mod activity;
pub mod alerts;
pub mod camera;
mod compute;
mod error;
mod file;
pub mod model;
mod monitor;
mod networks;
mod opaque;
pub mod perception;
pub mod pipeline;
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

pub use candle_core::{self, DType, Device, Tensor};

pub use self::camera::{PerView, Rig, Side, View, frame};
#[cfg(feature = "train")]
pub use self::compute::learn;
pub use self::compute::{checkpoint, kernels, nn};
pub use self::error::{BadRow, Error, Mismatch, Result};
pub use self::file::write_atomically;
pub use self::frame::{Frame, PixelFormat};
pub use self::kernels::Precision;
pub use self::model::Model;
pub use self::monitor::{Decision, Gaze, Monitor, Reason, State};
pub use self::networks::{driver_net as readiness, resnet3d as encoder};
#[cfg(feature = "train")]
#[doc(hidden)]
pub use self::table::as_text;

/// Compiles the README's code.
#[cfg(all(doctest, feature = "weights"))]
#[doc = include_str!("../README.md")]
struct Readme;
