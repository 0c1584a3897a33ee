//! Reading a model's reply as a probability of each class.

use crate::text::plain;
use crate::transitions::{Action, Task};

/// `None` unless the reply has exactly one meaning.
pub(super) fn parse(reply: &str, task: Task) -> Option<Vec<f32>> {
    // What a reasoning model thinks aloud is not its answer.
    let answer = reply.rsplit("</think>").next().filter(|answer| !answer.contains("<think>"))?;
    if task != Task::Action {
        return probability(answer).map(|event| vec![1.0 - event, event]);
    }
    let answer = plain(answer);
    let mut named = Action::ALL.into_iter().filter(|action| answer.contains(&plain(&action.to_string())));
    named.next().filter(|_| named.next().is_none()).map(certain)
}

/// What stands for a reply that cannot be read: even odds, as in BATON, or the commonest action.
pub(super) fn fallback(task: Task) -> Vec<f32> {
    if task == Task::Action { certain(Action::Cruising) } else { vec![0.5; 2] }
}

fn certain(action: Action) -> Vec<f32> {
    Action::ALL.map(|own| f32::from(own == action)).into()
}

/// The one number that is a percentage or from 0 to 1, and no count of seconds; or a bare yes or no.
fn probability(answer: &str) -> Option<f32> {
    let is_mark = |letter: char| letter.is_whitespace() || "\"':=*`()[]{}".contains(letter);
    let words = answer.split(is_mark).map(|word| word.trim_end_matches(['.', ',', ';', '!']));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let number = |(index, word): (usize, &&str)| {
        let unit = words.get(index + 1).map(|next| next.to_lowercase()).unwrap_or_default();
        let is_percent = word.ends_with('%') || ["%", "percent"].contains(&unit.as_str());
        let value = word.trim_end_matches('%').parse::<f32>().ok()? / if is_percent { 100.0 } else { 1.0 };
        ((0.0..=1.0).contains(&value) && !unit.starts_with("second")).then_some(value)
    };
    match Vec::from_iter(words.iter().enumerate().filter_map(number))[..] {
        [only] => Some(only),
        [] => ["no", "yes"].iter().position(|&word| word == plain(answer)).map(|index| index as f32),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::kernels::testing::seeded;

    #[test]
    fn a_reply_with_one_meaning_is_read_and_no_other() {
        for (reply, expected) in [
            (" 0.25.", Some(0.25)),
            ("```json\n{\"probability\":0.75}\n```", Some(0.75)),
            ("Within 1 second, about **25 %**", Some(0.25)),
            ("<think>0.1 or 0.2?</think>\n50%", Some(0.5)),
            ("No.", Some(0.0)),
            ("<think>It is 0.1, or", None),
            ("A number from 0 to 1", None),
            ("No idea, in 3 seconds", None),
            ("-0.5, NaN, 0,5", None),
            ("", None),
        ] {
            assert_eq!(parse(reply, Task::Takeover).map(|both| both[1]), expected, "{reply:?}");
        }
        assert_eq!(parse("It is a lane change.", Task::Action), Some(certain(Action::LaneChange)));
        assert_eq!(parse("Braking or turning", Task::Action), None);
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn whatever_is_read_is_a_probability(reply in "([0-9.%e -]|inf|\\PC){0,12}") {
            prop_assert!(parse(&reply, Task::Handover).iter().flatten().all(|value| (0.0..=1.0).contains(value)));
        }
    }
}
