//! A moment as one picture: the cameras side by side, over what was decided.

use anyhow::Result;
use drivernet::camera::Tick;
use drivernet::{Decision, View};

use super::Moment;
use super::canvas::{Canvas, DARK, jpeg};
use super::drawing::{Colour, WHITE};
use super::findings::{self, Finding, Tone, words};
use super::labels::plate_size;

const PANEL_HEIGHT: i32 = 480;
/// A narrow picture gets margins, and a wide one is made lower.
const PANEL_WIDTHS: (f32, f32) = (320.0, 864.0);
/// Room for the words under the pictures.
const MIN_WIDTH: i32 = 640;
const BAR_HEIGHT: i32 = 80;
const MARGIN: i32 = 6;
const QUALITY: u8 = 80;

/// Each camera and the width of its panel. Every side is whole blocks of H.264.
pub struct Layout(Vec<(View, i32)>);

impl Layout {
    pub fn of(moment: &Moment) -> Self {
        let least = MIN_WIDTH / moment.aspects().count().max(1) as i32;
        let width = |aspect: f32| (aspect * PANEL_HEIGHT as f32).clamp(PANEL_WIDTHS.0, PANEL_WIDTHS.1) as i32;
        Self(
            moment.aspects().map(|(view, aspect)| (view, (width(aspect).max(least) + 8) / 16 * 16)).collect(),
        )
    }

    pub fn size(&self) -> (usize, usize) {
        let width = self.0.iter().map(|(_, width)| width).sum::<i32>().max(MIN_WIDTH);
        (width as usize, (PANEL_HEIGHT + BAR_HEIGHT) as usize)
    }

    pub fn draw(&self, moment: &Moment, caption: &str) -> Result<Canvas> {
        let (mut canvas, mut left) = (Canvas::new(self.size().0, self.size().1), 0);
        for &(view, width) in &self.0 {
            canvas.panel(&moment.panel(view, [width, PANEL_HEIGHT])?, left);
            left += width;
        }
        for (row, items) in (0..).zip(bar(&moment.decision, caption)) {
            let (mut left, top) = (MARGIN, PANEL_HEIGHT + MARGIN + row * (plate_size("")[1] + MARGIN));
            for (text, ink, plate) in items.into_iter().filter(|(text, ..)| !text.is_empty()) {
                left += canvas.label(&text, [left, top], ink, plate) + MARGIN;
            }
        }
        Ok(canvas)
    }
}

impl Moment {
    #[allow(dead_code, reason = "`trip` saves one of each event")]
    pub fn jpeg(&self, caption: &str) -> Result<Vec<u8>> {
        let canvas = Layout::of(self).draw(self, caption)?;
        jpeg(&canvas.pixels, (canvas.width, canvas.height), QUALITY)
    }
}

/// Three rows of words, each with its ink and its plate: the verdict, what was found, and the alerts.
fn bar(decision: &Decision, caption: &str) -> [Vec<(String, Colour, Colour)>; 3] {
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
        plain(caption.replace(char::is_control, " ")),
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
    let alerts = findings::alerts(decision).map(|(name, Finding { text, tone })| match tone {
        Tone::Plain => marked(format!("{name}: {text}"), tone),
        _ => marked(name, tone),
    });
    let reasons = plain(words(crate::output::list(&decision.reasons)));
    [verdict, doing.into_iter().chain(cues).collect(), alerts.chain([reasons]).collect()]
}
