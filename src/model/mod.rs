//! Bundles of networks, and the model that runs one.

mod bundle;
mod checksum;
mod large;
mod network;
mod readiness;
mod thresholds;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use candle_core::Device;
use sha2::{Digest, Sha256};

pub use self::bundle::{Bundle, Role};
#[cfg(feature = "large")]
pub use self::large::Hub;
use self::large::Large;
use self::network::Loaded;
pub use self::network::{Architecture, Network};
pub use self::readiness::{Calibration, Readiness};
use crate::activity::TwoFeed;
use crate::compute::batches::Batcher;
use crate::encoder::ResNet3d;
use crate::error::in_file;
use crate::kernels::{Precision, exclusively, shared_between_threads};
use crate::nn::Loader;
use crate::perception::{Behaviour, SigLip, looked_for};
use crate::readiness::DriverNet;
use crate::{Config, Error, Result, View};

/// A bundle's networks, ready to run on one device.
///
/// It never changes and is cheap to clone, so any number of monitors on any threads can share one.
#[derive(Clone)]
pub struct Model(Arc<Networks>, Option<Arc<Large>>);

struct Networks {
    bundle: Bundle,
    device: Device,
    precision: Precision,
    /// Hashing takes as long as a small network, so it is not done at every tick.
    encoder_digest: Option<String>,
    batcher: Batcher,
    loaded: BTreeMap<Role, Loaded>,
}

impl Model {
    /// The model that ships in the crate, on the CPU.
    #[cfg(feature = "weights")]
    pub fn embedded() -> Result<Self> {
        Self::new(Bundle::embedded()?, &Device::Cpu)
    }

    /// The embedded model with SigLIP, on the CPU. Its 815 MB are downloaded from the [`Hub`] at first use.
    #[cfg(feature = "large")]
    pub fn large() -> Result<Self> {
        Self::embedded()?.with_siglip(Hub::from_env()?.siglip(|_, _| {})?)
    }

    /// The same model with SigLIP added, from a folder that holds `google/siglip-base-patch16-224`.
    pub fn with_siglip(self, folder: impl AsRef<Path>) -> Result<Self> {
        let large =
            exclusively(self.device(), || Large::open(folder.as_ref(), self.device(), self.precision()))?;
        Ok(Self(self.0, Some(large.into())))
    }

