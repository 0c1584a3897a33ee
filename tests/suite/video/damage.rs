//! Recordings that are cut, wiped in part, or changed at random.

use drivernet::Error;
use drivernet::video::{DecodedFrame, Recording};
use proptest::prelude::*;

use super::{all_of, bytes, listed, places};
use crate::fake;
use crate::support::{mutated, mutations, seeded};

/// Ten frames at ten a second, for each reader.
pub const TINY: [&str; 12] = [
    "tiny.mp4",
    "tiny.m4v",
    "tiny.mov",
    "tiny.ts",
    "tiny.mkv",
    "tiny.avi",
    "tiny.h264",
    "tiny.hevc",
    "tiny.mjpeg",
    "tiny.apng",
    "tiny.webp",
    "tiny.y4m",
];

fn is_among((_, hash): &(u64, String), whole: &[(u64, String)]) -> bool {
    whole.iter().any(|(_, own)| own == hash)
}

#[test]
fn a_cut_file_gives_its_frames_up_to_the_cut_and_then_says_where() {
    let files = ["audio.mp4", "fragmented.mp4", "h264.mkv", "h264.avi", "refresh.ts"].map(bytes);
    for (index, whole) in files.into_iter().chain([fake::y4m([(0, 0); 9])]).enumerate() {
        let mut frames = all_of(&whole[..whole.len() * 3 / 4 + 1]);
        let error = frames.pop().unwrap().unwrap_err();
        assert!(matches!(error.innermost(), Error::Truncated(_)), "{index}: {error}");
        // The frames that are shown before the last one may have been stored after it.
        let (before, whole) = (listed(frames.into_iter()), listed(all_of(&whole).into_iter()));
        assert!(before.len() > whole.len() / 3 && whole.starts_with(&before[..before.len() - 2]), "{index}");
        assert!(before.iter().all(|frame| is_among(frame, &whole)), "{index}");
    }
}

#[test]
fn a_recorder_that_lost_power_before_its_index_is_named_as_the_cause() {
    let whole = bytes("hevc.mp4");
    let (index, data) = (places(&whole, b"moov")[0] - 8, places(&whole, b"mdat")[0] - 8);
    let mut unsized_data = whole[..index].to_vec();
    unsized_data[data..][..4].fill(0);
    for cut in [&whole[..index], &whole[..index / 2], &whole[..index + 50], &unsized_data] {
        let message = all_of(cut).remove(0).unwrap_err().to_string();
        assert!(message.contains("no index") && message.contains("loses power"), "{message}");
    }
}

#[test]
fn a_container_that_needs_no_index_plays_whole_without_it() {
    for (name, index) in [("h264.avi", &b"idx1"[..]), ("h264.mkv", b"\x1C\x53\xBB\x6B"), ("refresh.ts", b"")]
    {
        let whole = bytes(name);
        let end =
            places(&whole, index).last().filter(|_| !index.is_empty()).map_or(whole.len(), |end| end - 4);
        let unclosed = [&whole[..end], &[0; 5000]].concat();
        assert_eq!(listed(all_of(&unclosed).into_iter()), listed(all_of(&whole).into_iter()), "{name}");
    }
}

#[test]
fn after_a_wiped_stretch_frames_go_on_from_a_key_frame_at_their_own_times() {
    let names = ["audio.mp4", "fragmented.mp4", "hevc.mp4", "open-gop.mov", "h264.mkv", "h264.avi"];
    for name in names.into_iter().chain(["h264.m2ts", "wrapping.ts", "refresh.ts"]) {
        let mut wiped = bytes(name);
        let (len, whole) = (wiped.len(), listed(all_of(&wiped).into_iter()));
        wiped[len * if name == "h264.avi" { 55 } else { 40 } / 100..][..len / 15].fill(0);
        let (frames, errors): (Vec<_>, Vec<_>) = all_of(&wiped).into_iter().partition(Result::is_ok);
        let error = errors.first().and_then(|error| error.as_ref().err()).map(Error::to_string);
        assert!(error.is_some_and(|error| error.contains("cannot be decoded from")), "{name}: {errors:?}");
        let frames = listed(frames.into_iter());
        assert!(frames.len() >= 30 && frames.ends_with(&whole[72..]), "{name}: {frames:?}");
        // A frame of which only the last bytes were wiped may still decode.
        assert!(frames.iter().filter(|frame| !is_among(frame, &whole)).count() <= 1, "{name}: {frames:?}");
    }
}

