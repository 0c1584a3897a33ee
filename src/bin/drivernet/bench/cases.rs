//! The whole networks that `bench` runs.

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use drivernet::checkpoint::Tensors;
use drivernet::encoder::{Memory, ResNet3d, ResNet3dConfig, SIDE};
use drivernet::frame::Placement;
use drivernet::learn::{AdamW, cross_entropy};
use drivernet::model::{Architecture, Bundle, Role};
use drivernet::nn::{Dropout, Loader, Params};
use drivernet::perception::{
    CabinNet, EfficientNet, EyeNet, FaceMesh, SigLip, SigLipConfig, Tddfa, TddfaWidth, Yolo, Yolo11Scale,
    YoloLayout, YuNet, YuNetMaps, coco_classes,
};
use drivernet::readiness::{
    Aggregation, Batch, DriverNet, Features, Fusion, Inputs, Stream, Variant, WIDTH, WINDOW,
};
use drivernet::{Tensor, View};
use rand::SeedableRng;

use super::{Args, Target, Work, tick};
use crate::options::Options;

const PICTURE: [usize; 4] = [1, 384, 640, 3];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Case {
    /// One clip of 16 x 112 x 112 through the whole network
    #[value(name = "r3d_18")]
    R3d18,
    /// The same for mc3_18
    #[value(name = "mc3_18")]
    Mc318,
    /// 384 x 640, decoded, before suppression
    Yolo11nPose,
    /// 384 x 640, decoded, before suppression
    Yolo11n,
    /// 384 x 640, decoded, before suppression
    Yolov7Tiny,
    /// 384 x 640
    Yunet,
    /// One face through mb05
    #[value(name = "3ddfa")]
    Tddfa,
    /// One picture through the large model's vision tower
    Siglip,
    /// The embedded network for joints, 224 x 256
    CabinPose,
    /// The embedded detector, 192 x 256
    CabinDetector,
    /// The embedded Face Mesh V2, 256 x 256
    CabinMesh,
    /// The embedded network for eyes, on two of them
    CabinEyes,
    /// The embedded classifier of behaviours, 256 x 256
    CabinBehaviours,
    /// Three frames, one at a time, through the embedded encoder
    CabinEncoder,
    /// One window through the paper's best variant, Conv1D + CF
    DriverNet,
    /// Three 720 x 480 frames of the demo's driver in and a decision out, through every network of --model
    Tick,
    /// A training step of Conv1D + CF on 32 windows
    TrainBlocks,
    /// A training step of r3d_18 on two clips
    #[value(name = "train-r3d_18")]
    TrainR3d18,
}

impl Case {
    pub fn name(self) -> String {
        self.to_possible_value().unwrap_or_default().get_name().to_owned()
    }

    pub(super) fn work(self, target: &Target, args: &Args, options: &Options) -> Result<Work> {
        let none = Tensors::new();
        let (frozen, trainable) = (target.loader(&none), target.loader(&none).training(""));
        let params = &frozen.root();
        let clip = |count| target.noise(&[count, WINDOW, SIDE, SIDE, 3]);
        let video = |config| -> Result<Work> {
            let (network, clips) = (ResNet3d::load(params, &config)?, clip(args.clips.into())?);
            Ok(Box::new(move || Ok(vec![network.logits(&clips)?])))
        };
        let yolo = |layout| -> Result<Work> {
            let (yolo, picture) = (Yolo::load(params, &layout)?, target.noise(&PICTURE)?);
            Ok(Box::new(move || Ok(vec![yolo.forward(&picture)?])))
        };

        match self {
            Self::R3d18 => video(ResNet3dConfig::r3d_18(400)),
            Self::Mc318 => video(ResNet3dConfig::mc3_18(400)),
            Self::Yolo11nPose => yolo(YoloLayout::yolo11(Yolo11Scale::N, vec!["person".into()], 17)),
            Self::Yolo11n => yolo(YoloLayout::yolo11(Yolo11Scale::N, coco_classes(), 0)),
            Self::Yolov7Tiny => yolo(YoloLayout::yolov7_tiny()),
            Self::Yunet => {
                let (network, picture) = (YuNet::load(params)?, target.noise(&PICTURE)?);
                Ok(Box::new(move || {
                    let joined = |maps: YuNetMaps| {
                        Ok(Tensor::cat(&[maps.class, maps.object, maps.rect, maps.landmarks], 3)?)
                    };
                    network.forward(&picture)?.into_iter().map(joined).collect()
                }))
            }
            Self::Tddfa => {
                let (network, face) =
                    (Tddfa::load(params, TddfaWidth::Mb05)?, target.noise(&[1, 120, 120, 3])?);
                Ok(Box::new(move || Ok(vec![network.forward(&face)?])))
            }
            Self::Siglip => {
                let (tower, picture) =
                    (SigLip::load(params, SigLipConfig::BASE)?, target.noise(&[1, 224, 224, 3])?);
                Ok(Box::new(move || Ok(vec![tower.forward(&picture)?])))
            }
            Self::CabinPose => embedded(Role::Pose, &[1, 224, 256, 3], target),
            Self::CabinDetector => embedded(Role::Hands, &[1, 192, 256, 3], target),
            Self::CabinMesh => embedded(Role::Landmarks, &[1, 256, 256, 3], target),
            Self::CabinEyes => embedded(Role::Eyes, &[2, 32, 48, 1], target),
            Self::CabinBehaviours => embedded(Role::Behaviours, &[1, 256, 256, 3], target),
            Self::CabinEncoder => embedded(Role::Encoder, &[1, 3, SIDE, SIDE, 3], target),
            Self::DriverNet => {
                let (network, batch) = driver_net(params, 1, target)?;
                Ok(Box::new(move || Ok(vec![network.forward(&batch, &mut Dropout::Off)?])))
            }
            Self::Tick => {
                tick::work(&options.model_on(&target.device, target.precision)?, args.streams.into())
            }
            Self::TrainBlocks => {
                let (network, batch) = driver_net(&trainable.root(), 32, target)?;
                let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
                training_step(&trainable, move || network.forward(&batch, &mut Dropout::On(&mut rng)))
            }
            Self::TrainR3d18 => {
                let (network, clips) =
                    (ResNet3d::load(&trainable.root(), &ResNet3dConfig::r3d_18(2))?, clip(2)?);
                training_step(&trainable, move || network.logits(&clips))
            }
        }
    }
}

