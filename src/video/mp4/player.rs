//! Decoding just the frames that are wanted, and those they depend on, into the order of showing.

use std::collections::{HashMap, VecDeque};
use std::io::{ErrorKind, Read, Seek, SeekFrom};

use super::Movie;
use crate::error::check_limit;
use crate::video::codec::Decoder;
use crate::video::{DecodedFrame, Select};
use crate::{Error, Result};

/// Twice as far as either codec can reorder. A frame that has not appeared by then never will.
const MAX_DELAY: usize = 32;
const MAX_SAMPLE_BYTES: u32 = 1 << 28;

pub(in crate::video) struct Player {
    movie: Movie,
    /// The samples still to give, in the order of showing.
    queue: VecDeque<usize>,
    wanted: Vec<bool>,
    decoded: HashMap<usize, DecodedFrame>,
    /// `None` before a start or restart.
    decoder: Option<Decoder>,
    /// The next sample to decode.
    next: usize,
}

impl Player {
    pub(super) fn new(movie: Movie, mut select: Select) -> Self {
        let mut shown: Vec<_> = movie
            .samples
            .iter()
            .enumerate()
            .filter_map(|(index, sample)| Some((sample.time?, index)))
            .collect();
        shown.sort_unstable();
        let queue: VecDeque<_> =
            shown.into_iter().filter(|&(time, _)| select(time)).map(|(_, index)| index).collect();
        let mut wanted = vec![false; movie.samples.len()];
        queue.iter().for_each(|&index| wanted[index] = true);
        Self { movie, queue, wanted, decoded: HashMap::new(), decoder: None, next: 0 }
    }

    fn read(&mut self, index: usize) -> Result<Vec<u8>> {
        let sample = self.movie.samples[index];
        check_limit("the size of a frame in bytes", sample.size, MAX_SAMPLE_BYTES)?;
        self.movie.file.seek(SeekFrom::Start(sample.offset))?;
        let mut bytes = Vec::new();
        if self.movie.file.by_ref().take(sample.size.into()).read_to_end(&mut bytes)? < sample.size as usize {
            return Err(std::io::Error::from(ErrorKind::UnexpectedEof).into());
        }
        Ok(bytes)
    }

    /// Jumps to the last key frame before `target`, if that passes nothing that is wanted.
    fn skip_towards(&mut self, target: usize) {
        let Some(first_wanted) = (self.next..=target).find(|&index| self.wanted[index]) else { return };
        let time = self.movie.samples[target].time;
        for index in (self.next + 1..=first_wanted).rev() {
            let (sample, format) =
                (self.movie.samples[index], (self.movie.format.codec, self.movie.format.length_size));
            // A frame that is shown before a key frame may still refer to what precedes it.
            let usable = sample.sync && sample.time <= time;
            if usable
                && self.read(index).is_ok_and(|bytes| {
                    units(&bytes, format.1).is_ok_and(|units| format.0.restarts_at(&units))
                })
            {
                self.flush();
                self.next = index;
                return;
            }
        }
    }

    fn flush(&mut self) {
        if let Some(mut decoder) = self.decoder.take() {
            decoder.flush(&mut keep(&self.wanted, &mut self.decoded));
        }
    }

    fn decode_next(&mut self) -> Result<()> {
        let (index, bytes) = (self.next, self.read(self.next)?);
        let format = &self.movie.format;
        let mut units = units(&bytes, format.length_size)?;
        if self.decoder.is_none() {
            units.splice(..0, format.parameters.iter().map(Vec::as_slice));
        }
        if self.wanted[index] || format.codec.may_be_referred_to(&units) {
            let decoder = self.decoder.get_or_insert_with(|| Decoder::new(format.codec));
            decoder.decode(index, &units, &mut keep(&self.wanted, &mut self.decoded))?;
        }
        self.next += 1;
        if self.decoded.len() > 2 * MAX_DELAY {
            Err(Error::damaged("its frames are out of order"))
        } else {
            Ok(())
        }
    }

    /// Ends the recording at the sample that failed, and keeps the error for when the frames
    /// before it have been given.
    fn fail(&mut self, error: Error) {
        let time =
            self.movie.samples[self.next..].iter().filter_map(|sample| sample.time).min().unwrap_or_default();
        self.movie.broken = Some(match error {
            Error::Io(error) if error.kind() == ErrorKind::UnexpectedEof => {
                Error::Truncated(format!("its video ends at {time:.2?}"))
            }
            Error::Damaged(cause) => {
                Error::Damaged(format!("its video cannot be decoded from {time:.2?} on ({cause})"))
            }
            other => other,
        });
        self.queue.retain(|&index| index < self.next && self.movie.samples[index].time < Some(time));
        self.movie.samples.truncate(self.next);
    }
}

impl Iterator for Player {
    type Item = Result<DecodedFrame>;

    fn next(&mut self) -> Option<Result<DecodedFrame>> {
        if let Some(&target) = self.queue.front() {
            self.skip_towards(target);
        }
        while let Some(&target) = self.queue.front() {
            if let Some(shot) = self.decoded.remove(&target) {
                self.queue.pop_front();
                return Some(Ok(DecodedFrame { rotation: self.movie.rotation, ..shot }
                    .at(self.movie.samples[target].time?)));
            }
            let at_end = self.next == self.movie.samples.len();
            if at_end && self.decoder.is_some() {
                self.flush();
            } else if at_end || self.next > target + MAX_DELAY {
                self.queue.pop_front();
            } else if let Err(error) = self.decode_next() {
                self.fail(error);
            }
        }
        // The file may be cut short where no frame was wanted.
        let (len, last) = (self.movie.file.seek(SeekFrom::End(0)).ok()?, self.movie.samples.pop());
        let cut = last.filter(|last| last.offset.saturating_add(last.size.into()) > len);
        self.movie.samples.clear();
        self.movie
            .broken
            .take()
            .or_else(|| cut.map(|_| Error::Truncated("its last frames are missing".into())))
            .map(Err)
    }
}

fn keep(
    wanted: &[bool],
    decoded: &mut HashMap<usize, DecodedFrame>,
) -> impl FnMut(usize, &dyn Fn() -> DecodedFrame) {
    move |index, shot| {
        if wanted.get(index) == Some(&true) {
            decoded.insert(index, shot());
        }
    }
}

/// The units of a sample, each stored after its length.
fn units(mut sample: &[u8], length_size: usize) -> Result<Vec<&[u8]>> {
    let mut units = Vec::new();
    while let Some(length) = sample.split_off(..length_size.max(1)) {
        let length = length.iter().fold(0, |length, &byte| length << 8 | usize::from(byte));
        units.push(
            sample
                .split_off(..length)
                .ok_or_else(|| Error::damaged("a part of a frame is longer than the frame"))?,
        );
    }
    units.retain(|unit| !unit.is_empty());
    if units.is_empty() { Err(Error::damaged("a frame is blank")) } else { Ok(units) }
}
