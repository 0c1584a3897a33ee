//! The cameras: their frames, their rig, their clock and their health.

pub mod frame;
mod health;
mod pairing;
mod rig;
pub(crate) mod strobe;
mod tick;
mod view;

pub(crate) use self::health::{Health, Lifeless};
pub(crate) use self::pairing::{Pairing, Pictures};
pub use self::rig::{Camera, Rig};
pub use self::tick::Tick;
pub(crate) use self::tick::seconds;
pub use self::view::{PerView, Side, View};
