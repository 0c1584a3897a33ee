//! The options that every command takes.

use std::fmt::Display;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use drivernet::kernels::{self, shared_between_threads};
use drivernet::model::{Bundle, Hub};
use drivernet::{Config, Device, Model, Precision};

use crate::files::Files;
use crate::output::{Format, Output};
use crate::progress;

#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct Options {
    /// The embedded model; that with SigLIP, which is downloaded once; or a bundle from `pack` or `train`
    /// [default: embedded]
    #[arg(long, global = true, value_name = "embedded|large|FILE")]
    pub model: Option<PathBuf>,
    /// Add SigLIP to the model from this folder, and download nothing
    #[arg(long, global = true, value_name = "DIR")]
    siglip: Option<PathBuf>,
    /// Thresholds and timings, as TOML; `drivernet config` prints them all
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// cpu, cuda:N or metal; or for `bench`, emulated
    #[arg(long, global = true, default_value = "cpu")]
    device: DeviceName,
    /// What convolutions are worked out in; f16 is for GPUs, and int8 for CPUs [default: int8 for our own
    /// networks on a CPU, and otherwise f32]
    #[arg(long, global = true, value_parser = one_of(&[Precision::F32, Precision::F16, Precision::Int8]))]
    pub precision: Option<Precision>,
    /// Threads for the networks [default: one per core]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroU16>,
    /// A table for people, or lines for programs
    #[arg(long, global = true, default_value = "table")]
    pub format: Format,
    /// Where to write [default: standard output]
    #[arg(short, long, global = true, value_name = "FILE")]
    pub output: Option<PathBuf>,
    #[arg(skip)]
    pub files: Files,
}

/// A parser for any of the library's `values`, by the name that it shows.
pub fn one_of<T: Copy + Display + Send + Sync + 'static>(
    values: &'static [T],
) -> impl TypedValueParser<Value = T> {
    let name = |value: &T| value.to_string().to_lowercase();
    let find =
        move |text: String| values.iter().copied().find(|value| name(value).eq_ignore_ascii_case(&text));
    PossibleValuesParser::new(values.iter().map(name)).try_map(move |text| find(text).ok_or("it is unknown"))
}

#[derive(Clone, Copy)]
enum DeviceName {
    Cpu,
    Cuda(usize),
    Metal,
    Emulated,
}

impl FromStr for DeviceName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_lowercase().as_str() {
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            "metal" => Ok(Self::Metal),
            "emulated" => Ok(Self::Emulated),
            other => other
                .strip_prefix("cuda:")
                .and_then(|index| index.parse().ok())
                .map(Self::Cuda)
                .ok_or("expected cpu, cuda:N or metal"),
        }
    }
}

