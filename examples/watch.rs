//! Scores a front camera's recording: `cargo run --release --example watch -- VIDEO`.

use drivernet::video::Recording;
use drivernet::{Model, Monitor, Rig, View};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let video = std::env::args().nth(1).ok_or("usage: watch VIDEO")?;
    let mut monitor = Monitor::new(Model::embedded()?, Rig::front_only())?;
    for shot in Recording::open(video)?.shots(|_| true) {
        for decision in monitor.push(View::Front, &shot?.frame()?)? {
            println!("{:.1?} {} {:?}", decision.time, decision.state, decision.reasons);
        }
    }
    Ok(())
}
