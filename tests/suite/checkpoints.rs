//! Files of weights: good ones, broken ones and hostile ones.

use std::collections::BTreeMap;

use drivernet::checkpoint::Checkpoint;
use drivernet::model::{Architecture, Bundle, Network, Role};
use drivernet::perception::{Label, ObjectKind, TddfaWidth, Yolo, Yolo11Scale, YoloLayout, coco_classes};
use drivernet::{Device, Error, Model, Tensor};
use proptest::prelude::*;

use crate::fake;
use crate::support::{fixture, flat, mutated, mutations, seeded};

const STATE_DICTS: [&str; 3] = ["twenty-one-characters.pth", "legacy.pth", "protocol-4.pth"];

fn bytes(name: &str) -> Vec<u8> {
    std::fs::read(fixture(&format!("checkpoints/{name}"))).unwrap()
}

#[test]
fn every_pytorch_format_gives_the_same_tensors_with_their_strides() {
    for name in STATE_DICTS {
        let tensors = Checkpoint::from_bytes(&bytes(name)).unwrap().tensors;
        let whole = Tensor::arange(0f32, 24.0, &Device::Cpu).unwrap().reshape((2, 3, 4)).unwrap();
        assert_eq!(Vec::from_iter(tensors.keys()), ["half", "part", "turned", "whole"]);
        assert_eq!(flat(&tensors["whole"]), flat(&whole));
        assert_eq!(flat(&tensors["half"].to_dtype(whole.dtype()).unwrap()), flat(&whole));
        assert_eq!(flat(&tensors["turned"]), flat(&whole.permute((2, 0, 1)).unwrap()));
        assert_eq!(tensors["part"].to_vec2::<f32>().unwrap(), [[16.0, 18.0], [20.0, 22.0]]);
    }
}

#[test]
fn a_pickled_module_is_read_as_data_and_its_ema_preferred() {
    let checkpoint = Checkpoint::from_bytes(&bytes("module.pt")).unwrap();
    let module = checkpoint.module.unwrap();
    assert_eq!(flat(&checkpoint.tensors["0.bias"]), [2.0; 2]);
    assert_eq!(module.texts("names"), ["hand", "wheel"]);
    assert_eq!(
        (module.child("0").unwrap().class.as_str(), module.child("0").unwrap().size("stride")),
        ("Conv2d", Some(2))
    );
    assert_eq!(module.child("1").unwrap().numbers("negative_slope"), [0.25]);
}

#[test]
fn a_file_cut_anywhere_is_called_truncated() {
    let safetensors = std::fs::read(fixture("networks/resnet.safetensors")).unwrap();
    for whole in STATE_DICTS.map(bytes).into_iter().chain([safetensors]) {
        for len in (9..whole.len()).step_by(13) {
            let error = Checkpoint::from_bytes(&whole[..len]).unwrap_err();
            assert!(matches!(error, Error::Truncated(_)), "{len} of {}: {error}", whole.len());
        }
    }
}

/// A legacy file around a pickle, with one storage named `0` of one float.
fn legacy(pickle: &[u8]) -> Vec<u8> {
    let header = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.\x80\x02K\x01.\x80\x02}.\x80\x02";
    let storage = b"(U\x07storagectorch\nFloatStorage\nU\x010tQq\x00";
    [header, &storage[..], b"0", pickle, b".\x80\x02]U\x010a.", &1u64.to_le_bytes(), &[0; 4]].concat()
}

#[test]
fn absurd_claims_are_refused_without_being_believed() {
    let tensor = |shape: &[u8], strides: &[u8]| {
        [b"}U\x01wctorch._utils\n_rebuild_tensor_v2\n(h\x00K\x00(", shape, b"t(", strides, b"ttRs"].concat()
    };
    assert_eq!(
        flat(&Checkpoint::from_bytes(&legacy(&tensor(b"K\x02", b"K\x00"))).unwrap().tensors["w"]),
        [0.0; 2]
    );

    let module = |children: &[u8]| [b"cm\nM\n)\x81q\x02}U\x08_modules}(", children, b"usb"].concat();
    let mut doubling = [&module(b"")[..], b"q\x010"].concat();
    for _ in 0..30 {
        doubling.extend([&module(b"U\x01ah\x01U\x01bh\x01")[..], b"q\x010"].concat());
    }
    for (pickle, cause) in [
        (tensor(&b"J\xff\xff\xff\x7f".repeat(3), &b"K\x00".repeat(3)), "the unpacked size"),
        (tensor(b"K\x02", b"J\xff\xff\xff\x7f"), "outside its storage"),
        (module(b"U\x01ah\x02"), "the depth of the modules"),
        ([&doubling[..], b"h\x01"].concat(), "the unpacked size"),
        (b"N".iter().chain(&vec![0x85; 3_000_000]).copied().collect(), "the number of pickled objects"),
        (b"\x8e\xff\xff\xff\xff\xff\xff\xff\xff".to_vec(), "truncated"),
        (b"cos\nsystem\nU\x02ls\x85R".to_vec(), "neither"),
    ] {
        let message = Checkpoint::from_bytes(&legacy(&pickle)).unwrap_err().to_string();
        assert!(message.contains(cause), "{cause}: {message}");
    }
}