impl Options {
    pub fn start_threads(&self, may_emulate: bool) -> Result<()> {
        let threads = self.threads.map_or(0, |threads| threads.get().into());
        ensure!(threads <= 1024, crate::bad_usage("--threads is at most 1024"));
        let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| value == "1");
        let is_emulated = matches!(self.device, DeviceName::Emulated);
        ensure!(may_emulate || !is_emulated, crate::bad_usage("--device emulated is only for bench"));
        let path = match () {
            () if is_emulated => kernels::Path::Emulated,
            () if is_set("DRIVERNET_COMPOSED") => kernels::Path::Composed,
            () if is_set("DRIVERNET_GPU_FUSED") => kernels::Path::Fused,
            () => kernels::Path::Usual,
        };
        Ok(path.start_threads(threads)?)
    }

    pub fn config(&self) -> Result<Config> {
        Ok(self.config.as_ref().map(Config::open).transpose()?.unwrap_or_default())
    }

    pub fn device(&self) -> Result<Device> {
        let (feature, compiled, open): (_, _, &dyn Fn() -> _) = match self.device {
            DeviceName::Cpu | DeviceName::Emulated => return Ok(Device::Cpu),
            DeviceName::Cuda(index) => ("cuda", cfg!(feature = "cuda"), &move || {
                Device::new_cuda(index).and_then(|device| shared_between_threads(&device))
            }),
            DeviceName::Metal => ("metal", cfg!(feature = "metal"), &|| Device::new_metal(0)),
        };
        ensure!(compiled, "this build has no {feature} support; build it with --features {feature}");
        open().map_err(|error| {
            anyhow!(
                "the {feature} device cannot be used: {}",
                error.to_string().lines().next().unwrap_or_default()
            )
        })
    }

    fn model_file(&self) -> Option<&PathBuf> {
        self.model.as_ref().filter(|_| !self.names("embedded") && !self.names("large"))
    }

    fn names(&self, model: &str) -> bool {
        self.model.as_ref().is_some_and(|path| path.as_os_str().eq_ignore_ascii_case(model))
    }

    /// The folder of SigLIP, if it is wanted.
    fn siglip(&self) -> Result<Option<PathBuf>> {
        if self.siglip.is_some() || !self.names("large") {
            return Ok(self.siglip.clone());
        }
        let mut shown = None;
        let folder = Hub::from_env()?.siglip(|done, all| {
            let [done, all] = [done, all].map(|bytes| bytes / 1_000_000);
            let bar = shown.get_or_insert_with(|| {
                progress::notice("downloading SigLIP, 815 MB, once");
                progress::bar("megabytes", 0)
            });
            bar.set_length(all);
            bar.set_position(done);
        });
        Ok(Some(folder.map_err(|error| anyhow!("{error}, or into a folder that you name with --siglip"))?))
    }

    pub fn bundle(&self) -> Result<Bundle> {
        Ok(self.model_file().map_or_else(Bundle::embedded, Bundle::open)?)
    }

    pub fn model(&self) -> Result<Model> {
        self.model_on(&self.device()?, self.precision)
    }

    pub fn model_on(&self, device: &Device, precision: Option<Precision>) -> Result<Model> {
        let (bundle, siglip) = (self.bundle()?, self.siglip()?);
        let precision = precision.unwrap_or_else(|| bundle.usual_precision(device));
        let model = kernels::working_for(device, || Model::with_precision(bundle, device, precision));
        let model = match self.model_file() {
            Some(path) => model.with_context(|| path.display().to_string())?,
            None => model?,
        };
        Ok(kernels::working_for(device, || siglip.into_iter().try_fold(model, Model::with_siglip))?)
    }

    /// Declares the files that a command reads, with those that the common options name.
    pub fn reads<'a>(&'a self, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
        self.files.reads(inputs.into_iter().chain(self.model_file()).chain(&self.config))
    }

    /// Where results go, which must not be any of the `inputs`.
    pub fn results<'a>(&'a self, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<Output> {
        self.reads(inputs)?;
        match &self.output {
            Some(path) => self.files.writes("-o", path)?,
            None => self.files.writes_standard_output()?,
        }
        Ok(Output::new(self.format, self.output.clone()))
    }

    /// Checks that a report can be written to `page`, and would replace nothing that is in use.
    pub fn report_path(&self, page: &Path) -> Result<PathBuf> {
        self.files.writes("--report", page)?;
        let is_page = page
            .extension()
            .is_none_or(|end| ["html", "htm"].iter().any(|own| end.eq_ignore_ascii_case(own)));
        ensure!(
            is_page,
            crate::bad_usage(&format!("--report writes a web page, so {} must end in .html", page.display()))
        );
        Ok(page.to_owned())
    }

    /// Where a command must write its bundle. That may be the model, but none of the `inputs`.
    pub fn bundle_path<'a>(&'a self, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<&'a Path> {
        let path = self
            .output
            .as_deref()
            .ok_or_else(|| crate::bad_usage("say where to write the bundle, with -o BUNDLE"))?;
        self.files.reads(inputs.into_iter().chain(&self.config))?;
        self.files.writes("-o", path)?;
        self.files.writes_standard_output()?;
        Ok(path)
    }
}
