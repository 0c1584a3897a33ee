//! Points and boxes in a picture, with x to the right and y down.

use std::ops::{Add, Mul, Sub};

use serde::{Deserialize, Serialize};

/// A position, or the step between two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Point {
    /// To the right.
    pub x: f32,
    /// Down.
    pub y: f32,
}

impl Point {
    /// A point from its coordinates.
    pub const fn new(x: f32, y: f32) -> Self {
        Self { x, y }
    }

    /// The distance to another point.
    pub fn distance(self, other: Self) -> f32 {
        (self.x - other.x).hypot(self.y - other.y)
    }

    pub(crate) fn dot(self, other: Self) -> f32 {
        self.x * other.x + self.y * other.y
    }

    /// The step turned a quarter clockwise: from rightwards to downwards.
    pub(crate) fn turned(self) -> Self {
        Self::new(-self.y, self.x)
    }

    /// The middle of some points; `None` of none.
    pub fn mean(points: impl IntoIterator<Item = Self>) -> Option<Self> {
        let (sum, count) =
            points.into_iter().fold((Self::default(), 0.0), |(sum, count), point| (sum + point, count + 1.0));
        (count > 0.0).then(|| sum * (1.0 / count))
    }
}

impl Add for Point {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y)
    }
}

impl Sub for Point {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::new(self.x - other.x, self.y - other.y)
    }
}

impl Mul<f32> for Point {
    type Output = Self;

    fn mul(self, factor: f32) -> Self {
        Self::new(self.x * factor, self.y * factor)
    }
}

/// An upright box. In files it is `[left, top, right, bottom]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "[f32; 4]", into = "[f32; 4]")]
#[expect(missing_docs, reason = "the four edges")]
pub struct Rect {
    pub left: f32,
    pub top: f32,
    pub right: f32,
    pub bottom: f32,
}

impl Rect {
    /// A box of a given size around a point.
    pub fn around(centre: Point, width: f32, height: f32) -> Self {
        let (left, top) = (centre.x - width / 2.0, centre.y - height / 2.0);
        Self { left, top, right: left + width, bottom: top + height }
    }

    /// The smallest box that holds some points; `None` of none.
    pub(crate) fn bounding(points: impl IntoIterator<Item = Point>) -> Option<Self> {
        points.into_iter().map(|point| Self::around(point, 0.0, 0.0)).reduce(|a, b| {
            [a.left.min(b.left), a.top.min(b.top), a.right.max(b.right), a.bottom.max(b.bottom)].into()
        })
    }

    /// A square with the same middle, and a side of `factor` times the [size](Rect::size).
    pub(crate) fn squared(&self, factor: f32) -> Self {
        Self::around(self.centre(), factor * self.size(), factor * self.size())
    }

    /// From left to right.
    pub fn width(&self) -> f32 {
        self.right - self.left
    }

    /// From top to bottom.
    pub fn height(&self) -> f32 {
        self.bottom - self.top
    }

    /// The larger of width and height.
    pub fn size(&self) -> f32 {
        self.width().max(self.height())
    }

    /// The middle.
    pub fn centre(&self) -> Point {
        Point::new((self.left + self.right) / 2.0, (self.top + self.bottom) / 2.0)
    }

    /// How far outside the box a point is; 0 inside.
    pub fn distance(&self, point: Point) -> f32 {
        point.distance(Point::new(
            point.x.max(self.left).min(self.right),
            point.y.max(self.top).min(self.bottom),
        ))
    }

    /// The part that is inside `bounds`.
    #[must_use]
    pub fn clipped(&self, bounds: &Self) -> Self {
        let x = |x: f32| x.max(bounds.left).min(bounds.right);
        let y = |y: f32| y.max(bounds.top).min(bounds.bottom);
        Self { left: x(self.left), top: y(self.top), right: x(self.right), bottom: y(self.bottom) }
    }

    /// The intersection of two boxes over their union.
    pub(crate) fn overlap(&self, other: &Self) -> f32 {
        let [shared, own, others] =
            [self.clipped(other), *self, *other].map(|rect| rect.width() * rect.height());
        shared / (own + others - shared)
    }

    /// The box in the mirror image of a picture `width` wide.
    #[must_use]
    pub fn mirrored(&self, width: f32) -> Self {
        Self { left: width - self.right, right: width - self.left, ..*self }
    }
}

impl From<[f32; 4]> for Rect {
    fn from([left, top, right, bottom]: [f32; 4]) -> Self {
        Self { left, top, right, bottom }
    }
}

impl From<Rect> for [f32; 4] {
    fn from(rect: Rect) -> Self {
        [rect.left, rect.top, rect.right, rect.bottom]
    }
}
