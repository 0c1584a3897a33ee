//! Reading routes, and their events, samples and tables.

use drivernet::transitions::{Action, Protocol, Route, Task, Trigger, find_routes, read_samples};
use proptest::prelude::*;
use serde_json::json;

use super::{Cue, write_routes};
use crate::support::{drivernet, seeded, shared};

/// A minute at 10 Hz. Each row's cells come from its time.
fn log(header: &str, cells: impl Fn(f64) -> String) -> Route {
    let rows = (0..600).map(|row| f64::from(row) / 10.0).map(|time| format!("{time},{}\n", cells(time)));
    read(header, rows).unwrap()
}

fn read(header: &str, rows: impl Iterator<Item = String>) -> drivernet::Result<Route> {
    let file = tempfile::Builder::new().suffix(".csv").tempfile().unwrap();
    std::fs::write(&file, rows.fold(format!("time_s,{header}\n"), |text, row| text + &row)).unwrap();
    find_routes(file.path()).unwrap()[0].read()
}

#[test]
fn a_takeovers_trigger_is_the_first_press_around_it() {
    // Each control is pressed for 0.1 s, from this many hundredths of a second after the takeover.
    for (presses, expected) in [
        ([-10, 900, 900], Trigger::Brake),
        ([6, 0, 900], Trigger::Steer),
        ([900, 900, 50], Trigger::Gas),
        ([900, 900, -29], Trigger::Gas),
        ([5, 0, 900], Trigger::Mixed),
        ([-30, 51, 900], Trigger::System),
    ] {
        let row = |row: i32| {
            let [brake, steer, gas] = presses.map(|first| (first..first + 10).contains(&(row - 600)));
            format!("{},{},{brake},{steer},{gas}\n", f64::from(row) / 100.0, (300..600).contains(&row))
        };
        let route = read("cc_latActive,brakePressed,steeringPressed,gasPressed", (0..900).map(row)).unwrap();
        let triggers: Vec<_> = route.events().iter().map(|event| event.trigger).collect();
        assert_eq!(triggers, [None, Some(expected)], "{presses:?}");
    }
}

proptest! {
    #![proptest_config(seeded(20))]

    #[test]
    fn a_row_that_steps_back_a_little_keeps_its_place(late in 1..600usize, step_s in 0.001..0.99f64) {
        let route = |step_s: f64| {
            let time = |row: usize| if row == late { (row - 1) as f64 / 10.0 - step_s } else { row as f64 / 10.0 };
            read("cc_latActive", (0..600).map(|row| format!("{},{}\n", time(row), (200..500).contains(&row))))
        };
        let events = route(step_s).unwrap().events();
        prop_assert_eq!(events.len(), 2);
        prop_assert!(events.iter().zip([20.0, 50.0]).all(|(event, time_s)| (event.time_s - time_s).abs() < 0.11));
        prop_assert!(route(step_s + 1.0).unwrap_err().to_string().contains("the time goes back"));
    }
}

#[test]
fn the_path_names_the_driver_and_the_car_before_the_metadata_does() {
    let folder = tempfile::tempdir().unwrap();
    let route = folder.path().join("GOLF/ab12/0001--a/route_0-1");
    std::fs::create_dir_all(&route).unwrap();
    std::fs::write(route.join("vehicle_dynamics.csv"), "time_s,cc_latActive\n0,0\n").unwrap();
    for (dongle, searched, expected) in [
        ("other", "", ["GOLF", "ab12"]),
        ("ab12", "", ["GOLF", "ab12"]),
        ("ab12", "GOLF", ["VW Golf", "ab12"]),
        ("ab12", "GOLF/ab12", ["VW Golf", "ab12"]),
    ] {
        let metadata = json!({ "dongle_id": dongle, "car_model": "VW Golf" });
        std::fs::write(route.join("metadata.json"), metadata.to_string()).unwrap();
        let name = find_routes(&folder.path().join(searched)).unwrap()[0].read().unwrap().name;
        assert_eq!([name.vehicle, name.driver], expected, "{searched}");
    }
}

