//! An infrared light that is on for only some frames.

use std::time::Duration;

/// A shorter dip in brightness is the time between two pulses. It is under the half second after
/// which a camera counts as stalled.
pub(crate) const LONGEST_DIP: Duration = Duration::from_millis(400);

/// Whether the first brightness is so much lower that another light must be on in the second.
pub(crate) fn is_unlit(brightness: f32, other: f32) -> bool {
    brightness < 0.7 * other && brightness + 10.0 < other
}

/// Tells unlit frames as they come, once one dip has been seen to end in a pulse.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Strobe {
    /// The last lit frame's time and brightness.
    lit: Option<(Duration, f32)>,
    has_dipped: bool,
    is_pulsing: bool,
}

impl Strobe {
    pub(super) fn is_between_pulses(&mut self, time: Duration, brightness: f32) -> bool {
        let level =
            self.lit.filter(|&(lit, _)| time.saturating_sub(lit) <= LONGEST_DIP).map(|(_, level)| level);
        if level.is_some_and(|level| is_unlit(brightness, level)) {
            self.has_dipped = true;
            return self.is_pulsing;
        }
        self.is_pulsing = level.is_some() && (self.has_dipped || self.is_pulsing);
        (self.lit, self.has_dipped) = (Some((time, brightness)), false);
        false
    }
}
