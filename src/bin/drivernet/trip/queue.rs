//! Taking the trips that are not done yet through every core.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use drivernet::camera::Tick;
use drivernet::trip::card::{LeftOut, Trip};
use indicatif::HumanDuration;

use super::folder::{OutputFolder, Record, TripFolder};
use super::score::Scorer;
use crate::{interrupt, progress};

/// Where no bar can be drawn, as in a log, progress is told this often.
const TELL_EVERY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Outcome {
    /// In the order of the trips.
    pub done: Vec<Record>,
    /// The files of those that could not be done.
    pub failed: Vec<LeftOut>,
}

struct Job<'a> {
    index: usize,
    trip: &'a Trip,
    folder: TripFolder,
    fingerprint: String,
}

fn ticks(trip: &Trip) -> usize {
    Tick::of(trip.segments().iter().map(|segment| segment.length).sum()).0 as usize
}

pub fn score_all(trips: &[Trip], scorer: &Scorer, root: &OutputFolder) -> Result<Outcome> {
    let (settings, mut names) = (scorer.settings()?, HashSet::new());
    let (mut outcomes, mut jobs) = (Vec::new(), Vec::new());
    for (index, trip) in trips.iter().enumerate() {
        let (folder, fingerprint) =
            (root.of_trip(trip, &mut names), super::folder::fingerprint(trip, &settings));
        match folder.finished().filter(|record| record.fingerprint.as_ref() == Some(&fingerprint)) {
            Some(record) => {
                record.summary.tell();
                outcomes.push((index, Ok(record)));
            }
            None => jobs.push(Job { index, trip, folder, fingerprint }),
        }
    }
    if !outcomes.is_empty() {
        progress::notice(&format!("{} of {} trips were already done", outcomes.len(), trips.len()));
    }
    outcomes.extend(run_jobs(jobs, scorer));
    outcomes.sort_by_key(|(index, _)| *index);

    let mut all = Outcome::default();
    for (index, outcome) in outcomes {
        match outcome {
            Ok(record) => all.done.push(record),
            Err(reason) => all.failed.extend(trips[index].segments().iter().map(|segment| LeftOut {
                file: segment.path.display().to_string(),
                reason: format!("its trip was not finished: {reason}"),
                is_fault: true,
            })),
        }
    }
    Ok(all)
}

/// One trip at a time for each thread. They share the threads, so the last trip left has them all.
fn run_jobs(mut jobs: Vec<Job>, scorer: &Scorer) -> Vec<(usize, Result<Record, String>)> {
    let bar = progress::bar("scoring", jobs.iter().map(|job| ticks(job.trip)).sum());
    let (told, workers) = (Mutex::new(Duration::ZERO), rayon::current_num_threads().min(jobs.len()));
    let on_tick = || {
        bar.inc(1);
        let mut told = told.lock().unwrap_or_else(PoisonError::into_inner);
        if bar.is_hidden() && bar.elapsed() >= *told + TELL_EVERY {
            let percent = (100 * bar.position() / bar.length().unwrap_or(0).max(1)).min(99);
            progress::notice(&format!("{percent} % is scored, with about {} left", HumanDuration(bar.eta())));
            *told = bar.elapsed();
        }
        interrupt::check()
    };
    let score = |Job { index, trip, folder, fingerprint }| {
        let outcome = interrupt::check().and_then(|()| scorer.score(trip, &folder, fingerprint, &on_tick));
        match &outcome {
            Ok(record) => record.summary.tell(),
            Err(_) if interrupt::check().is_err() => {}
            Err(error) => progress::notice(&format!("error: {}: {error:#}", folder.name)),
        }
        (index, outcome.map_err(|error| format!("{error:#}")))
    };

    // The longest go first, so that none is left to run alone for long.
    jobs.sort_by_key(|job| std::cmp::Reverse(ticks(job.trip)));
    let waiting = Mutex::new(jobs.into_iter());
    let next = || waiting.lock().unwrap_or_else(PoisonError::into_inner).next();
    std::thread::scope(|scope| {
        let work = || std::iter::from_fn(next).map(score).collect::<Vec<_>>();
        let threads: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}
