//! The EU's driver drowsiness and attention warning, Regulation 2021/1341.
//!
//! The rule is written in the Karolinska scale, which no camera measures. The driver's state stands in for it.

use super::Alert;
use super::moment::{Moment, Raised};
use crate::config::Ddaw;

#[derive(Clone, Debug, Default)]
pub(super) struct Timers {
    is_active: bool,
}

impl Timers {
    pub(super) fn update(&mut self, moment: &Moment, limits: &Ddaw, raised: &mut Raised) {
        self.is_active = moment
            .speed_kmh()
            .is_none_or(|speed| speed > limits.start_kmh || (self.is_active && speed >= limits.stop_kmh));
        raised.add(Alert::Drowsiness, self.is_active && moment.driver.drowsiness.drowsy.value == Some(true));
    }
}
