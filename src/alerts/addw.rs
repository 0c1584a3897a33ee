//! The EU's advanced driver distraction warning, Regulation 2023/2590. Only area 3 starts its timer.

use super::Alert;
use super::moment::{Glance, Moment, Raised};
use crate::config::Addw;

#[derive(Clone, Debug, Default)]
pub(super) struct Timers {
    in_area_3: Glance,
}

impl Timers {
    pub(super) fn update(&mut self, moment: &Moment, limits: &Addw, raised: &mut Raised) {
        // 3.1.1
        let speed_kmh =
            moment.speed_kmh().filter(|&speed| speed >= limits.slow_kmh && !moment.evidence.reverse);
        self.in_area_3.update(moment.driver.looking_down.true_for(), speed_kmh.is_some());
        // 3.3.2.1 and 3.3.2.2
        let limit_s = if speed_kmh >= Some(limits.fast_kmh) { limits.fast_s } else { limits.slow_s };
        raised.add(Alert::Addw, moment.is_due(self.in_area_3.length_s(), limit_s));
    }
}
