//! The list of labelled moments to learn from.

mod moments;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use self::moments::Moments;
use crate::error::{BadRow, in_file};
use crate::table::{Row, Table};
use crate::text::plain;
use crate::{Error, Model, PerView, Result, Rig, View};

const COLUMNS: [&str; 10] =
    ["front", "side", "shoulder", "driver", "label", "activity", "rig", "time_s", "start_s", "end_s"];

/// One labelled moment.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// Where it is in its manifest, for errors.
    pub line: u64,
    /// Who is driving. Splits never put one driver on both sides.
    pub driver: String,
    /// The label.
    pub ready: bool,
    /// What the driver is doing, in the manifest's own words.
    pub activity: Option<String>,
    /// Each camera's video, picture, folder of pictures, or `.jsonl` of observations.
    pub cameras: PerView<PathBuf>,
    /// The moment on the rig's clock. `None` is the end of the shortest recording.
    pub time: Option<Duration>,
    /// The cameras' settings.
    pub rig: Rig,
}

/// Labelled moments, and the file that they came from.
#[derive(Clone, Debug, PartialEq)]
pub struct Manifest {
    /// Named in errors.
    pub path: PathBuf,
    /// In the file's order. A row that labels an interval gives several.
    pub entries: Vec<Entry>,
    /// Rows that could not be read. Extraction refuses them together with its own findings.
    pub faults: Vec<BadRow>,
    /// The rig files and annotations that were read too.
    pub other_files: Vec<PathBuf>,
    /// The columns that mean nothing here, and so were not read.
    pub unknown_columns: Vec<String>,
}

impl Entry {
    /// The same for every spelling of the driver: `Ann` and `ann`, or `07`, `7` and `7.0`, as
    /// spreadsheets rewrite them.
    pub(super) fn driver_key(&self) -> String {
        let name = self.driver.strip_suffix(".0").unwrap_or(&self.driver).trim_start_matches('0');
        name.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
    }
}

impl Manifest {
    /// Fails, before any frame is decoded, if the model could not score one of the entries.
    pub fn check_scorer(&self, model: &Model) -> Result<()> {
        let rigs: HashSet<Vec<_>> =
            self.entries.iter().map(|entry| entry.cameras.views().collect()).collect();
        rigs.into_iter()
            .filter(|_| self.faults.is_empty())
            .try_for_each(|views| model.scorer(views).map(drop))
    }

    /// Reads a CSV with `driver`, `label`, any of `front`, `side` and `shoulder`, and optionally
    /// `time_s`, or `start_s` and `end_s`, and `rig`. Paths are relative to the file.
    ///
    /// `rig` serves rows that name none, and its driving side serves rig files that give none.
    pub fn open(path: impl AsRef<Path>, rig: &Rig) -> Result<Self> {
        Self::read(path.as_ref(), rig, Some("label"))
    }

    /// Like [`Manifest::open`] for a plain list of recordings. Only the cameras and `rig` are read.
    pub fn open_unlabelled(path: impl AsRef<Path>, rig: &Rig) -> Result<Self> {
        Self::read(path.as_ref(), rig, None)
    }

    /// Like [`Manifest::open`], with an `activity` in place of the `label`.
    pub fn open_activities(path: impl AsRef<Path>, rig: &Rig) -> Result<Self> {
        Self::read(path.as_ref(), rig, Some("activity"))
    }

    /// `taught` is the column that is learnt, if any is.
    fn read(path: &Path, rig: &Rig, taught: Option<&'static str>) -> Result<Self> {
        in_file(path, || {
            let table = Table::open(
                path,
                &[&["front", "side", "shoulder"][..], &["driver"], &[taught.unwrap_or_default()]]
                    [..if taught.is_some() { 3 } else { 1 }],
            )?;
            let mut reader = Reader::new(&table, path, rig, taught)?;
            let entries: Vec<_> = table.rows().flat_map(|row| reader.entries(&row)).collect();
            if entries.is_empty() && reader.faults.is_empty() {
                return Err(Error::Invalid("it has a header, but no rows".into()));
            }
            Ok(Self {
                path: path.to_owned(),
                entries,
                faults: reader.faults,
                other_files: reader.rigs.into_keys().collect(),
                unknown_columns: table.other_columns(&COLUMNS),
            })
        })
    }
}

