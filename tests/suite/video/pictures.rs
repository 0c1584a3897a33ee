//! Pictures, folders of them, and animations.

use std::path::Path;
use std::time::Duration;

use drivernet::Error;
use drivernet::video::{Recording, open_picture};

use super::{all, bytes, places};
use crate::fake::{self, SIZE};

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
fn a_photograph_with_more_pictures_after_it_is_still_one_picture() {
    let folder = tempfile::tempdir().unwrap();
    let (path, video) = (folder.path().join("photo.jpg"), bytes("tiny.mjpeg"));
    save_picture(&path, 9);
    let (photo, frame) = (std::fs::read(&path).unwrap(), &video[..places(&video, b"\xFF\xD9")[0]]);
    let lists_others = [&photo[..2], b"\xFF\xE2\x00\x06MPF\0", &photo[2..]].concat();
    for (contents, is_still) in
        [([&photo, frame], true), ([&lists_others, &photo], true), ([&photo, &photo], false)]
    {
        std::fs::write(&path, contents.concat()).unwrap();
        assert_eq!(Recording::open(&path).unwrap().still().is_some(), is_still);
    }
}

#[test]
fn ten_or_twelve_bits_in_a_sixteen_bit_png_are_as_bright_as_sixteen() {
    let folder = tempfile::tempdir().unwrap();
    for shift in [2, 4, 8] {
        for (number, levels) in [[8u16, 200], [4, 20]].into_iter().enumerate() {
            let picture = image::ImageBuffer::<image::Luma<u16>, _>::from_vec(
                2,
                1,
                levels.map(|level| level << shift).to_vec(),
            );
            picture.unwrap().save(folder.path().join(format!("{number}.png"))).unwrap();
        }
        let frames: Vec<_> =
            all(folder.path()).into_iter().map(|frame| frame.unwrap().bytes()[2..4].to_vec()).collect();
        assert_eq!(frames, [[8, 200], [4, 20]], "{shift}");
    }
}

#[test]
fn a_folder_goes_on_past_a_bad_picture() {
    let folder = tempfile::tempdir().unwrap();
    ["1.png", "3.png"].into_iter().for_each(|name| save_picture(&folder.path().join(name), 9));
    std::fs::write(folder.path().join("2.png"), "").unwrap();
    assert!(
        matches!(&all(folder.path())[..], [Ok(_), Err(error), Ok(_)] if error.to_string().contains("2.png"))
    );
}
