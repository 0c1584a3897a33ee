//! The thresholds that belong to a trained network, and so are kept in its bundle.

use std::collections::BTreeMap;

use super::Architecture;
use crate::{Error, Result};

/// A network's thresholds, by name.
pub(crate) type Thresholds = BTreeMap<String, f32>;

/// What a network of this architecture has unless its bundle says otherwise.
fn usual(architecture: &Architecture) -> Vec<(&'static str, f32)> {
    let of_detectors = |hand, wheel, object| {
        vec![
            ("hand", hand),
            // Away from the wheel, where hands are expected, a weaker one is often a knob or a forearm.
            ("loose_hand", 0.35),
            ("wheel", wheel),
            ("object", object),
            ("eye", 0.45),
            // In a face of fewer pixels, an eye is only a smudge.
            ("face_pixels", 56.0),
            // From above or in profile, an open eye looks shut.
            ("face_degrees", 45.0),
        ]
    };
    match architecture {
        Architecture::Yolo(..) => of_detectors(0.25, 0.25, 0.25),
        // On unseen renders, one empty hand in twenty passes for holding an object.
        Architecture::CabinDetector(..) => of_detectors(0.25, 0.3, 0.45),
        // Headrests and patterns reach the detector's own threshold, so a face with no body needs more.
        Architecture::Yunet => {
            vec![("lone_face", 0.7), ("clear_face", 0.8), ("upright_face", 0.91), ("turned_ratio", 1.5)]
        }
        Architecture::FaceMesh => vec![("presence", 0.5), ("face_degrees", 70.0)],
        Architecture::EyeNet => vec![
            ("hidden", 0.5),
            ("span_pixels", 16.0),
            ("turned_away", 0.7),
            // With this, 1.4 % of the open eyes in FairFace are called shut.
            ("shut_logit", -0.6),
            ("shut_gap", 0.04),
            ("logit_per_gap", 50.0),
        ],
        // It misses some smokers altogether, so they are left to the large model.
        Architecture::EfficientNet(_) => {
            vec![("phone", 0.05), ("phone_ear", 1.0), ("drink", 0.5), ("eat", 0.5)]
        }
        _ => Vec::new(),
    }
}

/// Fills in those that a bundle does not give, and refuses any that cannot be used.
pub(super) fn complete(thresholds: &mut Thresholds, architecture: &Architecture) -> Result<()> {
    for (name, value) in usual(architecture) {
        thresholds.entry(name.to_owned()).or_insert(value);
    }
    match thresholds.iter().find(|(_, value)| !value.is_finite()) {
        Some((name, value)) => Err(Error::Damaged(format!("the threshold {name:?} is {value}"))),
        None => Ok(()),
    }
}
