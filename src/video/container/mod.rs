//! The containers. Each gives the packets of one video track, in the order that they are stored.

mod avi;
mod bare;
mod matroska;
mod mp4;
mod ts;

use std::time::{Duration, SystemTime};

use super::codec::{Codec, Signal};
use super::input::Input;
use crate::frame::Rotation;
use crate::{Error, Result};

/// Times are in nanoseconds, and within this of zero, so that sums of them cannot overflow.
const MAX_STAMP: i128 = 1 << 60;

pub(super) struct Packet {
    pub bytes: Vec<u8>,
    /// In nanoseconds on the container's clock.
    pub stamp: Option<i64>,
    /// Whether it is there only for others to refer to.
    pub is_hidden: bool,
    /// A new description of the stream, from this packet on.
    pub setup: Option<Vec<u8>>,
}

impl Packet {
    pub(super) fn new(bytes: Vec<u8>, stamp: Option<i64>) -> Self {
        Self { bytes, stamp, is_hidden: false, setup: None }
    }
}

/// What a container says about a video track.
pub(super) struct Track {
    pub codec: Codec,
    /// The codec's own description of the stream.
    pub setup: Vec<u8>,
    pub size: Option<(usize, usize)>,
    /// The width of a pixel over its height. It overrides the stream's.
    pub pixel_aspect: Option<f64>,
    pub rotation: Rotation,
    /// `None` if its packets have none.
    pub stamps: Option<Stamps>,
    /// The number of frames and the time of the last, if an index gives them.
    pub extent: Option<(usize, Duration)>,
    /// When it was made, if the file says.
    pub recorded: Option<SystemTime>,
}

/// What the stamps of a track's packets mean. By default each is when its packet is shown, on a clock
/// that may start anywhere.
#[derive(Clone, Copy, Default)]
pub(super) struct Stamps {
    /// They are when the first, the second and so on are shown, whichever packets those turn out to be.
    pub is_in_turn: bool,
    /// Their clock starts with the recording.
    pub is_from_start: bool,
}

impl Track {
    fn new(codec: Codec, stamps: Option<Stamps>) -> Self {
        let (setup, size, pixel_aspect, rotation, extent, recorded) = Default::default();
        Self { codec, setup, size, pixel_aspect, rotation, stamps, extent, recorded }
    }

    pub(super) fn pixel_aspect_of(&self, picture: &Signal) -> Option<f64> {
        let stated = self.pixel_aspect.or(picture.pixel_aspect);
        // Interlaced Motion JPEG has two pictures of half the height in a frame, and the first is used.
        let is_field = self.codec == Codec::Jpeg && self.size == Some((picture.size.0, 2 * picture.size.1));
        if is_field { Some(stated.unwrap_or(1.0) / 2.0) } else { stated }
    }
}

pub(super) trait Demuxer: Send {
    /// `None` at the end. After [`Error::Damaged`] it goes on from the next packet that it can find.
    fn next_packet(&mut self) -> Result<Option<Packet>>;

    /// Jumps to a key frame before `time` if an index makes that possible, and says whether it did.
    fn skip_towards(&mut self, _time: Duration) -> bool {
        false
    }
}

pub(super) type Opened = (Track, Box<dyn Demuxer>);

/// Opens the video track that `choice` numbers from 1. `None` if it is none of these containers.
pub(super) fn open(mut input: Input, choice: Option<usize>) -> Result<Option<Opened>> {
    let start = input.peek(ts::SNIFFED_BYTES)?;
    let open = match start {
        [_, _, _, _, kind @ ..] if mp4::is_first_box(kind) => mp4::open,
        _ if start.starts_with(&matroska::MAGIC) => matroska::open,
        _ if start.starts_with(b"RIFF") && start.get(8..11) == Some(b"AVI") => avi::open,
        _ if ts::packet_size(start).is_some() => ts::open,
        _ => return bare::open(input, choice),
    };
    open(input, choice).map(Some)
}

/// Opens Matroska, which alone can be read as it comes through a pipe.
pub(super) fn open_stream(input: Input) -> Result<Opened> {
    matroska::open(input, None)
}

/// Picks one of a file's video tracks, each with whatever its demuxer needs to know of it.
fn choose<T>(mut tracks: Vec<(Track, T)>, choice: Option<usize>) -> Result<(Track, T)> {
    let describe = |((track, _), number): (&(Track, T), usize)| {
        let size = track.size.map(|(width, height)| format!(", {width} x {height}")).unwrap_or_default();
        format!("#{number} ({}{size})", track.codec)
    };
    let listed = tracks.iter().zip(1..).take(16).map(describe).collect::<Vec<_>>().join(", ");
    match (choice, tracks.len()) {
        (_, 0) => {
            Err(Error::WrongKind { expected: "a video", found: "a container with no video track".into() })
        }
        (None, 1) => Ok(tracks.remove(0)),
        (None, count) => Err(Error::Invalid(format!(
            "it has {count} video tracks; choose one by putting its number after the file's name: {listed}"
        ))),
        (Some(number), count) if (1..=count).contains(&number) => Ok(tracks.remove(number - 1)),
        (Some(number), _) => Err(Error::Invalid(format!("it has no video track #{number}, only {listed}"))),
    }
}

/// A time in seconds since 1970. One that is not of this century is a clock that was never set.
fn date(seconds: i128) -> Option<SystemTime> {
    const CENTURY: std::ops::Range<u64> = 978_393_600..4_102_444_800;
    let seconds = u64::try_from(seconds).ok().filter(|seconds| CENTURY.contains(seconds))?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
}

/// `ticks` of `tick / rate` seconds each, in nanoseconds.
fn nanoseconds(ticks: impl Into<i128>, tick: u32, rate: u32) -> i64 {
    let scaled = ticks.into().saturating_mul(i128::from(tick) * 1_000_000_000) / i128::from(rate.max(1));
    scaled.clamp(-MAX_STAMP, MAX_STAMP) as i64
}

/// Goes on from bytes that make no sense to the next `span` that passes `test`, and fails with the
/// loss. Zeros to the end are none: recorders set aside room for a file before they fill it.
fn recover(input: &mut Input, span: usize, test: impl Fn(&[u8]) -> bool) -> Result<()> {
    let error = Error::Damaged(format!("what is stored at byte {} makes no sense", input.position()));
    if input.find(1, |byte| byte != [0])? {
        input.find(span, test)?;
        return Err(error);
    }
    Ok(())
}
