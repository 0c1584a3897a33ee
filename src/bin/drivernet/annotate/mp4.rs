//! An MP4 of H.264 at one frame a tick, with its index first so that it plays while it loads.

use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use drivernet::camera::Tick;
use drivernet::write_atomically;
use mp4_atom::{
    Atom, Avc1, Avcc, Co64, Colr, Dinf, Dref, DrefEntry, Encode, Ftyp, Hdlr, Header, Mdat, Mdhd, Mdia, Minf,
    Moov, Mvhd, Stbl, Stsc, StscEntry, Stsd, Stss, Stsz, StszSamples, Stts, SttsEntry, Tkhd, Trak, Url,
    Visual, Vmhd,
};
use rusty_h264_common::NalUnitType;
use rusty_h264_common::nal::split_annex_b;

use super::Spool;

/// Times are in milliseconds.
const TIMESCALE: u32 = 1000;
const FRAME_TIME: u32 = Tick::PERIOD.as_millis() as u32;
const BT_709: u16 = 1;

pub struct Mp4 {
    frames: Spool,
    sizes: Vec<u32>,
    /// Counted from 1.
    key_frames: Vec<u32>,
    sequence_parameters: Vec<u8>,
    picture_parameters: Vec<u8>,
}

impl Mp4 {
    pub fn beside(path: &Path) -> io::Result<Self> {
        Ok(Self {
            frames: Spool::beside(path)?,
            sizes: Vec::new(),
            key_frames: Vec::new(),
            sequence_parameters: Vec::new(),
            picture_parameters: Vec::new(),
        })
    }

    /// Takes one frame's units, each after a start code.
    pub fn add(&mut self, coded: &[u8]) -> io::Result<()> {
        let (mut sample, mut is_key) = (Vec::with_capacity(coded.len()), false);
        for unit in split_annex_b(coded) {
            match unit.first().map(|header| NalUnitType::from_id(header & 0x1f)) {
                Some(NalUnitType::Sps) => self.sequence_parameters = unit.into(),
                Some(NalUnitType::Pps) => self.picture_parameters = unit.into(),
                kind => {
                    is_key |= kind == Some(NalUnitType::IdrSlice);
                    sample.extend((unit.len() as u32).to_be_bytes());
                    sample.extend(unit);
                }
            }
        }
        self.frames.append(&sample)?;
        self.sizes.push(sample.len() as u32);
        self.key_frames.extend(is_key.then_some(self.sizes.len() as u32));
        Ok(())
    }

    pub fn save(mut self, path: &Path, size: (usize, usize)) -> Result<()> {
        // The index says where the frames are, and its own length does not depend on that.
        let head = self.head(size, 0).and_then(|draft| self.head(size, draft.len() as u64));
        let head = head.with_context(|| path.display().to_string())?;
        Ok(write_atomically(path, |file| {
            file.write_all(&head)?;
            Ok(self.frames.copy(self.frames.whole(), file)?)
        })?)
    }

    /// All that comes before the frames, if they begin at `start`.
    fn head(&self, (width, height): (usize, usize), start: u64) -> mp4_atom::Result<Vec<u8>> {
        let (width, height) = (width as u16, height as u16);
        let duration = self.sizes.len() as u64 * u64::from(FRAME_TIME);
        let minf = Minf {
            vmhd: Some(Vmhd::default()),
            dinf: Dinf { dref: Dref { entries: vec![DrefEntry::Url(Url::default())] } },
            stbl: self
                .tables(Visual { data_reference_index: 1, width, height, ..Visual::default() }, start)?,
            ..Minf::default()
        };
        let track = Trak {
            tkhd: Tkhd {
                track_id: 1,
                duration,
                enabled: true,
                in_movie: true,
                width: width.into(),
                height: height.into(),
                ..Tkhd::default()
            },
            mdia: Mdia {
                mdhd: Mdhd { timescale: TIMESCALE, duration, language: "und".into(), ..Mdhd::default() },
                hdlr: Hdlr { handler: b"vide".into(), name: "drivernet".into() },
                minf,
            },
            ..Trak::default()
        };
        let mvhd =
            Mvhd { timescale: TIMESCALE, duration, rate: 1.into(), next_track_id: 2, ..Mvhd::default() };

        let mut head = Vec::new();
        let compatible_brands = vec![b"isom".into(), b"avc1".into(), b"mp41".into()];
        Ftyp { major_brand: b"isom".into(), minor_version: 0, compatible_brands }.encode(&mut head)?;
        Moov { mvhd, trak: vec![track], ..Moov::default() }.encode(&mut head)?;
        Header { kind: Mdat::KIND, size: Some(self.frames.whole().end as usize) }.encode(&mut head)?;
        Ok(head)
    }

    fn tables(&self, visual: Visual, start: u64) -> mp4_atom::Result<Stbl> {
        let colr = Colr::Nclx {
            colour_primaries: BT_709,
            transfer_characteristics: BT_709,
            matrix_coefficients: BT_709,
            full_range_flag: false,
        };
        let avcc = Avcc::new(&self.sequence_parameters, &self.picture_parameters)?;
        let offsets =
            self.sizes.iter().scan(start, |at, &size| Some(std::mem::replace(at, *at + u64::from(size))));
        Ok(Stbl {
            stsd: Stsd { codecs: vec![Avc1 { visual, avcc, colr: Some(colr), ..Avc1::default() }.into()] },
            stts: Stts {
                entries: vec![SttsEntry { sample_count: self.sizes.len() as u32, sample_delta: FRAME_TIME }],
            },
            stss: Some(Stss { entries: self.key_frames.clone() }),
            stsc: Stsc {
                entries: vec![StscEntry {
                    first_chunk: 1,
                    samples_per_chunk: 1,
                    sample_description_index: 1,
                }],
            },
            stsz: Stsz { samples: StszSamples::Different { sizes: self.sizes.clone() } },
            co64: Some(Co64 { entries: offsets.collect() }),
            ..Stbl::default()
        })
    }
}
