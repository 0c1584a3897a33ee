//! `drivernet trip`
