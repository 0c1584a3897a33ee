//! The names of what drivers do.

use std::fmt;
use std::str::FromStr;

use arrayvec::ArrayString;
use serde::{Deserialize, Serialize};

use crate::Error;

const MAX_NAME_BYTES: usize = 32;
/// A trip has events of these kinds too.
const OTHER_EVENTS: [&str; 5] = ["sleep", "microsleep", "drowsiness", "distraction", "camera_blocked"];

/// Something that a driver is doing, or failing to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
#[non_exhaustive]
pub enum Behaviour {
    /// Using a phone, in the hand or at the ear.
    Phone,
    /// Drinking.
    Drinking,
    /// Eating.
    Eating,
    /// Smoking.
    Smoking,
    /// Yawning.
    Yawning,
    /// Wearing no seat belt. Only the car's own signal shows this.
    NoBelt,
    /// One that is [described](crate::config::Description) in the configuration.
    Described(BehaviourName),
}

impl Behaviour {
    /// All but the described ones.
    pub const BUILT_IN: [Self; 6] =
        [Self::Phone, Self::Drinking, Self::Eating, Self::Smoking, Self::Yawning, Self::NoBelt];

    /// As it is written in results.
    pub fn name(&self) -> &str {
        match self {
            Self::Phone => "phone",
            Self::Drinking => "drinking",
            Self::Eating => "eating",
            Self::Smoking => "smoking",
            Self::Yawning => "yawning",
            Self::NoBelt => "no_belt",
            Self::Described(BehaviourName(name)) => name,
        }
    }

    /// Whether it forbids `ready` for what is held.
    pub(crate) fn fills_a_hand(self) -> bool {
        matches!(self, Self::Phone | Self::Drinking | Self::Eating)
    }

    fn built_in(name: &str) -> Option<Self> {
        Self::BUILT_IN.into_iter().find(|behaviour| behaviour.name() == name)
    }
}

impl fmt::Display for Behaviour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl From<Behaviour> for String {
    fn from(behaviour: Behaviour) -> Self {
        behaviour.name().into()
    }
}

impl TryFrom<String> for Behaviour {
    type Error = Error;

    fn try_from(name: String) -> Result<Self, Error> {
        Self::built_in(&name).map_or_else(|| name.parse().map(Self::Described), Ok)
    }
}

/// What a user calls a behaviour: up to 32 small letters, digits and underscores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BehaviourName(ArrayString<MAX_NAME_BYTES>);

impl FromStr for BehaviourName {
    type Err = Error;

    /// Capitals become small, and spaces and hyphens become underscores.
    fn from_str(typed: &str) -> Result<Self, Error> {
        let name = typed.trim().to_lowercase().replace([' ', '-'], "_");
        let refuse = |why: &str| Error::Invalid(format!("the name {typed:?} {why}"));
        if Behaviour::built_in(&name).is_some() || OTHER_EVENTS.contains(&name.as_str()) {
            return Err(refuse("is a built-in one"));
        }
        if !name.starts_with(char::is_alphabetic)
            || name.contains(|it: char| !it.is_alphanumeric() && it != '_')
        {
            return Err(refuse("must start with a letter, and have only letters, digits and underscores"));
        }
        name.parse().map(Self).map_err(|_| refuse(&format!("is longer than {MAX_NAME_BYTES} bytes")))
    }
}
