//! Pixels to draw on.

use std::convert::Infallible;

use anyhow::Result;
use embedded_graphics::mono_font::MonoTextStyle;
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{self, PrimitiveStyle, Rectangle};
use embedded_graphics::text::{Baseline, Text};
use image::ExtendedColorType;
use image::codecs::jpeg::JpegEncoder;

use super::drawing::Colour;
use super::labels::{FONT, PADDING, plate_size};
use super::moment::Panel;

pub const DARK: Colour = [17, 20, 25];

pub struct Canvas {
    pub width: usize,
    pub height: usize,
    pub pixels: Vec<Colour>,
}

pub fn jpeg(pixels: &[Colour], (width, height): (usize, usize), quality: u8) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut encoder = JpegEncoder::new_with_quality(&mut bytes, quality);
    encoder.encode(pixels.as_flattened(), width as u32, height as u32, ExtendedColorType::Rgb8)?;
    Ok(bytes)
}

fn rgb([red, green, blue]: Colour) -> Rgb888 {
    Rgb888::new(red, green, blue)
}

impl Canvas {
    pub fn new(width: usize, height: usize) -> Self {
        Self { width, height, pixels: vec![DARK; width * height] }
    }

    /// Draws a panel along the top, from `left` on.
    pub fn panel(&mut self, Panel { picture, drawing }: &Panel, left: i32) {
        if let Some(picture) = picture {
            let [x, y] = [left + drawing.picture[0], drawing.picture[1]].map(|along| along as usize);
            let rows = self.pixels.chunks_mut(self.width).skip(y);
            for (row, source) in rows.zip(picture.pixels().chunks(picture.size().0)) {
                row.iter_mut().skip(x).zip(source).for_each(|(pixel, colour)| *pixel = *colour);
            }
        }
        // A dark edge keeps a light line visible on a light picture.
        for (edge, width) in [(Some(DARK), 4), (None, 2)] {
            for line in &drawing.lines {
                let style = PrimitiveStyle::with_stroke(rgb(edge.unwrap_or(line.colour)), width);
                for ends in line.points.windows(2) {
                    let [from, to] = [ends[0], ends[1]].map(|[x, y]| Point::new(left + x, y));
                    let Ok(()) = primitives::Line::new(from, to).into_styled(style).draw(self);
                }
            }
        }
        for label in &drawing.labels {
            self.label(&label.text, [left + label.plate[0], label.plate[1]], label.colour, DARK);
        }
    }

    /// Writes on a plate with this top left corner, and returns the plate's width.
    pub fn label(&mut self, text: &str, corner: [i32; 2], ink: Colour, plate: Colour) -> i32 {
        let (corner, [width, height]) = (Point::from(corner), plate_size(text));
        let Ok(()) =
            self.fill_solid(&Rectangle::new(corner, Size::new(width as u32, height as u32)), rgb(plate));
        let style = MonoTextStyle::new(&FONT, rgb(ink));
        let Ok(_) = Text::with_baseline(text, corner + Point::from(PADDING), style, Baseline::Top).draw(self);
        width
    }
}

impl OriginDimensions for Canvas {
    fn size(&self) -> Size {
        Size::new(self.width as u32, self.height as u32)
    }
}

impl DrawTarget for Canvas {
    type Color = Rgb888;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<Rgb888>>>(&mut self, pixels: I) -> Result<(), Infallible> {
        let bounds = self.bounding_box();
        for Pixel(at, colour) in pixels.into_iter().filter(|pixel| bounds.contains(pixel.0)) {
            self.pixels[at.y as usize * self.width + at.x as usize] = [colour.r(), colour.g(), colour.b()];
        }
        Ok(())
    }
}
