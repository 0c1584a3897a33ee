//! Scores a front camera's recording: `cargo run --release --example watch -- BUNDLE VIDEO`.

use drivernet::video::Recording;
use drivernet::{Model, Monitor, Rig, View};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [bundle, video] = arguments.as_slice() else { return Err("usage: watch BUNDLE VIDEO".into()) };

    let mut monitor = Monitor::new(Model::open(bundle)?, Rig::front_only())?;
    for shot in Recording::open(video)?.shots(|_| true) {
        for decision in monitor.push(View::Front, &shot?.frame()?)? {
            println!("{:.1?} {} {:?}", decision.time, decision.state, decision.reasons);
        }
    }
    Ok(())
}
