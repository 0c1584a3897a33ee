//! `drivernet ablate`

use std::path::PathBuf;

use anyhow::{Context, Result};
use drivernet::train::{AblationRow, Plan, Session};
use serde_json::json;

use crate::data::{DataArgs, ScheduleArgs};
use crate::options::Options;
use crate::output::{Format, Output, thousands};
use crate::progress;

const TITLES: [(&str, &str); 5] = [
    ("I", "Table I: the Context Block alone, by aggregation"),
    ("II", "Table II: the Feature Block alone, by feature set"),
    ("III", "Table III: fusions of blocks that were trained alone"),
    ("IV", "Table IV: the two regimes"),
    ("extra", "The model itself, fine-tuned"),
];

/// Writes the paper's Tables I to IV for your own data
///
/// Every variant starts from random weights, reads the paper's inputs, gets the same folds, and is
/// scored without guards. The table format is Markdown.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: DataArgs,
    /// The number of folds
    #[arg(long, value_name = "K", default_value_t = 5, value_parser = clap::value_parser!(u16).range(2..))]
    folds: u16,
    /// Also write tables.md and tables.csv into this folder
    #[arg(long, value_name = "DIR")]
    tables: Option<PathBuf>,
    #[command(flatten)]
    schedule: ScheduleArgs,
}

pub fn run(args: &Args, options: &Options) -> Result<()> {
    let manifest = args.data.manifest()?;
    let mut outputs = vec![options.results(args.data.inputs(&manifest))?];
    if let Some(folder) = &args.tables {
        for (format, name) in [(Format::Table, "tables.md"), (Format::Csv, "tables.csv")] {
            options.files.will_write("--tables", &folder.join(name))?;
            outputs.push(Output::new(format, Some(folder.join(name))));
        }
        std::fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
    }
    let (model, report) = (options.model()?, progress::training(false));
    let plan = Plan { folds: args.folds.into(), ..args.schedule.plan(false) };
    plan.check(&model, &manifest)?;

    let data = args.data.extract(&manifest, &model, &report)?;
    let rows = Session::new(&model, &data, plan, &report).ablate()?;
    // Hours of work must not be lost to one output that fails.
    let results: Vec<_> = outputs.iter_mut().map(|output| write(&rows, args.folds, output)).collect();
    results.into_iter().collect()
}

fn write(rows: &[AblationRow], folds: u16, output: &mut Output) -> Result<()> {
    for row in rows {
        let [accuracy, precision, recall] = row
            .measures
            .map(|measure| (measure.map(|spread| spread.mean), measure.map(|spread| spread.deviation)));
        output.record(&json!({
            "table": row.table, "name": row.variant.to_string(), "regime": row.regime.to_string(), "parameters": row.parameters,
            "accuracy": accuracy.0, "accuracy_deviation": accuracy.1, "precision": precision.0, "precision_deviation": precision.1,
            "recall": recall.0, "recall_deviation": recall.1, "latency_ms": row.latency_ms,
        }))?;
    }
    output.text(&format!(
        "Mean and standard deviation over {folds} folds, without guards. Latency is for scoring one window."
    ))?;
    for (table, title) in TITLES.into_iter().filter(|(table, _)| rows.iter().any(|row| row.table == *table)) {
        output.text(&format!("\n## {title}\n"))?;
        let cells = |row: &AblationRow| {
            let measures = row.measures.map(|measure| {
                measure.map_or("-".into(), |spread| {
                    format!("{:.1} ± {:.1}", 100.0 * spread.mean, 100.0 * spread.deviation)
                })
            });
            [
                &[row.variant.to_string(), row.regime.to_string(), thousands(row.parameters)][..],
                &measures,
                &[format!("{:.2} ms", row.latency_ms)],
            ]
            .concat()
        };
        let header = ["variant", "regime", "parameters", "accuracy %", "precision %", "recall %", "latency"];
        output.table(&header, rows.iter().filter(|row| row.table == table).map(cells))?;
    }
    Ok(())
}
