//! `drivernet pack`

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use drivernet::model::{Architecture, Network, Role};
use drivernet::perception::Label;

use crate::options::Options;
use crate::progress::notice;

/// Writes the model with some of its networks replaced by your checkpoints
///
/// Files are safetensors or PyTorch's .pt and .pth, as their publishers save them. Each option
/// changes only its own cue. Give the new bundle with -o.
#[derive(clap::Args)]
pub struct Args {
    /// YOLO11-pose or YOLOv7-pose, for people and their joints
    #[arg(long, value_name = "FILE")]
    pose: Option<PathBuf>,
    /// YOLO11 or YOLOv7, for phones, tablets, drinks and books
    #[arg(long, value_name = "FILE")]
    objects: Option<PathBuf>,
    /// YOLO11 or YOLOv7, for hands
    #[arg(long, value_name = "FILE")]
    hands: Option<PathBuf>,
    /// YOLO11 or YOLOv7, for the steering wheel
    #[arg(long, value_name = "FILE")]
    wheel: Option<PathBuf>,
    /// YOLO11 or YOLOv7, for open and shut eyes in a crop of the face
    #[arg(long, value_name = "FILE")]
    eyes: Option<PathBuf>,
    /// YuNet-s, for faces
    #[arg(long, value_name = "FILE")]
    face: Option<PathBuf>,
    /// 3DDFA_V2 mb05 or mb1, for head angles
    #[arg(long, value_name = "FILE")]
    head: Option<PathBuf>,
    /// torchvision's r3d_18 or mc3_18; the bundle must then be trained before it scores
    #[arg(long, value_name = "FILE")]
    encoder: Option<PathBuf>,
    /// What a detector's class, by name or index, is: hand, left_hand, right_hand, wheel, phone,
    /// tablet, drink, book, open_eye, shut_eye or ignore
    #[arg(long = "class", value_name = "CLASS=MEANING", value_parser = meaning)]
    classes: Vec<(String, Label)>,
}

fn meaning(text: &str) -> Result<(String, Label)> {
    let (class, meaning) = text.rsplit_once('=').context("expected CLASS=MEANING")?;
    Ok((class.to_owned(), meaning.parse()?))
}

pub fn run(args: &Args, options: &Options) -> Result<()> {
    let roles = [
        (Role::Pose, &args.pose),
        (Role::Objects, &args.objects),
        (Role::Hands, &args.hands),
        (Role::Wheel, &args.wheel),
        (Role::Eyes, &args.eyes),
        (Role::Face, &args.face),
        (Role::Head, &args.head),
        (Role::Encoder, &args.encoder),
    ];
    let files: Vec<_> = roles.into_iter().filter_map(|(role, path)| Some((role, path.as_ref()?))).collect();
    let output = options.bundle_path(files.iter().map(|&(_, path)| path))?;
    let meanings: BTreeMap<_, _> = args.classes.iter().cloned().collect();

    let mut bundle = options.bundle()?;
    let mut unused: Vec<_> = meanings.keys().collect();
    for (role, path) in files {
        let network = Network::open(path)?;
        if let Architecture::Yolo(layout, _) = &network.architecture {
            unused.retain(|&class| {
                !layout.classes.contains(class)
                    && !class.parse().is_ok_and(|index: usize| index < layout.classes.len())
            });
        }
        let name = || path.display().to_string();
        bundle
            .set(
                role,
                network
                    .labelled(&meanings)
                    .map_err(|error| anyhow::anyhow!("{error}, with --class CLASS=MEANING"))
                    .with_context(name)?,
            )
            .with_context(name)?;
    }
    ensure!(unused.is_empty(), "no detector has the classes {unused:?} that --class names");
    bundle.save(output)?;

    if args.encoder.is_some()
        && bundle.readiness().and_then(|record| record.encoder.clone())
            != bundle.network(Role::Encoder).map(Network::digest)
    {
        notice(
            "no Context Block has been trained on this encoder, so the bundle scores only after `drivernet train`",
        );
    }
    Ok(())
}
