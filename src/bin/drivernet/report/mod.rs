//! One self-contained page that says what happened, and shows the decisions and what the cameras saw.

mod pictures;
mod timeline;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use drivernet::alerts::RoadChecks;
use drivernet::trip::Event;
use drivernet::{PerView, View, write_atomically};
use serde::Serialize;

use self::pictures::Pictures;
use self::timeline::{Key, Timeline};
use crate::annotate::Moment;

/// The look of every page.
pub const STYLE: &str = include_str!("page/common.css");
const OWN_STYLE: &str = include_str!("page/report.css");
const MARKUP: &str = include_str!("page/report.html");
const SCRIPT: &str = concat!(
    include_str!("page/data.js"),
    include_str!("page/words.js"),
    include_str!("page/summary.js"),
    include_str!("page/cameras.js"),
    include_str!("page/chart.js"),
    include_str!("page/controls.js"),
);

/// What a page says that is not in the decisions.
#[derive(Default, Serialize)]
pub struct About {
    pub title: String,
    /// What to call each camera's recording.
    pub cameras: Vec<(View, String)>,
    /// The wall clock at time 0, beginning as `2027-01-02T08:14:03` does.
    pub start: Option<String>,
    /// Kinds of event.
    pub not_looked_for: Vec<String>,
    /// A page to link back to.
    pub index: Option<&'static str>,
}

impl About {
    /// Titled by its first file. Only the names are kept: a page is passed around, and its folders are
    /// nobody's business.
    pub fn of(files: &PerView<PathBuf>, not_looked_for: Vec<String>) -> Self {
        let name = |path: &PathBuf| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let cameras: Vec<_> = files.iter().map(|(view, path)| (view, name(path))).collect();
        let title = cameras.first().map(|(_, name)| name.clone()).unwrap_or_default();
        Self { title, cameras, not_looked_for, ..Self::default() }
    }
}

pub struct Report {
    path: PathBuf,
    about: About,
    notes: Vec<String>,
    timeline: Timeline,
    pictures: Pictures,
}

/// The page's `Run`, less its ticks.
#[derive(Serialize)]
struct Contents<'a> {
    #[serde(flatten)]
    about: &'a About,
    #[serde(flatten)]
    key: &'a Key,
    notes: &'a [String],
    events: &'a [Event],
    engagements: Vec<String>,
    pictures: Vec<u64>,
}

impl Report {
    pub fn new(path: PathBuf, about: About) -> Result<Self> {
        let name = || path.display().to_string();
        let timeline = Timeline::beside(&path, about.cameras.iter().map(|(view, _)| *view).collect());
        let (timeline, pictures) =
            (timeline.with_context(name)?, Pictures::beside(&path).with_context(name)?);
        Ok(Self { path, about, notes: Vec::new(), timeline, pictures })
    }

    /// Takes every decision, in order.
    pub fn add(&mut self, moment: &Moment, speed_kmh: Option<f32>) -> Result<()> {
        let added = self.timeline.add(&moment.decision, speed_kmh).and_then(|()| self.pictures.offer(moment));
        added.with_context(|| self.path.display().to_string())
    }

    /// Keeps this moment's pictures, however long the recording gets.
    pub fn keep(&mut self, moment: &Moment) -> Result<()> {
        self.pictures.keep(moment).with_context(|| self.path.display().to_string())
    }

    /// Adds a caveat to the summary, such as that a file was damaged.
    pub fn note(&mut self, text: String) {
        self.notes.push(text);
    }

    pub fn is_empty(&self) -> bool {
        self.timeline.key.first_tick.is_none()
    }

    pub fn save(mut self, events: &[Event], road_checks: &RoadChecks) -> Result<()> {
        let contents = script_json(&Contents {
            about: &self.about,
            key: &self.timeline.key,
            notes: &self.notes,
            events,
            engagements: crate::spans::engagements(road_checks).collect(),
            pictures: self.pictures.ticks(),
        })?;
        let write = |file: &mut dyn Write| {
            file.write_all(MARKUP.replace("/* style */", &format!("{STYLE}{OWN_STYLE}")).as_bytes())?;
            write!(file, "<script type=\"application/json\" id=\"data\">{{\"ticks\":[")?;
            self.timeline.write_ticks(file)?;
            write!(file, "],{}</script>\n<script>\n{SCRIPT}</script>\n", &contents[1..])?;
            // They come last, so that the rest is shown while they load.
            Ok(self.pictures.write(file)?)
        };
        Ok(write_atomically(&self.path, write)?)
    }
}

/// With no `<` in it, no name can end the script that holds it.
fn script_json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value)?.replace('<', "\\u003c"))
}
