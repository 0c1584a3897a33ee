//! Finding and reading drives: BATON's route folders, and OpenLKA's logs.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::Deserialize;

use super::channels::FILES;
use super::series::Series;
use super::{Channel, Progress, Report};
use crate::error::in_file;
use crate::train::in_turns;
use crate::{Error, Result, file};

/// Which drive, whose, and in what.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RouteName {
    /// Its path below the folder that was searched.
    pub key: String,
    /// BATON's dongle; for a log, its folder, or else its own name.
    pub driver: String,
    /// The car's model; for a log, the same as the driver.
    pub vehicle: String,
}

impl RouteName {
    /// BATON's splits go by the path, `CAR/DRIVER/ROUTE/...`. The metadata says only what that does
    /// not, as when the search began inside a car's folder.
    fn of(key: &str, Metadata { dongle_id, car_model, .. }: &Metadata) -> Self {
        let parts: Vec<_> = key.split('/').collect();
        let named = parts.iter().position(|&part| Some(part) == dongle_id.as_deref());
        let driver = named.or((parts.len() >= 3).then_some(1));
        let name = |at: Option<usize>, stated: &Option<String>| {
            at.map(|at| parts[at]).or(stated.as_deref()).unwrap_or(parts[0]).to_owned()
        };
        Self {
            key: key.to_owned(),
            driver: name(driver, dongle_id),
            vehicle: name(driver.and_then(|at| at.checked_sub(1)), car_model),
        }
    }
}

/// A route that has been found but not read.
#[derive(Clone, Debug)]
pub struct RouteFile {
    /// A BATON folder, or one log.
    pub path: PathBuf,
    key: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "snake_case")]
pub(super) struct Metadata {
    dongle_id: Option<String>,
    car_model: Option<String>,
    pub n_segments: Option<u32>,
    #[serde(rename = "initData")]
    pub init_data: serde_json::Value,
}

/// One drive's signals, on one clock.
#[derive(Debug)]
pub struct Route {
    /// Which it is.
    pub name: RouteName,
    pub(super) file: RouteFile,
    pub(super) metadata: Metadata,
    /// One for each of [`FILES`].
    pub(super) series: [Series; 5],
}

/// The routes at or below `path`, in order: every folder with a `vehicle_dynamics.csv`, or if there
/// are none, every CSV file.
pub fn find_routes(path: &Path) -> Result<Vec<RouteFile>> {
    in_file(path, || {
        let walk = walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        let files = walk
            .map(|entry| Ok(entry.map_err(std::io::Error::from)?.into_path()))
            .collect::<Result<Vec<_>>>()?;
        let name = |file: &Path| file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let folders = files.iter().filter(|file| name(file) == FILES[0].0).filter_map(|file| file.parent());
        let mut found: Vec<&Path> =
            folders.filter(|folder| !folder.iter().any(|part| part == "MOCK")).collect();
        if found.is_empty() {
            // `log.NAME.csv` is a stream of `log.csv`.
            let is_stream = |file: &Path| {
                let owner = file.with_extension("").with_extension("csv");
                owner != file && owner.exists()
            };
            let is_log = |file: &&Path| {
                *file == path
                    || (name(file).ends_with(".csv") && !name(file).starts_with('.') && !is_stream(file))
            };
            found = files.iter().map(PathBuf::as_path).filter(|file| file.is_file()).filter(is_log).collect();
        }
        let route = |route: &Path| {
            let below = route.strip_prefix(path).ok().filter(|below| !below.as_os_str().is_empty());
            let below = below.unwrap_or(Path::new(route.file_name().unwrap_or(route.as_os_str())));
            let below = if route.is_file() { &below.with_extension("") } else { below };
            let parts: Vec<_> = below.iter().map(|part| part.to_string_lossy()).collect();
            RouteFile { path: route.to_owned(), key: parts.join("/") }
        };
        let none = || Error::Invalid(format!("it holds no {} and no other CSV log", FILES[0].0));
        Some(found.into_iter().map(route).collect::<Vec<_>>())
            .filter(|routes| !routes.is_empty())
            .ok_or_else(none)
    })
}

