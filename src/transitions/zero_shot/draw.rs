//! The one draw of samples that every model is asked about, by BATON's rule.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::transitions::Task;
use crate::transitions::corpus::Placed;
use crate::transitions::window::SECONDS;

const MIN_POSITIVES: usize = 20;

/// Up to `count`, by route and time: as many of each action, or events at their own rate. Samples of
/// one label never overlap, so an event is there by its earliest window.
pub(super) fn draw(mut samples: Vec<Placed>, task: Task, count: usize) -> Vec<Placed> {
    let in_order = |a: &Placed, b: &Placed| a.0.cmp(&b.0).then(a.1.end_s.total_cmp(&b.1.end_s));
    samples.sort_by(in_order);
    let of_class = |class| samples.iter().filter(move |(_, sample)| sample.class == class).copied();
    let at_own_rate = count.saturating_mul(of_class(1).count()) / samples.len().max(1);
    let positives = at_own_rate.max(MIN_POSITIVES.min(count / 2));
    let (mut drawn, mut rng) = (Vec::new(), ChaCha8Rng::seed_from_u64(42));
    for class in 0..task.classes() {
        let mut apart: Vec<_> = of_class(class).collect();
        apart.dedup_by(|later, kept| later.0 == kept.0 && later.1.end_s - kept.1.end_s < SECONDS - 1e-6);
        apart.shuffle(&mut rng);
        let share =
            if task == Task::Action { count / task.classes() } else { [count - positives, positives][class] };
        drawn.extend(apart.into_iter().take(share));
    }
    drawn.sort_by(in_order);
    drawn
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::kernels::testing::seeded;
    use crate::transitions::Sample;

    fn placed(route: usize, step: u32, class: usize) -> Placed {
        (route, Sample { end_s: f64::from(step) / 2.0, class, event_s: None })
    }

    #[test]
    fn events_are_drawn_at_their_own_rate_and_actions_evenly() {
        let counts = |task: Task, count, class: fn(u32) -> u32| {
            let drawn =
                draw((0..7000).map(|step| placed(0, 10 * step, class(step) as usize)).collect(), task, count);
            Vec::from_iter(
                (0..task.classes()).map(|class| drawn.iter().filter(|own| own.1.class == class).count()),
            )
        };
        assert_eq!(counts(Task::Takeover, 300, |step| u32::from(step % 10 == 0)), [270, 30]);
        assert_eq!(counts(Task::Takeover, 300, |step| u32::from(step % 100 == 0)), [280, 20]);
        assert_eq!(counts(Task::Action, 350, |step| (step % 20).min(6)), [50; 7]);
    }

    proptest! {
        #![proptest_config(seeded(100))]

        #[test]
        fn a_draw_is_the_same_in_any_order_and_keeps_a_label_apart(
            steps in prop::collection::btree_map((0..3usize, 0..200u32), 0..2usize, 0..200),
            count in 0..60usize,
        ) {
            let samples: Vec<_> = steps.into_iter().map(|((route, step), class)| placed(route, step, class)).collect();
            let drawn = draw(samples.clone(), Task::Handover, count);
            prop_assert!(drawn.len() <= count && drawn.iter().all(|own| samples.contains(own)));
            prop_assert_eq!(&drawn, &draw(samples.into_iter().rev().collect(), Task::Handover, count));
            for (index, (route, sample)) in drawn.iter().enumerate() {
                let mut alike = drawn[..index].iter().filter(|other| other.0 == *route && other.1.class == sample.class);
                prop_assert!(alike.all(|(_, other)| sample.end_s - other.end_s >= SECONDS));
            }
        }
    }
}
