//! What a program that embeds the library needs of it.

use drivernet::alerts::Alert;
use drivernet::perception::Cue;
use drivernet::video::Recording;
use drivernet::{Config, FaceMonitor, Gaze};

use super::*;
use crate::support::{drivernet, ran};

fn drive(monitor: &mut Monitor, red: u8, ticks: std::ops::Range<usize>) -> Vec<Decision> {
    ticks.flat_map(|tick| push(monitor, View::Front, &fake::pixels(red, tick), tick as f64 / 10.0)).collect()
}

fn demo(view: View) -> String {
    format!("{}/weights/demo/{view}.mp4", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn a_monitor_gives_alerts_and_after_a_reset_is_as_new_on_any_clock() {
    let mut monitor = Monitor::new(model(), Rig::front_only()).unwrap();
    let first = drive(&mut monitor, TURNED, 0..40);
    assert_eq!((first[39].state, &first[39].alerts[..]), (State::NotReady, &[Alert::LongDistraction][..]));
    monitor.reset();
    assert_eq!(drive(&mut monitor, TURNED, 0..40), first);
}

#[test]
fn the_road_ahead_is_learnt_stored_and_restored() {
    let [mut first, mut second] = [(); 2].map(|()| Monitor::new(model(), Rig::front_only()).unwrap());
    let trip = drive(&mut first, fake::OFFSET + 20, 0..300);
    assert_eq!([trip[20].gaze, trip[299].gaze], [Some(Gaze::Away), Some(Gaze::Road)]);
    let stored = serde_json::to_string(&first.road_ahead().unwrap()).unwrap();
    second.set_road_ahead(serde_json::from_str(&stored).unwrap());
    assert_eq!(drive(&mut second, fake::OFFSET + 20, 0..20)[19].state, State::Ready);
}

#[test]
fn a_configuration_changes_the_library_and_the_program_alike() {
    let (folder, text) = (tempfile::tempdir().unwrap(), "[alerts.euro_ncap]\nlong_distraction_s = 2");
    let mut monitor = Monitor::new(model(), Rig::front_only())
        .unwrap()
        .with_config(Config::from_toml(text).unwrap())
        .unwrap();
    let first_alert =
        |decisions: &[Decision]| decisions.iter().position(|decision| !decision.alerts.is_empty());
    assert_eq!(first_alert(&drive(&mut monitor, TURNED, 0..30)), Some(18));

    let (file, clip) =
        (folder.path().join("config.toml"), fake::clip(&folder.path().join("clip.y4m"), [TURNED; 30], 0));
    std::fs::write(&file, text).unwrap();
    assert_eq!(Config::from_toml(&drivernet!("config", "--config", file).out).unwrap(), *monitor.config());
    let bundle = fake::saved(&fake::bundle(), folder.path());
    let run = || {
        drivernet!(
            "run",
            "--front",
            clip,
            "--model",
            bundle,
            "--config",
            file,
            "--measurements",
            "--format",
            "jsonl"
        )
    };
    let decisions: Vec<Decision> =
        run().lines().into_iter().map(|line| serde_json::from_value(line).unwrap()).collect();
    assert_eq!(
        (first_alert(&decisions), decisions[29].driver.looking_away.true_for()),
        (Some(18), Some(3.0))
    );

    std::fs::write(&file, "[guards]\neyes_shut_s = 3600").unwrap();
    run().assert_fails_with(&["config.toml", "guards.eyes_shut_s is 3600", "0.4 to 1"]);
    let mut unguarded = Config::default();
    unguarded.guards.looking_away_s = f32::INFINITY;
    assert!(monitor.with_config(unguarded).is_err());
}

#[test]
fn the_program_takes_the_cars_signals_from_a_log_and_any_speed() {
    let folder = tempfile::tempdir().unwrap();
    let (log, clip) =
        (folder.path().join("car.csv"), fake::clip(&folder.path().join("clip.y4m"), [TURNED; 60], 0));
    let bundle = fake::saved(&fake::bundle(), folder.path());
    std::fs::write(&log, "Time (s);Speed (mph);Reverse\n0;30,5;1\n2;;0\n").unwrap();
    let first_alert = |option: &str, value: &dyn AsRef<std::ffi::OsStr>| {
        let lines =
            drivernet!("run", "--front", clip, "--model", bundle, option, value, "--format", "jsonl").lines();
        lines.iter().position(|line| line["alerts"][0] == "long_distraction")
    };
    assert_eq!(
        [first_alert("--signals", &log), first_alert("--speed", &"52.5"), first_alert("--speed", &"0")],
        [Some(48), Some(28), None]
    );
}

#[test]
fn the_face_alone_is_followed_without_the_other_networks() {
    let mut monitor = FaceMonitor::new(Model::embedded().unwrap(), Rig::front_only()).unwrap();
    let frames = Recording::open(demo(View::Front)).unwrap().shots(|time| time.as_secs() >= 6);
    let driver = frames
        .flat_map(|frame| monitor.push(View::Front, &frame.unwrap().frame().unwrap()).unwrap())
        .last()
        .unwrap();
    assert_eq!((driver.eyes_shut.value, driver.gaze.value), (Some(false), Some(Gaze::Road)));
    assert_eq!(driver.unseen, [Cue::Pose, Cue::Hands, Cue::Wheel, Cue::Objects]);
    assert!(driver.head.value.is_some() && driver.score.value.is_none());
}

#[test]
fn under_a_pulsed_light_only_the_lit_frames_are_used() {
    for phase in 0..3 {
        let decisions = watch(at_rate(30.0, 0.0, 4.0), |index, _| {
            let pixels = fake::pixels(AHEAD, index / 3);
            if index % 3 == phase { pixels } else { vec![2; pixels.len()] }
        });
        assert!(decisions[18..39].iter().all(|decision| decision.state == State::Ready), "{phase}");
    }
}

/// Other tests start threads too, so this one counts them in a process of its own.
#[test]
#[cfg(target_os = "linux")]
fn a_monitor_starts_no_thread_but_those_that_it_is_given() {
    const CHILD: &str = "DRIVERNET_TEST_CHILD";
    if std::env::var_os(CHILD).is_none() {
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        let child = ran(child.arg("a_monitor_starts_no_thread").env(CHILD, "1"));
        return assert!(child.code == Some(0) && child.out.contains("1 passed"), "{child:?}");
    }
    let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
    let before = threads();
    let mut monitor =
        Monitor::new(Model::embedded().unwrap(), Rig::front_only()).unwrap().with_threads(1).unwrap();
    let frames = Recording::open(demo(View::Front)).unwrap().shots(|time| time.as_secs() < 2);
    let decisions: Vec<_> = frames
        .flat_map(|frame| monitor.push(View::Front, &frame.unwrap().frame().unwrap()).unwrap())
        .collect();
    assert!(decisions[18].readiness.is_some());
    assert_eq!(threads(), before + 1);
}
