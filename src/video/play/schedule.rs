//! Reading ahead in a track, to know from headers alone when each picture is shown.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::clock::Clock;
use crate::video::codec::{CodedPicture, Parser, Start};
use crate::video::container::{Demuxer, Opened, Track};
use crate::{Error, Result};

/// About an hour of frames.
const MAX_BEFORE_KEY: u64 = 100_000;

/// A picture that has been read and not yet decoded, or the loss of some.
pub(super) struct Stored {
    pub number: u64,
    pub picture: Result<CodedPicture>,
    /// Whether it is known yet if its pixels are wanted.
    pub is_scheduled: bool,
}

/// A picture whose turn to be shown has come.
pub(super) struct Showing {
    pub number: u64,
    /// `None` if it is hidden, or cannot be placed.
    pub time: Option<Duration>,
    pub notice: Option<String>,
}

/// Pictures are shown by their run between resets of the order count, that count, and their number.
type Place = (u64, i64, u64);

#[derive(Clone, Copy)]
struct Waiting {
    stamp: Option<i64>,
    is_placed: bool,
    is_hidden: bool,
}

pub(in crate::video) struct Schedule {
    pub track: Track,
    /// The frames a second that it is played at, if it has no stamps and states no rate.
    pub assumed_rate: Option<f64>,
    /// Whether pictures before its first key frame were left out.
    pub(super) starts_late: bool,
    /// In the order that they are decoded.
    pub(super) stored: VecDeque<Stored>,
    pub(super) stored_bytes: usize,
    /// `None` once it has ended.
    demuxer: Option<Box<dyn Demuxer>>,
    parser: Box<dyn Parser>,
    clock: Clock,
    waiting: BTreeMap<Place, Waiting>,
    /// The stamps of those that wait, where they are used in turn.
    turns: VecDeque<Option<i64>>,
    /// The latest place that has been read, and the latest that has been shown.
    read: Place,
    shown: Place,
    /// Whether something has been lost since the last key frame, so that order counts mean nothing.
    is_adrift: bool,
    count: u64,
}

impl Schedule {
    /// Reads as far as the first key frame, and fails if that is of a kind that cannot be decoded.
    /// `rate` serves a track that has no times of its own.
    pub(in crate::video) fn open((track, demuxer): Opened, rate: f64) -> Result<Self> {
        let mut parser = track.codec.parser()?;
        parser.configure(&track.setup);
        let (stored, waiting, turns, read, shown) = Default::default();
        let (demuxer, clock) = (Some(demuxer), Clock::new(false, rate));
        let mut schedule = Self {
            track,
            assumed_rate: None,
            starts_late: false,
            stored,
            stored_bytes: 0,
            demuxer,
            parser,
            clock,
            waiting,
            turns,
            read,
            shown,
            is_adrift: false,
            count: 0,
        };
        schedule.read_to_key()?;
        let Some(Stored { picture: Ok(key), .. }) = schedule.stored.back() else { return Ok(schedule) };
        if let Err(error @ Error::Unsupported(_)) =
            schedule.track.codec.decoder()?.decode(0, key, &mut |_, _| ())
        {
            return Err(error);
        }
        // A stream whose rate varies states that of its clock instead.
        let own_rate = key.signal.rate.filter(|rate| (0.5..=500.0).contains(rate));
        schedule.starts_late |= key.start != Start::Clean;
        schedule.assumed_rate = Some(rate).filter(|_| own_rate.is_none() && schedule.track.stamps.is_none());
        schedule.clock =
            Clock::new(schedule.track.stamps.unwrap_or_default().is_from_start, own_rate.unwrap_or(rate));
        Ok(schedule)
    }

    /// Of what comes before the key frame, only the first fault is kept.
    fn read_to_key(&mut self) -> Result<()> {
        let mut fault = None;
        while self.count < MAX_BEFORE_KEY && self.read_one() {
            let Some(stored) = self.pop_stored() else { continue };
            match stored.picture {
                Ok(ref picture) if picture.start != Start::No => {
                    self.stored_bytes += picture.bytes.len();
                    self.stored.extend(fault.into_iter().chain([stored]));
                    return Ok(());
                }
                Ok(_) => self.starts_late = true,
                Err(Error::Damaged(_) | Error::Truncated(_)) => fault = fault.or(Some(stored)),
                Err(error) => return Err(error),
            }
        }
        Err(fault.and_then(|stored| stored.picture.err()).unwrap_or_else(|| match self.count {
            0 => Error::damaged("its video has no frames"),
            count => Error::Unsupported(format!("none of its first {count} frames is a key frame")),
        }))
    }

