//! Finding room for each label, so that none prints over another or hides what it names.

use drivernet::frame::{Point, Rect};
use embedded_graphics::mono_font::MonoFont;
use embedded_graphics::mono_font::iso_8859_1::FONT_9X15_BOLD;
use serde::Serialize;

use super::drawing::{Colour, Line};

pub const FONT: MonoFont = FONT_9X15_BOLD;
/// Between the text and the edge of its plate.
pub const PADDING: [i32; 2] = [4, 2];
/// Between plates.
const GAP: f32 = 2.0;
/// How many rows above or below its subject a label may go.
const ROWS: u8 = 8;

/// A label that has no place yet.
pub struct Wish {
    pub text: String,
    pub colour: Colour,
    pub near: Rect,
}

#[derive(Serialize)]
pub struct Label {
    pub text: String,
    pub colour: Colour,
    /// Its dark plate: left, top, width and height.
    pub plate: [i32; 4],
}

/// The width and height of a text's plate.
pub fn plate_size(text: &str) -> [i32; 2] {
    let letter = FONT.character_size;
    [
        text.chars().count() as i32 * letter.width as i32 + 2 * PADDING[0],
        letter.height as i32 + 2 * PADDING[1],
    ]
}

/// Earlier wishes get the better places, and one with no room is left out. A label that is not beside its
/// subject gets a line to it.
pub fn place(wishes: &[Wish], keep_clear: &[Rect], bounds: &Rect, lines: &mut Vec<Line>) -> Vec<Label> {
    let (mut taken, mut labels) = (Vec::new(), Vec::new());
    for Wish { text, colour, near } in wishes {
        let [width, height] = plate_size(text);
        let free =
            || places(near, width as f32, height as f32, bounds).filter(|place| is_clear(place, &taken));
        let Some(plate) = free().find(|place| is_clear(place, keep_clear)).or_else(|| free().next()) else {
            continue;
        };
        let to = nearest(near, plate.centre());
        if plate.distance(to) > 3.0 * GAP {
            lines.push(Line::through(*colour, [nearest(&plate, to), to]));
        }
        taken.push(plate);
        let plate = [plate.left as i32, plate.top as i32, width, height];
        labels.push(Label { text: text.clone(), colour: *colour, plate });
    }
    labels
}

/// Places round a box, the nearest first, each moved inside the bounds.
fn places(near: &Rect, width: f32, height: f32, bounds: &Rect) -> impl Iterator<Item = Rect> {
    (0..ROWS).flat_map(move |row| {
        let (away, near) = (GAP + f32::from(row) * (height + GAP), *near);
        let (above, below, beside) = (near.top - height - away, near.bottom + away, near.top + away - GAP);
        let corners = [
            (near.left, above),
            (near.left, below),
            (near.right + GAP, beside),
            (near.left - width - GAP, beside),
            (near.right - width, above),
            (near.right - width, below),
        ];
        corners.map(|(x, y)| {
            let (x, y) = (
                x.min(bounds.right - width).max(0.0).round(),
                y.min(bounds.bottom - height).max(0.0).round(),
            );
            Rect::from([x, y, x + width, y + height])
        })
    })
}

fn is_clear(place: &Rect, others: &[Rect]) -> bool {
    others.iter().map(|other| other.clipped(place)).all(|shared| shared.width() * shared.height() == 0.0)
}

fn nearest(rect: &Rect, point: Point) -> Point {
    Rect::around(point, 0.0, 0.0).clipped(rect).centre()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_of_one_spot_stay_apart_and_inside_even_in_a_corner() {
        let bounds = Rect::from([0.0, 0.0, 480.0, 320.0]);
        for (x, y) in [(240.0, 160.0), (0.0, 0.0), (480.0, 0.0), (0.0, 320.0), (480.0, 320.0)] {
            let near = Rect::around(Point::new(x, y), 30.0, 30.0).clipped(&bounds);
            let wish = |_| Wish { text: "right on wheel".into(), colour: [0; 3], near };
            let labels = place(&[0; 6].map(wish), &[near], &bounds, &mut Vec::new());
            assert_eq!(labels.len(), 6);
            let mut others = vec![near];
            for Label { plate: [left, top, width, height], .. } in labels {
                let plate = Rect::from([left, top, left + width, top + height].map(|edge| edge as f32));
                assert!(plate.clipped(&bounds) == plate && is_clear(&plate, &others), "{plate:?}");
                others.push(plate);
            }
        }
    }
}
