//! Which routes are learnt from, which decide when to stop, and which are tested on.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::RouteName;
use crate::error::in_file;
use crate::{Error, Result, file};

/// Of the routes, for training and for validation.
const SHARES: [f64; 2] = [0.7, 0.15];

/// What a split keeps apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SplitKind {
    /// Drivers. This is the paper's main one.
    CrossDriver,
    /// Models of car.
    CrossVehicle,
    /// Only routes, so the same drivers are on every side.
    Random,
    /// Each driver's earlier routes from their later ones.
    Temporal,
}

impl SplitKind {
    pub(super) const ALL: [Self; 4] = [Self::CrossDriver, Self::CrossVehicle, Self::Random, Self::Temporal];

    /// BATON's.
    pub(super) fn name(self) -> &'static str {
        ["cross_driver", "cross_vehicle", "random", "within_device_temporal"][self as usize]
    }
}

/// The keys of the routes on each side.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    /// Learnt from.
    #[serde(rename = "train_routes")]
    pub training: BTreeSet<String>,
    /// Decide when to stop, and the threshold.
    #[serde(rename = "val_routes")]
    pub validation: BTreeSet<String>,
    /// Only measured.
    #[serde(rename = "test_routes")]
    pub test: BTreeSet<String>,
}

impl Split {
    /// Reads one of BATON's split files.
    pub fn open(path: &Path) -> Result<Self> {
        in_file(path, || {
            let text = file::read_text(path, "a split as JSON", 1 << 28)?;
            let split: Self =
                serde_json::from_str(&text).map_err(|error| Error::Invalid(error.to_string()))?;
            let Self { training, validation, test } = &split;
            match training
                .intersection(validation)
                .chain(training.intersection(test))
                .chain(validation.intersection(test))
                .next()
            {
                Some(key) => Err(Error::Invalid(format!("the route {key:?} is on two sides of the split"))),
                None => Ok(split),
            }
        })
    }

    /// By BATON's rule, but with another random generator: only its own files give its own split.
    pub fn make<'a>(routes: impl IntoIterator<Item = &'a RouteName>, kind: SplitKind) -> Result<Self> {
        let mut groups: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for RouteName { key, driver, vehicle } in routes {
            groups.entry([driver, vehicle, key, driver][kind as usize]).or_default().push(key.clone());
        }
        let (mut groups, mut sides) =
            (Vec::from_iter(groups.into_values()), <[BTreeSet<String>; 3]>::default());
        let quotas = |count: usize| SHARES.map(|share| ((share * count as f64) as usize).max(1));
        if kind == SplitKind::Temporal {
            for mut keys in groups.iter().cloned() {
                // A route's id counts up on its device, whatever car that was in.
                keys.sort_by_key(|key| key.splitn(3, '/').last().map(str::to_owned));
                let [training, validation] = quotas(keys.len());
                let training = if keys.len() < 3 { keys.len() } else { training.min(keys.len() - 2) };
                for (index, key) in keys.into_iter().enumerate() {
                    sides[usize::from(index >= training) + usize::from(index >= training + validation)]
                        .insert(key);
                }
            }
        } else {
            groups.shuffle(&mut ChaCha8Rng::seed_from_u64(42 + kind as u64));
            let (quotas, mut side) = (quotas(groups.iter().map(Vec::len).sum()), 0);
            for (index, keys) in groups.iter().enumerate() {
                sides[side].extend(keys.iter().cloned());
                // The last two groups are kept for the sides that have none yet.
                side += usize::from(
                    side < 2 && (sides[side].len() >= quotas[side] || groups.len() - index - 1 <= 2 - side),
                );
            }
        }
        if sides.iter().any(BTreeSet::is_empty) {
            let needs =
                ["three drivers", "three models of car", "three routes", "a driver with three routes"]
                    [kind as usize];
            return Err(Error::Invalid(format!("a {} split needs {needs}", kind.name().replace('_', "-"))));
        }
        let [training, validation, test] = sides;
        Ok(Self { training, validation, test })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::kernels::testing::seeded;

    proptest! {
        #![proptest_config(seeded(100))]

        #[test]
        fn every_route_is_on_one_side_with_its_driver_or_before_their_later_ones(drivers in prop::collection::vec(0..6usize, 1..40)) {
            let name = |(index, driver): (usize, &usize)| RouteName { key: format!("car/{driver}/{index:02}"), driver: driver.to_string(), vehicle: "car".into() };
            let routes: Vec<_> = drivers.iter().enumerate().map(name).collect();
            let side = |split: &Split, route: &RouteName| [&split.training, &split.validation, &split.test].iter().position(|side| side.contains(&route.key)).unwrap();
            let (by_driver, by_time) = (Split::make(&routes, SplitKind::CrossDriver), Split::make(&routes, SplitKind::Temporal));
            prop_assert_eq!(by_driver.is_ok(), BTreeSet::from_iter(&drivers).len() >= 3);
            prop_assert!(Split::make(&routes, SplitKind::CrossVehicle).is_err());
            for (a, b) in routes.iter().flat_map(|a| routes.iter().map(move |b| (a, b))).filter(|(a, b)| a.driver == b.driver && a.key < b.key) {
                prop_assert!(by_driver.iter().all(|split| side(split, a) == side(split, b)));
                prop_assert!(by_time.iter().all(|split| side(split, a) <= side(split, b)));
            }
        }
    }
}
