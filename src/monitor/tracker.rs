//! The stages that every monitor has: pairing, perception and the driver's state, on its own threads or not.

use rayon::ThreadPool;

use crate::camera::{Pairing, Pictures, Tick};
use crate::driver::DriverFilter;
use crate::error::check_limit;
use crate::kernels::Path;
use crate::perception::{Part, Perception, Readings};
use crate::{Config, Model, Result, Rig, Signals};

const MAX_THREADS: usize = 1024;

pub(super) struct Tracker {
    pub rig: Rig,
    pub config: Config,
    pub signals: Signals,
    pub pairing: Pairing,
    pub filter: DriverFilter,
    pub perception: Perception,
    depth: Part,
}

/// One tick that has been looked at.
pub(super) struct Step {
    pub tick: Tick,
    pub pictures: Pictures,
    pub readings: Readings,
    /// Of the window that it ends.
    pub can_be_scored: bool,
}

impl Tracker {
    pub(super) fn new(model: Model, rig: Rig, depth: Part) -> Result<Self> {
        let (config, mut perception) = (Config::DEFAULT, Perception::new(model, rig)?);
        perception.restart(config, depth);
        let (pairing, filter) = (Pairing::new(rig), DriverFilter::new(rig, config));
        Ok(Self { rig, config, signals: Signals::default(), pairing, filter, perception, depth })
    }

    /// Forgets all that it has seen, and goes on with this configuration.
    pub(super) fn restart(&mut self, config: Config) {
        self.perception.restart(config, self.depth);
        (self.config, self.pairing, self.filter) =
            (config, Pairing::new(self.rig), DriverFilter::new(self.rig, config));
    }

    /// Looks at the next tick that is due.
    pub(super) fn next(&mut self, finishing: bool) -> Result<Option<Step>> {
        let Some((tick, pictures)) = self.pairing.pop(finishing) else { return Ok(None) };
        // A tick that fails still passes, so that no timer misses it.
        let readings = self.perception.read(&pictures);
        let borrowed = readings
            .iter()
            .flat_map(|all| all.iter())
            .map(|(view, (taken, reading))| (view, (*taken, reading)));
        let can_be_scored =
            self.filter.observe(tick, borrowed.collect(), self.signals).visibility.can_be_scored;
        Ok(Some(Step { tick, pictures, readings: readings?, can_be_scored }))
    }
}

/// A monitor's own threads, if it has any.
#[derive(Default)]
pub(super) struct Threads(Option<ThreadPool>);

impl Threads {
    pub(super) fn new(count: usize) -> Result<Self> {
        check_limit("the number of threads", count, MAX_THREADS)?;
        Ok(Self(Some(Path::current().pool(count)?)))
    }

    pub(super) fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match &self.0 {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }
}
