//! `drivernet bench --profile`

use std::time::Instant;

use anyhow::Result;
use drivernet::kernels::{KernelCall, on_workers, peak_operations, profile};
use serde_json::json;

use super::Work;
use crate::output::Output;

/// Each kernel call of the run that was quickest.
pub fn show(case: &str, work: &mut Work, runs: usize, output: &mut Output) -> Result<()> {
    let run = |_| {
        let start = Instant::now();
        let (result, calls) = profile(&mut *work);
        result.map(|_| (start.elapsed(), calls))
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
