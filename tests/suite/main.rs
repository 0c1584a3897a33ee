//! The integration tests, as one program so that they link once.
//!
//! Those marked `ignore` read the folder that `DRIVERNET_FIXTURES` names, and fail without it.

mod checkpoints;
mod cli;
mod fake;
mod footage;
mod learning;
mod monitor;
mod networks;
mod ports;
mod support;
mod training;
mod video;
