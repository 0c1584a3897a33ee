//! A folder of Vicomtech's Driver Monitoring Dataset, with its OpenLABEL annotations, as a manifest.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;

use super::{Entry, Manifest};
use crate::error::in_file;
use crate::video::Recording;
use crate::{Error, PerView, Result, Rig, View, file};

const SUFFIX: &str = "_ann_distraction.json";
const CAMERAS: [(View, &str); 3] = [(View::Front, "face"), (View::Side, "body"), (View::Shoulder, "hands")];
/// The first moment has a whole window before it in the camera that starts last.
const LEAD_S: f64 = 2.0;

/// Which of DMD's labels mean ready, and which not ready.
///
/// A moment is not ready if any label of `not_ready` holds; otherwise ready if any of `ready` does;
/// otherwise it is left out.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DmdMapping {
    /// Labels as `level/label`.
    pub ready: Vec<String>,
    /// Labels as `level/label`.
    pub not_ready: Vec<String>,
    /// The time from one moment of a recording to the next.
    pub every_s: f64,
}

impl Default for DmdMapping {
    fn default() -> Self {
        let distractions = [
            "texting_right",
            "texting_left",
            "phonecall_right",
            "phonecall_left",
            "radio",
            "drinking",
            "reach_side",
            "reach_backseat",
            "hair_and_makeup",
        ];
        let distractions = distractions.map(|action| format!("driver_actions/{action}"));
        Self {
            ready: vec!["driver_actions/safe_drive".into(), "driver_actions/change_gear".into()],
            not_ready: distractions.into_iter().chain(["gaze_on_road/not_looking_road".into()]).collect(),
            every_s: 2.0,
        }
    }
}

impl DmdMapping {
    /// Reads a TOML file with the three fields.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        in_file(path.as_ref(), || {
            file::parse_toml(&file::read_text(path.as_ref(), "a mapping of labels", 1 << 20)?)
        })
    }
}

#[derive(Deserialize)]
struct Annotations {
    #[serde(alias = "vcd")]
    openlabel: OpenLabel,
}

#[derive(Deserialize)]
struct OpenLabel {
    #[serde(default)]
    actions: BTreeMap<String, Action>,
    streams: BTreeMap<String, Stream>,
}

#[derive(Deserialize)]
struct Action {
    #[serde(rename = "type")]
    label: String,
    #[serde(default)]
    frame_intervals: Vec<Interval>,
}

/// Both ends are included.
#[derive(Deserialize)]
struct Interval {
    frame_start: i64,
    frame_end: i64,
}

#[derive(Deserialize)]
struct Stream {
    stream_properties: StreamProperties,
}

#[derive(Deserialize)]
struct StreamProperties {
    sync: Sync,
}

#[derive(Deserialize)]
struct Sync {
    frame_shift: i32,
}

impl OpenLabel {
    fn holds(&self, labels: &[String], frame: i64) -> bool {
        let named = self
            .actions
            .values()
            .filter(|action| labels.iter().any(|label| label.eq_ignore_ascii_case(&action.label)));
        named
            .flat_map(|action| &action.frame_intervals)
            .any(|interval| (interval.frame_start..=interval.frame_end).contains(&frame))
    }
}

impl Manifest {
    /// The labelled moments of every `*_ann_distraction.json` below a folder. The face, body and
    /// hands videos beside each are the front, side and shoulder cameras.
    pub fn from_dmd(folder: impl AsRef<Path>, mapping: &DmdMapping, rig: &Rig) -> Result<Self> {
        let folder = folder.as_ref();
        if !(0.1..=3600.0).contains(&mapping.every_s) {
            return Err(Error::Invalid(format!("every_s is {}, not from 0.1 to 3600", mapping.every_s)));
        }
        let (mut entries, mut other_files) = (Vec::new(), Vec::new());
        for found in walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name() {
            let path = in_file(folder, || Ok(found.map_err(std::io::Error::from)?.into_path()))?;
            let name = path.file_name().and_then(|name| name.to_str()).filter(|name| !name.starts_with('.'));
            if let Some(stem) = name.and_then(|name| name.strip_suffix(SUFFIX)) {
                entries.extend(in_file(&path, || moments(&path, stem, mapping, rig))?);
                other_files.push(path);
            }
        }
        if entries.is_empty() {
            return in_file(folder, || {
                Err(Error::Invalid(format!("no *{SUFFIX} below it has a label that the mapping names")))
            });
        }
        entries.iter_mut().zip(1..).for_each(|(entry, line)| entry.line = line);
        Ok(Self {
            path: folder.to_owned(),
            entries,
            faults: Vec::new(),
            other_files,
            unknown_columns: Vec::new(),
        })
    }
}

fn moments(path: &Path, stem: &str, mapping: &DmdMapping, rig: &Rig) -> Result<Vec<Entry>> {
    let text = file::read_text(path, "OpenLABEL annotations", 1 << 30)?;
    let labels = serde_json::from_str::<Annotations>(&text)
        .map_err(|error| Error::Invalid(format!("it is not DMD's OpenLABEL: {error}")))?
        .openlabel;
    // Names go group, subject, session. Going by the subject alone can only prevent a leak.
    let driver = stem
        .split('_')
        .nth(1)
        .ok_or_else(|| Error::Invalid("its name has no subject, as gA_1_s1_... has".into()))?;

    let videos =
        CAMERAS.into_iter().map(|(view, camera)| (view, path.with_file_name(format!("{stem}_{camera}.mp4"))));
    let cameras: PerView<_> = videos.filter(|(_, video)| video.exists()).collect();
    let shift = |stream: &Stream| f64::from(stream.stream_properties.sync.frame_shift);
    let earliest = labels.streams.values().map(shift).fold(f64::INFINITY, f64::min);

    let mut rig = rig.with_views(cameras.views());
    let (mut rate, mut start, mut end) = (None, 0f64, f64::INFINITY);
    for ((view, video), (_, camera)) in cameras.iter().zip(rig.cameras.iter_mut()) {
        let name = format!("{}_camera", CAMERAS[view as usize].1);
        let stream = labels
            .streams
            .get(&name)
            .ok_or_else(|| Error::Invalid(format!("it has no stream named {name}")))?;
        let recording = Recording::open(video)?;
        let own_rate = recording
            .frame_rate()
            .ok_or_else(|| Error::Invalid(format!("{} has no frame rate", video.display())))?;
        // The labels' frames are numbered from the first of the camera that started first.
        camera.offset_s = (shift(stream) - earliest) / *rate.get_or_insert(own_rate);
        start = start.max(camera.offset_s);
        end = end.min(camera.offset_s + recording.last_time().unwrap_or_default().as_secs_f64());
    }
    let rate = rate.ok_or_else(|| {
        Error::Invalid(format!("there is no {stem}_face.mp4, _body.mp4 or _hands.mp4 beside it"))
    })?;

    // On whole ticks, so that the label is that of the window's last frame.
    let times = (0..)
        .map(|step| ((start + LEAD_S + f64::from(step) * mapping.every_s) * 10.0).round() / 10.0)
        .take_while(|&time| time <= end);
    let entry = |time: f64| {
        let frame = (time * rate).round() as i64;
        let ready = if labels.holds(&mapping.not_ready, frame) {
            false
        } else {
            labels.holds(&mapping.ready, frame).then_some(true)?
        };
        Some(Entry {
            line: 0,
            driver: driver.to_owned(),
            ready,
            activity: None,
            cameras: cameras.clone(),
            time: Duration::try_from_secs_f64(time).ok(),
            rig,
        })
    };
    Ok(times.filter_map(entry).collect())
}
