//! Decoding just the frames that are wanted, and those that they depend on, into the order of showing.

mod clock;
mod schedule;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

pub(super) use self::clock::MAX_GAP;
pub(super) use self::schedule::Schedule;
use self::schedule::Stored;
use super::codec::{CodedPicture, Decoder, Pixels, Start};
use super::{DecodedFrame, Select, check_length};
use crate::{Error, Result};

/// Three times as far as a codec can reorder. A frame that has not appeared by then never will.
const MAX_DELAY: usize = 48;
/// Pictures wait undecoded in case a key frame makes them needless, but no more than this.
const MAX_BACKLOG: (usize, usize) = (1 << 16, 1 << 26);
/// Faults and notices that pile up with no frame between them are dropped past this many.
const MAX_UNTOLD: usize = 8;

/// A frame that is wanted, by its number. One that has been lost has no entry.
type Wanted = BTreeMap<u64, Option<DecodedFrame>>;

pub(super) struct Player {
    schedule: Schedule,
    select: Select,
    /// The frames still to give in the order of showing, with their times and pixel aspects.
    queue: VecDeque<(u64, Duration, Option<f64>)>,
    wanted: Wanted,
    /// `None` before the first key frame, and from a fault to the next.
    decoder: Option<Box<dyn Decoder>>,
    /// That of the last picture.
    size: (usize, usize),
    recovery: Recovery,
    /// Faults that have not been told, each with the number of the picture that it struck.
    faults: VecDeque<(u64, Error)>,
    notices: Vec<String>,
    last_time: Duration,
}

/// Whether pictures are whole yet, after decoding started at one that is not a clean key frame.
#[derive(Clone, Copy)]
enum Recovery {
    Whole,
    /// After this many more reference pictures.
    After(u32),
    /// Those that are shown from this order count on.
    From(i64),
}

impl Recovery {
    fn is_whole(&mut self, picture: &CodedPicture) -> bool {
        let order = picture.order.unwrap_or_default();
        *self = match *self {
            _ if picture.start == Start::Clean => Self::Whole,
            Self::After(0) if picture.is_reference => Self::From(order),
            Self::After(count) => Self::After(count - u32::from(picture.is_reference)),
            settled => settled,
        };
        matches!(*self, Self::Whole) || matches!(*self, Self::From(first) if order >= first)
    }
}

fn missing() -> Error {
    Error::damaged("frames are missing")
}

fn keep(wanted: &mut Wanted) -> impl FnMut(u64, Pixels) {
    |number, pixels| {
        wanted.get_mut(&number).into_iter().zip([pixels]).for_each(|(frame, pixels)| *frame = Some(pixels()))
    }
}

impl Player {
    pub(super) fn new(schedule: Schedule, select: Select) -> Self {
        let late = "it starts between key frames, so the frames before its first whole picture are left out";
        let notices = schedule.starts_late.then(|| late.to_owned()).into_iter().collect();
        let (queue, wanted, decoder, size, faults, last_time) = Default::default();
        Self {
            schedule,
            select,
            queue,
            wanted,
            decoder,
            size,
            recovery: Recovery::Whole,
            faults,
            notices,
            last_time,
        }
    }

    /// Learns whether one more picture is wanted, and says whether there was one.
    fn schedule_one(&mut self) -> Result<bool> {
        let Some(showing) = self.schedule.next_showing() else { return Ok(false) };
        self.notices.extend(showing.notice.filter(|_| self.notices.len() < MAX_UNTOLD));
        let stored = &self.schedule.stored;
        let index = stored.binary_search_by_key(&showing.number, |stored| stored.number).ok();
        let picture = index.and_then(|index| stored[index].picture.as_ref().ok());
        let is_key = picture.is_some_and(|picture| picture.start == Start::Clean);
        let aspect = picture.and_then(|picture| self.schedule.track.pixel_aspect_of(&picture.signal));
        if let Some(before @ 1..) = index.filter(|_| is_key && self.queue.is_empty()) {
            self.skip(before);
        }
        showing.time.map_or(Ok(()), check_length)?;
        if let Some(time) = showing.time.filter(|&time| (self.select)(time) && index.is_some()) {
            self.queue.push_back((showing.number, time, aspect));
            self.wanted.insert(showing.number, None);
        }
        Ok(true)
    }

    /// Drops pictures that nothing wanted depends on, but not the news of any damage among them.
    fn skip(&mut self, count: usize) {
        for _ in 0..count {
            match self.schedule.pop_stored() {
                Some(Stored { number, picture: Err(fault), .. }) => self.fail(number, fault),
                Some(Stored { number, picture: Ok(picture), .. })
                    if picture.follows_gap && picture.start == Start::No =>
                {
                    self.fail(number, missing());
                }
                Some(Stored { picture: Ok(picture), .. }) if picture.is_reference => self.decoder = None,
                _ => {}
            }
        }
    }

