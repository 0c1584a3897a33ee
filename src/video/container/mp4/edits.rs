//! The edit list, which says what part of a track is shown, and when.

use mp4_atom::ElstEntry;

use super::samples::Samples;
use crate::video::container::nanoseconds;
use crate::{Error, Result};

/// Puts the samples' times in nanoseconds from the start of the recording. With no list, that is
/// the first frame. A fragmented file does not know its length when its list is written.
pub(super) fn apply(
    edits: &[ElstEntry],
    samples: &mut Samples,
    (movie_rate, track_rate): (u32, u32),
    is_fragmented: bool,
) -> Result<()> {
    if movie_rate == 0 || track_rate == 0 {
        return Err(Error::damaged("its clock has a rate of zero"));
    }
    samples.list.iter_mut().for_each(|sample| sample.time = nanoseconds(sample.time, 1, track_rate));
    let steady = samples.first_step_back.unwrap_or(samples.list.len());

    // Each span of the track that is shown, and when it starts to be.
    let (mut spans, mut shown) = (Vec::new(), 0i128);
    for edit in edits {
        let length = nanoseconds(edit.segment_duration, 1, movie_rate);
        if let Some(start) = edit.media_time.map(|start| nanoseconds(start, 1, track_rate)) {
            let end = if length == 0 || is_fragmented { i64::MAX } else { start + length };
            spans.push((start..end, nanoseconds(shown, 1, movie_rate)));
        }
        shown += i128::from(edit.segment_duration);
    }
    // A piece of a longer recording has that recording's list, which starts long before it does.
    let first = samples.list[..steady].iter().map(|sample| sample.time).min().unwrap_or(0);
    if spans.is_empty() || (is_fragmented && spans[0].0.start < first) {
        spans = vec![(first..i64::MAX, spans.first().map_or(0, |&(_, shown)| shown))];
    }
    if !spans.is_sorted_by_key(|(span, _)| span.start) {
        return Err(Error::Unsupported("an edit list that goes back in time is not built in".into()));
    }
    for (index, sample) in samples.list.iter_mut().enumerate() {
        let (span, shown) =
            &spans[spans.partition_point(|(span, _)| span.start <= sample.time).saturating_sub(1)];
        // No list was written with a step of the clock in mind.
        sample.is_hidden = !span.contains(&sample.time) && index < steady;
        sample.time = shown + sample.time - span.start;
    }
    Ok(())
}
