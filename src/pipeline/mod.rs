//! From frames to windows of features: the one path for running, training and evaluating.

mod calibrate;
mod extended;
mod inputs;
mod sync;
mod watcher;
mod window;

pub use self::inputs::{batch, streams};
pub(crate) use self::sync::Pipeline;
pub use self::watcher::{Sighting, Watcher};
pub use self::window::{Fault, Track, Window};
use crate::camera::{Camera, Rig, Tick};
