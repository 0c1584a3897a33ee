//! One self-contained page that shows a run's decisions, and what the cameras saw.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use drivernet::alerts::RoadChecks;
use drivernet::camera::Tick;
use drivernet::perception::Observation;
use drivernet::video::DecodedFrame;
use drivernet::{Decision, PerView, Rig, View, write_atomically};
use image::ExtendedColorType;
use image::codecs::jpeg::JpegEncoder;
use serde::Serialize;

use crate::output::list;

const PAGE: &str = include_str!("page.html");
const SCRIPT: &str = include_str!("page.js");
/// Past this many ticks with pictures, every other one is dropped. So a page stays near 10 MB a
/// camera however long the recording is.
const MAX_MOMENTS: usize = 600;
const PICTURE_SIDE: usize = 440;

pub struct Report {
    path: PathBuf,
    with_pictures: bool,
    rig: Rig,
    page: Page,
}

#[derive(Default, Serialize)]
struct Page {
    /// Each camera's name and file.
    cameras: Vec<(View, String)>,
    first_tick: Option<u64>,
    ticks: Vec<Summary>,
    /// The texts that summaries refer to by index.
    texts: Vec<String>,
    /// How long each activity went on, and its road checks.
    engagements: Vec<String>,
    /// Moments are kept at ticks that are multiples of this.
    every: u64,
    moments: BTreeMap<u64, BTreeMap<View, Moment>>,
}

/// State, readiness in percent, reasons, unseen cues, yaw and pitch, hands seen, whether
/// something is held, whether the eyes are shut, the activity, alerts and advice, and whether the
/// road was checked. It is a tuple to keep an hour's page small.
#[derive(Serialize)]
struct Summary(u8, Option<u8>, u32, u32, Option<[i16; 2]>, u8, u8, u8, u32, u32, u8);

#[derive(Default, Serialize)]
struct Moment {
    jpeg: Option<String>,
    seen: Option<Box<Observation>>,
    axes: Option<[[f32; 3]; 3]>,
}

impl Report {
    pub fn new(path: PathBuf, with_pictures: bool, rig: Rig, files: &PerView<PathBuf>) -> Self {
        // Only the names: a page is passed around, and its folders are nobody's business.
        let cameras = files
            .iter()
            .map(|(view, path)| (view, path.file_name().unwrap_or_default().to_string_lossy().into_owned()));
        Self {
            path,
            with_pictures,
            rig,
            page: Page { cameras: cameras.collect(), every: 1, ..Page::default() },
        }
    }

    fn moment(&mut self, tick: Tick, view: View) -> Option<&mut Moment> {
        let Page { every, moments, .. } = &mut self.page;
        while moments.len() > MAX_MOMENTS {
            *every *= 2;
            moments.retain(|tick, _| tick.is_multiple_of(*every));
        }
        tick.0.is_multiple_of(*every).then(|| moments.entry(tick.0).or_default().entry(view).or_default())
    }

    pub fn add_shot(&mut self, view: View, shot: &DecodedFrame) -> Result<()> {
        let camera = self.rig.cameras[view].unwrap_or_default();
        let tick = camera.tick(shot.time).filter(|_| self.with_pictures);
        let Some(moment) = tick.and_then(|tick| self.moment(tick, view)) else { return Ok(()) };
        let picture = camera.upright(&shot.frame()?)?;
        let (width, height) = picture.size();
        let longer = width.max(height).max(PICTURE_SIDE);
        let small = picture.shrunk(width * PICTURE_SIDE / longer, height * PICTURE_SIDE / longer);
        let mut jpeg = Vec::new();
        JpegEncoder::new_with_quality(&mut jpeg, 60).encode(
            small.as_bytes(),
            small.size().0 as u32,
            small.size().1 as u32,
            ExtendedColorType::Rgb8,
        )?;
        moment.jpeg = Some(BASE64_STANDARD.encode(jpeg));
        Ok(())
    }

    pub fn add_decision(&mut self, decision: &Decision) {
        let (tick, seen) = (Tick::of(decision.time), || decision.observations.iter().map(|(_, seen)| seen));
        for (view, observation) in decision.observations.iter() {
            if let Some(moment) = self.moment(tick, view) {
                (moment.seen, moment.axes) =
                    (Some(observation.clone()), observation.head.map(|head| head.axes()));
            }
        }
        let advice = decision.advice.map(|advice| format!("take-over request: {advice}"));
        let alerts = list(decision.alerts.iter().map(ToString::to_string).chain(advice));
        let [reasons, unseen, activity, alerts] =
            [list(&decision.reasons), list(&decision.unseen), list(decision.activity), alerts].map(|text| {
                let texts = &mut self.page.texts;
                texts.iter().position(|known| *known == text).unwrap_or_else(|| {
                    texts.push(text);
                    texts.len() - 1
                }) as u32
            });
        // One camera's angles only, as another's are from another direction.
        let head = seen()
            .next()
            .filter(|_| decision.observations.views().next() == self.rig.cameras.views().next())
            .and_then(|seen| seen.head);
        self.page.first_tick.get_or_insert(tick.0);
        self.page.ticks.push(Summary(
            decision.state as u8,
            decision.readiness.map(|readiness| (100.0 * readiness).round() as u8),
            reasons,
            unseen,
            head.map(|head| {
                [head.yaw, head.axes()[2][1].clamp(-1.0, 1.0).asin().to_degrees()]
                    .map(|angle| angle.round() as i16)
            }),
            seen().map(|seen| seen.hands.len() as u8).max().unwrap_or(0),
            seen().any(|seen| seen.held().next().is_some()).into(),
            (decision.eyes_shut == Some(true)).into(),
            activity,
            alerts,
            decision.road_check.into(),
        ));
    }

    pub fn is_empty(&self) -> bool {
        self.page.ticks.is_empty()
    }

    pub fn save(mut self, road_checks: &RoadChecks) -> Result<()> {
        self.page.engagements = crate::spans::engagements(road_checks).collect();
        let first = self.page.first_tick.unwrap_or(0);
        self.page.moments.retain(|&tick, _| tick >= first);
        // With no `<` in it, no file name can end the script that holds it.
        let data = serde_json::to_string(&self.page)?.replace('<', "\\u003c");
        let scripts = format!(
            "<script type=\"application/json\" id=\"data\">{data}</script>\n<script>\n{SCRIPT}</script>\n"
        );
        Ok(write_atomically(&self.path, |file| Ok(write!(file, "{PAGE}{scripts}")?))?)
    }
}
