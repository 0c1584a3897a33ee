//! The three cameras, and the side of the car that the driver sits on.

use std::fmt;
use std::ops::{Index, IndexMut};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

/// Where a camera is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum View {
    /// On the dashboard or windscreen, facing the driver.
    Front,
    /// On a pillar or door, seeing the upper body from the side.
    Side,
    /// Behind the driver, seeing the hands and the wheel.
    Shoulder,
}

impl View {
    /// Every view, in the order that networks read them.
    pub const ALL: [Self; 3] = [Self::Front, Self::Side, Self::Shoulder];

    /// The name used in files and on the command line.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Front => "front",
            Self::Side => "side",
            Self::Shoulder => "shoulder",
        }
    }
}

impl fmt::Display for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for View {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let view = Self::ALL.into_iter().find(|view| text.trim().eq_ignore_ascii_case(view.name()));
        view.ok_or_else(|| Error::Invalid(format!("{text:?} is not front, side or shoulder")))
    }
}

/// Left or right, as the driver has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&'static str")]
pub enum Side {
    /// The driver's left.
    Left,
    /// The driver's right.
    Right,
}

impl Side {
    /// Left, then right.
    pub const BOTH: [Self; 2] = [Self::Left, Self::Right];

    /// The other one.
    pub const fn opposite(self) -> Self {
        match self {
            Self::Left => Self::Right,
            Self::Right => Self::Left,
        }
    }
}

impl From<Side> for &'static str {
    fn from(side: Side) -> Self {
        ["left", "right"][side as usize]
    }
}

impl TryFrom<String> for Side {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl FromStr for Side {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.trim().to_lowercase().as_str() {
            "left" => Ok(Self::Left),
            "right" => Ok(Self::Right),
            _ => Err(Error::Invalid(format!("{text:?} is not left or right"))),
        }
    }
}

/// A value for some of the views.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PerView<T>([Option<T>; 3]);

impl<T> PerView<T> {
    /// The views that have a value, each with it.
    pub fn iter(&self) -> impl Iterator<Item = (View, &T)> {
        View::ALL.into_iter().zip(&self.0).filter_map(|(view, value)| Some((view, value.as_ref()?)))
    }

    /// Like [`PerView::iter`], to change the values.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (View, &mut T)> {
        View::ALL.into_iter().zip(&mut self.0).filter_map(|(view, value)| Some((view, value.as_mut()?)))
    }

    /// The views that have a value.
    pub fn views(&self) -> impl Iterator<Item = View> {
        self.iter().map(|(view, _)| view)
    }

    /// Whether no view has a value.
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }
}

impl<T> Default for PerView<T> {
    fn default() -> Self {
        Self([None, None, None])
    }
}

impl<T> Index<View> for PerView<T> {
    type Output = Option<T>;

    fn index(&self, view: View) -> &Option<T> {
        &self.0[view as usize]
    }
}

impl<T> IndexMut<View> for PerView<T> {
    fn index_mut(&mut self, view: View) -> &mut Option<T> {
        &mut self.0[view as usize]
    }
}

impl<T> FromIterator<(View, T)> for PerView<T> {
    fn from_iter<I: IntoIterator<Item = (View, T)>>(values: I) -> Self {
        let mut collected = Self::default();
        values.into_iter().for_each(|(view, value)| collected[view] = Some(value));
        collected
    }
}
