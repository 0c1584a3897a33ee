//! Glances back to the road during an activity: section 3.2 of Yang et al.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::activity::Activity;
use crate::driver::DriverState;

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
    was_looking: bool,
    totals: BTreeMap<Activity, Engagement>,
}

impl RoadChecks {
    /// Each activity that was seen.
    pub fn by_activity(&self) -> &BTreeMap<Activity, Engagement> {
        &self.totals
    }

    /// Returns whether the eyes have just come back to the road.
    pub(super) fn observe(&mut self, time: Duration, driver: &DriverState) -> bool {
        let (activity, looks) = (driver.activity.value, driver.eyes_off_road.value == Some(false));
        self.current.take_if(|(_, seen)| time - *seen > LEFT_AFTER || activity == Some(Activity::Driving));
        // A driver who takes something up while looking ahead has not looked back.
        let checked = self.current.filter(|_| looks && !self.was_looking);
        checked.inspect(|(activity, _)| self.totals.entry(*activity).or_default().checks += 1);
        self.was_looking = looks;

        if let Some(activity) = activity.filter(|activity| !activity.is_driving_related()) {
            match self.current.replace((activity, time)) {
                Some((before, seen)) => self.totals.entry(before).or_default().time += time - seen,
                None => self.checked = time,
            }
        }
        self.checked = if looks && driver.eyes_shut.value != Some(true) { time } else { self.checked };
        checked.is_some()
    }

    /// When the driver last looked at the road, if they are busy with an activity.
    pub(super) fn unchecked_since(&self) -> Option<Duration> {
        self.current.map(|_| self.checked)
    }
}