    /// The model in a bundle's file, on the CPU.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_on(path, &Device::Cpu)
    }

    /// The model in a bundle's file, on any device.
    pub fn open_on(path: impl AsRef<Path>, device: &Device) -> Result<Self> {
        let bundle = Bundle::open(&path)?;
        in_file(path.as_ref(), || Self::new(bundle, device))
    }

    /// Builds every network of a bundle on a device, in its [usual precision](Bundle::usual_precision).
    pub fn new(bundle: Bundle, device: &Device) -> Result<Self> {
        let precision = bundle.usual_precision(device);
        Self::with_precision(bundle, device, precision)
    }

    /// The same, with its convolutions in another precision.
    pub fn with_precision(bundle: Bundle, device: &Device, precision: Precision) -> Result<Self> {
        let device = shared_between_threads(device)?;
        let mut loaded = BTreeMap::new();
        for (_, network, roles) in bundle.networks() {
            let network = exclusively(&device, || network.load(&device, precision))?;
            loaded.extend(roles.into_iter().map(|role| (role, network.clone())));
        }
        let (encoder_digest, batcher) =
            (bundle.network(Role::Encoder).map(Network::digest), Batcher::lasting(&device));
        Ok(Self(Arc::new(Networks { bundle, device, precision, encoder_digest, batcher, loaded }), None))
    }

    /// What the model was built from.
    pub fn bundle(&self) -> &Bundle {
        &self.0.bundle
    }

    /// Where it runs.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// What its convolutions are worked out in.
    pub fn precision(&self) -> Precision {
        self.0.precision
    }

    /// The built-in behaviours that it looks for in pictures.
    pub fn behaviours(&self) -> Vec<Behaviour> {
        let all = looked_for(self).into_iter().chain(self.1.iter().flat_map(|large| large.behaviours()));
        BTreeSet::from_iter(all).into_iter().collect()
    }

    /// SigLIP's vision tower, if this is a large model.
    #[doc(hidden)]
    pub fn vision_tower(&self) -> Option<&SigLip> {
        self.siglip().map(|large| &large.tower)
    }

    pub(crate) fn siglip(&self) -> Option<&Arc<Large>> {
        self.1.as_ref()
    }

    /// Checks a configuration, and gets ready to look for the behaviours that it describes.
    pub(crate) fn accept(&self, config: Config) -> Result<Config> {
        match (self.siglip(), config.checked()?.described.behaviours().next()) {
            (Some(large), _) => large.learn(&config.described).map(|()| config),
            (None, Some(behaviour)) => Err(Error::UnfitModel(format!(
                "the configuration describes {behaviour}, which only the large model can look for (--model large)"
            ))),
            (None, None) => Ok(config),
        }
    }

    /// A hash of all that decides its results: its networks, its precision and this crate's version.
    pub fn digest(&self) -> String {
        self.digest_of(|_| true)
    }

    /// The same for the networks with any of some roles.
    pub(crate) fn digest_of(&self, counts: impl Fn(Role) -> bool) -> String {
        let mut hash = Sha256::new_with_prefix(format!("{} {}", env!("CARGO_PKG_VERSION"), self.precision()));
        let networks = self.bundle().networks().filter(|(.., roles)| roles.iter().any(|&role| counts(role)));
        networks.for_each(|(_, network, roles)| hash.update(format!("{roles:?} {}", network.digest())));
        hash.update(if self.siglip().is_some() { "SigLIP" } else { "" });
        format!("{:x}", hash.finalize())
    }

    /// The network that has a role, if it is a `T`.
    pub(crate) fn network<T: 'static>(&self, role: Role) -> Option<&T> {
        self.0.loaded.get(&role)?.downcast_ref()
    }

    /// The way to its device, for its own networks only.
    pub(crate) fn batcher(&self) -> &Batcher {
        &self.0.batcher
    }

    pub(crate) fn has(&self, role: Role) -> bool {
        self.0.loaded.contains_key(&role)
    }

    /// Some thresholds of the network that has a role.
    pub(crate) fn thresholds<const N: usize>(&self, role: Role, names: [&str; N]) -> Result<[f32; N]> {
        let mut values = [0.0; N];
        for (value, name) in values.iter_mut().zip(names) {
            let found = self.bundle().network(role).and_then(|network| network.thresholds.get(name));
            *value = *found
                .ok_or_else(|| Error::UnfitModel(format!("the {role} network has no threshold {name:?}")))?;
        }
        Ok(values)
    }

    /// Fails if no network could find a driver.
    pub(crate) fn check_detectors(&self) -> Result<()> {
        if [Role::Pose, Role::Face, Role::Hands].into_iter().any(|role| self.has(role)) {
            return Ok(());
        }
        Err(Error::UnfitModel(
            "this model has no detectors; add yours with `drivernet pack --pose FILE --objects FILE \
             --face FILE --head FILE -o BUNDLE`, and give that bundle as the model"
                .into(),
        ))
    }

    pub(crate) fn encoder(&self) -> Option<&ResNet3d> {
        self.network(Role::Encoder)
    }

    /// The Driver-Net, or why it must not score these cameras.
    pub(crate) fn scorer(&self, views: impl IntoIterator<Item = View>) -> Result<(&DriverNet, Calibration)> {
        let unfit = |why: &str| Err(Error::UnfitModel(format!("{why}; `drivernet train` fits one")));
        let (Some(scorer), Some(record)) = (self.network(Role::Readiness), self.bundle().readiness()) else {
            return unfit("this model has no network that scores readiness");
        };
        let views: BTreeSet<_> = views.into_iter().collect();
        if !record.rigs.contains(&views) {
            let name =
                |views: &BTreeSet<View>| views.iter().map(|view| view.name()).collect::<Vec<_>>().join(" + ");
            let known = record.rigs.iter().map(name).collect::<Vec<_>>().join(", ");
            return unfit(&format!(
                "this model was not trained for the cameras {}, only for {known}",
                name(&views)
            ));
        }
        // This also refuses an encoder that nothing reads: whoever packed it expects it to count.
        if record.encoder != self.0.encoder_digest {
            return unfit("this model has no Context Block that was trained on its encoder");
        }
        Ok((scorer, record.calibration))
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let networks: Vec<_> = self.bundle().networks().map(|(name, ..)| name).collect();
        f.debug_struct("Model").field("networks", &networks).field("device", self.device()).finish()
    }
}

impl TwoFeed {
    /// The one that `drivernet train --activities two-feed` put in a bundle.
    pub fn from_bundle(bundle: &Bundle, device: &Device) -> Result<Self> {
        Self::with_precision(bundle, device, Precision::default())
    }

    /// The same in another precision.
    pub fn with_precision(bundle: &Bundle, device: &Device, precision: Precision) -> Result<Self> {
        match bundle.network(Role::TwoFeed).map(|network| (&network.architecture, &network.tensors)) {
            Some((Architecture::TwoFeed(config, _), tensors)) => Loader::new(tensors, device)
                .with_precision(precision)
                .build(|params| Self::load(params, config)),
            _ => Err(Error::UnfitModel(
                "this model has no two-feed recogniser; `drivernet train --activities two-feed` fits one"
                    .into(),
            )),
        }
    }
}
