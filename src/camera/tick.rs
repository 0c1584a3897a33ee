//! The clock that decisions are made on.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A multiple of 100 ms on the cameras' clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Tick(pub u64);

impl Tick {
    /// From one tick to the next.
    pub const PERIOD: Duration = Duration::from_millis(100);
    /// The same in seconds.
    pub(crate) const SECONDS: f32 = 0.1;
    /// A frame this early still counts for a tick, so that jitter and rounding do not skip one.
    const EARLY: Duration = Duration::from_millis(20);

    /// The tick that a frame taken at `time` counts for. Each tick uses the first such frame.
    pub fn of(time: Duration) -> Self {
        let ticks = time.saturating_add(Self::EARLY).as_millis() / Self::PERIOD.as_millis();
        // Far past any real clock, and it leaves room to count on.
        Self(ticks.min(1 << 52) as u64)
    }

    /// When the tick is.
    pub fn time(self) -> Duration {
        Duration::from_millis(self.0.saturating_mul(Self::PERIOD.as_millis() as u64))
    }

    /// The tick `count` before, or the very first.
    #[must_use]
    pub fn back(self, count: usize) -> Self {
        Self(self.0.saturating_sub(count as u64))
    }

    /// The time from an earlier tick, or 0 from a later one. It equals the literal with the same decimals.
    pub(crate) fn seconds_since(self, earlier: Self) -> f32 {
        self.0.saturating_sub(earlier.0) as f32 / 10.0
    }

    /// The tick after.
    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

/// A time as its seconds, for serde.
pub(crate) mod seconds {
    use std::time::Duration;

    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub(crate) fn serialize<S: Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        // Whole milliseconds over a thousand print as the decimal that they are.
        serializer.serialize_f64(time.as_millis() as f64 / 1000.0)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        let time = Duration::try_from_secs_f64(f64::deserialize(deserializer)?).map_err(D::Error::custom)?;
        Ok(Duration::from_millis((time.as_secs_f64() * 1000.0).round() as u64))
    }
}
