//! BATON's benchmark tables: writing ours, and reading its published samples.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;

use super::window::SECONDS;
use super::{
    Action, Channel, Event, Protocol, Report, Route, RouteFile, RouteName, Sample, Split, SplitKind, Task,
    Transition, Video, for_each_route,
};
use crate::error::in_file;
use crate::table::{Table, as_text};
use crate::text::plain;
use crate::{Error, Result, write_atomically};

const ROUTE: &str = "route_id,driver_id,vehicle_model";
const HORIZONS: [u8; 3] = [1, 3, 5];

/// What the tables need of a route, without its signals.
struct Summary {
    name: RouteName,
    /// Its row of `routes.csv`, after its name.
    row: Vec<String>,
    /// Whether it has each of qcamera, dcamera, radar, driver state, GPS and IMU.
    has: [u8; 6],
    events: Vec<Event>,
    /// Each second's time, action, and its state, speed, acceleration and steering.
    actions: Vec<(f64, Action, [f32; 4])>,
    /// For each of [`sample_tables`], each sample and whether it ends assisted.
    samples: Vec<Vec<(Sample, bool)>>,
}

fn sample_tables() -> impl Iterator<Item = (String, Protocol)> {
    let table = |name: String, task, horizon_s| (name, Protocol { task, horizon_s, leak_safe: true });
    let by_horizon = HORIZONS.into_iter().flat_map(move |horizon| {
        [
            table(format!("task2_activation_samples_h{horizon}"), Task::Handover, horizon),
            table(format!("task3_takeover_samples_h{horizon}"), Task::Takeover, horizon),
        ]
    });
    let others = [
        table("task1_action_samples".into(), Task::Action, 3),
        table("task3_takeover_samples_h3_antsafe".into(), Task::Anticipation, 3),
    ];
    by_horizon.chain(others)
}

impl Summary {
    fn of(route: Route) -> Self {
        let has_file = |name| u8::from(route.file.part(name).exists());
        let has_series = |file| {
            u8::from(Channel::all().any(|channel| channel.file() == file && route.channel(channel).is_some()))
        };
        let has = [
            has_file(Video::Road.file_name()),
            has_file(Video::Cabin.file_name()),
            has_series(2),
            has_series(3),
            has_file("gps.csv"),
            has_series(4),
        ];
        let (assisted, events) = (route.assisted_rows(), route.events());
        let share =
            assisted.iter().filter(|&&assisted| assisted).count() as f64 / assisted.len().max(1) as f64;
        let device = |key: &str| as_text(route.metadata.init_data[key].as_str().unwrap_or_default());

        let mut row = vec![
            format!("{:.1}", route.span().1 - route.span().0),
            route.metadata.n_segments.unwrap_or(1).to_string(),
        ];
        row.extend(has.into_iter().chain([has_series(1)]).map(|flag| flag.to_string()));
        row.extend([device("version"), device("deviceType"), format!("{share:.4}")]);
        row.extend([Transition::Handover, Transition::Takeover].map(|kind| count(&events, kind).to_string()));
        row.push(
            if share >= 0.7 {
                "ADAS-dominant"
            } else if share <= 0.1 {
                "Human-only"
            } else {
                "Mixed"
            }
            .to_owned(),
        );

        let second = |(time, action)| {
            let [speed, acceleration, steering] = [Channel::SPEED, Channel::ACCELERATION, Channel::STEERING]
                .map(|channel| route.value_at(channel, time).unwrap_or(0.0));
            (time, action, [f32::from(route.is_assisted_at(time)), speed, acceleration, steering])
        };
        let samples = sample_tables().map(|(_, protocol)| {
            protocol
                .samples(&route)
                .into_iter()
                .map(|sample| (sample, route.is_assisted_at(sample.end_s)))
                .collect()
        });
        Self {
            name: route.name.clone(),
            row,
            has,
            events,
            actions: route.actions().into_iter().map(second).collect(),
            samples: samples.collect(),
        }
    }

    fn named(&self, id: Option<String>, rest: impl IntoIterator<Item = String>) -> Vec<String> {
        let RouteName { key, driver, vehicle } = &self.name;
        id.into_iter().chain([key, driver, vehicle].map(|text| as_text(text))).chain(rest).collect()
    }
}

