//! Runs one published network on a picture and draws what it finds.
//!
//! ```text
//! cargo run --release --example draw -- IN.jpg OUT.png yolov7-w6-pose.pt
//! cargo run --release --example draw -- IN.jpg OUT.png yunet_s.pth mb05_120x120.pth
//! ```

use drivernet::Device;
use drivernet::frame::{Point, Rect};
use drivernet::model::{Architecture, Network};
use drivernet::perception::{Search, Tddfa, Yolo, YuNet};
use drivernet::video::open_picture;
use image::{Rgb, RgbImage};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [input, output, detector, head @ ..] = arguments.as_slice() else {
        return Err("usage: draw PICTURE OUT.png YOLO | YUNET [3DDFA]".into());
    };
    let picture = open_picture(input)?;
    let found = match Network::open(detector)?.architecture {
        Architecture::Yunet => YuNet::open(detector, &Device::Cpu)?.detect(&picture)?,
        _ => Yolo::open(detector, &Device::Cpu)?.detect(&picture, &Search::default())?,
    };
    let head = head.first().map(|path| Tddfa::open(path, &Device::Cpu)).transpose()?;

    let (width, height) = picture.size();
    let mut canvas =
        RgbImage::from_raw(width as u32, height as u32, picture.as_bytes().to_vec()).ok_or("too large")?;
    for found in found {
        println!("class {}, score {:.2}, {:.0?}", found.class, found.score, found.rect);
        outline(&mut canvas, found.rect, [80, 220, 130]);
        for keypoint in found.keypoints.iter().filter(|keypoint| keypoint.score > 0.5) {
            outline(&mut canvas, Rect::around(keypoint.point, 3.0, 3.0), [255, 200, 60]);
        }
        if let Some(head) = &head {
            let ([x, y, _], centre) = (head.estimate(&picture, &found.rect)?.axes()[2], found.rect.centre());
            line(&mut canvas, centre, centre + Point::new(x, -y) * (1.5 * found.rect.size()), [90, 170, 255]);
        }
    }
    Ok(canvas.save(output)?)
}

fn outline(canvas: &mut RgbImage, Rect { left, top, right, bottom }: Rect, colour: [u8; 3]) {
    let corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
        .map(|(x, y)| Point::new(x, y));
    corners.windows(2).for_each(|side| line(canvas, side[0], side[1], colour));
}

fn line(canvas: &mut RgbImage, from: Point, to: Point, colour: [u8; 3]) {
    let steps = from.distance(to).ceil().max(1.0);
    for step in 0..=steps as u16 {
        let Point { x, y } = from + (to - from) * (f32::from(step) / steps);
        for (dx, dy) in [(0, 0), (1, 0), (0, 1)] {
            if let Some(pixel) =
                canvas.get_pixel_mut_checked((x as u32).saturating_add(dx), (y as u32).saturating_add(dy))
            {
                *pixel = Rgb(colour);
            }
        }
    }
}
