//! Recordings against ffmpeg's decoding of them, which `tests/fixtures/make.py` records.

mod damage;
pub mod ffmpeg;
mod light;
mod pictures;
mod program;

use std::path::Path;
use std::time::Duration;

use drivernet::Error;
use drivernet::camera::Camera;
use drivernet::video::{DecodedFrame, Recording, open_picture};
use sha2::{Digest, Sha256};

use crate::support::{fixture, json};

fn video(name: &str) -> std::path::PathBuf {
    fixture(&format!("video/{name}"))
}

/// The milliseconds and hash of each frame.
fn listed(shots: impl Iterator<Item = drivernet::Result<DecodedFrame>>) -> Vec<(u64, String)> {
    let list = |shot: DecodedFrame| {
        ((shot.time.as_secs_f64() * 1e3).round() as u64, format!("{:.8x}", Sha256::digest(shot.bytes())))
    };
    shots.map(|shot| list(shot.unwrap())).collect()
}

fn all(path: &Path) -> Vec<drivernet::Result<DecodedFrame>> {
    Recording::open(path)
        .map_or_else(|error| vec![Err(error)], |recording| recording.shots(|_| true).collect())
}

/// Everything that a file of these bytes gives.
fn all_of(bytes: &[u8]) -> Vec<drivernet::Result<DecodedFrame>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    all(file.path())
}

fn bytes(name: &str) -> Vec<u8> {
    std::fs::read(video(name)).unwrap()
}

/// Where each box or element of a name has its contents.
fn places(bytes: &[u8], name: &[u8]) -> Vec<usize> {
    (name.len()..bytes.len()).filter(|&end| bytes[..end].ends_with(name)).collect()
}

fn sizes(frames: Vec<drivernet::Result<DecodedFrame>>) -> Vec<(usize, usize)> {
    frames.into_iter().map(|frame| frame.unwrap().frame().unwrap().size()).collect()
}

#[test]
fn frames_and_times_equal_ffmpegs_whichever_are_wanted() {
    for (name, expected) in json(&video("frames.json")).as_object().unwrap() {
        let mut expected: Vec<(u64, String)> = serde_json::from_value(expected.clone()).unwrap();
        // With no edit list ffmpeg leaves the first frame late, by the delay of the B-frames.
        let first = expected[0].0;
        expected.iter_mut().for_each(|frame| frame.0 -= first);
        let choices: [fn(usize) -> bool; 4] = [
            |_| true,
            |index| index % 3 == 0,
            |index| (45..52).contains(&index),
            |index| [2, 23, 66].contains(&index),
        ];
        for wanted in choices {
            let mut indices = 0..;
            let actual =
                listed(Recording::open(video(name)).unwrap().shots(move |_| wanted(indices.next().unwrap())));
            let expected: Vec<_> = expected
                .iter()
                .enumerate()
                .filter(|&(index, _)| wanted(index))
                .map(|(_, frame)| frame)
                .collect();
            assert_eq!(actual.len(), expected.len(), "{name}");
            assert!(
                actual.iter().zip(&expected).all(|(a, e)| a.0.abs_diff(e.0) <= 1 && a.1 == e.1),
                "{name}: {actual:?} is not {expected:?}"
            );
        }
    }
}

#[test]
fn colours_and_rotation_tags_give_ffmpegs_picture() {
    for name in ["full-709", "turned-90", "turned-180", "turned-270"] {
        let actual = all(&video(&format!("{name}.mp4"))).remove(0).unwrap().frame().unwrap().to_picture();
        let expected = open_picture(video(&format!("{name}.png"))).unwrap();
        assert_eq!(actual.size(), expected.size(), "{name}");
        assert!(
            actual.as_bytes().iter().zip(expected.as_bytes()).all(|(a, e)| a.abs_diff(*e) <= 2),
            "{name}"
        );
    }
}

#[test]
fn frames_and_lengths_past_the_limits_are_refused_at_once() {
    let path = tempfile::NamedTempFile::new().unwrap();
    for (contents, cause) in [
        ("YUV4MPEG2 W20000 H2 F10:1\n".to_owned(), "longer side"),
        ("YUV4MPEG2 W16000 H16000 F10:1\n".to_owned(), "over the limit"),
        ("YUV4MPEG2 W1 H1 F1:200000 Cmono\n".to_owned() + &"FRAME\nx".repeat(2), "length in seconds"),
    ] {
        std::fs::write(&path, contents).unwrap();
        assert!(Recording::open(&path).unwrap_err().to_string().contains(cause), "{cause}");
    }
}

#[test]
fn every_reader_gives_its_frames_at_their_rate() {
    for name in damage::TINY {
        let recording = Recording::open_at_rate(video(name), 10.0).unwrap();
        assert_eq!(recording.assumed_rate().is_some(), name == "tiny.mjpeg", "{name}");
        let times: Vec<_> = listed(recording.shots(|_| true)).into_iter().map(|(time, _)| time).collect();
        assert_eq!(times, Vec::from_iter((0..1000).step_by(100)), "{name}");
    }
    assert_eq!(listed(Recording::open(video("tiny.h264")).unwrap().shots(|_| true))[1].0, 100);
}

#[test]
fn a_codec_that_is_not_built_in_is_named() {
    let error = Recording::open(video("mpeg4.mp4")).unwrap_err();
    assert!(
        matches!(error.innermost(), Error::Unsupported(cause) if cause.contains("MPEG-4 part 2")),
        "{error}"
    );
}

