//! BATON's measures of a predictor.

use std::collections::BTreeMap;

use serde::Serialize;

use super::samples::NEGATIVE_STEP_S;
use super::{Action, Prediction, Protocol, Task};
use crate::learn::metrics::{
    auroc, average_precision, bootstrap, f1_by_class, macro_f1, median, precision_at_recall,
};

const FALSE_ALARMS_PER_HOUR: [f64; 3] = [0.5, 1.0, 2.0];

/// One figure.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Measure {
    /// Such as `sample_auprc`.
    pub name: String,
    /// `None` if the samples do not define it.
    pub value: Option<f64>,
    /// The 95 % interval from drawing whole drivers, for the main figures.
    pub interval: Option<[f64; 2]>,
}

/// Every figure of a task, the main ones first.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Measures(pub Vec<Measure>);

/// One driver's predictions, in the forms that are measured.
#[derive(Default)]
struct Driver {
    windows: Vec<(f32, bool)>,
    units: Vec<(f32, bool)>,
    classes: Vec<(usize, usize)>,
}

impl Measures {
    /// A figure by its name.
    pub fn get(&self, name: &str) -> Option<f64> {
        self.0.iter().find(|measure| measure.name == name)?.value
    }

    fn add(&mut self, name: impl Into<String>, value: Option<f64>) {
        self.0.push(Measure { name: name.into(), value, interval: None });
    }

    fn add_with_interval<T: Clone>(
        &mut self,
        name: &str,
        drivers: &[Driver],
        part: fn(&Driver) -> &[T],
        measure: fn(&[T]) -> Option<f64>,
    ) {
        let of = |drivers: &[&Driver]| {
            measure(&drivers.iter().flat_map(|driver| part(driver)).cloned().collect::<Vec<_>>())
        };
        self.0.push(Measure {
            name: name.into(),
            value: of(&Vec::from_iter(drivers)),
            interval: bootstrap(drivers, of),
        });
    }

    /// A window fires at `threshold` or over.
    pub(super) fn of(predictions: &[Prediction], protocol: Protocol, threshold: f32) -> Self {
        let (mut drivers, mut units) =
            (BTreeMap::<&str, Driver>::new(), BTreeMap::<_, Vec<&Prediction>>::new());
        for prediction in predictions {
            let (driver, sample) = (drivers.entry(&prediction.route.driver).or_default(), prediction.sample);
            let fired = if protocol.task == Task::Action {
                prediction.class()
            } else {
                usize::from(prediction.score() >= threshold)
            };
            driver.windows.push((prediction.score(), sample.class == 1));
            driver.classes.push((sample.class, fired));
            // A unit is an event's windows, or the negative ones of one horizon's length.
            let slot =
                sample.event_s.map_or((sample.end_s / f64::from(protocol.horizon_s)).floor(), |event| {
                    (100.0 * event).round()
                });
            units
                .entry((&prediction.route.key, sample.class == 1, slot as i64))
                .or_default()
                .push(prediction);
        }
        let best = |unit: &[&Prediction]| unit.iter().map(|window| window.score()).fold(f32::MIN, f32::max);
        for (&(_, positive, _), unit) in &units {
            drivers.entry(&unit[0].route.driver).or_default().units.push((best(unit), positive));
        }
        let (drivers, mut measures) = (Vec::from_iter(drivers.into_values()), Self::default());

        if protocol.task == Task::Action {
            let accuracy = |pairs: &[(usize, usize)]| share(pairs, |(truth, predicted)| truth == predicted);
            measures.add_with_interval("macro_f1", &drivers, |driver| &driver.classes, macro_f1);
            measures.add_with_interval("accuracy", &drivers, |driver| &driver.classes, accuracy);
            let by_class =
                f1_by_class(&drivers.iter().flat_map(|driver| driver.classes.clone()).collect::<Vec<_>>());
            Action::ALL.into_iter().for_each(|action| {
                measures.add(format!("f1_{action}"), by_class.get(&(action as usize)).copied())
            });
            return measures;
        }

        let windows: Vec<_> = drivers.iter().flat_map(|driver| driver.windows.clone()).collect();
        let (events, quiet): (Vec<_>, Vec<_>) = units.iter().partition(|((_, positive, _), _)| *positive);
        measures.add_with_interval("sample_auprc", &drivers, |driver| &driver.windows, average_precision);
        measures.add("sample_base_rate", share(&windows, |&(_, positive)| positive));
        measures.add_with_interval("event_auprc", &drivers, |driver| &driver.units, average_precision);
        measures
            .add("event_base_rate", (!units.is_empty()).then(|| events.len() as f64 / units.len() as f64));
        measures.add_with_interval("auroc", &drivers, |driver| &driver.windows, auroc);
        measures.add_with_interval("macro_f1", &drivers, |driver| &driver.classes, macro_f1);
        measures.add("precision_at_recall_0.8", precision_at_recall(&windows, 0.8));

        let mut add_detection = |suffix: &str, fires: &dyn Fn(f32) -> bool| {
            let lead = |unit: &[&Prediction]| {
                unit.iter()
                    .filter(|window| fires(window.score()))
                    .filter_map(|window| Some(window.sample.event_s? - window.sample.end_s))
                    .reduce(f64::max)
            };
            let leads: Vec<_> = events.iter().filter_map(|(_, unit)| lead(unit)).collect();
            measures.add(
                format!("recall{suffix}"),
                (!events.is_empty()).then(|| leads.len() as f64 / events.len() as f64),
            );
            measures.add(format!("lead_s{suffix}"), median(leads));
        };
        add_detection("", &|score| score >= threshold);
        let mut alarms: Vec<_> = quiet.iter().map(|(_, unit)| best(unit)).collect();
        alarms.sort_by(|a, b| b.total_cmp(a));
        let hours =
            windows.iter().filter(|(_, positive)| !positive).count() as f64 * NEGATIVE_STEP_S / 3600.0;
        for rate in FALSE_ALARMS_PER_HOUR {
            let first_too_many = alarms.get((rate * hours) as usize).copied().unwrap_or(f32::MIN);
            add_detection(&format!("_at_{rate}_per_hour"), &|score| score > first_too_many);
        }
        measures
    }
}

