//! What each of the commands does with its routes.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use drivernet::Model;
use drivernet::learn::Schedule;
use drivernet::learn::metrics::Spread;
use drivernet::model::Bundle;
use drivernet::transitions::{
    self, Action, Corpus, Event, Measures, Predictor, Progress, Protocol, Recipe, Report, RouteFile, Sources,
    Split, SplitKind, Task, Transition, Trigger,
};
use serde_json::json;

use super::{DataArgs, TrainArgs};
use crate::options::Options;
use crate::output::{Output, list};
use crate::progress;

/// The routes, and what every command needs to go through them.
pub struct Job<'a> {
    pub files: &'a [RouteFile],
    pub report: Report<'a>,
    pub options: &'a Options,
}

impl Job<'_> {
    pub fn events(&self, output: &mut Output) -> Result<()> {
        let routes = transitions::for_each_route(self.files, self.report, |route| {
            let is_unrecorded = |&channel: &_| {
                route.channel(channel).is_none_or(|(_, values)| values.iter().all(|value| value.is_nan()))
            };
            let unrecorded = Trigger::CHANNELS.into_iter().filter(is_unrecorded);
            Ok((route.events(), unrecorded.collect::<Vec<_>>(), route.name.key))
        })?;
        let events =
            || routes.iter().flat_map(|(events, _, route)| events.iter().map(move |event| (route, event)));
        let by_system = |event: &Event| event.trigger == Some(Trigger::System);
        let doubtful = routes.iter().filter(|(events, ..)| events.iter().any(by_system));
        let unrecorded: BTreeSet<_> = doubtful.flat_map(|(_, unrecorded, _)| unrecorded).collect();
        if !unrecorded.is_empty() {
            progress::notice(&format!(
                "some routes do not record {}, so a trigger of `system` there may have been the driver",
                list(unrecorded)
            ));
        }
        events().try_for_each(|(route, event)| {
            output.record(&json!({ "route": route, "time_s": event.time_s, "event": event.transition, "trigger": event.trigger }))
        })?;
        if routes.is_empty() {
            return Ok(());
        }
        let rows = events().map(|(route, event)| {
            let trigger = event.trigger.map(|trigger| trigger.to_string()).unwrap_or_default();
            vec![route.clone(), format!("{:.3}", event.time_s), event.transition.to_string(), trigger]
        });
        output.table(&["route", "time_s", "event", "trigger"], rows)?;
        let [handovers, takeovers] = [Transition::Handover, Transition::Takeover]
            .map(|kind| events().filter(|(_, event)| event.transition == kind).count());
        output.text(&format!("\n{handovers} handovers and {takeovers} takeovers in {} routes", routes.len()))
    }

    pub fn samples(&self, protocol: Protocol, output: &mut Output) -> Result<()> {
        let routes = transitions::for_each_route(self.files, self.report, |route| {
            Ok((protocol.samples(&route), route.name.key))
        })?;
        for (route, sample) in
            routes.iter().flat_map(|(samples, route)| samples.iter().map(move |sample| (route, sample)))
        {
            let label = if protocol.task == Task::Action {
                json!(Action::ALL[sample.class])
            } else {
                json!(sample.class)
            };
            output.record(
                &json!({ "route": route, "end_s": sample.end_s, "label": label, "event_s": sample.event_s }),
            )?;
        }
        let names = if protocol.task == Task::Action {
            Action::ALL.map(|action| action.to_string()).into()
        } else {
            vec!["no event".to_owned(), protocol.task.to_string()]
        };
        let count = |class| {
            routes.iter().flat_map(|(samples, _)| samples).filter(|sample| sample.class == class).count()
        };
        output.table(
            &["label", "samples"],
            names.into_iter().enumerate().map(|(class, name)| vec![name, count(class).to_string()]),
        )
    }

    pub fn corpus(
        &self,
        data: &DataArgs,
        protocol: Protocol,
        streams: Vec<String>,
        unlabelled: bool,
    ) -> Result<Corpus> {
        let mut sources = Sources::new(data.cache.folder()?);
        if streams.iter().any(|name| name == Sources::CABIN) {
            let bundle = data.cabin_model.as_ref().map_or_else(Bundle::embedded, Bundle::open)?;
            sources.cabin_model = Some(Model::with_precision(
                bundle,
                &self.options.device()?,
                self.options.precision.unwrap_or_default(),
            )?);
        }
        sources.samples =
            data.samples.as_ref().map(|path| transitions::read_samples(path, protocol)).transpose()?;
        (sources.streams, sources.unlabelled) = (streams, unlabelled);
        let corpus = Corpus::build(self.files, protocol, &sources, self.report)?;
        if let Some(given) = &sources.samples {
            notice_absent(given.keys(), &corpus, "the sample table");
        }
        Ok(corpus)
    }

    pub fn train(&self, args: &TrainArgs) -> Result<()> {
        args.kind.window_s(args.window).map_err(|error| crate::bad_usage(&error.to_string()))?;
        let (path, split) = (self.options.bundle_path([])?, SplitSource::open(&args.split)?);
        let corpus = self.corpus(&args.data, args.protocol.protocol(), args.streams.clone(), false)?;
        let split = split.of(&corpus)?;
        if corpus.routes().all(|route| route.driver == route.key) {
            progress::notice(
                "these logs do not say who drives, so one driver may be on both sides of the split; put each driver's in a folder of their own",
            );
        }

        let mut runs = Vec::new();
        for &seed in &args.seeds {
            let schedule = Schedule {
                seed,
                epochs: args.epochs,
                batch_size: args.batch_size,
                rate: args.learning_rate,
                ..Recipe::default().schedule
            };
            let recipe = Recipe {
                kind: args.kind,
                width: args.width,
                window_s: args.window,
                schedule,
                device: self.options.device()?,
            };
            let predictor = recipe.train(&corpus, &split, self.report)?;
            if runs.is_empty() {
                predictor.save(path)?;
                progress::notice(&format!("wrote {}", path.display()));
            }
            runs.push(predictor.evaluate(&corpus, &split.test)?);
        }
        show(&runs, &mut Output::new(self.options.format, None))
    }

    fn predictor(&self) -> Result<Predictor> {
        let path = self.options.model.as_ref().ok_or_else(|| {
            crate::bad_usage("give a predictor from `drivernet transitions train`, with --model FILE")
        })?;
        Ok(Predictor::open(path, &self.options.device()?)?)
    }

    pub fn eval(&self, data: &DataArgs, split: Option<&Path>, output: &mut Output) -> Result<()> {
        let (predictor, split) = (self.predictor()?, split.map(Split::open).transpose()?);
        let corpus =
            self.corpus(data, predictor.protocol(), predictor.streams().map(str::to_owned).collect(), false)?;
        let keys = split.map_or_else(|| keys(&corpus), |split| split.test);
        match keys.intersection(predictor.fitted_on()).count() {
            0 => {}
            count => progress::notice(&format!("left out {count} routes that the predictor was fitted on")),
        }
        show(&[predictor.evaluate(&corpus, &keys)?], output)
    }

    pub fn predict(&self, data: &DataArgs, output: &mut Output) -> Result<()> {
        ensure!(
            data.samples.is_none(),
            crate::bad_usage("predict scores every half second, and takes no --samples")
        );
        let predictor = self.predictor()?;
        let corpus =
            self.corpus(data, predictor.protocol(), predictor.streams().map(str::to_owned).collect(), true)?;
        let mut rows = Vec::new();
        for key in keys(&corpus) {
            let predictions = predictor.predict(&corpus, &BTreeSet::from([key.clone()]));
            let Ok(predictions) = predictions.map_err(|error| (self.report)(Progress::BadRoute(error)))
            else {
                continue;
            };
            let mut last = None;
            for window in predictions {
                let (score, expects) = match predictor.protocol().task {
                    Task::Action => {
                        (window.probabilities[window.class()], Action::ALL[window.class()].to_string())
                    }
                    task => (
                        window.score(),
                        if window.score() >= predictor.threshold() {
                            task.to_string()
                        } else {
                            "none".into()
                        },
                    ),
                };
                output.record(&json!({ "route": key, "time_s": window.sample.end_s, "score": score, "prediction": expects }))?;
                if last.replace(expects.clone()).as_ref() != Some(&expects) {
                    rows.push(vec![
                        key.clone(),
                        format!("{:.1}", window.sample.end_s),
                        expects,
                        format!("{score:.2}"),
                    ]);
                }
            }
        }
        output.table(&["route", "from", "prediction", "score"], rows)
    }
}

