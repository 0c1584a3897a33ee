//! The settings of each protocol's alerts.

use super::settings::{sections, settings};

sections! {
    /// Which protocols raise alerts, and after how long.
    ///
    /// The timings are from second-hand accounts of each rule, and none is a claim of conformity.
    Policy {
        /// What every protocol has.
        common: Common;
        /// Euro NCAP's Driver Engagement protocol.
        euro_ncap: EuroNcap;
        /// UN R171, for level 2.
        r171: R171;
        /// UN R157, for level 3.
        r157: R157;
        /// The EU's advanced driver distraction warning.
        addw: Addw;
        /// The EU's driver drowsiness and attention warning.
        ddaw: Ddaw;
    }
}

impl Policy {
    /// Every protocol.
    pub const ALL: Self = Self::DEFAULT;
    /// Only Euro NCAP's Driver Engagement protocol.
    pub const EURO_NCAP: Self = Self::ALL.enabling([true, false, false, false, false]);
    /// Only UN R171, for level 2.
    pub const R171: Self = Self::ALL.enabling([false, true, false, false, false]);
    /// Only UN R157, for level 3: the driver may look away, but must stay awake and in view.
    pub const R157: Self = Self::ALL.enabling([false, false, true, false, false]);
    /// Only the EU's advanced driver distraction warning. It needs the speed.
    pub const ADDW: Self = Self::ALL.enabling([false, false, false, true, false]);
    /// Only the EU's driver drowsiness and attention warning.
    pub const DDAW: Self = Self::ALL.enabling([false, false, false, false, true]);

    /// These timings, for the protocols that `preset` has.
    #[must_use]
    pub const fn with_protocols_of(self, preset: Self) -> Self {
        let Self { euro_ncap, r171, r157, addw, ddaw, .. } = preset;
        self.enabling([euro_ncap.enabled, r171.enabled, r157.enabled, addw.enabled, ddaw.enabled])
    }

    const fn enabling(mut self, enabled: [bool; 5]) -> Self {
        [
            self.euro_ncap.enabled,
            self.r171.enabled,
            self.r157.enabled,
            self.addw.enabled,
            self.ddaw.enabled,
        ] = enabled;
        self
    }
}

settings! {
    /// What every protocol has. The timings of all of them are from second-hand accounts.
    Common {
        /// An alert about the gaze comes this long before its limit, as the gaze is filtered.
        lead_s: f32 = 0.1, 0.0..=0.5;
        /// `sleep`: the eyes have been shut for this long, at any speed. Euro NCAP, 1.3.4.
        sleep_s: f32 = 3.0, 1.0..=10.0;
        /// `camera_blocked`: a camera has not shown the driver for this long.
        camera_blocked_s: f32 = 2.0, 0.5..=10.0;
        /// While the indicator is on, this much of a look to the side is a mirror check.
        mirror_check_s: f32 = 5.0, 0.0..=10.0;
        /// From a take-over request to a minimum-risk manoeuvre. UN R157, 5.4.4.1.
        takeover_s: f32 = 10.0, 1.0..=60.0;
    }
}

settings! {
    /// Euro NCAP, Safe Driving: Driver Engagement, version 1.2.
    EuroNcap {
        /// Whether it raises alerts.
        enabled: bool = true;
        /// Distraction, the phone and the belt count from this speed.
        min_speed_kmh: f32 = 20.0, 0.0..=50.0;
        /// `long_distraction`: one glance away. 1.2.1.
        long_distraction_s: f32 = 3.0, 1.0..=10.0;
        /// `accumulated_distraction`: this long away in all. 1.2.2.
        accumulated_s: f32 = 10.0, 2.0..=30.0;
        /// Within this long. 1.2.2.
        accumulated_within_s: f32 = 30.0, 10.0..=120.0;
        /// `phone`: one has been in use for this long. The protocol allows as long as `accumulated_s`.
        phone_s: f32 = 3.0, 1.0..=30.0;
        /// `drowsiness` counts from this speed. 1.3.2.
        drowsiness_speed_kmh: f32 = 50.0, 0.0..=100.0;
        /// `microsleep`: the eyes have been shut for this long. 1.3.3.
        microsleep_s: f32 = 1.0, 1.0..=3.0;
        /// `unresponsive`: they have been shut for this long. 1.3.5.
        unresponsive_shut_s: f32 = 6.0, 3.0..=20.0;
        /// Or the gaze is not back this long after a distraction alert. 1.3.5.
        unresponsive_away_s: f32 = 3.0, 1.0..=20.0;
        /// `eyes_unseen`: the eyes could not be judged for this long.
        eyes_unseen_s: f32 = 10.0, 2.0..=60.0;
    }
}