fn count(events: &[Event], transition: Transition) -> usize {
    events.iter().filter(|event| event.transition == transition).count()
}

fn write(folder: &Path, name: &str, header: &str, rows: impl Iterator<Item = Vec<String>>) -> Result<()> {
    write_atomically(&folder.join(format!("{name}.csv")), |out| {
        let mut rows = [header.split(',').map(str::to_owned).collect()].into_iter().chain(rows);
        let mut writer = csv::Writer::from_writer(out);
        rows.try_for_each(|row| writer.write_record(row)).map_err(std::io::Error::from)?;
        Ok(writer.flush()?)
    })
}

/// The names of all the files that [`write_tables`] may write.
#[doc(hidden)]
pub fn table_names() -> impl Iterator<Item = String> {
    let tables = ["routes", "activation_events_or", "takeover_events_or", "action_labels"].map(String::from);
    let tables = tables.into_iter().chain(sample_tables().map(|(name, _)| name));
    tables.map(|name| format!("{name}.csv")).chain(SplitKind::ALL.map(split_name))
}

fn split_name(kind: SplitKind) -> String {
    format!("split_{}.json", kind.name())
}

/// Writes the routes, events, actions, every task's samples, and each split that the routes allow,
/// under BATON's names and headers.
pub fn write_tables(files: &[RouteFile], folder: &Path, report: Report) -> Result<()> {
    in_file(folder, || Ok(std::fs::create_dir_all(folder)?))?;
    let routes = for_each_route(files, report, |route| Ok(Summary::of(route)))?;
    let has = "has_qcamera,has_dcamera,has_radar,has_driver_state,has_gps,has_imu";
    let header = format!(
        "{ROUTE},duration_sec,n_segments,{has},has_planning,op_version,device_type,adas_frac_or,n_activations,n_takeovers,driving_mode"
    );
    write(folder, "routes", &header, routes.iter().map(|route| route.named(None, route.row.clone())))?;

    for (transition, name, prefix) in
        [(Transition::Handover, "activation", "ACT"), (Transition::Takeover, "takeover", "TAKE")]
    {
        let events = routes.iter().flat_map(|route| route.events.iter().map(move |event| (route, event)));
        let rows = events.filter(|(_, event)| event.transition == transition).zip(1..).map(
            |((route, event), number)| {
                let Event { time_s, context_s: [before, after], .. } = event;
                route.named(
                    Some(format!("{prefix}_{number:05}")),
                    [
                        format!("{time_s:.3}"),
                        format!("{before:.1}"),
                        format!("{after:.1}"),
                        name.into(),
                        "or_v1".into(),
                    ],
                )
            },
        );
        let header = format!(
            "event_id,{ROUTE},event_time_sec,pre_context_sec,post_context_sec,event_type,definition_version"
        );
        write(folder, &format!("{name}_events_or"), &header, rows)?;
    }

    let seconds = routes.iter().flat_map(|route| {
        route.actions.iter().map(|(time, action, values)| {
            let rule = Action::BY_PRIORITY.iter().take_while(|other| *other != action).count() + 1;
            let start =
                [as_text(&route.name.key), format!("{time:.1}"), action.to_string(), format!("rule {rule}")];
            start.into_iter().chain(values.iter().map(f32::to_string)).collect()
        })
    });
    write(
        folder,
        "action_labels",
        "route_id,timestamp,action_label,action_source_rule,adas_active,vego,aego,steer_deg",
        seconds,
    )?;

    for (index, (name, protocol)) in sample_tables().enumerate() {
        let samples =
            routes.iter().flat_map(|route| route.samples[index].iter().map(move |sample| (route, sample)));
        let rows = samples.zip(1..).map(|((route, &(sample, assisted)), number)| {
            let id = format!("T{}_{number:07}", (protocol.task as usize + 1).min(3));
            route.named(
                Some(id),
                sample_cells(protocol, sample, assisted)
                    .into_iter()
                    .chain(route.has.map(|flag| flag.to_string())),
            )
        });
        let own = if protocol.task == Task::Action {
            "label,current_adas_state"
        } else {
            "horizon_sec,label,current_adas_state,nearest_event_time"
        };
        write(
            folder,
            &name,
            &format!("sample_id,{ROUTE},start_time_sec,end_time_sec,input_window_sec,{own},{has}"),
            rows,
        )?;
    }
    SplitKind::ALL.into_iter().try_for_each(|kind| write_split(folder, &routes, kind))
}

