//! What a detector's classes mean in a cabin.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::coco_classes;
use crate::text::plain;
use crate::{Error, Side};

/// What a driver may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ObjectKind {
    /// A mobile phone.
    Phone,
    /// A tablet or laptop.
    Tablet,
    /// A cup, can or bottle.
    Drink,
    /// Anything printed.
    Book,
}

/// The meaning of one class of a detector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Label {
    /// A hand, and which if the class says.
    Hand(Option<Side>),
    /// The steering wheel.
    Wheel,
    /// Something that a driver may hold.
    Object(ObjectKind),
    /// An eye that is open.
    OpenEye,
    /// An eye that is shut.
    ShutEye,
    /// Nothing that matters here.
    Ignore,
}

impl FromStr for Label {
    type Err = Error;

    /// Understands the usual names in any case and punctuation, and all of COCO's.
    fn from_str(name: &str) -> Result<Self, Error> {
        Ok(match plain(name).as_str() {
            "hand" | "hands" => Self::Hand(None),
            "lefthand" | "handleft" | "left" | "myleft" => Self::Hand(Some(Side::Left)),
            "righthand" | "handright" | "right" | "myright" => Self::Hand(Some(Side::Right)),
            "wheel" | "steeringwheel" | "steering" => Self::Wheel,
            // A COCO detector often takes a phone for a remote control, and a tablet for a laptop.
            "phone" | "cellphone" | "mobile" | "mobilephone" | "smartphone" | "remote" => {
                Self::Object(ObjectKind::Phone)
            }
            "tablet" | "laptop" => Self::Object(ObjectKind::Tablet),
            "drink" | "cup" | "mug" | "bottle" | "can" | "wineglass" => Self::Object(ObjectKind::Drink),
            "book" | "magazine" | "newspaper" => Self::Object(ObjectKind::Book),
            "openeye" | "eyeopen" | "openeyes" | "eyesopen" => Self::OpenEye,
            "shuteye" | "closedeye" | "eyeclosed" | "closedeyes" | "eyesclosed" => Self::ShutEye,
            "ignore" | "background" | "face" | "head" | "seatbelt" | "yourleft" | "yourright" => Self::Ignore,
            other if coco_classes().iter().any(|class| plain(class) == other) => Self::Ignore,
            _ => return Err(Error::Invalid(format!("{name:?} is not {}", Self::NAMES))),
        })
    }
}

impl Label {
    /// One name for each meaning.
    pub const NAMES: &str =
        "hand, left_hand, right_hand, wheel, phone, tablet, drink, book, open_eye, shut_eye or ignore";
}
