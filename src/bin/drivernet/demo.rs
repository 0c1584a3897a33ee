//! `drivernet demo`

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use drivernet::video::{self, Opener, Recording};
use drivernet::{PerView, Rig, View};

use crate::cameras::Cameras;
use crate::options::Options;
use crate::policy::PolicyArgs;
use crate::progress::notice;
use crate::report::{About, Report};
use crate::run::exhibits::Exhibits;

const REPORT: &str = "drivernet-demo.html";
/// When the car asks the driver to take over.
const REQUEST: Duration = Duration::from_millis(2500);
const VIDEOS: [&[u8]; 3] = [
    include_bytes!("../../../weights/demo/front.mp4"),
    include_bytes!("../../../weights/demo/side.mp4"),
    include_bytes!("../../../weights/demo/shoulder.mp4"),
];

/// Scores a short built-in recording of a simulated driver who takes over the car
///
/// It needs no files. The model never saw this driver or this cabin.
#[derive(clap::Args)]
pub struct Args {
    /// Where to write the page that shows what happened [default: drivernet-demo.html]
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
}

/// One camera's recording.
pub fn recording(view: View) -> drivernet::Result<Recording> {
    Recording::from_mp4(VIDEOS[view as usize], file_name(view))
}

fn file_name(view: View) -> PathBuf {
    format!("{view}.mp4").into()
}

pub fn run(args: &Args, options: &Options) -> Result<()> {
    let output = options.results([])?;
    let page = match &args.report {
        Some(page) => Some(options.report_path(page)?),
        None => {
            options.files.will_write("--report", Path::new(REPORT))?;
            // In a folder that cannot be written to, the decisions are still worth seeing.
            options.report_path(Path::new(REPORT)).ok()
        }
    };
    let (rig, names) = (Rig::new(View::ALL), View::ALL.map(|view| (view, file_name(view))));
    let lanes =
        rig.cameras.iter().map(|(view, &camera)| (view, camera, Box::new(move || recording(view)) as Opener));
    let cameras = Cameras {
        rig,
        events: Box::new(video::merged(lanes.collect::<Vec<_>>())),
        only_stills: false,
        is_live: false,
        length: recording(View::Front)?.last_time(),
    };
    let mut policy = PolicyArgs::default();
    policy.request_at.push(REQUEST);
    crate::interrupt::defer()?;
    let (model, policy) = (options.model()?, policy.load(options)?);
    let about = About {
        title: "A simulated driver takes over".into(),
        ..About::of(&PerView::from_iter(names), policy.not_looked_for(&model))
    };
    let report = page.clone().map(|page| Report::new(page, about)).transpose()?;
    crate::run::score(&model, cameras, &policy, output, Exhibits::new(report, None, rig, true, &policy))?;
    page.inspect(|page| notice(&format!("open {} to see what the cameras saw", page.display())));
    Ok(())
}