fn share<T>(items: &[T], test: impl Fn(&T) -> bool) -> Option<f64> {
    (!items.is_empty()).then(|| items.iter().filter(|item| test(item)).count() as f64 / items.len() as f64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transitions::{RouteName, Sample};

    #[test]
    fn events_count_once_with_the_lead_of_their_earliest_alarm() {
        let route = RouteName { key: "a".into(), driver: "a".into(), vehicle: "a".into() };
        let window = |end_s, event_s: Option<f64>, score: f32| Prediction {
            route: &route,
            sample: Sample { end_s, class: event_s.is_some().into(), event_s },
            probabilities: vec![1.0 - score, score],
        };
        // An hour of negatives, of which two score high.
        let mut all: Vec<_> = (0..1800)
            .map(|index| {
                window(
                    100.0 + 4.0 * f64::from(index),
                    None,
                    [0.8, 0.6].get(index as usize).copied().unwrap_or(0.1),
                )
            })
            .collect();
        all.extend([
            window(8.0, Some(10.0), 0.55),
            window(9.5, Some(10.0), 0.9),
            window(49.0, Some(50.0), 0.7),
            window(79.0, Some(80.0), 0.2),
        ]);
        let measures = Measures::of(&all, Protocol::default(), 0.5);
        for (name, expected) in [
            ("recall", 2.0 / 3.0),
            ("lead_s", 1.5),
            ("recall_at_0.5_per_hour", 1.0 / 3.0),
            ("lead_s_at_0.5_per_hour", 0.5),
            ("recall_at_1_per_hour", 2.0 / 3.0),
            ("recall_at_2_per_hour", 1.0),
            ("event_auprc", (1.0 + 2.0 / 3.0 + 3.0 / 5.0) / 3.0),
            ("event_base_rate", 3.0 / 1803.0),
        ] {
            assert!(
                (measures.get(name).unwrap() - expected).abs() < 1e-9,
                "{name}: {:?}",
                measures.get(name)
            );
        }
    }
}
