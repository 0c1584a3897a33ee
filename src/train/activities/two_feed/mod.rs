//! Fitting and measuring the two-feed recogniser.

mod moments;
mod on_encoder;
mod published;
mod ridge;

use std::collections::BTreeSet;

use candle_core::Tensor;

use super::Activities;
use crate::activity::{Activity, Feed, Stage, TwoFeed};
use crate::encoder::ResNet3dConfig;
use crate::learn::balanced_weights;
use crate::learn::splits::{Member, class_count};
use crate::model::{Architecture, Bundle, Network, Role};
use crate::train::{Plan, Progress, Regime};
use crate::{Error, Result};

const PAPER_WIDTH: usize = 64;

/// What one of the three classifiers has to learn.
struct Lesson {
    stage: Stage,
    /// The moments to learn from and those to stop by, with the stage's own classes.
    sides: [Vec<Member>; 2],
    class_weights: Vec<f32>,
}

impl Lesson {
    fn new(stage: Stage, sides: [&[Member]; 2], plan: &Plan) -> Result<Self> {
        let own =
            |member: &Member| Some(Member { class: stage.class_of(Activity::ALL[member.class])?, ..*member });
        let sides = sides.map(|side| side.iter().filter_map(own).collect::<Vec<_>>());
        if class_count(&sides[0]) < 2 || sides[1].is_empty() {
            return Err(Error::Invalid(format!(
                "the {stage} classifier needs moments of two of its activities to learn from, and some to stop by"
            )));
        }
        let classes = stage.classes(Activity::IN_PAPER);
        let labels = sides[0].iter().filter(|_| plan.class_weights).map(|member| member.class);
        Ok(Self { stage, class_weights: balanced_weights(labels.chain(0..classes), classes), sides })
    }
}

/// `sides` are the moments to learn from, and those to stop by; `clips` and `origin` are recorded.
pub(super) fn train(
    data: &Activities,
    width: usize,
    sides: [&[Member]; 2],
    plan: &Plan,
    (clips, origin): (BTreeSet<String>, &str),
) -> Result<Network> {
    let lessons =
        Stage::ALL.into_iter().map(|stage| Lesson::new(stage, sides, plan)).collect::<Result<Vec<_>>>()?;
    let members = sides.concat();
    let encoder = data.model.bundle().network(Role::Encoder).zip(data.model.encoder());
    let Some((stored, encoder)) = encoder.filter(|_| plan.regime == Regime::FineTune && width == PAPER_WIDTH)
    else {
        let config = ResNet3dConfig::r3d_18(0).narrowed(width);
        let tensors = published::train(data, &config, &members, &lessons, plan)?;
        return Network::new(Architecture::TwoFeed(config, clips), &tensors, origin);
    };
    (data.report)(Progress::Notice(
        "starting from the model's encoder, which needs no epochs; `--regime together` trains the paper's \
         networks from random weights"
            .into(),
    ));
    let mut tensors = on_encoder::train(data, encoder, &members, &lessons)?;
    tensors.extend(
        stored.tensors.iter().map(|(name, tensor)| (format!("{}.{name}", TwoFeed::ENCODER), tensor.clone())),
    );
    let origin = format!("{origin}, on the encoder {}", stored.origin);
    let mut network =
        Network::new(Architecture::TwoFeed(encoder.config().clone(), clips), &tensors, &origin)?;
    network.licence.clone_from(&stored.licence);
    Ok(network)
}

pub(super) fn scores(data: &Activities, bundle: &Bundle, members: &[Member]) -> Result<Vec<Vec<f32>>> {
    let network = TwoFeed::with_precision(bundle, data.model.device(), data.model.precision())?;
    let score = |[head, hands]: [Vec<Tensor>; 2]| {
        Ok(network.scores(&Tensor::cat(&head, 1)?, &Tensor::cat(&hands, 1)?)?.get(0)?.to_vec1()?)
    };
    data.feeds().map(members, (Feed::FRAMES, network.rate()), |picture| network.prepare(picture), score)
}
