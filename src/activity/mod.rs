//! What the driver is doing: the two-feed recogniser of Yang et al. (Sensors, 2021), and a light
//! form of it that runs in the monitor.

mod hierarchy;
mod light;
mod two_feed;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use self::hierarchy::Stage;
pub use self::light::LightRecogniser;
#[cfg(feature = "train")]
pub(crate) use self::two_feed::summary;
pub use self::two_feed::{Feed, TwoFeed};
use crate::Error;
use crate::text::plain;

/// Below this probability, the likeliest activity is only a guess.
const MIN_PROBABILITY: f32 = 0.5;

/// Something that a driver does. The first six are the paper's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Activity {
    /// Watching the road without steering.
    RoadChecking,
    /// Steering.
    Driving,
    /// Reading from a screen or a book.
    Reading,
    /// Watching a video.
    Watching,
    /// Playing a game.
    Playing,
    /// Answering a questionnaire.
    Questionnaire,
    /// Holding a phone to the ear.
    PhoneCall,
    /// Holding a drink, or drinking it.
    Drinking,
    /// Reaching for something.
    Reaching,
    /// Anything else that is not driving, such as looking round or slumping.
    Other,
}

/// How an activity engages the driver. After an active one, the paper's drivers took over more slowly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// They only take things in.
    Passive,
    /// They respond to something.
    Active,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["passive", "active"][*self as usize])
    }
}

impl Activity {
    /// In the order of a recogniser's scores.
    pub const ALL: [Self; 10] = [
        Self::RoadChecking,
        Self::Driving,
        Self::Reading,
        Self::Watching,
        Self::Playing,
        Self::Questionnaire,
        Self::PhoneCall,
        Self::Drinking,
        Self::Reaching,
        Self::Other,
    ];
    /// How many of them the paper has.
    pub const IN_PAPER: usize = 6;

    /// Whether it is one of the paper's two driving activities.
    pub fn is_driving_related(self) -> bool {
        self <= Self::Driving
    }

    /// The paper gives one only to its four uses of a tablet.
    pub fn mode(self) -> Option<Mode> {
        match self {
            Self::Reading | Self::Watching => Some(Mode::Passive),
            Self::Playing | Self::Questionnaire => Some(Mode::Active),
            _ => None,
        }
    }

    /// The activity with the highest of these scores, and that score.
    pub fn likeliest(scores: &[f32]) -> Option<(Self, f32)> {
        Self::ALL.into_iter().zip(scores.iter().copied()).max_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The same, but `None` if it is more likely wrong than right.
    pub(crate) fn likely(scores: &[f32]) -> Option<(Self, f32)> {
        Self::likeliest(scores).filter(|&(_, score)| score >= MIN_PROBABILITY)
    }
}

impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = [
            "road_checking",
            "driving",
            "reading",
            "watching",
            "playing",
            "questionnaire",
            "phone_call",
            "drinking",
            "reaching",
            "other",
        ];
        f.pad(names[*self as usize])
    }
}

impl FromStr for Activity {
    type Err = Error;

    /// Understands our names and the paper's, in any case and punctuation.
    fn from_str(name: &str) -> Result<Self, Error> {
        Ok(match plain(name).as_str() {
            "roadchecking" | "roadcheck" | "check" | "checking" | "notask" => Self::RoadChecking,
            "driving" | "drive" => Self::Driving,
            "reading" | "read" | "readingnews" => Self::Reading,
            "watching" | "watch" | "watchingvideo" | "watchingvideos" | "video" => Self::Watching,
            "playing" | "play" | "game" | "gaming" | "playinggame" | "playinggames" => Self::Playing,
            "questionnaire" | "ques" | "answering" | "answeringquestionnaire" | "answeringquestionnaires" => {
                Self::Questionnaire
            }
            "phonecall" | "call" => Self::PhoneCall,
            "drinking" | "drink" => Self::Drinking,
            "reaching" | "reach" => Self::Reaching,
            "other" => Self::Other,
            _ => {
                return Err(Error::Invalid(format!(
                    "the activity {name:?} is none of {}",
                    Self::ALL.map(|known| known.to_string()).join(", ")
                )));
            }
        })
    }
}
