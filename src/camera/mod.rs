//! The cameras: their frames, their rig and their clock.

pub mod frame;
mod rig;
mod tick;
mod view;

pub use self::rig::{Camera, Rig};
pub use self::tick::Tick;
pub use self::view::{PerView, Side, View};
