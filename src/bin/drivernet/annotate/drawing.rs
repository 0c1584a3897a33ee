//! The lines and labels that show what one camera found. The page and the video both draw just these.

use drivernet::frame::{Point, Rect};
use drivernet::perception::{Direction, Joint, Observation, Pose};
use drivernet::{Decision, Side, View};
use serde::Serialize;

use super::findings::{self, Finding, Tone};
use super::labels::{self, Label, Wish};

/// Red, green and blue. All are light, to stand out from a dark edge or plate.
pub type Colour = [u8; 3];

pub const WHITE: Colour = [240, 242, 245];
const GREY: Colour = [176, 184, 196];
const BODY: Colour = [128, 222, 234];
const HAND: Colour = [206, 178, 255];
const HELD: Colour = [255, 150, 205];
const GAZE: Colour = [110, 184, 255];

/// The gaze's arrow when it lies across the picture, and half an eye's width, in faces.
const ARROW: f32 = 1.5;
const EYE: f32 = 0.11;

#[derive(Serialize)]
pub struct Drawing {
    pub size: [i32; 2],
    /// Where the camera's picture lies: left, top, width and height.
    pub picture: [i32; 4],
    pub lines: Vec<Line>,
    pub labels: Vec<Label>,
}

#[derive(Serialize)]
pub struct Line {
    pub colour: Colour,
    pub points: Vec<[i32; 2]>,
}

impl Tone {
    pub fn colour(self) -> Colour {
        match self {
            Self::Unseen => GREY,
            Self::Plain => WHITE,
            Self::Fine => [110, 226, 160],
            Self::Notice => [255, 208, 92],
            Self::Bad | Self::Severe => [255, 132, 112],
        }
    }
}

impl Drawing {
    /// For an upright picture of `width` by `height`, fitted into `size`.
    pub fn new(decision: &Decision, view: View, (width, height): (f32, f32), size: [i32; 2]) -> Self {
        let bounds = Rect::from([0.0, 0.0, size[0] as f32, size[1] as f32]);
        let scale = (bounds.width() / width).min(bounds.height() / height);
        let area = Rect::around(bounds.centre(), (width * scale).max(1.0), (height * scale).max(1.0));
        let mut pen = Pen { area, scale, lines: Vec::new(), wishes: Vec::new(), keep_clear: Vec::new() };

        let camera = findings::camera(decision, view);
        let (text, colour) = match camera.tone {
            Tone::Fine => (view.to_string(), WHITE),
            tone => (format!("{view}: {}", camera.text), tone.colour()),
        };
        pen.wishes.push(Wish { text, colour, near: Rect::default() });
        if let Some(seen) = &decision.observations[view] {
            seen.pose.iter().for_each(|pose| pen.body(pose));
            pen.face(seen, decision);
            pen.hands_and_objects(seen);
        }

        let Pen { mut lines, wishes, keep_clear, .. } = pen;
        let labels = labels::place(&wishes, &keep_clear, &bounds, &mut lines);
        let picture = [area.left, area.top, area.width(), area.height()].map(|side| side.round() as i32);
        Self { size, picture, lines, labels }
    }
}

impl Line {
    pub fn through(colour: Colour, points: impl IntoIterator<Item = Point>) -> Self {
        let points = points.into_iter().map(|point| [point.x, point.y].map(|along| along.round() as i32));
        Self { colour, points: points.collect() }
    }
}

/// Takes points in the upright picture's pixels.
struct Pen {
    area: Rect,
    scale: f32,
    lines: Vec<Line>,
    wishes: Vec<Wish>,
    keep_clear: Vec<Rect>,
}

impl Pen {
    /// Kept inside the picture.
    fn place(&self, point: Point) -> Point {
        let point = Point::new(self.area.left, self.area.top) + point * self.scale;
        Rect::around(point, 0.0, 0.0).clipped(&self.area).centre()
    }

    fn line(&mut self, colour: Colour, points: impl IntoIterator<Item = Point>) {
        self.lines.push(Line::through(colour, points.into_iter().map(|point| self.place(point))));
    }

