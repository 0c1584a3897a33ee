//! Tables that depend only on sizes, kept on their device so that each is sent there once.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use candle_core::{Device, Result, Tensor};

use super::gpu;

/// Past either of these the oldest go. The embedded bundle needs a fraction of them.
const MAX_TABLES: usize = 1024;
const MAX_VALUES: usize = 64 << 20;

static TABLES: Mutex<VecDeque<(Vec<usize>, Tensor)>> = Mutex::new(VecDeque::new());

/// The table for `sizes`, which `make` gives on the CPU. Each kind has its own number of sizes.
pub(super) fn constant(
    sizes: &[usize],
    device: &Device,
    make: impl FnOnce() -> Result<Tensor>,
) -> Result<Tensor> {
    let tables = || TABLES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, table)) =
        tables().iter().find(|(key, table)| key == sizes && table.device().same_device(device))
    {
        return Ok(table.clone());
    }
    let table = gpu::exclusively(device, || {
        // A thread with a stream of its own may be the next to read it.
        make()?.to_device(device).and_then(|table| device.synchronize().map(|()| table))
    })?;

    let mut tables = tables();
    tables.push_back((sizes.to_vec(), table.clone()));
    while tables.len() > MAX_TABLES
        || tables.iter().map(|(_, table)| table.elem_count()).sum::<usize>() > MAX_VALUES
    {
        tables.pop_front();
    }
    Ok(table)
}