struct Reader<'a> {
    folder: &'a Path,
    default_rig: &'a Rig,
    taught: Option<&'static str>,
    cameras: PerView<usize>,
    /// Driver, label, activity and rig.
    columns: [Option<usize>; 4],
    /// `None` if no label is read.
    moments: Option<Moments>,
    rigs: HashMap<PathBuf, std::result::Result<Rig, String>>,
    faults: Vec<BadRow>,
}

impl<'a> Reader<'a> {
    fn new(
        table: &Table,
        path: &'a Path,
        default_rig: &'a Rig,
        taught: Option<&'static str>,
    ) -> Result<Self> {
        let mut cameras = PerView::default();
        for view in View::ALL {
            cameras[view] = table.column(view.name())?;
        }
        let columns = [
            table.column("driver")?,
            table.column("label")?,
            table.column("activity")?,
            table.column("rig")?,
        ];
        Ok(Self {
            folder: path.parent().unwrap_or(Path::new("")),
            default_rig,
            taught,
            cameras,
            columns,
            moments: taught.map(|_| Moments::new(table)).transpose()?,
            rigs: HashMap::new(),
            faults: Vec::new(),
        })
    }

    /// A path as Windows or anything else writes it.
    fn path(&self, text: &str) -> PathBuf {
        self.folder.join(text.replace('\\', "/"))
    }

    /// Notes every fault of the row. Unless its cells are out of place it still gives an entry,
    /// so that its files get checked too.
    fn entries(&mut self, row: &Row) -> Vec<Entry> {
        if let Err(cause) = row.check_width() {
            self.faults.push(row.fault(cause));
            return Vec::new();
        }
        let [driver, label, activity, rig] = self.columns;
        let driver = row.text(driver).ok_or_else(|| "driver is empty".to_owned());
        let ready = match plain(row.text(label).unwrap_or_default()).as_str() {
            "ready" => Ok(true),
            "notready" => Ok(false),
            _ if self.taught != Some("label") => Ok(false),
            _ => Err(format!("label is {:?}, not ready or not_ready", row.text(label).unwrap_or_default())),
        };
        let times = self.moments.as_mut().map_or(Ok(vec![None]), |moments| moments.of(row));
        let rig = match row.text(rig).map(|text| self.path(text)) {
            Some(path) => self
                .rigs
                .entry(path)
                .or_insert_with_key(|path| Rig::open(path).map_err(|error| error.to_string()))
                .clone(),
            None => Ok(*self.default_rig),
        };
        let cameras: PerView<_> = self
            .cameras
            .iter()
            .filter_map(|(view, &column)| Some((view, self.path(row.text(Some(column))?))))
            .collect();
        let no_camera = cameras.is_empty().then(|| "it names no recording".to_owned());

        let of_label = [driver.as_ref().err(), ready.as_ref().err(), times.as_ref().err()]
            .map(|cause| cause.filter(|_| self.taught.is_some()));
        let causes = of_label.into_iter().chain([rig.as_ref().err(), no_camera.as_ref()]);
        self.faults.extend(causes.flatten().map(|cause| row.fault(cause)));
        let mut rig = rig.unwrap_or_default().with_views(cameras.views());
        rig.driver_side = rig.driver_side.or(self.default_rig.driver_side);
        let driver = driver.unwrap_or_default().to_owned();
        let entry = Entry {
            line: row.line,
            driver,
            ready: ready.unwrap_or_default(),
            activity: row.text(activity).map(str::to_owned),
            cameras,
            time: None,
            rig,
        };
        let times = times.unwrap_or(vec![None]).into_iter().filter(|_| no_camera.is_none());
        times.map(|time| Entry { time, ..entry.clone() }).collect()
    }
}