/// Reads the routes one at a time on each core, and keeps what `work` makes of each, in order. One
/// that fails is reported and left out.
pub fn for_each_route<T: Send>(
    files: &[RouteFile],
    report: Report,
    work: impl Fn(Route) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let results = Mutex::new(Vec::new());
    in_turns(files.iter().enumerate(), |(index, file)| {
        match file.read().and_then(&work) {
            Ok(result) => results.lock().unwrap_or_else(PoisonError::into_inner).push((index, result)),
            Err(error) => report(Progress::BadRoute(error)),
        }
        report(Progress::Route);
        Ok(())
    })?;
    let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
    results.sort_by_key(|&(index, _)| index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

impl RouteFile {
    /// The file of this name in a route's folder, or `log.NAME` beside a log.
    pub(super) fn part(&self, name: &str) -> PathBuf {
        if self.path.is_dir() { self.path.join(name) } else { self.path.with_extension(name) }
    }

    /// The table of an extra stream.
    pub(super) fn stream(&self, name: &str) -> PathBuf {
        self.part(&format!("{name}.csv"))
    }

    /// Reads its signals by their columns' names.
    pub fn read(&self) -> Result<Route> {
        let names: Vec<_> = Channel::all().map(|channel| [channel.name(), channel.openlka_name()]).collect();
        let assists = Channel::ASSISTS.map(|channel| names[channel.0]).concat();
        let mut series = <[Series; 5]>::default();
        if self.path.is_dir() {
            for (series, (file, channels)) in
                series.iter_mut().zip(FILES).filter(|(_, (file, _))| self.part(file).exists())
            {
                *series = Series::read(
                    &self.part(file),
                    &names[channels.clone()],
                    (channels.start == 0).then_some(&assists),
                )?;
            }
        } else {
            let Series { times, mut columns } = Series::read(&self.path, &names, Some(&assists))?;
            series = FILES.map(|(_, channels)| Series {
                times: times.clone(),
                columns: columns.drain(..channels.len()).collect(),
            });
        }

        let path = self.part("metadata.json");
        let read = || serde_json::from_str(&file::read_text(&path, "JSON", 1 << 24)?).map_err(Error::damaged);
        let metadata: Metadata = if path.exists() { in_file(&path, read)? } else { Metadata::default() };
        let name = RouteName::of(&self.key, &metadata);
        Ok(Route { name, file: self.clone(), metadata, series })
    }
}

impl Route {
    /// Where it was read from.
    pub fn file(&self) -> &RouteFile {
        &self.file
    }

    /// The times of its first and last rows, in seconds on its own clock.
    pub fn span(&self) -> (f64, f64) {
        (self.series[0].start(), self.series[0].end())
    }

    /// A channel's times and values, where an empty cell is NaN; `None` if the route lacks it.
    pub fn channel(&self, channel: Channel) -> Option<(&[f64], &[f32])> {
        let series = &self.series[channel.file()];
        let values = series.column(channel.0 - FILES[channel.file()].1.start)?;
        (!values.is_empty()).then_some((&series.times, values))
    }

    /// A channel's value in the first row at or after a time, if it has one there.
    pub(super) fn value_at(&self, channel: Channel, time: f64) -> Option<f32> {
        Some(self.channel(channel)?.1[self.series[channel.file()].row_at(time)?])
            .filter(|value| !value.is_nan())
    }

    pub(super) fn flag_at(&self, channel: Channel, time: f64) -> bool {
        self.value_at(channel, time).is_some_and(|value| value >= 1.0)
    }

    /// Whether the automation steers or holds the speed, by the raw flags.
    pub fn is_assisted_at(&self, time: f64) -> bool {
        Channel::ASSISTS.into_iter().any(|channel| self.flag_at(channel, time))
    }

    /// The same for each row.
    pub(super) fn assisted_rows(&self) -> Vec<bool> {
        let flags = Channel::ASSISTS.map(|channel| self.channel(channel));
        let assisted = |row: usize| flags.iter().flatten().any(|(_, values)| values[row] >= 1.0);
        (0..self.series[0].times.len()).map(assisted).collect()
    }
}