#[test]
fn a_stream_that_starts_between_key_frames_gives_exact_pictures_once_they_are_whole() {
    for name in ["h264.m2ts", "wrapping.ts", "refresh.ts", "bare.h264", "bare.hevc"] {
        let whole = bytes(name);
        let frames: Vec<_> = all_of(&whole[whole.len() / 5..]).into_iter().map(Result::unwrap).collect();
        assert!(frames[0].notices()[0].contains("starts between key frames"), "{name}");
        let hashes =
            |frames: Vec<(u64, String)>| frames.into_iter().map(|(_, hash)| hash).collect::<Vec<_>>();
        let late = hashes(listed(frames.into_iter().map(Ok)));
        assert!(
            late.len() >= 40 && hashes(listed(all_of(&whole).into_iter())).ends_with(&late),
            "{name}: {late:?}"
        );
    }
}

#[test]
fn damage_is_reported_even_where_no_frame_is_wanted() {
    let (file, mut wiped) = (tempfile::NamedTempFile::new().unwrap(), bytes("refresh.ts"));
    wiped[10_000..11_000].fill(0);
    std::fs::write(&file, wiped).unwrap();
    let items: Vec<_> = Recording::open(&file).unwrap().shots(|_| false).collect();
    assert!(
        matches!(&items[..], [Err(error)] if matches!(error.innermost(), Error::Damaged(_))),
        "{items:?}"
    );
}

#[test]
fn a_key_frame_that_is_missing_is_reported_even_if_no_other_follows() {
    let whole = bytes("bare.h264");
    let (key, slices) = (*places(&whole, b"\0\0\x01\x65").last().unwrap(), places(&whole, b"\0\0\x01\x41"));
    let later = slices.iter().filter(|&&place| place > key).nth(1).unwrap();
    // Once as it is, and once after the frames of a stream with another size.
    for before in
        [&whole[..key - 4], &[&bytes("tiny.h264"), &whole[..places(&whole, b"\0\0\x01\x65")[0] - 4]].concat()]
    {
        let error = all_of(&[before, &whole[later - 4..]].concat()).pop().unwrap().unwrap_err();
        assert!(error.to_string().contains("to its end (frames are missing)"), "{error}");
    }
}

#[test]
fn a_matroska_cluster_with_no_size_is_stepped_over() {
    let mut changed = bytes("h264.mkv");
    let size = places(&changed, b"\x1F\x43\xB6\x75")[3];
    changed[size] = 0;
    let frames = all_of(&changed);
    assert!(frames.iter().filter(|frame| frame.is_err()).count() == 1 && frames.len() > 70, "{frames:?}");
}

#[test]
fn b_frames_in_a_stream_whose_profile_has_none_are_damage() {
    let mut changed = bytes("tiny.h264");
    // The same set as Baseline has it, without the seven bits on sampling and depth.
    let start = places(&changed, b"\0\0\x01\x67")[0];
    let end = start + places(&changed[start..], b"\0\0\0\x01")[0] - 4;
    let mut bits: Vec<_> =
        changed[start..end].iter().flat_map(|byte| (0..8).rev().map(move |at| byte >> at & 1)).collect();
    bits.drain(25..32);
    let set = bits.chunks_exact(8).skip(1).map(|byte| byte.iter().fold(0, |all, bit| all << 1 | bit));
    changed.splice(start..end, [66].into_iter().chain(set.take(8)));
    assert!(
        all_of(&changed)
            .iter()
            .any(|frame| frame.as_ref().is_err_and(|error| error.to_string().contains("B-frame")))
    );
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn no_mutation_of_a_video_panics_or_goes_back_in_time(changes in mutations()) {
        for name in TINY.into_iter().chain(["audio-first.mp4", "turned-90.png"]) {
            let frames: Vec<DecodedFrame> = all_of(&mutated(bytes(name), &changes)).into_iter().flatten().collect();
            frames.iter().take(2).for_each(|frame| drop(frame.frame().unwrap().to_picture()));
            prop_assert!(frames.is_sorted_by_key(|frame| frame.time), "{name}");
        }
    }
}
