//! The paper's three classifiers, and how their answers combine.

use std::fmt;

use candle_core::Tensor;

use super::Activity;
use crate::Result;
use crate::nn::likeliest;

/// How many activities are driving-related. They come first.
const DRIVING: usize = 2;

/// One of the three classifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Driving-related, or not.
    Detection,
    /// Which driving-related activity.
    Driving,
    /// Which other activity.
    NonDriving,
}

impl Stage {
    /// In the order of the paper's Table 1.
    pub const ALL: [Self; 3] = [Self::Detection, Self::Driving, Self::NonDriving];

    /// Its outputs, in a recogniser of the first `activities` activities.
    pub fn classes(self, activities: usize) -> usize {
        [2, DRIVING, activities - DRIVING][self as usize]
    }

    /// What it should answer; `None` if it is not asked about this activity.
    pub fn class_of(self, activity: Activity) -> Option<usize> {
        match self {
            Self::Detection => Some(usize::from(!activity.is_driving_related())),
            Self::Driving => activity.is_driving_related().then_some(activity as usize),
            Self::NonDriving => (activity as usize).checked_sub(DRIVING),
        }
    }

    /// What it answered, given the combined scores.
    pub fn answer(self, scores: &[f32]) -> usize {
        let (driving, others) = scores.split_at(DRIVING.min(scores.len()));
        let groups = [driving, others].map(|group| group.iter().sum());
        likeliest([&groups[..], driving, others][self as usize])
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["detection", "driving", "non_driving"][*self as usize])
    }
}

/// Equations 3 to 5: from each stage's logits to the logarithm of each activity's score.
pub(super) fn combine([detection, driving, others]: [Tensor; 3]) -> Result<Tensor> {
    let groups = candle_nn::ops::log_softmax(&detection, 1)?;
    let within =
        |logits, group| candle_nn::ops::log_softmax(logits, 1)?.broadcast_add(&groups.narrow(1, group, 1)?);
    Ok(Tensor::cat(&[within(&driving, 0)?, within(&others, 1)?], 1)?)
}
