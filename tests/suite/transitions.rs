//! BATON's protocol and models, on generated routes and on OpenLKA's logs.

use std::fmt::Write as _;
use std::path::Path;

use drivernet::Device;
use drivernet::learn::Schedule;
use drivernet::transitions::{
    Action, Channel, Corpus, LivePredictor, ModelKind, Predictor, Protocol, Recipe, Route, Sources, Split,
    SplitKind, Task, find_routes, read_samples,
};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::{drivernet, shared};

/// Where the sign of a coming takeover is.
#[derive(Clone, Copy, PartialEq)]
enum Cue {
    Signal,
    Withheld,
    Stream,
}

/// Three minutes at 10 Hz for each driver, assisted but for 3 s in about every 20.
fn write_routes(folder: &Path, drivers: u64, cue: Cue) {
    for driver in 0..drivers {
        let (mut rng, route) = (
            ChaCha8Rng::seed_from_u64(driver),
            folder.join(format!("CAR_{}/{driver:04x}/0001--a/route_0-1", driver % 4)),
        );
        let takeovers: Vec<_> = (1..9).map(|index| 200 * index + rng.random_range(0..40)).collect();
        let mut vehicle =
            "time_s,vEgo,aEgo,steeringAngleDeg,steeringTorque,cc_latActive,actuators_accel\n".to_owned();
        let (mut radar, mut stream) =
            ("time_s,leadOne_dRel,leadOne_vRel,leadOne_aRel\n".to_owned(), "time_s,a,b,c,d\n".to_owned());
        for row in 0..1800 {
            let (time, coming) = (
                100.0 + f64::from(row) / 10.0,
                takeovers.iter().any(|&takeover| (takeover - 40..takeover).contains(&row)),
            );
            let assisted = !takeovers.iter().any(|&takeover| (takeover..takeover + 30).contains(&row));
            let mut value = |own: Option<Cue>| {
                rng.random_range(-1.0..1.0) + if coming && own == Some(cue) { 3.0 } else { 0.0 }
            };
            let [speed, acceleration, steering, torque, leak] =
                [None, Some(Cue::Signal), None, None, Some(Cue::Withheld)].map(&mut value);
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

fn corpus(folder: &Path, protocol: Protocol, streams: &[&str]) -> (Corpus, Split) {
    let mut sources = Sources::new(folder);
    sources.streams = streams.iter().map(|&name| name.to_owned()).collect();
    let corpus = Corpus::build(&find_routes(folder).unwrap(), protocol, &sources, &|_| ()).unwrap();
    let split = Split::make(corpus.routes(), SplitKind::CrossDriver).unwrap();
    (corpus, split)
}

fn quick(kind: ModelKind, epochs: usize) -> Recipe {
    let usual = Recipe::default();
    Recipe {
        kind,
        width: 16,
        schedule: Schedule { epochs, rate: 0.01, batch_size: 32, ..usual.schedule },
        ..usual
    }
}

/// How far each model's AUPRC on unseen drivers is above the base rate.
fn gains(cue: Cue, protocol: Protocol, kinds: &[ModelKind], epochs: usize) -> Vec<(ModelKind, f64)> {
    let folder = tempfile::tempdir().unwrap();
    write_routes(folder.path(), 10, cue);
    let (corpus, split) = corpus(folder.path(), protocol, if cue == Cue::Stream { &["video"] } else { &[] });
    let gain = |&kind| {
        let measures = quick(kind, epochs)
            .train(&corpus, &split, &|_| ())
            .unwrap()
            .evaluate(&corpus, &split.test)
            .unwrap();
        (kind, measures.get("sample_auprc").unwrap() - measures.get("sample_base_rate").unwrap())
    };
    let gains = kinds.iter().map(gain).collect();
    println!("{gains:.2?}");
    gains
}

#[test]
fn every_model_finds_a_planted_cue_in_unseen_drivers() {
    assert!(gains(Cue::Signal, Protocol::default(), &ModelKind::ALL, 2).iter().all(|&(_, gain)| gain > 0.35));
}

#[test]
fn every_model_finds_one_in_an_extra_stream() {
    assert!(gains(Cue::Stream, Protocol::default(), &ModelKind::ALL, 3).iter().all(|&(_, gain)| gain > 0.3));
}

#[test]
fn no_model_finds_one_in_a_withheld_column_unless_leaks_are_allowed() {
    assert!(
        gains(Cue::Withheld, Protocol::default(), &ModelKind::ALL, 1).iter().all(|&(_, gain)| gain < 0.15)
    );
    assert!(
        gains(Cue::Withheld, Protocol { leak_safe: false, ..Protocol::default() }, &[ModelKind::Trees], 1)[0]
            .1
            > 0.35
    );
    let counts = [Task::Action, Task::Handover, Task::Takeover, Task::Anticipation]
        .map(|task| Protocol { task, ..Protocol::default() }.channels().count());
    assert_eq!(counts, [46, 51, 51, 45]);
}

#[test]
fn a_saved_predictor_gives_the_same_scores_live() {
    let folder = tempfile::tempdir().unwrap();
    write_routes(folder.path(), 3, Cue::Signal);
    let ((corpus, split), path) =
        (corpus(folder.path(), Protocol::default(), &[]), folder.path().join("predictor"));
    for kind in [ModelKind::Trees, ModelKind::Gru] {
        let trained = quick(kind, 1).train(&corpus, &split, &|_| ()).unwrap();
        trained.save(&path).unwrap();
        let (predictor, expected) =
            (Predictor::open(&path, &Device::Cpu).unwrap(), trained.predict(&corpus, &split.test).unwrap());
        let routes = find_routes(folder.path()).unwrap();
        let route = routes
            .iter()
            .map(|file| file.read().unwrap())
            .find(|route| split.test.contains(&route.name.key))
            .unwrap();

        let (mut live, mut until) = (LivePredictor::new(&predictor), 0.0);
        assert_eq!(live.probabilities(105.0).unwrap(), None);
        for window in &expected {
            let from = std::mem::replace(&mut until, window.sample.end_s + 0.1);
            for (channel, (times, values)) in
                Channel::all().filter_map(|channel| Some((channel, route.channel(channel)?)))
            {
                let new = times.iter().zip(values).filter(|(time, _)| (from..until).contains(*time));
                new.for_each(|(&time, &value)| live.push(time, channel, value).unwrap());
            }
            assert!(
                (live.probabilities(window.sample.end_s).unwrap().unwrap()[1] - window.score()).abs() < 1e-4
            );
        }
        assert_eq!(live.probabilities(until + 1.0).unwrap(), None);
    }
}

/// A minute at 10 Hz. Each row's cells come from its time.
fn log(header: &str, cells: impl Fn(f64) -> String) -> Route {
    let file = tempfile::Builder::new().suffix(".csv").tempfile().unwrap();
    let rows = (0..600).map(|row| f64::from(row) / 10.0).map(|time| format!("{time},{}\n", cells(time)));
    std::fs::write(&file, rows.fold(format!("time_s,{header}\n"), |text, row| text + &row)).unwrap();
    find_routes(file.path()).unwrap()[0].read().unwrap()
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