    /// Takes what the decoder holds back. Whatever else was wanted before `number` is lost.
    fn stop(&mut self, number: u64) {
        self.decoder.take().iter_mut().for_each(|decoder| decoder.flush(&mut keep(&mut self.wanted)));
        self.wanted.retain(|&own, frame| own >= number || frame.is_some());
    }

    fn fail(&mut self, number: u64, fault: Error) {
        self.wanted.remove(&number);
        self.stop(number);
        if self.faults.len() < MAX_UNTOLD || !matches!(fault, Error::Damaged(_)) {
            self.faults.push_back((number, fault));
        }
    }

    /// Decodes the next picture that is stored, and says whether there was one.
    fn decode_one(&mut self) -> Result<bool> {
        for _ in 0..MAX_DELAY {
            if self.schedule.stored.front().is_some_and(|next| next.is_scheduled) || !self.schedule_one()? {
                break;
            }
        }
        let Some(Stored { number, picture, .. }) = self.schedule.pop_stored() else { return Ok(false) };
        if let Err(fault) = picture.and_then(|picture| self.decode(number, &picture)) {
            self.fail(number, fault);
        }
        Ok(true)
    }

    fn decode(&mut self, number: u64, picture: &CodedPicture) -> Result<()> {
        // Neither engine survives being asked to predict from a picture of another size.
        let is_resized = std::mem::replace(&mut self.size, picture.signal.size) != picture.signal.size;
        if self.decoder.is_some() && (picture.follows_gap || (is_resized && picture.start == Start::No)) {
            self.fail(number.saturating_sub(1), missing());
        } else if is_resized {
            self.stop(number);
        }
        if self.decoder.is_none() && picture.start != Start::No {
            self.decoder = Some(self.schedule.track.codec.decoder()?);
            self.recovery = if let Start::Recovering(count) = picture.start {
                Recovery::After(count)
            } else {
                Recovery::Whole
            };
        }
        let is_whole = self.decoder.is_some() && self.recovery.is_whole(picture);
        if !is_whole {
            self.wanted.remove(&number);
        }
        let is_needed = picture.is_reference || self.wanted.contains_key(&number);
        let Some(decoder) = self.decoder.as_mut().filter(|_| is_needed) else { return Ok(()) };
        let outcome = decoder.decode(number, picture, &mut keep(&mut self.wanted));
        if outcome.is_err() && matches!(self.recovery, Recovery::After(_)) {
            self.stop(number);
        }
        // A picture that is known not to be whole may well fail, and that is no damage.
        if is_whole { outcome } else { Ok(()) }
    }

    /// The next fault before a picture, as the gap that it left.
    fn fault_before(&mut self, number: u64, time: Option<Duration>) -> Option<Error> {
        let (_, fault) = self.faults.pop_front_if(|(struck, _)| *struck < number)?;
        self.faults.retain(|(struck, later)| *struck >= number || !matches!(later, Error::Damaged(_)));
        let (from, until) = (self.last_time, time.map_or("its end".into(), |time| format!("{time:.2?}")));
        Some(match fault {
            Error::Truncated(_) => Error::Truncated(format!("its video breaks off after {from:.2?}")),
            Error::Damaged(cause) => {
                Error::Damaged(format!("its video cannot be decoded from {from:.2?} to {until} ({cause})"))
            }
            Error::Io(error) => error.into(),
            other => {
                Error::Damaged(format!("its video cannot be decoded from {from:.2?} to {until} ({other})"))
            }
        })
    }

    fn next_frame(&mut self) -> Result<Option<DecodedFrame>> {
        loop {
            let Some(&(number, time, aspect)) = self.queue.front() else {
                if self.schedule.stored.len() > MAX_BACKLOG.0 || self.schedule.stored_bytes > MAX_BACKLOG.1 {
                    self.decode_one()?;
                } else if !self.schedule_one()? {
                    self.skip(self.schedule.stored.len());
                    return self.fault_before(u64::MAX, None).map_or(Ok(None), Err);
                }
                continue;
            };
            let is_overdue =
                self.schedule.stored.front().is_some_and(|next| next.number > number + MAX_DELAY as u64);
            match self.wanted.get(&number) {
                Some(Some(_)) => self.fault_before(number, Some(time)).map_or(Ok(()), Err)?,
                Some(None) if !is_overdue => {
                    if !self.decode_one()? {
                        self.stop(u64::MAX);
                    }
                    continue;
                }
                _ => {}
            }
            self.queue.pop_front();
            if let Some(mut frame) = self.wanted.remove(&number).flatten() {
                (frame.rotation, frame.notices) =
                    (self.schedule.track.rotation, std::mem::take(&mut self.notices));
                self.last_time = time;
                return frame.at(time).squared(aspect).map(Some);
            }
        }
    }
}

impl Iterator for Player {
    type Item = Result<DecodedFrame>;

    fn next(&mut self) -> Option<Result<DecodedFrame>> {
        self.next_frame().transpose()
    }
}
