//! `drivernet bench tick`

use anyhow::{Result, ensure};
use drivernet::camera::Tick;
use drivernet::frame::Picture;
use drivernet::kernels::is_gpu;
use drivernet::model::Role;
use drivernet::perception::{Cue, Presence};
use drivernet::readiness::WINDOW;
use drivernet::{Decision, Device, Model, Monitor, Rig, Tensor, View};
use rayon::prelude::*;

use super::Work;

/// One tick of each stream a call, round and round a second of the demo. It gives the first's chances of ready and not.
pub(super) fn work(model: &Model, streams: usize) -> Result<Work> {
    let second = |view| -> drivernet::Result<Vec<Picture>> {
        let shots = crate::demo::recording(view)?.ticks(Default::default()).take(10);
        shots.map(|shot| Ok(shot?.frame()?.to_picture().shrunk(720, 480))).collect()
    };
    let pictures = View::ALL.map(second).into_iter().collect::<Result<Vec<_>, _>>()?;
    let monitors = (0..streams).map(|_| Monitor::new(model.clone(), Rig::new(View::ALL)));
    let (mut monitors, mut tick) = (monitors.collect::<Result<Vec<_>, _>>()?, Tick(0));
    let needs_own_threads = streams > 1 && is_gpu(model.device());
    let mut step = move || -> drivernet::Result<Option<Decision>> {
        tick = tick.next();
        let push = |monitor: &mut Monitor| {
            View::ALL.into_iter().zip(&pictures).try_fold(None, |_, (view, pictures)| {
                Ok(monitor
                    .push(view, &pictures[tick.0 as usize % pictures.len()].as_frame(tick.time()))?
                    .pop())
            })
        };
        let decisions: drivernet::Result<Vec<_>> = match needs_own_threads {
            // A stream that waits for a GPU holds its thread, and only those that wait together share a batch.
            true => std::thread::scope(|scope| {
                let threads =
                    Vec::from_iter(monitors.iter_mut().map(|monitor| scope.spawn(|| push(monitor))));
                threads
                    .into_iter()
                    .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                    .collect()
            }),
            false => monitors.par_iter_mut().map(push).collect(),
        };
        Ok(decisions?.swap_remove(0))
    };

    let decision = (0..WINDOW).try_fold(None, |_, _| step())?;
    ensure!(
        decision.is_some_and(|decision| all_ran(model, &decision)),
        "not every network ran: this model does not see the demo's driver with all three cameras"
    );
    Ok(Box::new(move || {
        let score = step()?.and_then(|decision| decision.driver.score.value).unwrap_or(f32::NAN);
        Ok(vec![Tensor::new(&[score, 1.0 - score], &Device::Cpu)?])
    }))
}

fn all_ran(model: &Model, decision: &Decision) -> bool {
    let needs = [(Role::Head, Cue::Head), (Role::Eyes, Cue::Eyes), (Role::Behaviours, Cue::Objects)];
    decision.readiness.is_some()
        && decision.observations.iter().filter(|(_, seen)| seen.driver == Presence::Present).count() == 3
        && needs
            .iter()
            .all(|(role, cue)| model.bundle().network(*role).is_none() || !decision.unseen.contains(cue))
}

#[cfg(test)]
mod tests {
    use drivernet::kernels::{Cost, Path};

    use super::*;

    #[test]
    #[ignore = "needs a C++ compiler"]
    fn a_steady_tick_asks_little_of_a_gpu() {
        let counts = Path::Emulated.pool(0).unwrap().install(|| {
            let model = Model::with_precision(
                drivernet::model::Bundle::embedded()?,
                &Device::Cpu,
                Default::default(),
            )?;
            anyhow::Ok(crate::bench::profile::costs(&mut work(&model, 1)?)?)
        });
        let counts = counts.unwrap();
        let most = |cost: Cost| counts[cost as usize].2;
        assert!((100..=400).contains(&most(Cost::Launches)) && most(Cost::Waits) <= 5, "{counts:?}");
        assert_eq!([Cost::Allocations, Cost::EagerPasses].map(most), [0, 0]);
    }
}
