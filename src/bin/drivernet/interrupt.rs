//! Ctrl-C and SIGTERM, for commands that have something to finish first.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use anyhow::{Result, ensure};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

static HAS_COME: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on the first signal only makes [`check`] fail. A second one ends the program.
pub fn defer() -> Result<()> {
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, HAS_COME.clone())?;
        flag::register(signal, HAS_COME.clone())?;
    }
    Ok(())
}

pub fn check() -> Result<()> {
    ensure!(!HAS_COME.load(Ordering::Relaxed), "it was interrupted, so the results stop where it had got to");
    Ok(())
}
