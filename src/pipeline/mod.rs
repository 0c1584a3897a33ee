//! From frames to windows of features: the one path for running, training and evaluating.

mod calibrate;
mod extended;
mod inputs;
mod rig;
mod sync;
mod tick;
mod watcher;
mod window;

pub use self::inputs::{batch, streams};
pub use self::rig::{Camera, Rig};
pub(crate) use self::sync::Pipeline;
pub use self::tick::Tick;
pub use self::watcher::{Sighting, Watcher};
pub use self::window::{Fault, Track, Window};
