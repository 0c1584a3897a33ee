//! The zero-shot baselines of BATON's Tables 6 and 14: asking a vision-language model about each sample.

mod draw;
mod question;
mod reply;
mod server;

use std::collections::BTreeSet;
use std::path::PathBuf;

use self::question::{FRAMES_BEFORE_S, Question};
pub use self::server::Server;
use super::corpus::Placed;
use super::footage::{Footage, MAX_AGE_S, ROUNDING_S};
use super::window::{Inputs, SHORT_S};
use super::{Corpus, Measure, Measures, Prediction, Progress, Report, Task, Video};
use crate::{Error, Result};

/// A draw says nothing of events or of hours, so of a transition's figures only these are given.
const FIGURES: [&str; 4] = ["sample_auprc", "sample_base_rate", "auroc", "macro_f1"];

/// What a model is shown, and of how many samples.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ZeroShot {
    /// Three frames of each of these.
    pub videos: Vec<Video>,
    /// Whether the signals that the protocol allows are given too, as text.
    pub with_signals: bool,
    /// The most samples to draw. `None` is BATON's 350 for actions and 300 otherwise.
    pub count: Option<usize>,
    /// Where replies are kept, so that nothing is asked twice.
    pub cache: PathBuf,
}

impl ZeroShot {
    /// Both videos, and no signals.
    pub fn new(cache: impl Into<PathBuf>) -> Self {
        Self { videos: Video::ALL.into(), with_signals: false, count: None, cache: cache.into() }
    }

    /// Sends a draw of these routes' samples to the server, and measures its replies. The draw is the
    /// same for every server and whatever is shown. After a failure, the same call carries on.
    pub fn evaluate(
        &self,
        corpus: &Corpus,
        keys: &BTreeSet<String>,
        server: &Server,
        report: Report,
    ) -> Result<Measures> {
        if self.videos.is_empty() && !self.with_signals {
            return Err(Error::Invalid("with no video and no signals, there is nothing to ask about".into()));
        }
        let task = corpus.protocol.task;
        let count = self.count.unwrap_or(if task == Task::Action { 350 } else { 300 });
        let drawn = draw::draw(corpus.samples(keys), task, count);
        let (mut predictions, mut unparsed, mut done) = (Vec::new(), 0u32, 0);
        for samples in drawn.chunk_by(|a, b| a.0 == b.0) {
            let route = &corpus.stored[samples[0].0].name;
            let questions = self.questions(corpus, samples, report).unwrap_or_else(|error| {
                report(Progress::BadRoute(error));
                Vec::new()
            });
            for (question, &(_, sample)) in questions.iter().zip(samples) {
                if let Some(question) = question {
                    let parsed = reply::parse(&server.ask(question, &self.cache, report)?, task);
                    unparsed += u32::from(parsed.is_none());
                    let probabilities = parsed.unwrap_or_else(|| reply::fallback(task));
                    predictions.push(Prediction { route, sample, probabilities });
                }
                done += 1;
                report(Progress::Asked { done, total: drawn.len() });
            }
        }

        let (asked, drawn) = (predictions.len(), drawn.len());
        if asked == 0 {
            return Err(Error::Invalid(format!(
                "{drawn} samples were drawn, and none has the frames to ask about"
            )));
        } else if asked < drawn {
            report(Progress::Notice(format!(
                "{} of the {drawn} samples lack frames, and are left out",
                drawn - asked
            )));
        }
        let Measures(mut measures) = Measures::of(&predictions, corpus.protocol, 0.5f32.next_up());
        measures.retain(|measure| task == Task::Action || FIGURES.contains(&measure.name.as_str()));
        let counts = [("unparsed_share", f64::from(unparsed) / asked as f64), ("samples", asked as f64)];
        measures.extend(counts.map(|(name, value)| Measure {
            name: name.into(),
            value: Some(value),
            interval: None,
        }));
        Ok(Measures(measures))
    }

    /// For some of one route's samples, in order of time. One that lacks a frame has none.
    fn questions(
        &self,
        corpus: &Corpus,
        samples: &[Placed],
        report: Report,
    ) -> Result<Vec<Option<Question>>> {
        let route = &corpus.stored[samples[0].0];
        // Samples may overlap, so their frames are put in order for one pass through each video.
        let mut frames: Vec<_> = (samples.iter().enumerate())
            .flat_map(|(index, (_, sample))| {
                FRAMES_BEFORE_S.map(|before| (sample.end_s - before - route.start_s, index))
            })
            .collect();
        frames.sort_by(|a, b| a.0.total_cmp(&b.0));

        let mut questions = vec![Some(Question::default()); samples.len()];
        for video in Video::in_order(self.videos.iter().copied()) {
            let times: Vec<_> = frames.iter().map(|&(time_s, _)| time_s).collect();
            let is_wanted = move |time_s: f64| {
                let next = times.get(times.partition_point(|&wanted| wanted + ROUNDING_S < time_s));
                next.is_some_and(|wanted| wanted - time_s <= MAX_AGE_S)
            };
            let Some(mut footage) = Footage::open(video, &route.file, is_wanted, report)? else {
                return Ok(vec![None; samples.len()]);
            };
            questions.iter_mut().flatten().for_each(|question| question.introduce(video));
            for &(time_s, index) in &frames {
                match (footage.at(time_s)?, &mut questions[index]) {
                    (Some(picture), Some(question)) => question.show(&picture)?,
                    (_, question) => *question = None,
                }
            }
        }
        let inputs = Inputs {
            channels: route.channels.iter().copied().collect(),
            streams: Vec::new(),
            window_s: SHORT_S,
        };
        for (question, &sample) in questions.iter_mut().zip(samples) {
            let Some(question) = question else { continue };
            if self.with_signals && !inputs.channels.is_empty() {
                question.list(&inputs.channels, &corpus.window(sample, &inputs)?.0[0]);
            }
            question.pose(corpus.protocol);
        }
        Ok(questions)
    }
}
