//! Trips, and the events on them.
//!
//! An [`EventFinder`] turns a monitor's ten decisions a second into the few things that happened:
//!
//! ```no_run
//! # use drivernet::{Config, Decision, Signals, trip::{EventFinder, Sensitivity}};
//! # fn summarise(decisions: Vec<Decision>) {
//! let mut finder = EventFinder::new(&Config::default(), Sensitivity::Normal);
//! let mut events: Vec<_> = decisions.iter().flat_map(|d| finder.push(d, Signals::default())).collect();
//! events.extend(finder.finish());
//! for event in events {
//!     println!("{} from {:?} to {:?}", event.kind, event.start, event.end);
//! }
//! # }
//! ```

#[doc(hidden)]
pub mod card;
mod episodes;
mod event;
mod finder;
#[cfg(test)]
mod tests;

pub use self::event::{Event, EventKind, Sensitivity};
pub use self::finder::EventFinder;
