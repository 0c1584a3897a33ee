//! A moment as one picture: the cameras side by side, over what was decided.

use std::cmp::Reverse;

use anyhow::Result;
use drivernet::camera::Tick;
use drivernet::{Decision, View};

use super::Moment;
use super::canvas::{Canvas, DARK, jpeg};
use super::drawing::{Colour, WHITE};
use super::findings::{self, Finding, Tone, words};
use super::labels::plate_size;
use crate::output::list;

const PANEL_HEIGHT: i32 = 480;
/// A narrow picture gets margins, and a wide one is made lower.
const PANEL_WIDTHS: (f32, f32) = (320.0, 864.0);
/// Room for the words under the pictures.
const MIN_WIDTH: i32 = 640;
const ROW_HEIGHT: i32 = 24;
const MARGIN: i32 = 4;
/// Stands for what a row has no room for.
const MORE: &str = "...";
const QUALITY: u8 = 80;

/// Where everything goes. Every side is even, as H.264 needs.
pub struct Layout {
    /// Each camera and the width of its panel.
    panels: Vec<(View, i32)>,
    rows: i32,
}

impl Layout {
    pub fn of(moment: &Moment, caption: &str) -> Self {
        let least = MIN_WIDTH / moment.aspects().count().max(1) as i32;
        let width = |aspect: f32| (aspect * PANEL_HEIGHT as f32).clamp(PANEL_WIDTHS.0, PANEL_WIDTHS.1) as i32;
        let panels = moment.aspects().map(|(view, aspect)| (view, (width(aspect).max(least) + 8) / 16 * 16));
        Self { panels: panels.collect(), rows: if caption.is_empty() { 3 } else { 4 } }
    }

    pub fn size(&self) -> (usize, usize) {
        let width = self.panels.iter().map(|(_, width)| width).sum::<i32>().max(MIN_WIDTH);
        (width as usize, (PANEL_HEIGHT + 2 * MARGIN + self.rows * ROW_HEIGHT) as usize)
    }

    pub fn draw(&self, moment: &Moment, caption: &str) -> Result<Canvas> {
        let (mut canvas, mut left) = (Canvas::new(self.size().0, self.size().1), 0);
        for &(view, width) in &self.panels {
            canvas.panel(&moment.panel(view, [width, PANEL_HEIGHT])?, left);
            left += width;
        }
        let right = canvas.width as i32 - plate_size(MORE)[0] - MARGIN;
        for (row, items) in (0..self.rows).zip(bar(&moment.decision, caption)) {
            let (mut left, top) = (MARGIN, PANEL_HEIGHT + MARGIN + row * ROW_HEIGHT + 2);
            for (text, ink, plate) in items.into_iter().filter(|(text, ..)| !text.is_empty()) {
                if left > MARGIN && left + plate_size(&text)[0] > right {
                    canvas.label(MORE, [left, top], WHITE, DARK);
                    break;
                }
                left += canvas.label(&text, [left, top], ink, plate) + MARGIN;
            }
        }
        Ok(canvas)
    }
}

impl Moment {
    pub fn jpeg(&self, caption: &str) -> Result<Vec<u8>> {
        let canvas = Layout::of(self, caption).draw(self, caption)?;
        jpeg(&canvas.pixels, (canvas.width, canvas.height), QUALITY)
    }
}

/// Rows of words, each with its ink and its plate: the verdict, what was found, the alerts and
/// reasons, and the caption.
fn bar(decision: &Decision, caption: &str) -> [Vec<(String, Colour, Colour)>; 4] {
    let plain = |text: String| (text, WHITE, DARK);
    let marked = |text: String, tone: Tone| (text, DARK, tone.colour());
    let (state, tenths) = (findings::state(decision), Tick::of(decision.time).0);
    let verdict = vec![
        marked(format!("{:^9}", state.text), state.tone),
        plain(format!(
            "{}:{:02}:{:02}.{}",
            tenths / 36_000,
            tenths / 600 % 60,
            tenths / 10 % 60,
            tenths % 10
        )),
        plain(decision.readiness.map_or("readiness -   ".into(), |value| format!("readiness {value:.2}"))),
    ];
    let cues = [
        ("eyes", findings::eyes(decision)),
        ("gaze", findings::gaze(decision)),
        ("hands", findings::hands(decision)),
    ];
    let cues = cues.map(|(name, found)| {
        let Finding { text, tone } = found.unwrap_or_else(|| Tone::Unseen.of("unseen"));
        (format!("{name} {text}"), tone.colour(), DARK)
    });
    let doing = findings::behaviours(decision).filter(|found| found.tone != Tone::Fine);
    let doing = doing.map(|found| (found.text, found.tone.colour(), DARK));
    let mut alerts: Vec<_> = findings::alerts(decision).collect();
    alerts.sort_by_key(|(_, level)| Reverse(level.tone));
    let alerts = alerts.into_iter().map(|(name, Finding { text, tone })| match tone {
        Tone::Plain => marked(format!("{name}: {text}"), tone),
        _ => marked(name, tone),
    });
    let reasons = words(list(&decision.reasons));
    let reasons = reasons.split_inclusive(',').map(|reason| plain(reason.trim().into()));
    let caption = vec![plain(caption.replace(char::is_control, " "))];
    [verdict, doing.into_iter().chain(cues).collect(), alerts.chain(reasons).collect(), caption]
}
