//! Faults that once made a real driver `ready`, from pixels and with the embedded model.

use std::path::PathBuf;
use std::process::Command;

use drivernet::alerts::Alert;
use drivernet::{Decision, Fault, Gaze, Reason, State, View};

use crate::support::{drivernet, ran, shared};

const DOZING: &str = "data/clips/front-eyes-closing.mp4";
const FREEZE: &str = "trim=0:3.8,tpad=stop_mode=clone:stop_duration=4";
const ASLEEP: &str = "trim=0:8.4,loop=2:68:100,setpts=N/20/TB";

fn decisions(view: View, file: PathBuf) -> Vec<Decision> {
    let lines = drivernet!("run", format!("--{view}"), file, "--format", "jsonl").lines();
    lines.into_iter().map(|line| serde_json::from_value(line).unwrap()).collect()
}

/// The decisions for what ffmpeg makes of these arguments.
fn filmed(arguments: &[&dyn AsRef<std::ffi::OsStr>]) -> Vec<Decision> {
    let folder = tempfile::tempdir().unwrap();
    let (file, mut ffmpeg) = (folder.path().join("fault.mp4"), Command::new("ffmpeg"));
    let made = ran(ffmpeg
        .args(["-v", "error"])
        .args(arguments)
        .args(["-pix_fmt", "yuv420p", "-preset", "veryfast"])
        .arg(&file));
    assert_eq!(made.code, Some(0), "{made:?}");
    decisions(View::Front, file)
}

fn dozing(filter: &str) -> Vec<Decision> {
    filmed(&[&"-i", &shared(DOZING), &"-vf", &filter])
}

fn is_never_ready(decisions: &[Decision]) -> bool {
    !decisions.is_empty()
        && decisions.iter().all(|decision| decision.state != State::Ready && !decision.reasons.is_empty())
}

fn first(decisions: &[Decision], alert: Alert) -> Option<usize> {
    decisions.iter().position(|decision| decision.alerts.contains(&alert))
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES, and needs ffmpeg"]
fn a_picture_is_frozen_whatever_else_changes_in_it() {
    let refined = format!("{FREEZE},scale=270:480");
    for decisions in [
        dozing(&format!("{FREEZE},noise=alls=3:allf=t")),
        dozing(&format!("{refined},noise=alls=12:allf=t")),
        dozing(&format!("{refined},drawbox=10:10:90:20:white:fill:enable='mod(floor(10*t),2)'")),
        dozing("trim=0:3.8,fps=10,loop=20:2:36,setpts=N/10/TB,trim=0:7.6"),
        filmed(&[&"-i", &shared(DOZING), &"-vf", &refined, &"-b:v", &"60k"]),
    ] {
        assert!(decisions[30].state == State::Ready && is_never_ready(&decisions[58..]));
        assert_eq!(decisions[58].reasons, [Reason::Camera(View::Front, Fault::Frozen)]);
    }
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES, and needs ffmpeg"]
fn a_sleeper_is_never_ready_behind_a_cover_or_far_away() {
    for filter in [
        "drawbox=140:375:295:85:black:fill:enable='gte(t,6.5)'",
        "scale=iw/8:-2,pad=640:360:(ow-iw)/2:(oh-ih)/2:gray",
    ] {
        let decisions = dozing(&format!("{ASLEEP},{filter}"));
        assert!(is_never_ready(&decisions[57..]), "{filter}");
        assert!(first(&decisions, Alert::Sleep).is_some_and(|tick| (72..=76).contains(&tick)), "{filter}");
    }
    let decisions = dozing(&format!("{ASLEEP},scale=iw/16:-2,pad=320:180:(ow-iw)/2:(oh-ih)/2:gray"));
    assert!(is_never_ready(&decisions[100..]));
    assert!(decisions[100].alerts.iter().any(|alert| [Alert::Sleep, Alert::EyesUnseen].contains(alert)));
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES, and needs ffmpeg"]
fn a_real_head_that_is_turned_away_is_never_ready_and_is_alerted() {
    for picture in ["person10143+0-45", "person08150+0+60"] {
        let picture = shared(&format!("data/pointing04/{picture}.jpg"));
        let sway = "crop=iw-16:ih:8+8*sin(2*t):0,noise=alls=4:allf=t";
        let decisions = filmed(&[&"-loop", &"1", &"-r", &"10", &"-t", &"6", &"-i", &picture, &"-vf", &sway]);
        let is_on_road = |decision: &Decision| decision.gaze == Some(Gaze::Road);
        assert!(is_never_ready(&decisions) && !decisions.iter().any(is_on_road), "{}", picture.display());
        assert!(
            first(&decisions, Alert::LongDistraction) <= Some(30)
                && first(&decisions, Alert::EyesOnRequest).is_some()
        );
    }
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES, and needs ffmpeg"]
fn a_camera_that_is_upside_down_or_on_its_side_says_so_and_raises_no_sleep() {
    for turn in ["hflip,vflip", "transpose=1", "transpose=2"] {
        let decisions = dozing(&format!("trim=0:6,scale=270:480,{turn}"));
        assert!(
            decisions.iter().all(|it| it.reasons == [Reason::Camera(View::Front, Fault::Turned)]),
            "{turn}"
        );
        assert_eq!([Alert::Microsleep, Alert::Sleep].map(|alert| first(&decisions, alert)), [None; 2]);
    }
}

#[test]
#[ignore = "reads DRIVERNET_FIXTURES"]
fn no_real_clip_is_frozen_or_turned_and_only_the_sleeper_sleeps() {
    for (view, clip) in [
        (View::Front, "front-eyes-closing"),
        (View::Front, "front-looking-around"),
        (View::Side, "side-phone-call"),
    ] {
        let decisions = decisions(view, shared(&format!("data/clips/{clip}.mp4")));
        let is_false = |reason: &Reason| matches!(reason, Reason::Camera(_, Fault::Frozen | Fault::Turned));
        assert!(!decisions.iter().flat_map(|decision| &decision.reasons).any(is_false), "{clip}");
        let sleeps = [Alert::Microsleep, Alert::Sleep].map(|alert| first(&decisions, alert).is_some());
        assert_eq!(sleeps, [clip == "front-eyes-closing"; 2], "{clip}");
    }
}