    /// Starts from a key frame some way before `time`, if the container can find one.
    pub(in crate::video) fn skip_towards(&mut self, time: Duration) {
        if self.demuxer.as_mut().is_some_and(|demuxer| demuxer.skip_towards(time)) {
            (self.stored, self.stored_bytes, self.waiting, self.turns) = Default::default();
        }
    }

    pub(super) fn pop_stored(&mut self) -> Option<Stored> {
        let stored = self.stored.pop_front()?;
        self.stored_bytes -= stored.picture.as_ref().map_or(0, |picture| picture.bytes.len());
        Some(stored)
    }

    /// Reads one packet, and says whether there was one.
    fn read_one(&mut self) -> bool {
        let Some(packet) = self.demuxer.as_mut().and_then(|demuxer| demuxer.next_packet().transpose()) else {
            self.demuxer = None;
            return false;
        };
        self.demuxer.take_if(|_| packet.as_ref().is_err_and(|error| !matches!(error, Error::Damaged(_))));
        let picture = packet.and_then(|packet| {
            packet.setup.iter().for_each(|setup| self.parser.configure(setup));
            let picture = self.parser.parse(packet.bytes);
            if !matches!(picture, Ok(None)) {
                self.wait(picture.as_ref().ok().and_then(Option::as_ref), packet.stamp, packet.is_hidden);
            }
            picture
        });
        let Some(picture) = picture.transpose() else { return true };
        self.is_adrift |= picture.is_err();
        // A run of losses is one loss.
        let repeats = |last: &Stored| matches!((&last.picture, &picture), (Err(_), Err(Error::Damaged(_))));
        if !self.stored.back().is_some_and(repeats) {
            self.stored_bytes += picture.as_ref().map_or(0, |picture| picture.bytes.len());
            self.stored.push_back(Stored { number: self.count, is_scheduled: picture.is_err(), picture });
        }
        self.count += 1;
        true
    }

    /// A picture that cannot be placed goes after all that were read before it.
    fn wait(&mut self, picture: Option<&CodedPicture>, stamp: Option<i64>, is_hidden: bool) {
        let was_adrift = self.is_adrift || picture.is_none_or(|picture| picture.follows_gap);
        self.is_adrift = was_adrift && picture.is_none_or(|picture| picture.start == Start::No);
        let (run, latest, _) = self.read;
        let order = picture.and_then(|picture| picture.order).filter(|_| !self.is_adrift);
        // A count that falls behind what has been shown has begun again without saying so.
        let is_behind = order.is_some_and(|order| (run, order, self.count) < self.shown);
        let resets =
            is_behind || was_adrift != self.is_adrift || picture.is_some_and(|picture| picture.resets_order);
        let place = (run + u64::from(resets), order.unwrap_or(latest), self.count);
        self.read = self.read.max(place);
        let stamp = stamp.filter(|_| self.track.stamps.is_some());
        self.waiting.insert(place, Waiting { stamp, is_placed: order.is_some(), is_hidden });
        if self.track.stamps.is_some_and(|stamps| stamps.is_in_turn) && !is_hidden {
            self.turns.push_back(stamp);
        }
    }

    /// The next picture in the order of showing.
    pub(super) fn next_showing(&mut self) -> Option<Showing> {
        while self.waiting.len() < self.track.codec.reordering() + 2 && self.read_one() {}
        let (place, Waiting { stamp, is_placed, is_hidden }) = self.waiting.pop_first()?;
        let (number, mut showing) = (place.2, Showing { number: place.2, time: None, notice: None });
        self.shown = place;
        if let Ok(index) = self.stored.binary_search_by_key(&number, |stored| stored.number) {
            self.stored[index].is_scheduled = true;
        }
        if is_hidden {
            return Some(showing);
        }
        let stamp = self.turns.pop_front().unwrap_or(stamp);
        let following = self.turns.front().copied().or_else(|| Some(self.waiting.first_key_value()?.1.stamp));
        if is_placed {
            let (time, notice) = self.clock.time(stamp, following.flatten());
            (showing.time, showing.notice) = (Some(time), notice);
        } else {
            self.clock.pass(stamp);
        }
        Some(showing)
    }
}
