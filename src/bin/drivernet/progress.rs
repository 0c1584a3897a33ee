//! Progress, notices and errors, on standard error.

use std::io::Write;
use std::sync::LazyLock;

use drivernet::train::Progress;
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::output::printable;

/// Bars are drawn only on a terminal.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Takes the bars off the terminal while something else is written.
pub fn suspended<T>(write: impl FnOnce() -> T) -> T {
    BARS.suspend(write)
}

pub fn notice(text: &str) {
    let lines: Vec<_> = text.lines().map(printable).collect();
    // With standard error closed there is nobody left to tell.
    suspended(|| writeln!(std::io::stderr(), "{}", lines.join("\n")).ok());
}

pub fn failure(error: &anyhow::Error) {
    notice(&format!("error: {error:#}"));
}

/// A bar that goes away when it is dropped.
pub fn bar(label: &'static str, len: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    BARS.add(
        ProgressBar::new(len as u64)
            .with_style(style)
            .with_message(label)
            .with_finish(ProgressFinish::AndClear),
    )
}

/// Shows how extraction and training go, each epoch on a line of its own if `verbose`.
pub fn training(verbose: bool) -> impl Fn(Progress) + Sync {
    let extraction = LazyLock::new(|| bar("extracting", 0));
    let status = LazyLock::new(|| BARS.add(ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear)));
    move |progress| match progress {
        Progress::Extracted { done, total } => {
            extraction.set_length(total as u64);
            extraction.set_position(done as u64);
            if done == total {
                extraction.finish_and_clear();
            }
        }
        Progress::Epoch(variant, epoch) => {
            let text = format!(
                "{variant}: epoch {}, loss {:.4}, on validation {:.4}",
                epoch.number, epoch.training_loss, epoch.validation_loss
            );
            if verbose { notice(&text) } else { status.set_message(text) }
        }
        Progress::Notice(text) => notice(&text),
        _ => {}
    }
}
