//! From a window to a decision.

use std::sync::Arc;

use super::{Decision, guards};
use crate::activity::{Activity, LightRecogniser};
use crate::kernels::computing_on;
use crate::model::Calibration;
use crate::nn::{Dropout, download};
use crate::perception::Cue;
use crate::pipeline::{Window, batch, streams};
use crate::readiness::{DriverNet, Inputs};
use crate::{Device, Model, Result, Tensor, View};

/// A trained network and the guards around it.
pub(crate) struct Judge {
    network: Arc<DriverNet>,
    calibration: Calibration,
    recogniser: Option<Arc<LightRecogniser>>,
    device: Device,
}

impl Judge {
    pub(crate) fn new(model: &Model, views: impl IntoIterator<Item = View>) -> Result<Self> {
        let (network, calibration) = model.scorer(views)?;
        Ok(Self { network, calibration, recogniser: model.recogniser(), device: model.device().clone() })
    }

    pub(crate) fn decide(&self, window: &Window) -> Result<Decision> {
        if !guards::can_be_scored(window) {
            return Ok(guards::decide(window, None));
        }
        let outputs = download(&computing_on(&self.device, || self.outputs(std::slice::from_ref(window)))?)?;
        let log_odds = outputs[0][1] - outputs[0][0];
        let mut decision = guards::decide(window, Some(self.calibration.probability(log_odds)));

        let could_see = |(activity, _): &(Activity, f32)| {
            activity.mode().is_none() || !decision.unseen.contains(&Cue::Hands)
        };
        let found = outputs.get(1).and_then(|scores| Activity::likely(scores)).filter(could_see);
        (decision.activity, decision.activity_probability) = found.unzip();
        decision.activity_mode = decision.activity.and_then(Activity::mode);
        Ok(decision)
    }

    /// Driver-Net's logits, and then each activity's score if there is a recogniser.
    fn outputs(&self, windows: &[Window]) -> Result<Vec<Tensor>> {
        let (variant, device) = (self.network.variant(), &self.device);
        let batch = batch(windows, variant, device)?;
        let is_extended = variant.features().is_some_and(|features| features.inputs == Inputs::Extended);
        let recognise = |recogniser: &LightRecogniser| -> Result<Tensor> {
            let shared = batch.streams.clone().filter(|_| is_extended);
            Ok(recogniser
                .forward(&shared.map_or_else(|| streams(windows, Inputs::Extended, device), Ok)?)?
                .exp()?)
        };
        let logits = self.network.forward(&batch, &mut Dropout::Off);
        [logits].into_iter().chain(self.recogniser.as_deref().map(recognise)).collect()
    }
}
