//! Where each frame of a track is in the file, from the index and from fragments.

use std::iter::repeat_n;

use mp4_atom::{
    Co64, Ctts, Stco, Stsc, Stss, Stsz, StszSamples, Stts, Tfdt, Tfhd, Trex, Trun, TrunEntry, TrunSamples,
};

use super::boxes::{children, each, optional, required};
use crate::error::check_limit;
use crate::{Error, Result};

/// Two days at 60 frames a second.
const MAX_SAMPLES: usize = 10_400_000;
const NOT_SYNC: u32 = 1 << 16;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sample {
    pub offset: u64,
    pub size: u32,
    /// When it is shown: in the track's own units, until the edit list has been applied.
    pub time: i64,
    /// Which of the track's descriptions it follows, from 1.
    pub description: u8,
    /// Whether the file says that decoding can start here.
    pub is_sync: bool,
    /// Whether the edit list leaves it out.
    pub is_hidden: bool,
}

#[derive(Default)]
pub(super) struct Samples {
    /// In the order that they are decoded.
    pub list: Vec<Sample>,
    /// The first sample at which the track's clock stepped back.
    pub first_step_back: Option<usize>,
    /// When the last sample is decoded, and when the next will be.
    last_decoded: i64,
    next_decoded: i64,
    file_len: u64,
}

impl Samples {
    fn push(&mut self, sample: Sample, duration: u32, delay: i64) {
        if self.next_decoded < self.last_decoded {
            self.first_step_back.get_or_insert(self.list.len());
        }
        self.list.push(Sample { time: self.next_decoded.saturating_add(delay), ..sample });
        self.last_decoded = self.next_decoded;
        // Writers put a step back in the unsigned field too.
        self.next_decoded = self.next_decoded.saturating_add((duration as i32).into());
    }

    /// A count can be claimed in four bytes, so it is checked before it is allocated.
    fn make_room(&self, count: usize) -> Result<()> {
        let limit = MAX_SAMPLES.min(self.file_len as usize);
        check_limit("the number of frames", self.list.len().saturating_add(count), limit)
    }

    pub(super) fn from_tables(stbl: &[u8], file_len: u64) -> Result<Self> {
        let mut samples = Self { file_len, ..Self::default() };
        let (count, mut sizes): (_, Box<dyn Iterator<Item = u32>>) = match required::<Stsz>(stbl)?.samples {
            StszSamples::Identical { count, size } => {
                (count as usize, Box::new(repeat_n(size, count as usize)))
            }
            StszSamples::Different { sizes } => (sizes.len(), Box::new(sizes.into_iter())),
        };
        samples.make_room(count)?;
        let durations = required::<Stts>(stbl)?.entries;
        // A table of durations that is too short goes on as it ended.
        let mut durations =
            (durations.iter().flat_map(|run| repeat_n(run.sample_delta, run.sample_count as usize)))
                .chain(durations.last().into_iter().flat_map(|run| std::iter::repeat(run.sample_delta)));
        let delays = optional::<Ctts>(stbl)?.into_iter().flat_map(|table| table.entries);
        // Writers put negative delays in the table's unsigned version too.
        let mut delays =
            delays.flat_map(|run| repeat_n(i64::from(run.sample_offset as i32), run.sample_count as usize));
        let chunks = optional::<Stco>(stbl)?.into_iter().flat_map(|table| table.entries).map(u64::from);
        let chunks = chunks.chain(optional::<Co64>(stbl)?.into_iter().flat_map(|table| table.entries));
        let syncs = optional::<Stss>(stbl)?;

        let mut runs = required::<Stsc>(stbl)?.entries.into_iter().peekable();
        let (mut per_chunk, mut description) = (0, 1);
        for (mut offset, chunk) in chunks.zip(1..) {
            while let Some(run) = runs.next_if(|run| run.first_chunk <= chunk) {
                (per_chunk, description) =
                    (run.samples_per_chunk as usize, run.sample_description_index as u8);
            }
            for (size, duration) in sizes.by_ref().take(per_chunk).zip(&mut durations) {
                let number = samples.list.len() as u32 + 1;
                let is_sync = syncs.as_ref().is_none_or(|table| table.entries.binary_search(&number).is_ok());
                let sample = Sample { offset, size, description, is_sync, ..Sample::default() };
                samples.push(sample, duration, delays.next().unwrap_or(0));
                offset = offset.saturating_add(size.into());
            }
        }
        if samples.list.len() < count {
            return Err(Error::Damaged(format!(
                "its index places only {} of its {count} frames",
                samples.list.len()
            )));
        }
        Ok(samples)
    }

    /// Adds a track's samples in the fragment whose header starts at byte `start`.
    pub(super) fn add_fragment(
        &mut self,
        moof: &[u8],
        start: u64,
        track: u32,
        defaults: &[Trex],
    ) -> Result<()> {
        // Unless it says otherwise, each track's data follows that of the track before.
        let mut offset = start;
        for part in children(moof, b"traf") {
            let header: Tfhd = required(part)?;
            let usual =
                defaults.iter().find(|usual| usual.track_id == header.track_id).cloned().unwrap_or_default();
            let base =
                header.base_data_offset.unwrap_or(if header.default_base_is_moof { start } else { offset });
            let is_own = header.track_id == track;
            if let Some(time) = optional::<Tfdt>(part)?.filter(|_| is_own) {
                self.next_decoded = time.base_media_decode_time as i64;
            }
            let description =
                header.sample_description_index.unwrap_or(usual.default_sample_description_index) as u8;
            let usual_size = header.default_sample_size.unwrap_or(usual.default_sample_size);
            offset = base;
            for run in each::<Trun>(part) {
                let run = run?;
                offset =
                    run.data_offset.map_or(offset, |from_base| base.saturating_add_signed(from_base.into()));
                let entries = match run.samples {
                    TrunSamples::Explicit(entries) => entries,
                    TrunSamples::Inherited { count, .. } if !is_own => {
                        offset = offset.saturating_add(u64::from(count) * u64::from(usual_size));
                        continue;
                    }
                    TrunSamples::Inherited { count, mut first_flags } => {
                        self.make_room(count as usize)?;
                        (0..count)
                            .map(|_| TrunEntry { flags: first_flags.take(), ..TrunEntry::default() })
                            .collect()
                    }
                };
                self.make_room(entries.len())?;
                for entry in entries {
                    let size = entry.size.unwrap_or(usual_size);
                    let flags =
                        entry.flags.or(header.default_sample_flags).unwrap_or(usual.default_sample_flags);
                    let duration = entry
                        .duration
                        .or(header.default_sample_duration)
                        .unwrap_or(usual.default_sample_duration);
                    if is_own {
                        let sample = Sample {
                            offset,
                            size,
                            description,
                            is_sync: flags & NOT_SYNC == 0,
                            ..Sample::default()
                        };
                        self.push(sample, duration, i64::from(entry.cts.unwrap_or(0) as i32));
                    }
                    offset = offset.saturating_add(size.into());
                }
            }
        }
        Ok(())
    }
}
