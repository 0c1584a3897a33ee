//! Fitting the three classifiers as linear layers on a trained encoder, which stays as it is.

use std::collections::BTreeMap;

use candle_core::{DType, Device, Tensor};

use super::Lesson;
use super::ridge::Ridge;
use crate::Result;
use crate::activity::{Feed, Stage, summary};
use crate::checkpoint::Tensors;
use crate::encoder::ResNet3d;
use crate::learn::fit_calibration;
use crate::learn::splits::Member;
use crate::train::{Activities, Spool};

/// From a ridge regression's outputs to logits, before calibration.
const GAIN: f32 = 8.0;

/// The summary of each moment's feeds, kept on disk.
struct Summaries {
    spool: Spool,
    /// For each member's index, where each feed's is in the spool.
    starts: BTreeMap<usize, [u64; 2]>,
    width: usize,
}

impl Summaries {
    fn extract(data: &Activities, encoder: &ResNet3d, members: &[Member]) -> Result<Self> {
        let spool = Spool::new(&data.settings.cache)?;
        let store = |frames: Vec<Tensor>| {
            let values = summary::of(encoder, &Tensor::cat(&frames, 1)?)?.get(0)?.to_vec1::<f32>()?;
            spool.append(&values.into_iter().flat_map(f32::to_ne_bytes).collect::<Vec<_>>())
        };
        let (clip, prepare) = ((Feed::FRAMES, summary::RATE), |picture: &_| encoder.prepare(picture));
        let starts =
            data.feeds().map(members, clip, prepare, |[head, hands]| Ok([store(head)?, store(hands)?]))?;
        let starts = members.iter().map(|member| member.index).zip(starts).collect();
        Ok(Self { spool, starts, width: summary::width(encoder.config()) })
    }

    /// What a stage reads of some members, `(B, features)`.
    fn rows(&self, members: &[Member], stage: Stage) -> Result<Tensor> {
        let (feeds, mut bytes) = (summary::feeds(stage), Vec::new());
        for (member, &feed) in members.iter().flat_map(|member| feeds.iter().map(move |feed| (member, feed)))
        {
            bytes.append(&mut self.spool.read(self.starts[&member.index][feed as usize], 4 * self.width)?);
        }
        Ok(Tensor::from_raw_buffer(
            &bytes,
            DType::F32,
            &[members.len(), feeds.len() * self.width],
            &Device::Cpu,
        )?)
    }
}

/// Each lesson's second side says how sure its classifier may be, and then it is learnt from too.
pub(super) fn train(
    data: &Activities,
    encoder: &ResNet3d,
    members: &[Member],
    lessons: &[Lesson],
) -> Result<Tensors> {
    let (summaries, mut tensors) = (Summaries::extract(data, encoder, members)?, Tensors::new());
    for Lesson { stage, sides, class_weights } in lessons {
        let rows = |members: &[Member]| summaries.rows(members, *stage);
        let (first, mut margins) = (Ridge::fit(&sides[0], class_weights, rows)?, Vec::new());
        for member in &sides[1] {
            let mut outputs = first.forward(&rows(&[*member])?)?.get(0)?.to_vec1::<f32>()?;
            let own = outputs.swap_remove(member.class);
            let margin = GAIN * (own - outputs.into_iter().fold(f32::MIN, f32::max));
            margins.extend([(margin, true), (-margin, false)]);
        }
        let (log_odds, truths): (Vec<_>, Vec<_>) = margins.into_iter().unzip();
        let gain = f64::from(GAIN * fit_calibration(&log_odds, &truths));
        let Ridge { weight, bias } = Ridge::fit(&sides.concat(), class_weights, rows)?;
        tensors.extend([
            (format!("{stage}.weight"), (weight * gain)?),
            (format!("{stage}.bias"), (bias * gain)?),
        ]);
    }
    Ok(tensors)
}
