//! Joining the segments that follow on from each other.

use std::collections::HashMap;

use rayon::prelude::*;

use super::names::words;
use super::seam::{Likeness, is_cut_from};
use super::segment::{CLOCK_ERROR_S, MAX_STEP_S, file_name};
use super::{LeftOut, Open, Segment};

/// Never empty.
type Chain = Vec<Segment>;

/// Whether one segment carries on from another, given that their clocks allow it.
type Test<'a> = &'a dyn Fn(&Segment, &Segment) -> bool;

fn last(chain: &Chain) -> &Segment {
    &chain[chain.len() - 1]
}

pub(super) fn link(mut segments: Vec<Segment>, open: &Open, left_out: &mut Vec<LeftOut>) -> Vec<Chain> {
    segments.sort_by_cached_key(|own| {
        (own.series.folder.clone(), own.series.track, own.series.size, words(&file_name(&own.path)))
    });
    let followers = untimed_followers(&segments, open);
    let mut chains: Vec<Chain> = Vec::new();
    for (segment, follows) in segments.into_iter().zip(followers) {
        match chains.last_mut().filter(|_| follows) {
            Some(chain) => chain.push(segment),
            None => chains.push(vec![segment]),
        }
    }
    chains.sort_by_key(|chain| (chain[0].start.is_none(), chain[0].start));

    let in_series: Test = &|earlier, later| earlier.series == later.series;
    // A camera moves or renames the file in which it felt a jolt, but another name may also be another vehicle's.
    let in_scene: Test = &|earlier, later| {
        earlier.series.size == later.series.size
            && Likeness::at_seam(earlier, later, open).is_some_and(|likeness| likeness.is_same_scene())
    };
    let join_within = |chains, max_gap_s| join(join(chains, max_gap_s, in_series), max_gap_s, in_scene);
    join_within(without_copies(join_within(chains, CLOCK_ERROR_S), open, left_out), MAX_STEP_S)
}

/// For each segment, whether it has no time of its own and its picture carries on from the one named before it.
fn untimed_followers(segments: &[Segment], open: &Open) -> Vec<bool> {
    let follows = |index: usize| {
        let Some((earlier, later)) = index.checked_sub(1).map(|before| (&segments[before], &segments[index]))
        else {
            return false;
        };
        let (before, own) = (&earlier.series, &later.series);
        later.start.is_none()
            && (&before.folder, before.track, before.size) == (&own.folder, own.track, own.size)
            && Likeness::at_seam(earlier, later, open).is_some_and(|likeness| likeness.is_seamless())
    };
    (0..segments.len()).into_par_iter().map(follows).collect()
}

/// Puts each chain after the one whose end is nearest to its start, of those that pass the test. They are in order.
fn join(chains: Vec<Chain>, max_gap_s: f64, test: Test) -> Vec<Chain> {
    let (mut joined, mut within_reach): (Vec<Chain>, Vec<usize>) = Default::default();
    for chain in chains {
        let gap_s = |index: usize| last(&joined[index]).gap_s(&chain[0]);
        within_reach.retain(|&index| gap_s(index).is_some_and(|gap_s| gap_s <= max_gap_s));
        within_reach
            .sort_by(|&a, &b| gap_s(a).unwrap_or(0.0).abs().total_cmp(&gap_s(b).unwrap_or(0.0).abs()));
        let leads_to_it = |&&index: &&usize| {
            last(&joined[index]).leads_to(&chain[0], max_gap_s) && test(last(&joined[index]), &chain[0])
        };
        match within_reach.iter().find(leads_to_it) {
            Some(&index) => joined[index].extend(chain),
            None => {
                within_reach.push(joined.len());
                joined.push(chain);
            }
        }
    }
    joined
}

/// Leaves out the chains that repeat a stretch of another, as the copies that a camera locks against overwriting do.
fn without_copies(chains: Vec<Chain>, open: &Open, left_out: &mut Vec<LeftOut>) -> Vec<Chain> {
    let length_s = |chain: &Chain| chain.iter().map(|own| own.length.as_secs_f64()).sum::<f64>();
    let original_of = |copy: &Chain, other: &Chain| {
        let (first, end) = (&copy[0], last(copy));
        let is_within = other[0].start <= first.start
            && last(other).gap_s(end)? + end.length.as_secs_f64() <= CLOCK_ERROR_S;
        // The same footage in two folders side by side may be meant as two vehicles.
        let is_lesser =
            first.folder().starts_with(other[0].folder()) || length_s(copy) + CLOCK_ERROR_S < length_s(other);
        let source =
            |own: &Segment| other[..other.partition_point(|source| source.start <= own.start)].last();
        let is_repeat = |own: &Segment| source(own).is_some_and(|source| is_cut_from(own, source, open));
        (is_within && is_lesser && copy.iter().all(is_repeat))
            .then_some(source(first)?.path.display().to_string())
    };

    // A copy may start with its original, so those that start together are taken longest first.
    let mut order: Vec<_> = (0..chains.len()).filter(|&index| chains[index][0].start.is_some()).collect();
    order.sort_by_cached_key(|&index| {
        (chains[index][0].start, std::cmp::Reverse(length_s(&chains[index]) as u64))
    });
    let (mut originals, mut running) = (HashMap::new(), Vec::<usize>::new());
    for index in order {
        running
            .retain(|&other| last(&chains[other]).gap_s(&chains[index][0]).is_some_and(|gap_s| gap_s < 0.0));
        match running.iter().find_map(|&other| original_of(&chains[index], &chains[other])) {
            Some(original) => drop(originals.insert(index, original)),
            None => running.push(index),
        }
    }
    let keep = |(index, chain): (usize, Chain)| {
        let Some(original) = originals.get(&index) else { return Some(chain) };
        let reason = format!("it repeats footage that is used, from {original} on");
        left_out.extend(chain.iter().map(|copy| LeftOut::new(&copy.path, &reason, false)));
        None
    };
    chains.into_iter().enumerate().filter_map(keep).collect()
}
