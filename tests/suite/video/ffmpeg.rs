//! Every container with every codec, against an installed ffmpeg's own decoding.

use std::path::Path;
use std::process::Command;

use super::all;

/// What ffmpeg writes to standard output, run in `folder`.
pub fn ffmpeg(folder: &Path, arguments: &str) -> Vec<u8> {
    let mut command = Command::new("ffmpeg");
    let ran = command
        .current_dir(folder)
        .args(["-nostdin", "-v", "error", "-y"])
        .args(arguments.split_whitespace());
    let output = ran.output().expect("ffmpeg is installed");
    assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// Each with the name of its bare stream, its pixel format, and how far ours may be from ffmpeg's
/// pixels: JPEG leaves rounding to the decoder, and ffmpeg dithers ten bits to eight.
const CODECS: [(&str, &str, &str, u8); 7] = [
    ("libx264 -profile:v baseline -g 12", "h264", "yuv420p", 0),
    ("libx264 -bf 3 -g 12", "h264", "yuv420p", 0),
    ("libx264 -g 12 -x264-params open-gop=1:slices=2:cqm=jvt", "h264", "yuv420p", 0),
    ("libx264 -g 12 -x264-params intra-refresh=1", "h264", "yuv420p", 0),
    ("libx265 -x265-params keyint=12:log-level=none:temporal-layers=1", "hevc", "yuv420p", 0),
    ("libx265 -x265-params keyint=12:log-level=none:open-gop=0", "hevc", "yuv420p10le", 1),
    ("mjpeg -huffman default", "mjpeg", "yuvj420p", 1),
];

const MUXERS: [&str; 14] = [
    "mp4",
    "mp4 -movflags faststart+negative_cts_offsets -use_editlist 0",
    "mp4 -movflags frag_keyframe+empty_moov+omit_tfhd_offset",
    "mp4 -movflags frag_keyframe+delay_moov+default_base_moof+separate_moof",
    "mp4 -movflags frag_keyframe",
    "mov",
    "mpegts",
    "mpegts -mpegts_m2ts_mode 1",
    "mpegts -output_ts_offset 95442 -muxrate 2M -omit_video_pes_length 0",
    "matroska",
    "matroska -live 1 -cluster_size_limit 500",
    "matroska -reserve_index_space 2000 -write_crc32 0 -output_ts_offset 1000",
    "avi",
    "",
];

#[test]
#[ignore = "needs ffmpeg"]
fn counts_times_and_pixels_equal_ffmpegs_for_every_codec_container_and_muxer_option() {
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments: String| ffmpeg(folder.path(), &arguments);
    for (codec, bare, format, tolerance) in CODECS {
        run(format!("-f lavfi -i testsrc2=s=82x50:r=25:d=1.6 -c:v {codec} -pix_fmt {format} source.mov"));
        let pixels = run(format!("-i source.mov -pix_fmt {} -f rawvideo -", format.replace("10le", "")));
        for muxer in MUXERS {
            run(match muxer {
                "" => format!("-i source.mov -c copy -f {bare} out"),
                _ => format!(
                    "-f lavfi -i sine=d=1.6:r=48000 -i source.mov -map 0 -map 1 -c:a mp2 -c:v copy -f {muxer} out"
                ),
            });
            let recording =
                drivernet::video::Recording::open_at_rate(folder.path().join("out"), 25.0).unwrap();
            let frames: Vec<_> = recording.shots(|_| true).map(Result::unwrap).collect();
            assert_eq!(frames.len(), 40, "{codec} in {muxer}");
            // A muxer may stretch the first frame, to make up for the delay of the sound.
            for (index, (frame, expected)) in frames.iter().zip(pixels.chunks(pixels.len() / 40)).enumerate()
            {
                let time = frame.time.as_secs_f64() - frames[39].time.as_secs_f64() + 1.56;
                assert!(
                    index == 0 || (time - 0.04 * index as f64).abs() < 0.0011,
                    "{codec} in {muxer}: {frame:?}"
                );
                assert_eq!(frame.bytes().len(), expected.len());
                let worst = frame.bytes().iter().zip(expected).map(|(a, e)| a.abs_diff(*e)).max();
                assert!(worst <= Some(tolerance), "{codec} in {muxer}: {frame:?} is off by {worst:?}");
            }
        }
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn every_container_keeps_the_pixel_aspect_and_its_tracks_apart() {
    let folder = tempfile::tempdir().unwrap();
    let sources =
        "-f lavfi -i testsrc2=s=32x32:d=0.2 -f lavfi -i testsrc2=s=48x32:d=0.2,setsar=3/2 -map 0 -map 1";
    for codec in ["libx264", "libx265 -x265-params log-level=none", "mjpeg"] {
        for name in ["two.mp4", "two.ts", "two.mkv", "two.avi"] {
            ffmpeg(folder.path(), &format!("{sources} -c:v {codec} {name}"));
            let sizes = |track: &str| super::sizes(all(&folder.path().join(format!("{name}{track}"))));
            assert_eq!([sizes("#1"), sizes("#2")], [[(32, 32); 5], [(72, 32); 5]], "{codec} in {name}");
            assert!(
                all(&folder.path().join(name))[0]
                    .as_ref()
                    .is_err_and(|error| error.to_string().contains("#2"))
            );
        }
    }
}
