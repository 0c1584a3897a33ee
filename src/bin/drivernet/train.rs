//! `drivernet train`

use anyhow::Result;
use drivernet::model::Bundle;
use drivernet::readiness::{Aggregation, Features, Fusion, Variant};
use drivernet::train::{Activities, Plan, Regime, Session};

use crate::activities::RecogniserName;
use crate::data::{DataArgs, ScheduleArgs};
use crate::options::{Options, one_of};
use crate::output::Output;
use crate::progress;

/// Fits the model to your own labelled recordings, and writes a new bundle to -o
///
/// It prints the result on drivers that it kept back. If it is killed, the same command carries on.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: DataArgs,
    /// Where training starts
    #[arg(long, default_value = "fine-tune")]
    regime: RegimeName,
    /// Train one block alone [default: both if the model has an encoder, else the Feature Block]
    #[arg(long, value_name = "BLOCK")]
    only: Option<Block>,
    /// What the Feature Block reads [default: the model's]
    #[arg(long)]
    inputs: Option<InputsName>,
    /// How the Context Block sums up the cameras [default: the model's, or conv1d]
    #[arg(long, value_parser = one_of(&Aggregation::ALL))]
    aggregation: Option<Aggregation>,
    /// How the blocks are joined [default: the model's, or cf]
    #[arg(long, value_parser = one_of(&Fusion::ALL))]
    fusion: Option<Fusion>,
    /// Train a recogniser of activities instead, on the manifest's `activity` column
    #[arg(long, value_name = "RECOGNISER", conflicts_with_all = ["only", "inputs", "aggregation", "fusion", "folds", "split_by"])]
    activities: Option<RecogniserName>,
    /// The channels in the first stage of the two-feed recogniser's networks. Any but 64 starts them from
    /// random weights, as `--regime together` does, and not from the model's encoder
    #[arg(long, default_value_t = 64, requires = "activities", value_parser = clap::value_parser!(u16).range(1..=256))]
    width: u16,
    /// The share of drivers kept back to test on; 0 learns from them all
    #[arg(long, value_name = "SHARE", default_value_t = Plan::default().test_share)]
    test_share: f64,
    /// Measure every driver by K-fold cross-validation, then learn from them all
    #[arg(long, value_name = "K", conflicts_with = "test_share", value_parser = clap::value_parser!(u16).range(2..))]
    folds: Option<u16>,
    /// The share of windows that lose some cameras, so that the result also serves fewer
    #[arg(long, value_name = "SHARE", default_value_t = Plan::default().camera_dropout)]
    camera_dropout: f64,
    #[command(flatten)]
    schedule: ScheduleArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum RegimeName {
    /// From the model's own blocks
    FineTune,
    /// All blocks together, from random weights
    Together,
    /// Each block alone from random weights, then only the fusion
    BlocksFirst,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Block {
    Context,
    Feature,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum InputsName {
    /// Every cue of every camera
    Extended,
    /// Exactly the paper's
    Paper,
}

impl Args {
    /// `usual` with whatever the options change.
    fn variant(&self, usual: Variant) -> Variant {
        let features =
            self.inputs.map(|name| [Features::EXTENDED, Features::PAPER][name as usize]).or(usual.features());
        let aggregation = self.aggregation.or(usual.aggregation());
        let own_fusion = if let Variant::Fused(.., fusion) = usual { Some(fusion) } else { None };
        let fusion = self.fusion.or(own_fusion);
        let (the_aggregation, the_features) =
            (aggregation.unwrap_or(Aggregation::Conv1d), features.unwrap_or(Features::EXTENDED));
        match (self.only, aggregation, features, fusion) {
            (Some(Block::Context), ..) | (None, _, None, None) => Variant::Context(the_aggregation),
            (Some(Block::Feature), ..) | (None, None, _, None) => Variant::Feature(the_features),
            _ => Variant::Fused(the_aggregation, the_features, fusion.unwrap_or(Fusion::Cf)),
        }
    }
}

pub fn run(args: &Args, options: &Options) -> Result<()> {
    options.bundle_path([])?;
    let manifest = args.data.manifest_for(args.activities)?;
    let path = options.bundle_path(args.data.inputs(&manifest))?;
    let (model, report) = (options.model()?, progress::training(true));
    let plan = Plan {
        variant: Some(args.variant(Plan::usual_variant(model.bundle()))),
        regime: [Regime::FineTune, Regime::Together, Regime::BlocksFirst][args.regime as usize],
        test_share: args.test_share,
        folds: args.folds.map_or(0, usize::from),
        camera_dropout: args.camera_dropout,
        ..args.schedule.plan(matches!(args.regime, RegimeName::FineTune) && args.activities.is_none())
    };
    plan.check(&model, &manifest)?;
    let mut output = Output::new(options.format, None);
    let save =
        |bundle: &Bundle| bundle.save(path).map(|()| progress::notice(&format!("wrote {}", path.display())));

    if let Some(name) = args.activities {
        let data = Activities::extract(
            &manifest,
            &model,
            name.recogniser(args.width.into()),
            &args.data.settings()?,
            &report,
        )?;
        let (bundle, tested) = data.train(&plan)?;
        save(&bundle)?;
        return tested.map_or(Ok(()), |tested| crate::activities::summary(&tested, &mut output));
    }
    let data = args.data.extract(&manifest, &model, &report)?;
    let trained = Session::new(&model, &data, plan, &report).train()?;
    save(&trained.bundle)?;
    trained.evaluation.map_or(Ok(()), |evaluation| crate::eval::summary(&evaluation, &mut output))
}