#[test]
fn one_of_several_tracks_must_be_chosen() {
    let refusal = |name| Recording::open(video(name)).unwrap_err().to_string();
    assert!(refusal("two-tracks.mp4").ends_with("#1 (HEVC, 80 x 48), #2 (H.264, 80 x 48)"));
    assert!(refusal("two-tracks.mp4#3").contains("no video track #3, only #1 (HEVC"));
    assert!(refusal("tiny.y4m#2").contains("no video track #2"));
    for (track, whole) in [("two-tracks.mp4#1", "hevc.mp4"), ("two-tracks.mp4#2", "audio.mp4")] {
        let [track, whole] = [track, whole].map(|name| listed(all(&video(name)).into_iter()));
        assert_eq!(track[0], whole[0]);
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::copy(video("tiny.mkv"), folder.path().join("take#2")).unwrap();
    assert_eq!(sizes(all(&folder.path().join("take#2"))).len(), 10);
}

#[test]
fn pixels_are_made_square_and_a_level_that_is_too_low_does_not_matter() {
    assert_eq!(sizes(all(&video("tiny.hevc"))), [(64, 32); 10]);
    assert_eq!(sizes(all(&video("low-level.h264"))), [(208, 288); 3]);
    // A track that is twice as high as its JPEGs holds fields.
    let mut interlaced = bytes("tiny.mov");
    let height = places(&interlaced, b"jpeg")[0] + 27;
    interlaced[height] *= 2;
    assert_eq!(sizes(all_of(&interlaced)), [(32, 64); 10]);
    let stretched = all_of(b"YUV4MPEG2 W2 H1 F1:1 A2:1 Cmono\nFRAME\n\x00\x64").remove(0).unwrap();
    assert_eq!(stretched.bytes(), [0, 25, 75, 100]);
}

#[test]
fn a_rotation_in_the_movies_header_adds_to_the_tracks() {
    let picture = |bytes: &[u8]| all_of(bytes).remove(0).unwrap().frame().unwrap().to_picture();
    let turned = bytes("turned-90.mp4");
    let matrix = &turned[places(&turned, b"tkhd")[0] + 40..][..36];
    for (name, expected) in [("full-709.mp4", "turned-90.mp4"), ("turned-90.mp4", "turned-180.mp4")] {
        let mut changed = bytes(name);
        let start = places(&changed, b"mvhd")[0] + 36;
        changed[start..][..36].copy_from_slice(matrix);
        assert_eq!(picture(&changed), picture(&bytes(expected)), "{name}");
    }
}

#[test]
fn a_size_may_change_and_is_kept_for_a_rig_that_has_boxes() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, [bytes("tiny.h264"), bytes("bare.h264")].concat()).unwrap();
    assert_eq!(sizes(all(file.path())), [vec![(32, 32); 10], vec![(80, 48); 90]].concat());
    let mut camera = Camera::default();
    camera.crop = Some([0.0, 0.0, 9.0, 9.0].into());
    assert_eq!(sizes(Recording::open(&file).unwrap().ticks(camera).collect()), [(32, 32); 100]);
}

#[test]
fn a_clock_that_steps_loses_no_frame_and_is_reported() {
    let whole = bytes("fragmented.mp4");
    // The track's clock has 15,360 ticks a second, and the last fragment has 18 frames.
    let (last, hashes) = (*places(&whole, b"tfdt").last().unwrap() + 4, listed(all_of(&whole).into_iter()));
    for (start, delay, told) in [(0u64, 0, "back by 2.4 s"), (3602 * 15_360, 967, "forward by 3599.6 s")] {
        let mut stepped = whole.clone();
        stepped[last..][..8].copy_from_slice(&start.to_be_bytes());
        let frames: Vec<_> = all_of(&stepped).into_iter().map(Result::unwrap).collect();
        let notices: Vec<_> = frames.iter().flat_map(DecodedFrame::notices).collect();
        assert!(notices.len() == 1 && frames[72].notices()[0].contains(told), "{notices:?}");
        let frames = listed(frames.into_iter().map(Ok));
        assert_eq!(frames.len(), 90);
        for (index, (actual, expected)) in frames.iter().zip(&hashes).enumerate() {
            let time = expected.0 + if index < 72 { 0 } else { delay };
            assert!(actual.0.abs_diff(time) <= 1 && actual.1 == expected.1, "{told}: {actual:?}");
        }
    }
    let joined = listed(all_of(&bytes("tiny.ts").repeat(2)).into_iter());
    assert!(joined.into_iter().map(|(time, _)| time).eq((0..2000).step_by(100)));
}

#[test]
fn skipping_towards_a_time_changes_no_frame_from_then_on() {
    let from = Duration::from_millis(2500);
    for name in ["audio.mp4", "fragmented.mp4", "open-gop.mov", "hevc.mp4", "trimmed.mp4", "h264.mkv"] {
        let open = || Recording::open(video(name)).unwrap();
        let from = from.min(open().last_time().unwrap_or(from));
        let [skipped, whole] =
            [open().skipping_towards(from), open()].map(|own| listed(own.shots(move |time| time >= from)));
        assert!(!whole.is_empty() && skipped == whole, "{name}");
    }
}