/// What `--split` names. A file is read at once, so that a bad one is found before the routes are read.
pub enum SplitSource {
    Rule(SplitKind),
    File(Split),
}

impl SplitSource {
    pub fn open(name: &Path) -> Result<Self> {
        let kinds = [
            ("cross-driver", SplitKind::CrossDriver),
            ("cross-vehicle", SplitKind::CrossVehicle),
            ("temporal", SplitKind::Temporal),
            ("random", SplitKind::Random),
        ];
        Ok(match kinds.into_iter().find(|(own, _)| name == Path::new(own)) {
            Some((_, kind)) => Self::Rule(kind),
            None => Self::File(Split::open(name)?),
        })
    }

    pub fn of(self, corpus: &Corpus) -> Result<Split> {
        let split = match self {
            Self::Rule(kind) => Split::make(corpus.routes(), kind)?,
            Self::File(split) => split,
        };
        notice_absent(split.training.iter().chain(&split.validation).chain(&split.test), corpus, "the split");
        Ok(split)
    }
}

pub fn keys(corpus: &Corpus) -> BTreeSet<String> {
    corpus.routes().map(|route| route.key.clone()).collect()
}

fn notice_absent<'a>(named: impl Iterator<Item = &'a String>, corpus: &Corpus, source: &str) {
    let present = keys(corpus);
    let absent: Vec<_> = named.filter(|key| !present.contains(*key)).collect();
    if let Some(first) = absent.first() {
        progress::notice(&format!(
            "{} routes of {source} are not here, such as {first:?}; the figures are for the rest",
            absent.len()
        ));
    }
}

/// The mean over runs, with the deviation, and the first run's interval.
pub fn show(runs: &[Measures], output: &mut Output) -> Result<()> {
    let (mut record, mut rows) = (serde_json::Map::new(), Vec::new());
    for measure in &runs.first().context("give at least one seed")?.0 {
        let spread = Spread::of(runs.iter().filter_map(|run| run.get(&measure.name)));
        let deviation = spread.filter(|_| runs.len() > 1).map(|spread| spread.deviation);
        record.insert(measure.name.clone(), json!(spread.map(|spread| spread.mean)));
        record.extend(deviation.map(|deviation| (format!("{}_deviation", measure.name), json!(deviation))));
        record
            .extend(measure.interval.map(|interval| (format!("{}_interval", measure.name), json!(interval))));
        let [mean, deviation] = [spread.map(|spread| spread.mean), deviation]
            .map(|value| value.map(|value| format!("{value:.3}")).unwrap_or_default());
        rows.push(vec![
            measure.name.clone(),
            mean,
            deviation,
            measure.interval.map(|[low, high]| format!("{low:.3} to {high:.3}")).unwrap_or_default(),
        ]);
    }
    output.record(&record)?;
    output.table(&["figure", "value", "deviation over seeds", "95 % interval"], rows)
}