settings! {
    /// UN R171, 01 series. Its paragraphs here continue from 5.5.4.2.
    R171 {
        /// Whether it raises alerts.
        enabled: bool = true;
        /// Its timers run above this speed.
        min_speed_kmh: f32 = 10.0, 0.0..=50.0;
        /// `hands_on_request`: the hands have been off for this long. 6.1.1.
        hands_off_s: f32 = 5.0, 1.0..=60.0;
        /// It waits up to this much longer while the eyes are on the road. 6.1.1.
        hands_off_watching_s: f32 = 5.0, 0.0..=60.0;
        /// `hands_on_escalation` comes this long after it. 6.1.2.
        hands_escalation_s: f32 = 10.0, 1.0..=60.0;
        /// `eyes_on_request`: the eyes have been off the road for this long. 6.2.1.
        eyes_off_s: f32 = 5.0, 1.0..=20.0;
        /// That limit starts to fall at this speed. 6.5.4.
        falling_from_kmh: f32 = 60.0, 0.0..=100.0;
        /// And at this speed. 6.5.4.
        falling_to_kmh: f32 = 130.0, 110.0..=250.0;
        /// It has fallen to this. 6.5.4.
        fast_eyes_off_s: f32 = 3.5, 1.0..=20.0;
        /// After a request, a second glance of this length raises another. 6.2.2.
        second_glance_s: f32 = 1.0, 0.5..=5.0;
        /// If it starts this soon after the eyes came back. 6.2.2.
        second_glance_within_s: f32 = 2.0, 0.0..=10.0;
        /// `eyes_on_escalation` comes this long after the request. 6.2.3.
        eyes_escalation_s: f32 = 3.0, 1.0..=20.0;
        /// `direct_control` comes this long after that. 6.3.1.
        direct_control_s: f32 = 5.0, 1.0..=20.0;
        /// `unavailability` comes this long after either escalation. 6.4.1.
        unavailability_s: f32 = 10.0, 1.0..=60.0;
        /// Each second on the road makes up for this many off it, and for more after a long glance. From openpilot.
        recovery: f32 = 1.25, 0.5..=100.0;
        /// `locked_out` lasts this long. It follows one `unavailability`, two `direct_control` or three
        /// escalations within as long. 8.1 and 8.2.
        lockout_s: f32 = 1800.0, 0.0..=86400.0;
    }
}

settings! {
    /// UN R157, 01 series.
    R157 {
        /// Whether it raises alerts.
        enabled: bool = true;
        /// `transition_demand`: the seat has been empty for this long. 6.1.2.
        empty_seat_s: f32 = 1.0, 0.5..=10.0;
        /// `availability_warning`: there have not been two kinds of sign of life within this long. 6.1.3.1.
        available_within_s: f32 = 30.0, 5.0..=180.0;
        /// `transition_demand` comes this long after that. 6.1.3.1.
        unavailable_s: f32 = 15.0, 1.0..=60.0;
        /// A demand rises to level 3 after this long. 5.4.3.2.
        escalation_s: f32 = 4.0, 1.0..=10.0;
        /// `check_the_road`: an activity has gone on for this long with no road check. Yang et al. ask for it and
        /// give no time; the shortest period that their drivers kept by themselves was 37 s.
        road_check_s: f32 = 40.0, 5.0..=600.0;
    }
}

settings! {
    /// Regulation (EU) 2023/2590, annex I, part 1. It needs the speed.
    Addw {
        /// Whether it raises alerts.
        enabled: bool = true;
        /// From this speed. 3.3.2.2.
        slow_kmh: f32 = 20.0, 0.0..=50.0;
        /// `addw` comes after this long in area 3. 3.3.2.2.
        slow_s: f32 = 6.0, 1.0..=20.0;
        /// From this speed. 3.3.2.1.
        fast_kmh: f32 = 50.0, 0.0..=130.0;
        /// It comes after this long. 3.3.2.1.
        fast_s: f32 = 3.5, 1.0..=20.0;
    }
}

settings! {
    /// Regulation (EU) 2021/1341.
    Ddaw {
        /// Whether it raises alerts.
        enabled: bool = true;
        /// `drowsiness` counts once the car is faster than this.
        start_kmh: f32 = 70.0, 0.0..=130.0;
        /// And until it is slower than this, so that it does not come and go with the speed.
        stop_kmh: f32 = 65.0, 0.0..=130.0;
    }
}