proptest! {
    #![proptest_config(seeded(4000))]

    #[test]
    fn no_mutation_of_a_checkpoint_panics(name in prop::sample::select(&["legacy.pth", "protocol-4.pth", "module.pt"][..]), changes in mutations()) {
        if let Err(error) = Checkpoint::from_bytes(&mutated(bytes(name), &changes)) {
            prop_assert!(!error.to_string().is_empty() && !matches!(error, Error::Tensor(_)), "{error}");
        }
    }
}

fn yolo11(scale: Yolo11Scale, classes: &[&str]) -> Checkpoint {
    let layout = YoloLayout::yolo11(scale, classes.iter().map(|&class| class.to_owned()).collect(), 0);
    let metadata = [("names".to_owned(), serde_json::to_string(classes).unwrap())].into();
    Checkpoint {
        tensors: fake::weights(|params| Yolo::load(params, &layout), |_, _, _| 0.0),
        metadata,
        module: None,
    }
}

#[test]
fn every_scale_of_yolo11_is_recognised_with_its_published_size() {
    use Yolo11Scale::{L, M, N, S, X};
    let classes = coco_classes();
    // Ultralytics' counts, less the 16 constants that its files hold as a convolution.
    for (scale, name, parameters) in [
        (N, "n", 2_616_248),
        (S, "s", 9_443_760),
        (M, "m", 20_091_712),
        (L, "l", 25_340_992),
        (X, "x", 56_919_424),
    ] {
        let network = Network::from_checkpoint(
            &yolo11(scale, &classes.iter().map(String::as_str).collect::<Vec<_>>()),
            "",
        )
        .unwrap();
        assert_eq!(
            (network.architecture.name(), network.parameters + 16),
            (format!("yolo11{name}"), parameters)
        );
    }
}

#[test]
fn the_full_width_3ddfa_has_its_published_size() {
    assert_eq!(Network::random(Architecture::Tddfa(TddfaWidth::Mb1), 0).unwrap().parameters, 3_270_526);
}

#[test]
fn a_mismatched_file_lists_everything_that_is_wrong() {
    let mut checkpoint = yolo11(Yolo11Scale::N, &["hand"]);
    let bias = checkpoint.tensors.remove("model.3.conv.bias").unwrap();
    checkpoint.tensors.extend([("model.0.conv.weight".to_owned(), bias.clone()), ("spare".to_owned(), bias)]);
    let Err(Error::Mismatch(mismatch)) = Network::from_checkpoint(&checkpoint, "") else {
        panic!("it loaded")
    };
    assert_eq!(
        (mismatch.missing, mismatch.unused),
        (vec!["model.3.conv.bias".to_owned()], vec!["spare".to_owned()])
    );
    assert_eq!(mismatch.misshapen, [("model.0.conv.weight".to_owned(), vec![64], vec![16, 3, 3, 3])]);
}

#[test]
fn one_network_serves_several_cues_and_only_the_named_one_is_rebound() {
    let detector = |classes, meanings: &[(&str, Label)]| {
        let meanings: BTreeMap<_, _> =
            meanings.iter().map(|&(class, label)| (class.to_owned(), label)).collect();
        Network::from_checkpoint(&yolo11(Yolo11Scale::N, classes), "a test").unwrap().labelled(&meanings)
    };
    assert!(
        detector(&["Left Hand", "mobil"], &[])
            .unwrap_err()
            .to_string()
            .contains("{\"mobil\"} have no known meaning")
    );
    let both = detector(&["Left Hand", "mobil"], &[("mobil", Label::Object(ObjectKind::Phone))]).unwrap();

    let mut bundle = fake::bundle();
    assert!(bundle.set(Role::Wheel, both.clone()).unwrap_err().to_string().contains("steering wheels"));
    bundle.set(Role::Hands, both.clone()).unwrap();
    bundle.set(Role::Objects, both.clone()).unwrap();
    assert_eq!(bundle.networks().count(), 4);
    bundle.set(Role::Hands, detector(&["hand"], &[]).unwrap()).unwrap();

    let folder = tempfile::tempdir().unwrap();
    let reopened = Bundle::open(fake::saved(&bundle, folder.path())).unwrap();
    assert_eq!(reopened.networks().count(), 5);
    assert_eq!(reopened.network(Role::Objects).unwrap().digest(), both.digest());
    assert_eq!(reopened.readiness(), fake::feature_block().readiness());
    Model::new(reopened, &Device::Cpu).unwrap();
}

#[test]
fn a_bundle_with_any_4_kib_zeroed_is_called_damaged() {
    let folder = tempfile::tempdir().unwrap();
    let mut small = fake::feature_block();
    small.set(Role::Face, fake::bundle().network(Role::Face).unwrap().clone()).unwrap();
    let embedded =
        std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/weights/drivernet.safetensors")).unwrap();
    for (whole, tries) in [(std::fs::read(fake::saved(&small, folder.path())).unwrap(), 300), (embedded, 20)]
    {
        let spread = (0..tries).map(|index| index * (whole.len() - 4096) / (tries - 1));
        for start in spread.chain(1..12) {
            let mut bytes = whole.clone();
            bytes[start..start + 4096].fill(0);
            let opened = Checkpoint::from_bytes(&bytes).and_then(Bundle::from_checkpoint);
            assert!(
                bytes == whole || matches!(opened, Err(drivernet::Error::Damaged(_))),
                "at {start}: {:?}",
                opened.err()
            );
        }
    }
}
