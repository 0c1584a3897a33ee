//! Driver monitoring in pure Rust: watches a driver through one to three cabin cameras, and says ten
//! times a second whether they could take over the car.
//!
//! Start with [`Monitor`], whose every [`Decision`] has the [`alerts`] and the [`DriverState`] behind
//! it. Each published network can also be used alone: see [`perception`], [`encoder`], [`readiness`]
//! and [`activity`].

pub mod activity;
pub mod alerts;
#[doc(hidden)]
pub mod camera;
mod compute;
pub mod config;
pub mod driver;
mod error;
mod file;
#[cfg(feature = "large")]
mod http;
pub mod model;
mod monitor;
mod networks;
mod opaque;
pub mod perception;
#[cfg(feature = "train")]
mod signal_log;
#[cfg(feature = "train")]
mod table;
pub mod takeover;
mod text;
#[cfg(feature = "train")]
pub mod train;
#[cfg(feature = "transitions")]
pub mod transitions;
#[cfg(feature = "trip")]
pub mod trip;
#[cfg(feature = "video")]
pub mod video;
mod window;

pub use candle_core::{self, DType, Device, Tensor};

pub use self::camera::{Camera, PerView, Rig, Side, View, frame};
#[doc(hidden)]
pub use self::compute::checkpoint;
#[doc(hidden)]
pub use self::compute::kernels;
#[cfg(feature = "train")]
pub use self::compute::learn;
pub use self::compute::nn;
pub use self::config::Config;
pub use self::driver::{DriverState, Fault, Gaze, Signals};
pub use self::error::{BadRow, Error, Mismatch, Result};
#[doc(hidden)]
pub use self::file::write_atomically;
pub use self::frame::{Frame, PixelFormat};
pub use self::kernels::Precision;
pub use self::model::Model;
pub use self::monitor::{Decision, FaceMonitor, Monitor, Reason, State};
pub use self::networks::{driver_net as readiness, resnet3d as encoder};
#[cfg(feature = "train")]
pub use self::signal_log::SignalLog;
#[cfg(feature = "train")]
#[doc(hidden)]
pub use self::table::as_text;

/// Compiles the README's code.
#[cfg(all(doctest, feature = "weights"))]
#[doc = include_str!("../README.md")]
struct Readme;

/// And that of the manual's page on the library.
#[cfg(all(doctest, feature = "weights"))]
#[doc = include_str!("../docs/library.md")]
struct Manual;
