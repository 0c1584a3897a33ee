//! The report and annotated video, as files. `tests/browser` uses them as a person does.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use drivernet::frame::Picture;
use drivernet::video::Recording;
use serde_json::{Value, json};

use crate::fake::{self, AHEAD, TURNED};
use crate::support::{Ran, program, ran};

struct Desk(tempfile::TempDir);

impl Desk {
    /// With a front camera that has these reds.
    fn new(reds: &[u8]) -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        fake::saved(&fake::bundle(), desk.0.path());
        fake::clip(&desk.path("clip"), reds.iter().copied(), 0);
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn run(&self, options: &str) -> Ran {
        let mut command = program(&[&"run", &"--model", &"model.safetensors", &"--format", &"jsonl"]);
        ran(command.args(options.split(' ')).current_dir(self.0.path()))
    }

    fn page(&self) -> String {
        std::fs::read_to_string(self.path("page.html")).unwrap()
    }
}

fn script(html: &str, id: &str) -> Value {
    serde_json::from_str(html.split_once(&format!("id=\"{id}\">")).unwrap().1.split_once('<').unwrap().0)
        .unwrap()
}

fn frames(video: &Path) -> Vec<Picture> {
    Recording::open(video)
        .unwrap()
        .shots(|_| true)
        .map(|shot| shot.unwrap().frame().unwrap().to_picture())
        .collect()
}

/// Near the top right of a picture, where nothing is drawn.
fn red_of(picture: &Picture) -> u8 {
    picture.pixels()[100 * picture.size().0 + 630][0]
}

#[test]
fn a_report_keeps_names_as_text_and_leaves_out_their_folders() {
    let desk = Desk::new(&[]);
    let clip = fake::clip(&desk.path("<!--<img>"), [AHEAD; 20], 0);
    desk.run(&format!("--front {} --report page.html", clip.display())).lines();
    let html = desk.page();
    assert!(
        !html.contains("<img") && !html.contains("<!--") && !html.contains(desk.0.path().to_str().unwrap())
    );
    let data = script(&html, "data");
    assert_eq!((&data["cameras"][0][1], data["ticks"].as_array().unwrap().len()), (&json!("<!--<img>"), 20));
}

#[test]
fn a_long_report_thins_its_pictures_but_keeps_each_events_own() {
    let desk = Desk::new(&[&[AHEAD; 101][..], &[TURNED; 50], &[AHEAD; 500]].concat());
    desk.run("--front clip --report page.html").lines();
    let html = desk.page();
    let data = script(&html, "data");
    let raised = (10.0 * data["events"][0]["raised_s"].as_f64().unwrap()).round() as u64;
    assert_eq!((&data["events"][0]["kind"], raised % 2), (&json!("distraction"), 1));
    let mut ticks: Vec<_> = (0..651).step_by(2).chain([raised]).collect();
    ticks.sort();
    assert_eq!((&data["pictures"], html.matches("\"jpeg\":").count()), (&json!(ticks), ticks.len()));

    let jpeg =
        BASE64_STANDARD.decode(script(&html, &format!("tick-{raised}"))["front"]["jpeg"].as_str().unwrap());
    let picture = image::load_from_memory(&jpeg.unwrap()).unwrap().into_rgb8();
    assert!(picture.get_pixel(30, 200)[0].abs_diff(TURNED) < 10);
}

#[test]
fn each_frame_of_the_video_is_the_one_that_its_decision_was_made_from() {
    let reds: Vec<_> = (0..30).map(|tick| AHEAD + 20 * (tick % 4)).collect();
    let desk = Desk::new(&reds);
    // Once it has stalled, decisions come two ticks after their frames.
    fake::clip(&desk.path("short"), [AHEAD; 10], 0);
    assert_eq!(desk.run("--front clip --side short --annotate out.mp4").lines().len(), 30);
    let frames = frames(&desk.path("out.mp4"));
    assert_eq!((frames.len(), frames[0].size()), (30, (1280, 560)));
    for (tick, (frame, red)) in frames.iter().zip(reds).enumerate() {
        assert!(red_of(frame).abs_diff(red) < 10, "{tick}: {} for {red}", red_of(frame));
        let side_has_picture = frame.pixels()[100 * 1280 + 1270][1] > 40;
        assert_eq!(side_has_picture, tick < 14, "{tick}");
    }
}

#[test]
fn without_pictures_the_page_and_the_video_have_only_drawings() {
    let desk = Desk::new(&[TURNED; 20]);
    desk.run("--front clip --report page.html --annotate out.mp4 --no-pictures").lines();
    let html = desk.page();
    assert_eq!((html.matches("\"jpeg\":null").count(), html.matches("\"jpeg\":").count()), (20, 20));
    assert!(!script(&html, "tick-19")["front"]["lines"].as_array().unwrap().is_empty());
    let frames = frames(&desk.path("out.mp4"));
    assert_eq!(frames.len(), 20);
    for frame in frames {
        let lit = frame.pixels()[..640 * 480].iter().filter(|pixel| pixel[0] > 60).count();
        assert!((500..640 * 480 / 30).contains(&lit), "{lit}");
    }
}

#[test]
fn a_video_replaces_no_input_and_a_failed_run_no_older_output() {
    let desk = Desk::new(&[AHEAD; 3]);
    desk.run("--front clip --annotate clip").assert_fails_with(&["is an input"]);
    desk.run("--front clip --annotate gone/out.mp4").assert_fails_with(&["gone/out.mp4", "cannot be made"]);
    for usage in ["--annotate out.avi", "--annotate out --report out", "--no-pictures"] {
        assert_eq!(desk.run(&format!("--front clip {usage}")).code, Some(2), "{usage}");
    }
    ["page.html", "out.mp4"].iter().for_each(|name| std::fs::write(desk.path(name), "old").unwrap());
    std::fs::write(desk.path("cut"), &std::fs::read(desk.path("clip")).unwrap()[..100]).unwrap();
    desk.run("--front cut --report page.html --annotate out.mp4").assert_fails_with(&["cut"]);
    assert_eq!((desk.page(), std::fs::read(desk.path("out.mp4")).unwrap()), ("old".into(), b"old".into()));
}
