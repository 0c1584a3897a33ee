//! BATON's protocol and models, on generated routes and on OpenLKA's logs.

mod features;
mod models;
mod protocol;
mod zero_shot;

use std::fmt::Write as _;
use std::path::Path;

use drivernet::transitions::find_routes;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::fake::y4m;

/// Where the sign of a coming takeover is.
#[derive(Clone, Copy, PartialEq)]
enum Cue {
    Signal,
    Withheld,
    Stream,
    /// In a signal, for four seconds that end 40 s before.
    Early,
}

/// Three minutes at 10 Hz for each driver, assisted but for 3 s in about every 20. With an
/// early cue it is five times as long, with as many takeovers.
fn write_routes(folder: &Path, drivers: u64, cue: Cue) {
    for driver in 0..drivers {
        let (mut rng, route) = (
            ChaCha8Rng::seed_from_u64(driver),
            folder.join(format!("CAR_{}/{driver:04x}/0001--a/route_0-1", driver % 4)),
        );
        let (stretch, lead) = if cue == Cue::Early { (5, 400) } else { (1, 0) };
        let takeovers: Vec<_> =
            (1..9).map(|index| stretch * (200 * index + rng.random_range(0..40))).collect();
        let mut vehicle =
            "time_s,vEgo,aEgo,steeringAngleDeg,steeringTorque,cc_latActive,actuators_accel\n".to_owned();
        let (mut radar, mut stream) =
            ("time_s,leadOne_dRel,leadOne_vRel,leadOne_aRel\n".to_owned(), "time_s,a,b,c,d\n".to_owned());
        for row in 0..1800 * stretch {
            let (time, coming) = (
                100.0 + f64::from(row) / 10.0,
                takeovers.iter().any(|&takeover| (takeover - 40..takeover).contains(&(row + lead))),
            );
            let assisted = !takeovers.iter().any(|&takeover| (takeover..takeover + 30).contains(&row));
            let mut value = |own: Option<Cue>| {
                rng.random_range(-1.0..1.0) + if coming && own == Some(cue) { 3.0 } else { 0.0 }
            };
            let [speed, acceleration, steering, torque, leak] = [
                None,
                Some(if cue == Cue::Early { cue } else { Cue::Signal }),
                None,
                None,
                Some(Cue::Withheld),
            ]
            .map(&mut value);
            writeln!(
                vehicle,
                "{time:.1},{:.3},{acceleration:.3},{steering:.3},{torque:.3},{},{leak:.3}",
                20.0 + speed,
                u8::from(assisted)
            )
            .unwrap();
            writeln!(
                radar,
                "{:.2},{:.3},{:.3},{:.3}",
                time - 0.03,
                50.0 + value(None),
                value(None),
                value(None)
            )
            .unwrap();
            if row % 5 == 0 {
                writeln!(
                    stream,
                    "{time:.1},{:.3},{:.3},{:.3},{:.3}",
                    value(Some(Cue::Stream)),
                    value(None),
                    value(None),
                    value(None)
                )
                .unwrap();
            }
        }
        std::fs::create_dir_all(&route).unwrap();
        for (name, text) in [("vehicle_dynamics.csv", vehicle), ("radar.csv", radar), ("video.csv", stream)] {
            std::fs::write(route.join(name), text).unwrap();
        }
    }
}

/// Each route's cabin turns red for the last four seconds before a takeover. Few frames are alike.
fn write_cabin_videos(folder: &Path) {
    for file in find_routes(folder).unwrap() {
        let takeovers = file.read().unwrap().events().into_iter().filter(|event| event.trigger.is_some());
        let takeovers: Vec<_> = takeovers.map(|event| (10.0 * event.context_s[0]).round() as usize).collect();
        let red = |frame| {
            if takeovers.iter().any(|&takeover| (takeover - 40..takeover).contains(&frame)) {
                230
            } else {
                20
            }
        };
        std::fs::write(
            file.path.join("dcamera.mp4"),
            y4m((0..1800).map(|frame| (red(frame) + (frame / 16 % 23) as u8, frame))),
        )
        .unwrap();
    }
}
