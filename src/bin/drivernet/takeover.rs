//! `drivernet takeover`

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use drivernet::activity::Activity;
use drivernet::learn::metrics::Spread;
use drivernet::takeover::{self, Takeover, Thresholds, Timeline};
use serde_json::{Value, json};

use crate::options::Options;
use crate::output::Output;

/// Driver-Net's label is the driver's state this long after a request.
const LATER_S: f64 = 2.0;

/// Times each take-over in a vehicle's log
///
/// It gives the time to hands on the wheel, the greatest lateral error, and the time until the car
/// is back in its lane; then their means by activity, mode and haptic level.
#[derive(clap::Args)]
pub struct Args {
    /// A CSV with time_s, request, driver_torque and lateral_error_m, and optionally activity and
    /// haptic_level
    #[arg(value_name = "LOG.csv")]
    log: PathBuf,
    /// The torque that counts as a grip, in the log's unit [default: twice the noise before each request]
    #[arg(long, value_name = "TORQUE")]
    torque_threshold: Option<f64>,
    /// The lateral error that keeps the car in its lane
    #[arg(long, value_name = "METRES", default_value_t = Thresholds::default().safe_m)]
    safe_distance: f64,
    /// What `drivernet run` wrote as jsonl or csv, to add its decisions at each request and 2 s later
    #[arg(long, value_name = "FILE")]
    decisions: Option<PathBuf>,
    /// The log's time at which the decisions' clock is 0
    #[arg(
        long,
        value_name = "SECONDS",
        default_value_t = 0.0,
        requires = "decisions",
        allow_negative_numbers = true
    )]
    decisions_start: f64,
    /// For programs, write the means and deviations in place of the requests
    #[arg(long)]
    summary: bool,
}

pub fn run(args: &Args, options: &Options) -> Result<()> {
    let thresholds = Thresholds { torque: args.torque_threshold, safe_m: args.safe_distance };
    ensure!(
        thresholds.safe_m > 0.0 && thresholds.torque.is_none_or(|torque| torque > 0.0),
        crate::bad_usage("a threshold must be over 0")
    );
    let mut output = options.results([&args.log].into_iter().chain(&args.decisions))?;
    let ((readings, mut requests), timeline) =
        (takeover::read_log(&args.log)?, args.decisions.as_ref().map(Timeline::open).transpose()?);
    let observed = |time_s: f64| timeline.as_ref()?.at(time_s - args.decisions_start);
    for request in &mut requests {
        request.activity = request.activity.take().or_else(|| observed(request.time_s)?.activity.clone());
    }

    let (takeovers, mut rows) = (takeover::measure(&readings, &requests, thresholds), Vec::new());
    let moments = || [("at_request", 0.0), ("2_s_later", LATER_S)].into_iter().filter(|_| timeline.is_some());
    for takeover in takeovers.iter().filter(|_| !args.summary) {
        let (mut record, missing) =
            (serde_json::to_value(takeover)?, if takeover.responded { "never" } else { "no response" });
        let mut row = vec![format!("{:.2}", takeover.request_s)];
        row.extend(
            measures(takeover).map(|value| value.map_or(missing.into(), |value| format!("{value:.2}"))),
        );
        row.extend([&takeover.activity, &takeover.haptic_level].map(|text| text.clone().unwrap_or_default()));
        for (name, after) in moments() {
            let seen = json!(observed(takeover.request_s + after));
            ["state", "readiness", "activity"]
                .into_iter()
                .for_each(|field| record[format!("{field}_{name}")] = seen[field].clone());
            row.push(crate::output::list(
                [&seen["state"], &seen["activity"]].into_iter().filter_map(Value::as_str),
            ));
        }
        output.record(&record)?;
        rows.push(row);
    }
    if !args.summary {
        let header = ["request_s", "hands_on_s", "max_lateral_error_m", "safe_s", "activity", "haptic_level"];
        output.table(&header.into_iter().chain(moments().map(|(name, _)| name)).collect::<Vec<_>>(), rows)?;
        output.text("")?;
    }
    summary(&takeovers, args.summary, &mut output)
}

fn measures(takeover: &Takeover) -> [Option<f64>; 3] {
    [takeover.hands_on_s, takeover.max_lateral_error_m, takeover.safe_s]
}

/// The paper's Tables 3 and 4. A driver who never responded is counted, but is in no mean.
fn summary(takeovers: &[Takeover], for_programs: bool, output: &mut Output) -> Result<()> {
    let names = ["hands_on_s", "max_lateral_error_m", "safe_s"];
    let mut groups = BTreeMap::<_, Vec<&Takeover>>::new();
    for takeover in takeovers {
        let activity = takeover
            .activity
            .as_ref()
            .map(|name| name.parse::<Activity>().map_or(name.to_lowercase(), |known| known.to_string()));
        let keys = [
            ("all", Some(String::new())),
            ("activity", activity),
            ("mode", takeover.mode.map(|mode| mode.to_string())),
            ("haptic_level", takeover.haptic_level.clone()),
        ];
        for (order, (by, group)) in keys.into_iter().enumerate() {
            group.into_iter().for_each(|group| groups.entry((order, by, group)).or_default().push(takeover));
        }
    }
    let mut rows = Vec::new();
    for ((_, by, group), own) in groups {
        let silent = own.iter().filter(|takeover| !takeover.responded).count();
        let mut record = json!({ "by": by, "group": group, "requests": own.len(), "no_response": silent });
        let mut row = vec![by.to_owned(), group, own.len().to_string(), silent.to_string()];
        for (index, name) in names.into_iter().enumerate() {
            let spread = Spread::of(
                own.iter()
                    .filter(|takeover| takeover.responded)
                    .filter_map(|takeover| measures(takeover)[index]),
            );
            record[name] = json!(spread.map(|spread| spread.mean));
            record[format!("{name}_deviation")] = json!(spread.map(|spread| spread.deviation));
            row.push(
                spread.map_or("-".into(), |Spread { mean, deviation }| format!("{mean:.2} ± {deviation:.2}")),
            );
        }
        for_programs.then(|| output.record(&record)).transpose()?;
        rows.push(row);
    }
    output
        .table(&["by", "group", "requests", "no response"].into_iter().chain(names).collect::<Vec<_>>(), rows)
}
