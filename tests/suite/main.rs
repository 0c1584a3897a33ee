//! The integration tests, as one program so that they link once.
//!
//! Those marked `ignore` read the folder that `DRIVERNET_FIXTURES` names, and fail without it.

mod activities;
mod checkpoints;
mod cli;
mod fake;
#[cfg(unix)]
mod files;
mod footage;
mod large;
mod learning;
mod monitor;
mod networks;
mod pages;
mod ports;
mod released;
mod shipped;
mod support;
mod training;
mod transitions;
mod trips;
mod video;
