//! What a vision-language model is told of one sample.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use image::ExtendedColorType;
use image::codecs::jpeg::JpegEncoder;
use serde::Serialize;
use serde_json::{Value, json};

use crate::Result;
use crate::frame::Picture;
use crate::transitions::{Action, Channel, Protocol, Task, Video};

/// How long before a window's end its frames are from.
pub(super) const FRAMES_BEFORE_S: [f64; 3] = [4.5, 2.5, 0.5];
const MAX_SIDE: usize = 512;
const JPEG_QUALITY: u8 = 85;

/// The parts of a chat message, in OpenAI's form.
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Question(Vec<Value>);

impl Question {
    fn say(&mut self, text: &str) {
        self.0.push(json!({ "type": "text", "text": text }));
    }

    pub(super) fn introduce(&mut self, video: Video) {
        let [first, second, third] = FRAMES_BEFORE_S;
        self.say(&format!(
            "A car's {video} camera took these frames {first}, {second} and {third} seconds ago.\n"
        ));
    }

    pub(super) fn show(&mut self, picture: &Picture) -> Result<()> {
        let (width, height) = picture.size();
        let [width, height] =
            [width, height].map(|side| (side * MAX_SIDE / width.max(height).max(MAX_SIDE)).max(1));
        let mut jpeg = Vec::new();
        JpegEncoder::new_with_quality(&mut jpeg, JPEG_QUALITY)
            .encode(
                picture.shrunk(width, height).as_bytes(),
                width as u32,
                height as u32,
                ExtendedColorType::Rgb8,
            )
            .map_err(std::io::Error::other)?;
        let url = format!("data:image/jpeg;base64,{}", STANDARD.encode(jpeg));
        self.0.push(json!({ "type": "image_url", "image_url": { "url": url } }));
        Ok(())
    }

    /// `rows` has a value of each channel in every row.
    pub(super) fn list(&mut self, channels: &[Channel], rows: &[f32]) {
        let line = |(index, channel): (usize, &Channel)| {
            let values: Vec<_> = rows.iter().skip(index).step_by(channels.len()).copied().collect();
            let [first, middle, last] = [0, values.len() / 2, values.len() - 1].map(|row| values[row]);
            let [least, most] = [f32::min, f32::max].map(|pick| values.iter().copied().fold(first, pick));
            format!("{channel}: {first:.3}, {middle:.3}, {last:.3} ({least:.3} to {most:.3})\n")
        };
        let lines: String = channels.iter().enumerate().map(line).collect();
        self.say(&format!(
            "These are a car's signals under openpilot's names: 5 seconds ago, 2.5 seconds ago and now, \
             and then their range over that time.\n{lines}"
        ));
    }

    pub(super) fn pose(&mut self, Protocol { task, horizon_s, .. }: Protocol) {
        let (state, change) = match task {
            Task::Action => {
                let names = Action::ALL.map(|action| action.to_string()).join(", ");
                return self
                    .say(&format!("What has the car mostly been doing? Answer with just one of: {names}."));
            }
            Task::Handover => ("The driver is driving by hand", "turn the driving automation on"),
            Task::Takeover | Task::Anticipation => ("The driving automation is on", "take control back"),
        };
        self.say(&format!(
            "{state}. How likely is the driver to {change} within the next {horizon_s} seconds? \
             Answer with just a probability, as a number from 0 to 1."
        ));
    }
}
