//! Recordings against ffmpeg's decoding of them, which `tests/fixtures/make.py` records.

use std::path::Path;
use std::time::Duration;

use drivernet::Error;
use drivernet::video::{DecodedFrame, Recording, open_picture};
use proptest::prelude::*;
use sha2::{Digest, Sha256};

use crate::fake::{self, SIZE};
use crate::support::{fixture, json, mutated, mutations, seeded};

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
fn a_cut_file_gives_its_frames_up_to_the_cut_and_then_says_where() {
    let folder = tempfile::tempdir().unwrap();
    let y4m = fake::clip(&folder.path().join("whole.y4m"), [0; 9], 0);
    for whole in [video("audio.mp4"), video("fragmented.mp4"), y4m] {
        let (bytes, cut) = (std::fs::read(&whole).unwrap(), folder.path().join("cut"));
        std::fs::write(&cut, &bytes[..bytes.len() * 3 / 4]).unwrap();
        let mut shots = all(&cut);
        let error = shots.pop().unwrap().unwrap_err();
        assert!(matches!(error.innermost(), Error::Truncated(_)), "{error}");
        let (before, whole) = (listed(shots.into_iter()), listed(all(&whole).into_iter()));
        assert!(
            before.len() > whole.len() / 3 && whole.starts_with(&before),
            "{} of {}",
            before.len(),
            whole.len()
        );
    }
}

#[test]
fn what_cannot_be_decoded_is_named_with_the_line_that_pipes_it_in() {
    for (name, kind) in [("mpeg4.mp4", "\"mp4v\""), ("matroska.mkv", "the mkv")] {
        let message = Recording::open(video(name)).unwrap_err().to_string();
        assert!(message.contains(kind) && message.contains("ffmpeg -i"), "{message}");
    }
}

fn save_picture(path: &Path, red: u8) {
    image::save_buffer(path, &fake::pixels(red, 0), SIZE.0 as u32, SIZE.1 as u32, image::ColorType::Rgb8)
        .unwrap();
}

#[test]
fn a_folder_plays_in_the_order_of_its_numbers_and_a_gap_takes_time() {
    let folder = tempfile::tempdir().unwrap();
    for number in [10, 9, 13] {
        save_picture(&folder.path().join(format!("cam2_{number}.PNG")), number);
    }
    std::fs::write(folder.path().join("._cam2_9.png"), "left by a Mac").unwrap();
    let shots = Recording::open_at_rate(folder.path(), 10.0).unwrap().shots(|_| true).map(Result::unwrap);
    assert_eq!(
        shots.map(|shot| (shot.time.as_millis(), shot.bytes()[0])).collect::<Vec<_>>(),
        [(0, 9), (100, 10), (400, 13)]
    );
}

#[test]
fn a_gif_plays_with_its_delays() {
    let path = tempfile::NamedTempFile::new().unwrap();
    let frame = |red| {
        image::Frame::from_parts(
            image::RgbaImage::from_pixel(4, 4, [red, 0, 0, 255].into()),
            0,
            0,
            image::Delay::from_numer_denom_ms(70, 1),
        )
    };
    image::codecs::gif::GifEncoder::new(path.as_file()).encode_frames([frame(10), frame(200)]).unwrap();
    let shots = all(path.path()).into_iter().map(Result::unwrap);
    assert_eq!(
        shots.map(|shot| (shot.time, shot.bytes()[0])).collect::<Vec<_>>(),
        [(Duration::ZERO, 10), (Duration::from_millis(70), 200)]
    );
}

#[test]
fn a_jpeg_is_turned_as_its_exif_says_and_refused_if_cut() {
    let folder = tempfile::tempdir().unwrap();
    let (plain, changed) = (folder.path().join("plain.jpg"), folder.path().join("changed.jpg"));
    save_picture(&plain, 9);
    let bytes = std::fs::read(&plain).unwrap();
    let exif =
        b"\xFF\xE1\x00\x22Exif\0\0MM\x00\x2A\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    std::fs::write(&changed, [&bytes[..2], exif, &bytes[2..], b"a phone's own data"].concat()).unwrap();
    assert_eq!(
        open_picture(&changed).unwrap(),
        open_picture(&plain).unwrap().rotated(drivernet::frame::Rotation::Quarter)
    );

    std::fs::write(&changed, &bytes[..bytes.len() - 60]).unwrap();
    assert!(matches!(open_picture(&changed).unwrap_err().innermost(), Error::Truncated(_)));
}

#[test]
fn frames_and_lengths_past_the_limits_are_refused_at_once() {
    let path = tempfile::NamedTempFile::new().unwrap();
    for (contents, cause) in [
        ("YUV4MPEG2 W20000 H2 F10:1\n".to_owned(), "longer side"),
        ("YUV4MPEG2 W900000 H900000 F10:1\n".to_owned(), "over the limit"),
        ("YUV4MPEG2 W1 H1 F1:200000 Cmono\n".to_owned() + &"FRAME\nx".repeat(2), "length in seconds"),
    ] {
        std::fs::write(&path, contents).unwrap();
        assert!(Recording::open(&path).unwrap_err().to_string().contains(cause), "{cause}");
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn no_mutation_of_a_video_panics_or_goes_back_in_time(
        name in prop::sample::select(&["audio.mp4", "fragmented.mp4", "open-gop.mov", "hevc.mp4", "turned-90.mp4", "turned-90.png"][..]),
        changes in mutations(),
    ) {
        let path = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&path, mutated(std::fs::read(video(name)).unwrap(), &changes)).unwrap();
        let shots: Vec<_> = all(path.path()).into_iter().flatten().collect();
        shots.iter().filter_map(|shot| shot.frame().ok()).take(2).for_each(|frame| drop(frame.to_picture()));
        prop_assert!(shots.is_sorted_by_key(|shot| shot.time));
    }
}
