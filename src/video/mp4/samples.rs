//! Where each frame of a track is in the file, and when it is shown.

use std::iter::repeat_n;
use std::time::Duration;

use mp4_atom::{ElstEntry, Moof, Stbl, StszSamples, Trex, TrunEntry, TrunSamples};

use crate::error::check_limit;
use crate::{Error, Result};

/// Two days at 60 frames a second.
const MAX_SAMPLES: usize = 10_400_000;
const WHAT: &str = "the number of frames";
const NOT_SYNC: u32 = 1 << 16;

#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    pub offset: u64,
    pub size: u32,
    /// Whether the file says that decoding can start here.
    pub sync: bool,
    /// `None` if the edit list leaves it out.
    pub time: Option<Duration>,
}

/// Samples with their times still in the track's own units.
pub(super) struct Timeline {
    samples: Vec<Sample>,
    shown_at: Vec<i64>,
    decode_time: i64,
    file_len: u64,
}

impl Timeline {
    fn push(&mut self, (offset, size): (u64, u32), sync: bool, duration: u32, delay: i64) {
        self.samples.push(Sample { offset, size, sync, time: None });
        self.shown_at.push(self.decode_time.saturating_add(delay));
        self.decode_time = self.decode_time.saturating_add(duration.into());
    }

    /// A count can be claimed in four bytes, so it is checked before it is allocated.
    fn make_room(&self, count: usize) -> Result<()> {
        check_limit(WHAT, self.samples.len().saturating_add(count), MAX_SAMPLES.min(self.file_len as usize))
    }

    pub(super) fn from_tables(tables: &Stbl, file_len: u64) -> Result<Self> {
        let mut timeline = Self { samples: Vec::new(), shown_at: Vec::new(), decode_time: 0, file_len };
        let (count, mut sizes): (_, Box<dyn Iterator<Item = u32>>) = match &tables.stsz.samples {
            &StszSamples::Identical { count, size } => {
                (count as usize, Box::new(repeat_n(size, count as usize)))
            }
            StszSamples::Different { sizes } => (sizes.len(), Box::new(sizes.iter().copied())),
        };
        timeline.make_room(count)?;
        let mut durations =
            tables.stts.entries.iter().flat_map(|run| repeat_n(run.sample_delta, run.sample_count as usize));
        let delays = tables.ctts.iter().flat_map(|table| &table.entries);
        // Writers put negative delays in the table's unsigned version too.
        let mut delays =
            delays.flat_map(|run| repeat_n(i64::from(run.sample_offset as i32), run.sample_count as usize));
        let chunks = tables.stco.iter().flat_map(|table| &table.entries).map(|&offset| u64::from(offset));
        let chunks = chunks.chain(tables.co64.iter().flat_map(|table| table.entries.iter().copied()));

        let (mut runs, mut per_chunk) = (tables.stsc.entries.iter().peekable(), 0);
        for (mut offset, chunk) in chunks.zip(1..) {
            while let Some(run) = runs.next_if(|run| run.first_chunk <= chunk) {
                per_chunk = run.samples_per_chunk as usize;
            }
            for (size, duration) in sizes.by_ref().take(per_chunk).zip(&mut durations) {
                let number = timeline.samples.len() as u32 + 1;
                let sync =
                    tables.stss.as_ref().is_none_or(|table| table.entries.binary_search(&number).is_ok());
                timeline.push((offset, size), sync, duration, delays.next().unwrap_or(0));
                offset = offset.saturating_add(size.into());
            }
        }
        if timeline.samples.len() < count {
            return Err(Error::Damaged(format!(
                "its index places only {} of its {count} frames",
                timeline.samples.len()
            )));
        }
        Ok(timeline)
    }

    /// Adds the samples of the fragment whose header starts at byte `start`.
    pub(super) fn add_fragment(&mut self, fragment: &Moof, start: u64, defaults: &Trex) -> Result<()> {
        for part in fragment.traf.iter().filter(|part| part.tfhd.track_id == defaults.track_id) {
            let header = &part.tfhd;
            if let Some(time) = &part.tfdt {
                self.decode_time = time.base_media_decode_time.try_into().unwrap_or(i64::MAX);
            }
            let base = header.base_data_offset.unwrap_or(start);
            let mut offset = base;
            for run in &part.trun {
                offset =
                    run.data_offset.map_or(offset, |from_base| base.saturating_add_signed(from_base.into()));
                let entries = match &run.samples {
                    TrunSamples::Explicit(entries) => entries.clone(),
                    &TrunSamples::Inherited { count, mut first_flags } => {
                        self.make_room(count as usize)?;
                        (0..count)
                            .map(|_| TrunEntry { flags: first_flags.take(), ..TrunEntry::default() })
                            .collect()
                    }
                };
                self.make_room(entries.len())?;
                for entry in entries {
                    let size =
                        entry.size.or(header.default_sample_size).unwrap_or(defaults.default_sample_size);
                    let flags =
                        entry.flags.or(header.default_sample_flags).unwrap_or(defaults.default_sample_flags);
                    let duration = entry
                        .duration
                        .or(header.default_sample_duration)
                        .unwrap_or(defaults.default_sample_duration);
                    self.push(
                        (offset, size),
                        flags & NOT_SYNC == 0,
                        duration,
                        i64::from(entry.cts.unwrap_or(0) as i32),
                    );
                    offset = offset.saturating_add(size.into());
                }
            }
        }
        Ok(())
    }

    /// Gives each sample its time through the edit list. With no list, the first frame is at zero.
    pub(super) fn place(
        mut self,
        edits: &[ElstEntry],
        movie_rate: u32,
        track_rate: u32,
    ) -> Result<Vec<Sample>> {
        if movie_rate == 0 || track_rate == 0 {
            return Err(Error::damaged("its clock has a rate of zero"));
        }
        let nanos = |ticks: i128, rate: u32| ticks * 1_000_000_000 / i128::from(rate);
        // Each span of the track that is shown, and when it starts to be, in nanoseconds.
        let (mut spans, mut shown) = (Vec::new(), 0);
        for edit in edits {
            let length = nanos(edit.segment_duration.into(), movie_rate);
            if let Some(start) = edit.media_time.map(|start| nanos(start.into(), track_rate)) {
                // A fragmented file does not know its length when the list is written.
                spans.push((start..if length == 0 { i128::MAX } else { start + length }, shown));
            }
            shown += length;
        }
        if spans.is_empty() {
            spans.push((
                nanos(self.shown_at.iter().copied().min().unwrap_or(0).into(), track_rate)..i128::MAX,
                0,
            ));
        }
        if !spans.is_sorted_by_key(|(span, _)| span.start) {
            return Err(Error::Unsupported("an edit list that goes back in time is not supported".into()));
        }
        for (sample, &ticks) in self.samples.iter_mut().zip(&self.shown_at) {
            let at = nanos(ticks.into(), track_rate);
            let span = spans[..spans.partition_point(|(span, _)| span.start <= at)]
                .last()
                .filter(|(span, _)| span.contains(&at));
            sample.time = span.map(|(span, shown)| {
                Duration::from_nanos((shown + at - span.start).try_into().unwrap_or(u64::MAX))
            });
        }
        Ok(self.samples)
    }
}