    fn place_box(&self, rect: Rect) -> Rect {
        let [from, to] =
            [(rect.left, rect.top), (rect.right, rect.bottom)].map(|(x, y)| self.place(Point::new(x, y)));
        [from.x, from.y, to.x, to.y].into()
    }

    fn label(&mut self, colour: Colour, rect: Rect, text: String) {
        self.wishes.push(Wish { text, colour, near: self.place_box(rect) });
    }

    fn outline(&mut self, colour: Colour, rect: Rect, text: String) {
        let Rect { left, top, right, bottom } = rect;
        let corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)];
        self.line(colour, corners.map(|(x, y)| Point::new(x, y)));
        self.label(colour, rect, text);
        self.keep_clear.push(self.place_box(rect));
    }

    fn body(&mut self, pose: &Pose) {
        use Joint::*;
        let across = [Shoulder, Hip].map(|joint| Side::BOTH.map(|side| pose.joint(joint, side)));
        let along = [[Shoulder, Elbow], [Elbow, Wrist], [Shoulder, Hip], [Hip, Knee]]
            .into_iter()
            .flat_map(|bone| Side::BOTH.map(|side| bone.map(|joint| pose.joint(joint, side))));
        for ends in along.chain(across) {
            if let [Some(from), Some(to)] = ends {
                self.line(BODY, [from, to]);
            }
        }
    }

    fn face(&mut self, seen: &Observation, decision: &Decision) {
        let Some(face) = seen.face else { return };
        let eyes = findings::eyes(decision);
        let (colour, text) = match &eyes {
            Some(Finding { text, tone }) if seen.eyes_shut.is_some() => {
                (tone.colour(), format!("eyes {text}"))
            }
            Some(_) => (WHITE, "face".into()),
            None => (GREY, "eyes unseen".into()),
        };
        self.outline(colour, face, text);

        let is_open = eyes.is_some_and(|eyes| eyes.tone == Tone::Fine);
        let [across, up] = [1.0, if is_open { 0.65 } else { 0.3 }].map(|share| share * EYE * face.size());
        for &centre in &seen.eyes {
            let round = (0..=12u8).map(|step| (f32::from(step) * 30.0).to_radians().sin_cos());
            self.line(colour, round.map(|(sin, cos)| centre + Point::new(across * cos, up * sin)));
        }
        if decision.eyes_shut == Some(true) {
            return;
        }

        if let Some([x, y, _]) = seen.gaze.map(Direction::vector).or(seen.head.map(|head| head.axes()[2])) {
            let from = Point::mean(seen.eyes.iter().copied()).unwrap_or(face.centre());
            self.arrow(from, Point::new(x, -y) * (ARROW * face.size()));
        }
        if let Some(gaze) = findings::gaze(decision).filter(|_| seen.eyes_shut.is_some()) {
            self.label(gaze.tone.colour(), face, format!("gaze {}", gaze.text));
        }
    }

    fn arrow(&mut self, from: Point, step: Point) {
        let (tip, base, across) = (from + step, from + step * 0.8, Point::new(-step.y, step.x) * 0.1);
        self.line(GAZE, [from, tip, base + across, tip, base - across]);
        let side = 0.2 * from.distance(tip);
        self.keep_clear.push(self.place_box(Rect::around(from + step * 0.9, side, side)));
    }

    fn hands_and_objects(&mut self, seen: &Observation) {
        for hand in &seen.hands {
            let place = if hand.on_wheel == Some(true) { "on wheel" } else { "hand" };
            self.outline(HAND, hand.rect, format!("{} {place}", <&str>::from(hand.side)));
        }
        for object in &seen.objects {
            let kind = format!("{:?}", object.kind).to_lowercase();
            let (colour, text) = if object.held { (HELD, format!("{kind}, held")) } else { (GREY, kind) };
            self.outline(colour, object.rect, text);
        }
        if let Some(wheel) = seen.wheel {
            self.outline(WHITE, wheel, "wheel".into());
        }
    }
}
