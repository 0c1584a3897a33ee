//! Glances back to the road during an activity: section 3.2 of Yang et al.

use std::collections::BTreeMap;
use std::time::Duration;

use super::BACK_ON_ROAD;
use super::timers::Spell;
use crate::activity::Activity;

/// After this long with no sign of an activity, the driver has left it.
const LEFT_AFTER: Duration = Duration::from_secs(5);

/// The time spent on one activity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Engagement {
    /// In all, the checks included.
    pub time: Duration,
    /// The looks at the road.
    pub checks: u32,
}

impl Engagement {
    /// The paper's checking period: the time for each check. `None` with no checks.
    pub fn period(&self) -> Option<Duration> {
        self.time.checked_div(self.checks)
    }
}

/// Counts road checks by activity.
#[derive(Clone, Debug, Default)]
pub struct RoadChecks {
    /// With when it was last seen.
    current: Option<(Activity, Duration)>,
    /// When the driver last looked at the road, or else took up the activity.
    checked: Duration,
    looking: Spell,
    counted: bool,
    totals: BTreeMap<Activity, Engagement>,
}

impl RoadChecks {
    /// Each activity that was seen.
    pub fn by_activity(&self) -> &BTreeMap<Activity, Engagement> {
        &self.totals
    }

    /// Returns whether a check has just become long enough to count.
    pub(super) fn observe(&mut self, time: Duration, activity: Option<Activity>, attentive: bool) -> bool {
        self.current.take_if(|(_, seen)| time - *seen > LEFT_AFTER || activity == Some(Activity::Driving));
        if let Some(activity) = activity.filter(|activity| !activity.is_driving_related()) {
            match self.current.replace((activity, time)) {
                Some((before, seen)) => self.totals.entry(before).or_default().time += time - seen,
                // A driver who takes something up while looking ahead has not looked back.
                None => (self.checked, self.counted) = (time, attentive),
            }
        }

        self.looking.observe(time, Some(attentive), BACK_ON_ROAD);
        let looks = self.looking.length(time).is_some_and(|length| attentive && length >= BACK_ON_ROAD);
        let is_new = looks && !self.counted;
        self.counted = (self.counted || looks) && self.looking.length(time).is_some();
        self.checked = if looks { time } else { self.checked };
        self.current
            .filter(|_| is_new)
            .inspect(|(activity, _)| self.totals.entry(*activity).or_default().checks += 1)
            .is_some()
    }

    pub(super) fn unchecked_for(&self, time: Duration) -> Option<Duration> {
        self.current.map(|_| time - self.checked)
    }
}
