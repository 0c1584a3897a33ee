//! Dividing samples so that no group, such as a driver, is on both sides.

use std::collections::{BTreeMap, BTreeSet};

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

/// A sample's index, with its group and its class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Member {
    /// In the whole data set.
    pub index: usize,
    /// Members of one group always stay together.
    pub group: usize,
    /// What is to be predicted.
    pub class: usize,
}

/// The number of different groups.
pub fn group_count(members: &[Member]) -> usize {
    members.iter().map(|member| member.group).collect::<BTreeSet<_>>().len()
}

/// The number of different classes.
pub fn class_count(members: &[Member]) -> usize {
    members.iter().map(|member| member.class).collect::<BTreeSet<_>>().len()
}

/// Each group's place in a random order.
fn ranks(members: &[Member], rng: &mut ChaCha8Rng) -> BTreeMap<usize, usize> {
    let mut groups = Vec::from_iter(members.iter().map(|member| member.group).collect::<BTreeSet<_>>());
    groups.shuffle(rng);
    groups.into_iter().zip(0..).collect()
}

/// The rest, and about a `share` of the groups: at least one, and never all. `None` with fewer than
/// two groups.
///
/// Draws that leave a class out of either side are tried again, the rest coming first.
pub fn hold_out(members: &[Member], share: f64, seed: u64) -> Option<(Vec<Member>, Vec<Member>)> {
    const DRAWS: usize = 50;
    let (groups, classes) = (group_count(members), class_count(members));
    let held = ((groups as f64 * share).round() as usize).max(1).min(groups.checked_sub(2)? + 1);
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut best: Option<(_, (Vec<Member>, Vec<Member>))> = None;
    for _ in 0..DRAWS {
        let ranks = ranks(members, &mut rng);
        let sides: (Vec<Member>, Vec<Member>) =
            members.iter().partition(|member| ranks[&member.group] >= held);
        let covered = (class_count(&sides.0), class_count(&sides.1));
        if covered == (classes, classes) {
            return Some(sides);
        }
        best = best.filter(|(most, _)| *most >= covered).or(Some((covered, sides)));
    }
    best.map(|(_, sides)| sides)
}

/// For each of `count` folds, the rest and the fold. `None` with fewer groups than folds.
pub fn folds(members: &[Member], count: usize, seed: u64) -> Option<Vec<(Vec<Member>, Vec<Member>)>> {
    let ranks = ranks(members, &mut ChaCha8Rng::seed_from_u64(seed));
    let fold = |fold| members.iter().partition(|member| ranks[&member.group] % count != fold);
    (2..=ranks.len()).contains(&count).then(|| (0..count).map(fold).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::kernels::testing::seeded;

    proptest! {
        #![proptest_config(seeded(100))]

        #[test]
        fn no_group_is_on_both_sides_and_no_sample_is_lost(
            groups in prop::collection::vec(0..12usize, 0..60), share in 0.0..1.0, count in 0..7usize, seed: u64,
        ) {
            let members: Vec<_> = groups.iter().enumerate().map(|(index, &group)| Member { index, group, class: index % 2 }).collect();
            let (held, folds) = (hold_out(&members, share, seed), folds(&members, count, seed));
            prop_assert_eq!(held.is_some(), group_count(&members) >= 2);
            prop_assert_eq!(folds.is_some(), count >= 2 && group_count(&members) >= count);
            if let Some(folds) = &folds {
                prop_assert_eq!(folds.iter().map(|(_, fold)| fold.len()).sum::<usize>(), members.len());
            }
            for (rest, part) in held.into_iter().chain(folds.into_iter().flatten()) {
                prop_assert!(!rest.is_empty() && !part.is_empty() && rest.len() + part.len() == members.len());
                prop_assert_eq!(group_count(&rest) + group_count(&part), group_count(&members));
            }
        }
    }
}
