//! Scores raw frames as a camera gives them, and prints the alerts:
//! `ffmpeg -f v4l2 -i /dev/video0 -s 640x480 -pix_fmt nv12 -f rawvideo - | cargo run --release --example live`.

use std::io::Read;
use std::time::Instant;

use drivernet::{Frame, Model, Monitor, PixelFormat, Rig, View};

const SIZE: (usize, usize) = (640, 480);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut monitor = Monitor::new(Model::embedded()?, Rig::front_only())?;
    let (mut pixels, start) = (vec![0; SIZE.0 * SIZE.1 * 3 / 2], Instant::now());
    while std::io::stdin().read_exact(&mut pixels).is_ok() {
        for decision in
            monitor.push(View::Front, &Frame::new(&pixels, PixelFormat::Nv12, SIZE, start.elapsed())?)?
        {
            println!("{} {:?}", decision.state, decision.alerts);
        }
    }
    Ok(())
}
