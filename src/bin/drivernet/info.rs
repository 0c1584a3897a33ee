//! `drivernet info`

use std::path::PathBuf;

use anyhow::{Context, Result};
use drivernet::checkpoint::Checkpoint;
use drivernet::model::{Architecture, Bundle, Network, Role};
use drivernet::readiness::{DriverNet, Variant};
use drivernet::{Device, Model};
use serde_json::json;

use crate::options::Options;
use crate::output::{Output, list, thousands};

/// The counts that the paper prints in Tables I, II and III, in the order of their rows.
const PAPER: [usize; 16] = [
    270_338, 270_341, 466_946, 32_634, 21_370, 19_450, 184_978, 2_536_592, 447_152, 1_036_976, 2_536_595,
    447_155, 1_036_979, 2_741_394, 651_954, 1_241_778,
];

/// Lists the networks of a bundle or a checkpoint, with their sizes, origins and licences
#[derive(clap::Args)]
pub struct Args {
    /// A bundle or a checkpoint [default: the model]
    file: Option<PathBuf>,
    /// List the paper's variants of Driver-Net instead
    #[arg(long, conflicts_with = "file")]
    variants: bool,
}

pub fn run(args: &Args, options: &Options) -> Result<()> {
    let mut output = options.results(&args.file)?;
    if args.variants {
        return variants(&mut output);
    }
    let Some(path) = &args.file else { return networks(options.model()?.bundle().networks(), &mut output) };
    let (checkpoint, name) = (Checkpoint::open(path)?, || path.display().to_string());
    if Bundle::is_bundle(&checkpoint) {
        let model = Bundle::from_checkpoint(checkpoint)
            .and_then(|bundle| Model::new(bundle, &Device::Cpu))
            .with_context(name)?;
        return networks(model.bundle().networks(), &mut output);
    }
    let network =
        Network::from_checkpoint(&checkpoint, &path.file_name().unwrap_or_default().to_string_lossy())
            .with_context(name)?;
    networks([(network.architecture.name().as_str(), &network, Vec::new())].into_iter(), &mut output)
}

fn networks<'a>(
    networks: impl Iterator<Item = (&'a str, &'a Network, Vec<Role>)>,
    output: &mut Output,
) -> Result<()> {
    let mut rows = Vec::new();
    for (name, network, roles) in networks {
        let Network { architecture, parameters, origin, licence, .. } = network;
        let details = details(architecture);
        output.record(&json!({
            "name": name, "architecture": architecture.name(), "roles": roles, "parameters": parameters,
            "licence": licence, "origin": origin, "details": details,
        }))?;
        rows.push(vec![
            name.to_owned(),
            list(roles),
            thousands(*parameters),
            licence.clone(),
            origin.clone(),
            details,
        ]);
    }
    output.table(&["name", "serves", "parameters", "licence", "origin", "details"], rows)
}

fn details(architecture: &Architecture) -> String {
    match architecture {
        Architecture::Yolo(layout, _) if layout.keypoints > 0 => format!("{} keypoints", layout.keypoints),
        Architecture::Yolo(layout, _)
            if layout.classes.len() > 6 || layout.classes.contains(&String::new()) =>
        {
            format!("{} classes", layout.classes.len())
        }
        Architecture::Yolo(layout, _) => format!("classes: {}", list(&layout.classes)),
        Architecture::Resnet3d(config) => {
            let stages = list(
                config.stages.iter().map(|stage| format!("{} x {} taps", stage.channels, stage.time_taps)),
            );
            format!(
                "{stages}{}{}",
                if config.stem_pool { "; pooled stem" } else { "" },
                if config.causal { "; causal" } else { "" }
            )
        }
        Architecture::DriverNet(record) if record.rigs.len() == 7 => {
            format!("{}; any cameras", record.variant)
        }
        Architecture::DriverNet(record) => format!(
            "{}; for {}",
            record.variant,
            list(record.rigs.iter().map(|views| list(views).replace(", ", " + ")))
        ),
        _ => String::new(),
    }
}

fn variants(output: &mut Output) -> Result<()> {
    let table = |name| move |variant| (name, variant);
    let all = Variant::table_1()
        .map(table("I"))
        .chain(Variant::table_2().map(table("II")))
        .chain(Variant::table_3().map(table("III")));
    let mut rows = Vec::new();
    for ((table, variant), paper) in all.zip(PAPER) {
        let parameters = DriverNet::parameters(variant)?;
        output.record(&json!({ "name": variant.to_string(), "table": table, "parameters": parameters, "paper_parameters": paper }))?;
        rows.push(vec![table.to_owned(), variant.to_string(), thousands(parameters), thousands(paper)]);
    }
    output.table(&["table", "variant", "parameters", "in the paper"], rows)
}
