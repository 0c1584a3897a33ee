//! What a bundle records about its trained Driver-Net.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::View;
use crate::readiness::Variant;

/// A Driver-Net's structure, and what it was trained with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Readiness {
    /// Its structure.
    pub variant: Variant,
    /// The digest of the encoder that its Context Block reads. It refuses any other.
    pub encoder: Option<String>,
    /// The sets of cameras that it saw. It refuses any other.
    pub rigs: BTreeSet<BTreeSet<View>>,
    /// From its output to a probability.
    pub calibration: Calibration,
    /// Hashes of the recordings that it was fitted on, which evaluation leaves out.
    pub fitted_on: BTreeSet<String>,
}

impl Readiness {
    /// A Driver-Net for these sets of cameras, with no calibration and no record of its data.
    pub fn new(
        variant: Variant,
        encoder: Option<String>,
        rigs: impl IntoIterator<Item = BTreeSet<View>>,
    ) -> Self {
        Self {
            variant,
            encoder,
            rigs: rigs.into_iter().collect(),
            calibration: Calibration(1.0),
            fitted_on: BTreeSet::new(),
        }
    }
}

/// A factor on log odds, fitted on data that the network did not learn from. It is under 1 if the
/// network is too sure of itself.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration(pub f32);

impl Calibration {
    /// The probability that these log odds stand for.
    pub fn probability(self, log_odds: f32) -> f32 {
        1.0 / (1.0 + (-self.0 * log_odds).exp())
    }
}