fn sample_cells(protocol: Protocol, Sample { end_s, class, event_s }: Sample, assisted: bool) -> Vec<String> {
    let mut cells = vec![format!("{:.2}", end_s - SECONDS), format!("{end_s:.2}"), format!("{SECONDS:.1}")];
    let state = u8::from(assisted).to_string();
    if protocol.task == Task::Action {
        cells.extend([Action::ALL[class].to_string(), state]);
    } else {
        let event = event_s.map(|time| format!("{time:.3}")).unwrap_or_default();
        cells.extend([protocol.horizon_s.to_string(), class.to_string(), state, event]);
    }
    cells
}

fn write_split(folder: &Path, routes: &[Summary], kind: SplitKind) -> Result<()> {
    let Ok(split) = Split::make(routes.iter().map(|route| &route.name), kind) else { return Ok(()) };
    let mut object = json!({ "split_type": kind.name() });
    for (side, keys) in [("train", split.training), ("val", split.validation), ("test", split.test)] {
        let events = |kind| {
            routes
                .iter()
                .filter(|route| keys.contains(&route.name.key))
                .map(|route| count(&route.events, kind))
                .sum::<usize>()
        };
        object[format!("{side}_n_routes")] = keys.len().into();
        object[format!("{side}_n_activations")] = events(Transition::Handover).into();
        object[format!("{side}_n_takeovers")] = events(Transition::Takeover).into();
        object[format!("{side}_routes")] = json!(keys);
    }
    write_atomically(&folder.join(split_name(kind)), |out| Ok(writeln!(out, "{object:#}")?))
}

/// Each route's samples from one of BATON's sample tables, which must be of this protocol.
pub fn read_samples(path: &Path, protocol: Protocol) -> Result<BTreeMap<String, Vec<Sample>>> {
    in_file(path, || {
        let table = Table::open(path, &[&["route_id"], &["end_time_sec"], &["label"]])?;
        let [route, end, label, event, horizon, state] =
            ["route_id", "end_time_sec", "label", "nearest_event_time", "horizon_sec", "current_adas_state"]
                .map(|name| table.first_column(&[name]));
        let (mut samples, mut faults) = (BTreeMap::<String, Vec<Sample>>::new(), Vec::new());
        for row in table.rows() {
            let read = || -> std::result::Result<_, String> {
                let (key, text) =
                    row.text(route).zip(row.text(label)).ok_or("it has no route_id or no label")?;
                let class = match protocol.task {
                    Task::Action => {
                        Action::ALL.iter().position(|action| plain(&action.to_string()) == plain(text))
                    }
                    _ => row
                        .number(label, "label")
                        .ok()
                        .flatten()
                        .and_then(|label| [0.0, 1.0].iter().position(|&class| class == label)),
                };
                let class =
                    class.ok_or_else(|| format!("{text:?} is no label of the {} task", protocol.task))?;
                if let Some(own) =
                    row.number(horizon, "horizon_sec")?.filter(|&own| own != f64::from(protocol.horizon_s))
                {
                    return Err(format!("its horizon is {own} s, not {}", protocol.horizon_s));
                }
                if row
                    .number(state, "current_adas_state")
                    .ok()
                    .flatten()
                    .is_some_and(|state| !protocol.task.applies(state >= 1.0))
                {
                    return Err(format!(
                        "it is no sample of the {} task, by its current_adas_state",
                        protocol.task
                    ));
                }
                let end_s = row.number(end, "end_time_sec")?.ok_or("it has no end_time_sec")?;
                let event_s = row.number(event, "nearest_event_time")?.filter(|_| class == 1);
                if protocol.task != Task::Action && class == 1 && event_s.is_none() {
                    return Err("it is positive, but has no nearest_event_time".into());
                }
                Ok((key.trim_start_matches('\'').replace('\\', "/"), Sample { end_s, class, event_s }))
            };
            match read() {
                Ok((key, sample)) => samples.entry(key).or_default().push(sample),
                Err(cause) if faults.len() < 20 => faults.push(row.fault(cause)),
                Err(_) => break,
            }
        }
        if faults.is_empty() { Ok(samples) } else { Err(Error::Rows(faults)) }
    })
}
