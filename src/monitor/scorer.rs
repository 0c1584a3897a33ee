//! From a window to Driver-Net's score, and the driver's activity.

use crate::activity::{Activity, LightRecogniser};
use crate::compute::batches::Pass;
use crate::driver::Inference;
use crate::model::Role;
use crate::nn::Dropout;
use crate::readiness::{Batch, DriverNet, Inputs};
use crate::window::{Window, batch, streams};
use crate::{Device, Model, Result, Tensor};

/// Fails if the model was not trained for the window's cameras.
pub(crate) fn score(model: &Model, window: &Window) -> Result<Inference> {
    let (network, calibration) = model.scorer(window.tracks.views())?;
    let (windows, variant) = (std::slice::from_ref(window), network.variant());
    let own = &batch(windows, variant, &Device::Cpu)?;
    let inputs = || Ok(own.encodings.iter().chain(own.streams.iter().flatten()).cloned().collect());
    let mut passes = vec![Pass::new(network, logits, vec![Box::new(inputs)])];
    if let Some(recogniser) = model.network::<LightRecogniser>(Role::Activity) {
        let is_extended = variant.features().is_some_and(|features| features.inputs == Inputs::Extended);
        let inputs = move || {
            let shared = own.streams.clone().filter(|_| is_extended);
            Ok(LightRecogniser::inputs(
                &shared.map_or_else(|| streams(windows, Inputs::Extended, &Device::Cpu), Ok)?,
            )?
            .into())
        };
        let stages = |recogniser: &LightRecogniser, x: &[Tensor]| {
            Ok(recogniser.logits(&[x[0].clone(), x[1].clone()])?.into())
        };
        passes.push(Pass::new(recogniser, stages, vec![Box::new(inputs)]));
    }
    let maps = model.batcher().run(&passes)?;

    // One camera seldom shows a hand on the wheel, so a bundle may ask less of it.
    let lone = model.bundle().network(Role::Readiness).filter(|_| window.tracks.views().count() == 1);
    let lone_logit = lone.and_then(|network| network.thresholds.get("lone_camera_logit")).unwrap_or(&0.0);
    let scores =
        maps.get(1).map(|stages| LightRecogniser::scores([0, 1, 2].map(|stage| &*stages[stage].values)));
    let logits = &maps[0][0].values;
    Ok(Inference {
        score: Some(calibration.probability(logits[1] - logits[0] + lone_logit)),
        activity: scores.transpose()?.and_then(|scores| Activity::likely(&scores)),
    })
}

/// The `inputs` are any encodings, and then any streams.
fn logits(network: &DriverNet, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
    let encodings = network.variant().aggregation().map(|_| inputs[0].clone());
    Ok(vec![network.forward(&Batch { encodings, streams: inputs.last_chunk().cloned() }, &mut Dropout::Off)?])
}
