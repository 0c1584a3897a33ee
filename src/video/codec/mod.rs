//! The codecs. Each has a parser, which reads only headers, and a decoder.

mod h264;
mod hevc;
mod jpeg;
mod raw;
mod sets;
mod signal;
mod split;
mod units;

use memchr::memmem;

#[cfg(target_os = "linux")]
pub(super) use self::jpeg::decode_jpeg;
pub(super) use self::jpeg::{JPEG_START, ScanEnd, jpeg_size};
pub(super) use self::raw::RawFormat;
pub(super) use self::signal::{Signal, ratio, unwrapped};
pub(super) use self::split::Splitter;
use super::DecodedFrame;
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Codec {
    H264,
    Hevc,
    Jpeg,
    Raw(RawFormat),
    /// With its name.
    Other(String),
}

/// Whether decoding can start at a picture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Start {
    #[default]
    No,
    /// Nothing that is shown from here on needs anything before it.
    Clean,
    /// Pictures are whole once this many more have been referred to, as with intra refresh.
    Recovering(u32),
}

/// A picture whose headers have been read.
#[derive(Default)]
pub(super) struct CodedPicture {
    pub bytes: Vec<u8>,
    /// The parameter sets that it needs, each after a start code.
    pub parameters: Vec<u8>,
    pub signal: Signal,
    pub start: Start,
    /// Whether a later picture may be predicted from it.
    pub is_reference: bool,
    /// Whether something that it needs is known to be missing.
    pub follows_gap: bool,
    /// Pictures are shown in the order of this count, where it is known.
    pub order: Option<i64>,
    /// Whether that count begins again here.
    pub resets_order: bool,
}

pub(super) trait Parser: Send {
    /// Takes the container's description of the stream, such as an `avcC` box.
    fn configure(&mut self, _setup: &[u8]) {}

    /// `None` if the packet holds no picture.
    fn parse(&mut self, packet: Vec<u8>) -> Result<Option<CodedPicture>>;
}

/// Is given a picture's number, and a way to get its pixels if they are wanted.
pub(super) type Keep<'a> = &'a mut dyn FnMut(u64, Pixels);
pub(super) type Pixels<'a> = Box<dyn FnOnce() -> DecodedFrame + 'a>;

/// Takes numbered pictures in the order that they are stored, the first of which is a [`Start`].
pub(super) trait Decoder {
    fn decode(&mut self, number: u64, picture: &CodedPicture, keep: Keep) -> Result<()>;

    /// Gives the pictures that are still held back.
    fn flush(&mut self, _keep: Keep) {}
}

/// For codecs whose pictures each stand alone.
struct Independent;

impl Parser for Independent {
    fn parse(&mut self, bytes: Vec<u8>) -> Result<Option<CodedPicture>> {
        let (start, signal) = (Start::Clean, jpeg::signal(&bytes));
        Ok(Some(CodedPicture {
            bytes,
            signal,
            start,
            order: Some(0),
            resets_order: true,
            ..Default::default()
        }))
    }
}

impl Codec {
    /// By the four letters that AVI, MP4 and Matroska call it. Uncompressed video needs its size.
    pub(super) fn named(code: [u8; 4], size: (usize, usize)) -> Self {
        let other = |name: &str| Self::Other(name.into());
        match &code.map(|letter| letter.to_ascii_uppercase()) {
            b"H264" | b"X264" | b"AVC1" | b"AVC3" | b"DAVC" | b"VSSH" => Self::H264,
            b"HEVC" | b"H265" | b"X265" | b"HVC1" | b"HEV1" | b"DVH1" | b"DVHE" => Self::Hevc,
            b"MJPG" | b"JPEG" | b"MJPA" | b"AVRN" | b"DMB1" | b"IJPG" => Self::Jpeg,
            b"MP4V" | b"FMP4" | b"XVID" | b"DIVX" | b"DX50" | b"M4S2" => other("MPEG-4 part 2"),
            b"VP08" | b"VP80" => other("VP8"),
            b"VP09" | b"VP90" => other("VP9"),
            b"AV01" => other("AV1"),
            [0, 0, 0, 0] => other("uncompressed RGB"),
            _ => RawFormat::named(code, size, None)
                .map_or_else(|| Self::Other(format!("\"{}\"", code.escape_ascii())), Self::Raw),
        }
    }

    /// Told from a piece of the stream itself, which may begin anywhere.
    pub(super) fn of_stream(piece: &[u8]) -> Option<Self> {
        let headers: Vec<_> = units::after_start_codes(piece).filter_map(|unit| unit.first_chunk()).collect();
        let mostly = |fits: fn([u8; 2]) -> bool| {
            !headers.is_empty()
                && headers.iter().filter(|header| fits(***header)).count() * 10 >= headers.len() * 9
        };
        let jpeg = memmem::find(piece, &JPEG_START).filter(|&start| jpeg_size(&piece[start..]).is_some());
        // The tables in a JPEG's headers look like start codes.
        if jpeg.is_some_and(|start| memmem::find(&piece[..start], units::START_CODE).is_none()) {
            Some(Self::Jpeg)
        } else if mostly(hevc::could_be_header) {
            Some(Self::Hevc)
        } else if mostly(h264::could_be_header) {
            Some(Self::H264)
        } else if jpeg.is_some() {
            Some(Self::Jpeg)
        } else if mostly(|[code, _]| matches!(code, 0 | 0x20 | 0xB0..=0xB6))
            && headers.iter().any(|[code, _]| *code == 0xB6)
        {
            Some(Self::Other("MPEG-4 part 2".into()))
        } else {
            let is_mpeg_2 = piece.starts_with(&[0, 0, 1, 0xB3]) && mostly(|[code, _]| code <= 0xB8);
            is_mpeg_2.then(|| Self::Other("MPEG-2".into()))
        }
    }

    /// How many pictures may be stored before one that is shown earlier.
    pub(super) fn reordering(&self) -> usize {
        if matches!(self, Self::H264 | Self::Hevc) { 16 } else { 0 }
    }

    pub(super) fn parser(&self) -> Result<Box<dyn Parser>> {
        Ok(match self {
            Self::H264 => Box::<h264::Parser>::default(),
            Self::Hevc => Box::<hevc::Parser>::default(),
            Self::Jpeg | Self::Raw(_) => Box::new(Independent),
            Self::Other(_) => return Err(self.unsupported()),
        })
    }

    pub(super) fn decoder(&self) -> Result<Box<dyn Decoder>> {
        Ok(match self {
            Self::H264 => Box::<h264::Decoder>::default(),
            Self::Hevc => Box::<hevc::Decoder>::default(),
            Self::Jpeg => Box::new(jpeg::Decoder),
            Self::Raw(format) => Box::new(format.decoder()),
            Self::Other(_) => return Err(self.unsupported()),
        })
    }

    fn unsupported(&self) -> Error {
        Error::Unsupported(format!("its video codec, {self}, is not built in"))
    }

    fn lacks(&self, tool: &str) -> Error {
        Error::Unsupported(format!("{self} with {tool} is not built in"))
    }
}

impl std::fmt::Display for Codec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::H264 => "H.264",
            Self::Hevc => "HEVC",
            Self::Jpeg => "Motion JPEG",
            Self::Raw(_) => "uncompressed video",
            Self::Other(name) => name,
        })
    }
}
