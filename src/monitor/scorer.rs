//! From a window to Driver-Net's score, and the driver's activity.

use crate::activity::{Activity, LightRecogniser};
use crate::driver::Inference;
use crate::kernels::computing_on;
use crate::model::Role;
use crate::nn::{Dropout, download};
use crate::readiness::{DriverNet, Inputs};
use crate::window::{Window, batch, streams};
use crate::{Model, Result, Tensor};

/// Fails if the model was not trained for the window's cameras.
pub(crate) fn score(model: &Model, window: &Window) -> Result<Inference> {
    let (network, calibration) = model.scorer(window.tracks.views())?;
    let outputs =
        download(&computing_on(model.device(), || outputs(model, network, std::slice::from_ref(window)))?)?;
    // One camera seldom shows a hand on the wheel, so a bundle may ask less of it.
    let lone = model.bundle().network(Role::Readiness).filter(|_| window.tracks.views().count() == 1);
    let lone_logit = lone.and_then(|network| network.thresholds.get("lone_camera_logit")).unwrap_or(&0.0);
    Ok(Inference {
        score: Some(calibration.probability(outputs[0][1] - outputs[0][0] + lone_logit)),
        activity: outputs.get(1).and_then(|scores| Activity::likely(scores)),
    })
}

/// Driver-Net's logits, and then each activity's score if there is a recogniser.
fn outputs(model: &Model, network: &DriverNet, windows: &[Window]) -> Result<Vec<Tensor>> {
    let (variant, device) = (network.variant(), model.device());
    let batch = batch(windows, variant, device)?;
    let is_extended = variant.features().is_some_and(|features| features.inputs == Inputs::Extended);
    let recognise = |recogniser: &LightRecogniser| -> Result<Tensor> {
        let shared = batch.streams.clone().filter(|_| is_extended);
        Ok(recogniser
            .forward(&shared.map_or_else(|| streams(windows, Inputs::Extended, device), Ok)?)?
            .exp()?)
    };
    let logits = network.forward(&batch, &mut Dropout::Off);
    [logits].into_iter().chain(model.network(Role::Activity).map(recognise)).collect()
}
