//! The H.264 and HEVC decoders behind one interface.

use h264_reader::nal::sps::SeqParameterSet;
use h264_reader::rbsp::{BitReader, decode_nal};

use super::DecodedFrame;
use super::decoded::to_8_bits;
use crate::frame::{ColourMatrix, ColourRange, Colours, PixelFormat, check_size};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Codec {
    H264,
    Hevc,
}

impl Codec {
    /// Whether decoding can start afresh at a frame of these units.
    pub(super) fn restarts_at(self, units: &[&[u8]]) -> bool {
        units.iter().filter_map(|unit| unit.first()).any(|header| match self {
            Self::H264 => header & 0x1F == 5,
            Self::Hevc => (16..=21).contains(&(header >> 1 & 0x3F)),
        })
    }

    /// Whether a later frame may be predicted from the frame of these units.
    pub(super) fn may_be_referred_to(self, units: &[&[u8]]) -> bool {
        // In HEVC that depends on the temporal layers too, so nothing is assumed.
        self == Self::Hevc || units.iter().filter_map(|unit| unit.first()).any(|header| header & 0x60 != 0)
    }
}

enum Engine {
    H264(Box<rusty_h264_decoder::Decoder>),
    Hevc(Box<rusty_h265::Decoder>),
}

/// Takes numbered frames in the order that they are stored, and gives pictures with those numbers.
pub(super) struct Decoder {
    engine: Engine,
    colours: Colours,
}

impl Decoder {
    pub(super) fn new(codec: Codec) -> Self {
        let engine = match codec {
            Codec::H264 => Engine::H264(Box::default()),
            Codec::Hevc => Engine::Hevc(Box::new(rusty_h265::Decoder::new())),
        };
        Self { engine, colours: Colours::default() }
    }

    /// `keep` is given each picture's number, and a way to get the picture.
    pub(super) fn decode(
        &mut self,
        number: usize,
        units: &[&[u8]],
        keep: &mut impl FnMut(usize, &dyn Fn() -> DecodedFrame),
    ) -> Result<()> {
        units.iter().try_for_each(|unit| self.note_parameters(unit))?;
        match &mut self.engine {
            Engine::H264(decoder) => {
                let stream: Vec<u8> =
                    units.iter().flat_map(|unit| [&[0, 0, 0, 1], *unit]).collect::<Vec<_>>().concat();
                let decoded = decoder.decode(&stream).map_err(|error| match error {
                    rusty_h264_decoder::DecodeError::Unsupported(tool) => {
                        Error::Unsupported(format!("H.264 with {tool} is not supported"))
                    }
                    other => Error::damaged(other),
                })?;
                if let Some(picture) = decoded {
                    let pixels = || [&picture.y[..], &picture.u, &picture.v].concat();
                    keep(number, &|| {
                        DecodedFrame::new(
                            pixels(),
                            PixelFormat::I420,
                            (picture.width, picture.height),
                            self.colours,
                        )
                    });
                }
            }
            Engine::Hevc(decoder) => {
                for unit in units {
                    decoder.push_nal(unit, Some(number as i64)).map_err(explain_hevc)?;
                }
                self.drain(keep);
            }
        }
        Ok(())
    }

    /// Gives the pictures that are still held back.
    pub(super) fn flush(&mut self, keep: &mut impl FnMut(usize, &dyn Fn() -> DecodedFrame)) {
        if let Engine::Hevc(decoder) = &mut self.engine {
            decoder.flush();
        }
        self.drain(keep);
    }

    fn drain(&mut self, keep: &mut impl FnMut(usize, &dyn Fn() -> DecodedFrame)) {
        let Engine::Hevc(decoder) = &mut self.engine else { return };
        while let Ok(picture) = decoder.next_frame() {
            keep(picture.pts.unwrap_or(-1) as usize, &|| {
                let mut samples = Vec::new();
                picture.write_yuv(&mut samples);
                DecodedFrame::new(
                    to_8_bits(&samples, picture.bit_depth().into()),
                    PixelFormat::I420,
                    (picture.width, picture.height),
                    self.colours,
                )
            });
        }
    }

    /// Takes the colours from a sequence parameter set, and checks its size before a decoder
    /// allocates it.
    fn note_parameters(&mut self, unit: &[u8]) -> Result<()> {
        let (size, signal) = match (&self.engine, unit) {
            (Engine::H264(_), [header, ..]) if header & 0x1F == 7 => {
                let read = || SeqParameterSet::from_bits(BitReader::new(&*decode_nal(unit).ok()?)).ok();
                let sized = read().and_then(|sps| Some((sps.pixel_dimensions().ok()?, sps)));
                let (size, sps) =
                    sized.ok_or_else(|| Error::damaged("its H.264 parameters cannot be read"))?;
                let signal = sps.vui_parameters.as_ref().and_then(|vui| vui.video_signal_type.as_ref());
                let signal = signal.map(|signal| {
                    (
                        signal.video_full_range_flag,
                        signal.colour_description.as_ref().map_or(2, |colours| colours.matrix_coefficients),
                    )
                });
                (size, signal)
            }
            (Engine::Hevc(_), [header, _, payload @ ..]) if header >> 1 & 0x3F == 33 => {
                let sps = rusty_h265::ps::parse_sps(&rusty_h265::nal::unescape(payload).data)
                    .map_err(explain_hevc)?;
                ((sps.width, sps.height), sps.vui.map(|vui| (vui.video_full_range_flag, vui.matrix_coeffs)))
            }
            _ => return Ok(()),
        };
        // A stream that does not say is taken as ffmpeg takes it.
        let (full, matrix) = signal.unwrap_or_default();
        self.colours = Colours {
            matrix: if matches!(matrix, 1 | 7 | 9) { ColourMatrix::Bt709 } else { ColourMatrix::Bt601 },
            range: if full { ColourRange::Full } else { ColourRange::Limited },
        };
        check_size(size.0 as usize, size.1 as usize)
    }
}

fn explain_hevc(error: rusty_h265::Error) -> Error {
    match error {
        rusty_h265::Error::Unsupported(tool) => {
            Error::Unsupported(format!("HEVC with {tool} is not supported"))
        }
        other => Error::damaged(other),
    }
}
