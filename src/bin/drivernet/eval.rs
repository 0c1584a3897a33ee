//! `drivernet eval`

use anyhow::Result;
use drivernet::State;
use drivernet::train::{Activities, Evaluation, Figure, evaluate_with};
use serde_json::{Map, Value, json};

use crate::activities::RecogniserName;
use crate::data::DataArgs;
use crate::options::Options;
use crate::output::{Format, Output, list};
use crate::progress;

const LABELS: [State; 2] = [State::Ready, State::NotReady];
const STATES: [State; 3] = [State::Ready, State::NotReady, State::Unknown];
/// More drivers than this are listed only for programs.
const MAX_DRIVERS_SHOWN: usize = 100;

/// Measures the model on labelled recordings
///
/// Recordings that the model was fitted on are left out. `unknown` counts as not ready.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: DataArgs,
    /// List each window's label and decision instead of the summary
    #[arg(long)]
    windows: bool,
    /// Measure a recogniser of activities instead, on the manifest's `activity` column
    #[arg(long, value_name = "RECOGNISER", conflicts_with = "windows")]
    activities: Option<RecogniserName>,
}

pub fn run(args: &Args, options: &Options) -> Result<()> {
    let manifest = args.data.manifest_for(args.activities)?;
    let mut output = options.results(args.data.inputs(&manifest))?;
    let model = options.model()?;
    if let Some(name) = args.activities {
        let report = progress::training(false);
        let data =
            Activities::extract(&manifest, &model, name.recogniser(0), &args.data.settings()?, &report)?;
        return crate::activities::summary(&data.evaluate()?, &mut output);
    }
    manifest.check_scorer(&model)?;
    let evaluation = evaluate_with(
        &model,
        &args.data.extract(&manifest, &model, &progress::training(false))?,
        options.config()?,
    )?;
    if args.windows { windows(&evaluation, &mut output) } else { summary(&evaluation, &mut output) }
}

fn note_left_out(evaluation: &Evaluation) {
    if evaluation.left_out > 0 {
        progress::notice(&format!(
            "{} windows are left out, because the model was fitted on their recordings",
            evaluation.left_out
        ));
    }
}

fn windows(evaluation: &Evaluation, output: &mut Output) -> Result<()> {
    note_left_out(evaluation);
    evaluation.outcomes.iter().try_for_each(|outcome| output.record(outcome))?;
    let rows = evaluation.outcomes.iter().map(|outcome| {
        let decision = &outcome.decision;
        let readiness = share(decision.readiness.map(f64::from));
        vec![
            outcome.line.to_string(),
            outcome.driver.clone(),
            outcome.label.to_string(),
            decision.state.to_string(),
            readiness,
            list(&decision.reasons),
        ]
    });
    output.table(&["line", "driver", "label", "state", "readiness", "reasons"], rows)
}

fn share(value: Option<f64>) -> String {
    value.map_or("-".into(), |value| format!("{value:.3}"))
}

fn record(driver: Option<&str>, evaluation: &Evaluation, figures: &[(&str, Figure)]) -> Map<String, Value> {
    let mut fields = Map::from_iter([
        ("driver".into(), json!(driver)),
        ("windows".into(), json!(evaluation.outcomes.len())),
    ]);
    fields.insert("left_out".into(), json!(evaluation.left_out));
    for (name, Figure { value, interval }) in figures {
        let [low, high] = [0, 1].map(|end| json!(interval.map(|ends| ends[end])));
        fields.extend([
            (name.to_string(), json!(value)),
            (format!("{name}_low"), low),
            (format!("{name}_high"), high),
        ]);
    }
    for label in LABELS {
        fields.extend(
            STATES.map(|state| (format!("{label}_called_{state}"), json!(evaluation.count(label, state)))),
        );
    }
    fields
}

/// As JSON it is one line, with the drivers inside it; as CSV a row for all and one for each driver.
pub fn summary(evaluation: &Evaluation, output: &mut Output) -> Result<()> {
    note_left_out(evaluation);
    let figures = evaluation.figures();
    let drivers: Vec<_> =
        evaluation.by_driver().into_iter().map(|(driver, own)| (driver, own.figures(), own)).collect();
    let mut whole = record(None, evaluation, &figures);
    let mut each = drivers.iter().map(|(driver, figures, own)| record(Some(driver), own, figures));
    if output.format == Format::Jsonl {
        whole.insert("drivers".into(), each.by_ref().collect());
    }
    [whole].into_iter().chain(each).try_for_each(|record| output.record(&record))?;

    output.text(&format!(
        "{} windows of {} drivers; false_ready is the share of not-ready windows called ready\n",
        evaluation.outcomes.len(),
        drivers.len()
    ))?;
    let interval =
        |figure: &Figure| figure.interval.map_or("-".into(), |[low, high]| format!("{low:.3} to {high:.3}"));
    output.table(
        &["measure", "value", "95 % interval"],
        figures.iter().map(|(name, figure)| vec![name.to_string(), share(figure.value), interval(figure)]),
    )?;
    output.text("")?;
    let counts = |label: State| {
        [label.to_string()]
            .into_iter()
            .chain(STATES.map(|state| evaluation.count(label, state).to_string()))
            .collect()
    };
    output.table(&["label", "called ready", "called not_ready", "unknown"], LABELS.map(counts))?;
    if drivers.len() > MAX_DRIVERS_SHOWN {
        return output.text("\n--format csv lists each driver");
    }
    output.text("")?;
    let header: Vec<_> =
        ["driver", "windows"].into_iter().chain(figures.iter().map(|&(name, _)| name)).collect();
    let rows = drivers.iter().map(|(driver, figures, own)| {
        [driver.to_string(), own.outcomes.len().to_string()]
            .into_iter()
            .chain(figures.iter().map(|(_, figure)| share(figure.value)))
            .collect()
    });
    output.table(&header, rows)
}
