//! The frames that the published networks learn from, cut once and kept on disk.

use std::collections::BTreeMap;

use candle_core::{Device, Tensor};
use rand::Rng;
use rand_chacha::ChaCha8Rng;

use crate::Result;
use crate::activity::{Feed, TwoFeed};
use crate::encoder::{PIXELS, SIDE};
use crate::frame::Picture;
use crate::learn::splits::Member;
use crate::train::Spool;
use crate::train::activities::feeds::Feeds;

/// As in the paper, a moment is 48 frames, and a clip is cut from those.
const FRAMES: usize = 48;
const STORED_SIDE: usize = TwoFeed::UNCROPPED_SIDE;
const FRAME_BYTES: usize = 3 * STORED_SIDE * STORED_SIDE;

pub(super) struct Moments {
    spool: Spool,
    /// For each member's index, where each feed is in the spool.
    starts: BTreeMap<usize, [u64; 2]>,
}

impl Moments {
    pub(super) fn extract(feeds: &Feeds, members: &[Member]) -> Result<Self> {
        let spool = Spool::new(&feeds.settings.cache)?;
        let shrink = |picture: &Picture| Ok(picture.shrunk(STORED_SIDE, STORED_SIDE).as_bytes().to_vec());
        let store = |[head, hands]: [Vec<Vec<u8>>; 2]| {
            Ok([spool.append(&head.concat())?, spool.append(&hands.concat())?])
        };
        let starts = feeds.map(members, (FRAMES, Feed::RATE), shrink, store)?;
        Ok(Self { spool, starts: members.iter().map(|member| member.index).zip(starts).collect() })
    }

    /// `(B, 16, 112, 112, 3)`: from anywhere in each moment with `rng`, or else its last frames' middle.
    pub(super) fn clips(
        &self,
        moments: impl Iterator<Item = usize>,
        feed: Feed,
        mut rng: Option<&mut ChaCha8Rng>,
        device: &Device,
    ) -> Result<Tensor> {
        let (mut values, margin) = (Vec::new(), STORED_SIDE - SIDE);
        for moment in moments {
            let mut choose =
                |most: usize, usual| rng.as_mut().map_or(usual, |rng| rng.random_range(0..=most));
            let (first, left, top) = (
                choose(FRAMES - Feed::FRAMES, FRAMES - Feed::FRAMES),
                choose(margin, margin / 2),
                choose(margin, margin / 2),
            );
            let bytes = self.spool.read(
                self.starts[&moment][feed as usize] + (first * FRAME_BYTES) as u64,
                Feed::FRAMES * FRAME_BYTES,
            )?;
            let rows = bytes
                .chunks(FRAME_BYTES)
                .flat_map(|frame| frame.chunks(3 * STORED_SIDE).skip(top).take(SIDE));
            let pixels = rows.flat_map(|row| row[3 * left..][..3 * SIDE].chunks(3));
            values.extend(pixels.flat_map(|pixel| {
                [0, 1, 2].map(|channel| {
                    (f32::from(pixel[channel]) - PIXELS.mean[channel]) / PIXELS.deviation[channel]
                })
            }));
        }
        Ok(Tensor::from_vec(values, ((), Feed::FRAMES, SIDE, SIDE, 3), device)?)
    }
}
