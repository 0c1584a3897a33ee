//! `drivernet bench --profile`

use std::time::Instant;

use anyhow::Result;
use drivernet::kernels::{Cost, KernelCall, on_workers, peak_operations, profile};
use serde_json::json;

use super::Work;
use crate::output::Output;

/// Each kernel call of the run that was quickest.
pub fn show(case: &str, work: &mut Work, runs: usize, output: &mut Output) -> Result<()> {
    let run = |_| {
        let start = Instant::now();
        let (result, profile) = profile(&mut *work);
        result.map(|_| (start.elapsed(), profile.calls))
    };
    let (runs, peak) =
        on_workers(|| ((0..runs).map(run).collect::<drivernet::Result<Vec<_>>>(), peak_operations() / 1e9));
    let (total, mut calls) = runs?.into_iter().min_by_key(|&(total, _)| total).unwrap_or_default();
    let time = total.saturating_sub(calls.iter().map(|call| call.time).sum());
    calls.push(KernelCall { name: "everything else".into(), operations: 0, time });

    let mut rows = Vec::new();
    for KernelCall { name, operations, time } in calls {
        let (ms, rate) = (time.as_secs_f64() * 1e3, operations as f64 / time.as_nanos().max(1) as f64);
        output
            .record(&json!({ "case": case, "layer": name, "ms": ms, "gflops": rate, "peak_gflops": peak }))?;
        rows.push(vec![
            name,
            format!("{ms:.3}"),
            format!("{rate:.0}"),
            format!("{:.0} %", 100.0 * rate / peak),
        ]);
    }
    output.text(&format!(
        "{case}: {total:.2?} at best; this machine's peak is {peak:.0} GFLOP/s, which Winograd can pass\n"
    ))?;
    output.table(&["layer", "ms", "GFLOP/s", "of peak"], rows)
}

/// Two seconds of ticks have every slow cue's turn, in each combination.
const COUNTED_RUNS: usize = 20;

/// The median and the most of what a run asks of a GPU, after one that may set things up.
pub(super) fn costs(work: &mut Work) -> drivernet::Result<[(Cost, usize, usize); Cost::ALL.len()]> {
    work()?;
    let run = |_| {
        let (result, profile) = profile(&mut *work);
        result.map(|_| profile.costs)
    };
    let runs = (0..COUNTED_RUNS).map(run).collect::<drivernet::Result<Vec<_>>>()?;
    Ok(Cost::ALL.map(|cost| {
        let mut counts = Vec::from_iter(runs.iter().map(|costs| costs[cost as usize]));
        counts.sort_unstable();
        (cost, counts[COUNTED_RUNS / 2], counts[COUNTED_RUNS - 1])
    }))
}

pub fn show_costs(case: &str, work: &mut Work, output: &mut Output) -> Result<()> {
    let mut rows = Vec::new();
    for (cost, median, most) in costs(work)? {
        let name = json!(cost);
        output.record(&json!({ "case": case, "count": name, "median": median, "most": most }))?;
        rows.push(vec![
            name.as_str().unwrap_or_default().replace('_', " "),
            median.to_string(),
            most.to_string(),
        ]);
    }
    output.text(&format!(
        "{case}, over {COUNTED_RUNS} runs. Candle's own ops are not counted; a replay has none\n"
    ))?;
    output.table(&["count", "median", "most"], rows)
}
