//! The moments that a page has pictures of: some spread evenly, and one of each event.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use drivernet::camera::Tick;
use serde::Serialize;

use crate::annotate::{Drawing, Moment, Spool, jpeg};

/// Past this many spread moments, every other one is dropped. So they take about 10 MB a camera however
/// long the recording is.
const MAX_SPREAD: usize = 600;
const WIDTH: f32 = 480.0;
const HEIGHTS: (f32, f32) = (200.0, 400.0);
const QUALITY: u8 = 55;

pub struct Pictures {
    spool: Spool,
    /// By their ticks, which are multiples of `every` after the first.
    spread: BTreeMap<u64, Range<u64>>,
    every: u64,
    kept: BTreeMap<u64, Range<u64>>,
}

/// The page's `Panel`.
#[derive(Serialize)]
struct Panel {
    jpeg: Option<String>,
    #[serde(flatten)]
    drawing: Drawing,
}

impl Pictures {
    pub fn beside(path: &Path) -> io::Result<Self> {
        Ok(Self { spool: Spool::beside(path)?, spread: BTreeMap::new(), every: 1, kept: BTreeMap::new() })
    }

    pub fn offer(&mut self, moment: &Moment) -> Result<()> {
        let tick = Tick::of(moment.decision.time).0;
        let first = self.spread.keys().next().copied().unwrap_or(tick);
        if tick.abs_diff(first).is_multiple_of(self.every) {
            let place = self.store(tick, moment)?;
            self.spread.insert(tick, place);
        }
        if self.spread.len() > MAX_SPREAD {
            self.every *= 2;
            self.spread.retain(|tick, _| tick.abs_diff(first).is_multiple_of(self.every));
        }
        Ok(())
    }

    pub fn keep(&mut self, moment: &Moment) -> Result<()> {
        let tick = Tick::of(moment.decision.time).0;
        let place = self.store(tick, moment)?;
        self.kept.insert(tick, place);
        Ok(())
    }

    fn store(&mut self, tick: u64, moment: &Moment) -> Result<Range<u64>> {
        if let Some(place) = self.spread.get(&tick).or(self.kept.get(&tick)) {
            return Ok(place.clone());
        }
        let mut panels = BTreeMap::new();
        for (view, aspect) in moment.aspects() {
            let size = [WIDTH, (WIDTH / aspect).clamp(HEIGHTS.0, HEIGHTS.1).round()];
            let panel = moment.panel(view, size.map(|side| side as i32))?;
            let bytes = panel.picture.map(|picture| jpeg(picture.pixels(), picture.size(), QUALITY));
            let jpeg = bytes.transpose()?.map(|bytes| BASE64_STANDARD.encode(bytes));
            panels.insert(view, Panel { jpeg, drawing: panel.drawing });
        }
        let json = super::script_json(&panels)?;
        let script = format!("<script type=\"application/json\" id=\"tick-{tick}\">{json}</script>\n");
        Ok(self.spool.append(script.as_bytes())?)
    }

    fn all(&self) -> BTreeMap<u64, Range<u64>> {
        self.spread.clone().into_iter().chain(self.kept.clone()).collect()
    }

    pub fn ticks(&self) -> Vec<u64> {
        self.all().into_keys().collect()
    }

    pub fn write(&mut self, file: &mut dyn Write) -> io::Result<()> {
        self.all().into_values().try_for_each(|place| self.spool.copy(place, file))
    }
}