#[test]
fn windows_fall_where_the_protocol_puts_them() {
    // Assisted from 20 to 50 s. The driver touches the brake at 49 s.
    let route = log("cruiseState_enabled,brakePressed", |time| {
        format!("{},{}", (20.0..50.0).contains(&time), time >= 49.0)
    });
    let ends = |task, class| {
        let samples = Protocol { task, ..Protocol::default() }.samples(&route);
        samples.iter().filter(|sample| sample.class == class).map(|sample| sample.end_s).collect::<Vec<_>>()
    };
    assert_eq!(ends(Task::Takeover, 1), [47.0, 47.5, 48.0, 48.5, 49.0, 49.5]);
    assert_eq!(ends(Task::Anticipation, 1), [47.0, 47.5]);
    assert_eq!(ends(Task::Takeover, 0), [25.0, 27.0, 29.0, 31.0, 33.0, 35.0, 37.0, 39.0, 41.0, 43.0]);
    assert_eq!(ends(Task::Handover, 0), [5.0, 7.0, 9.0, 11.0, 13.0, 55.0]);
    assert!(route.channel("vEgo".parse().unwrap()).is_none());
}

#[test]
fn the_first_rule_that_holds_names_the_action() {
    let seconds = [
        ("0.4,1,20,off,1,1,10", Action::Stopped),
        ("9,0,0,preLaneChange,0,0,", Action::LaneChange),
        ("9,0,-6,off,1,0,", Action::LaneChange),
        ("9,-1,-11,off,0,0,", Action::Turning),
        ("9,-0.4,0,off,0,1,10", Action::Braking),
        ("9,0.4,0,off,0,1,10", Action::Accelerating),
        ("9,0,0,off,0,1,59", Action::CarFollowing),
        ("9,0,0,off,0,1,", Action::Cruising),
    ];
    let header =
        "cc_latActive,vEgo,aEgo,steeringAngleDeg,laneChangeState,leftBlinker,leadOne_status,leadOne_dRel";
    let route = log(header, |time| format!("0,{}", seconds[(time as usize).min(7)].0));
    assert!(route.actions().iter().zip(seconds).all(|((_, action), (_, expected))| *action == expected));
    let samples = Protocol { task: Task::Action, ..Protocol::default() }.samples(&route);
    // The second window has five different actions but for its two lane changes; the fifth has five.
    assert_eq!([0, 4].map(|index| Action::ALL[samples[index].class]), [Action::LaneChange; 2]);
    assert_eq!((samples.len(), Action::ALL[samples[5].class]), (110, Action::LaneChange));
}