fn embedded(role: Role, shape: &[usize], target: &Target) -> Result<Work> {
    let (bundle, input) = (Bundle::embedded()?, target.noise(shape)?);
    let network =
        bundle.network(role).with_context(|| format!("the embedded bundle has no {role} network"))?;
    let loader = target.loader(network.tensors());
    match &network.architecture {
        Architecture::CabinPose(layout) | Architecture::CabinDetector(layout, _) => {
            // On noise these find nothing, and an error is judged against the largest value found.
            let (network, demo) =
                (CabinNet::load(&loader.root(), layout)?, crate::demo::recording(View::Side)?);
            let picture =
                demo.shots(|_| true).next().context("the demo has no frame")??.frame()?.to_picture();
            let placement = Placement::stretched(picture.bounds(), (shape[2], shape[1]));
            let input = picture.to_tensor(&placement, network.pixels(), &target.device)?;
            Ok(Box::new(move || Ok(vec![network.forward(&input)?])))
        }
        Architecture::FaceMesh => {
            let network = FaceMesh::load(&loader.root())?;
            Ok(Box::new(move || Ok(vec![network.forward(&input)?])))
        }
        Architecture::EyeNet => {
            let (network, cues) = (EyeNet::load(&loader.root())?, target.noise(&[shape[0], 6])?);
            Ok(Box::new(move || Ok(vec![network.forward(&input, &cues)?])))
        }
        Architecture::EfficientNet(classes) => {
            let network = EfficientNet::load(&loader.root(), classes.len())?;
            Ok(Box::new(move || Ok(vec![network.forward(&input)?])))
        }
        Architecture::Resnet3d(config) => {
            let (network, mut memory) = (ResNet3d::load(&loader.root(), config)?, Memory::default());
            Ok(Box::new(move || {
                input
                    .chunk(input.dim(1)?, 1)?
                    .iter()
                    .map(|frame| network.features_after(&mut memory, frame))
                    .collect()
            }))
        }
        other => bail!("the embedded {role} network is a {}", other.name()),
    }
}

fn driver_net(params: &Params, windows: usize, target: &Target) -> Result<(DriverNet, Batch)> {
    let [body, head, hands] =
        Stream::ALL.map(|stream| target.noise(&[windows, WINDOW, Inputs::Paper.width(stream)]));
    let batch = Batch {
        encodings: Some(target.noise(&[windows, WINDOW, 3, WIDTH])?),
        streams: Some([body?, head?, hands?]),
    };
    Ok((DriverNet::load(params, Variant::Fused(Aggregation::Conv1d, Features::PAPER, Fusion::Cf))?, batch))
}

/// Forward, loss, backward and AdamW.
fn training_step(
    loader: &Loader,
    mut logits: impl FnMut() -> drivernet::Result<Tensor> + Send + 'static,
) -> Result<Work> {
    let mut optimiser = AdamW::new(loader.variables(), 0.01)?;
    Ok(Box::new(move || {
        let logits = logits()?;
        let classes: Vec<_> = (0..logits.dim(0)?).map(|index| index % 2).collect();
        // So slow a rate that the loss never reaches zero, where gradients would be subnormal.
        optimiser.step(&cross_entropy(&logits, &classes, &[1.0; 2])?.backward()?, 1e-7)?;
        Ok(vec![logits.detach()])
    }))
}