#[test]
fn the_tables_read_back_and_a_bad_route_loses_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let [routes, tables, model] = ["routes", "tables", "model"].map(|name| folder.path().join(name));
    write_routes(&routes, 5, Cue::Signal);
    drivernet!("transitions", "samples", routes, "--tables", tables).lines();
    let (samples, split) =
        (tables.join("task3_takeover_samples_h3.csv"), tables.join("split_cross_driver.json"));
    let route = find_routes(&routes).unwrap()[0].read().unwrap();
    let (read, made) =
        (read_samples(&samples, Protocol::default()).unwrap(), Protocol::default().samples(&route));
    let alike = read[&route.name.key]
        .iter()
        .zip(&made)
        .filter(|(a, b)| a.class == b.class && (a.end_s - b.end_s).abs() < 0.006);
    assert!(made.len() > 50 && alike.count() == made.len());
    // The routes run from 100 to 279.9 s.
    let takeovers = std::fs::read_to_string(tables.join("takeover_events_or.csv")).unwrap();
    let cells: Vec<f64> = takeovers
        .lines()
        .nth(2)
        .unwrap()
        .split(',')
        .skip(4)
        .take(3)
        .map(|cell| cell.parse().unwrap())
        .collect();
    assert!(
        (cells[1] - (cells[0] - 100.0)).abs() < 0.06 && (cells[2] - (279.9 - cells[0])).abs() < 0.06,
        "{cells:?}"
    );
    let handovers = Protocol { task: Task::Handover, ..Protocol::default() };
    assert!(
        read_samples(&samples, handovers).unwrap_err().to_string().contains("no sample of the handover task")
    );

    let cache = folder.path();
    let trained = drivernet!(
        "transitions",
        "train",
        routes,
        "--samples",
        samples,
        "--split",
        split,
        "--cache",
        cache,
        "-o",
        model,
        "--format",
        "jsonl"
    )
    .lines();
    let measured =
        drivernet!("transitions", "eval", routes, "--model", model, "--cache", cache, "--format", "jsonl");
    assert!(
        measured.err.contains("left out 4 routes") && measured.lines()[0]["auroc"] == trained[0]["auroc"],
        "{measured:?}"
    );

    std::fs::write(routes.join("CAR_1/0001/0001--a/route_0-1/radar.csv"), "time_s,leadOne_dRel\n1,far\n")
        .unwrap();
    std::fs::remove_file(routes.join("CAR_2/0002/0001--a/route_0-1/radar.csv")).unwrap();
    let events = drivernet!("transitions", "events", routes, "--format", "jsonl");
    assert!(
        events.code == Some(1)
            && events.err.contains("radar.csv: line 2")
            && events.lines_so_far().len() == 4 * 16,
        "{events:?}"
    );
    let triggers = [0, 1].map(|line| events.lines_so_far()[line]["trigger"].clone());
    assert!(triggers == [json!("system"), json!(null)] && events.err.contains("brakePressed"), "{events:?}");
    let predicted =
        drivernet!("transitions", "predict", routes, "--model", model, "--cache", cache, "--format", "jsonl");
    assert!(
        predicted.err.contains("has no leadOne_dRel") && predicted.lines_so_far().len() > 800,
        "{}",
        predicted.err
    );
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn openlka_has_22_handovers_and_18_takeovers_and_every_command_runs_on_it() {
    let (logs, folder) = (shared("data/openlka"), tempfile::tempdir().unwrap());
    let events = drivernet!("transitions", "events", logs, "--format", "jsonl").lines();
    assert_eq!(
        ["handover", "takeover"].map(|kind| events.iter().filter(|line| line["event"] == kind).count()),
        [22, 18]
    );

    let (cache, model) = (folder.path(), folder.path().join("model"));
    drivernet!("transitions", "samples", logs, "--tables", cache).lines();
    for task in ["1", "2", "3-D", "3-A"] {
        assert!(
            !drivernet!("transitions", "samples", logs, "--task", task, "--format", "jsonl")
                .lines()
                .is_empty()
        );
        drivernet!(
            "transitions",
            "train",
            logs,
            "--task",
            task,
            "--kind",
            "logistic",
            "--epochs",
            "2",
            "--cache",
            cache,
            "-o",
            model,
            "--format",
            "jsonl"
        )
        .lines();
        for command in ["eval", "predict"] {
            assert!(
                !drivernet!(
                    "transitions",
                    command,
                    logs,
                    "--model",
                    model,
                    "--cache",
                    cache,
                    "--format",
                    "jsonl"
                )
                .lines()
                .is_empty()
            );
        }
    }

    let (original, saved) = (logs.join("seg_21.csv"), folder.path().join("seg_21.csv"));
    let text = std::fs::read_to_string(&original)
        .unwrap()
        .replace(',', ";")
        .replace('.', ",")
        .replace("True", "TRUE")
        .replace('\n', "\r\n");
    std::fs::write(&saved, format!("\u{feff}Drive 21\r\n\r\n{text};;;\r\n")).unwrap();
    let [before, after] =
        [original, saved].map(|log| drivernet!("transitions", "events", log, "--format", "jsonl").lines());
    assert!(!before.is_empty() && before == after);
}
