//! Fine-tunes the shipped model on a manifest: `cargo run --release --example train -- MANIFEST BUNDLE`.

use drivernet::train::{Dataset, Extraction, Manifest, Plan, Session};
use drivernet::{Model, Rig};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [manifest, bundle] = arguments.as_slice() else { return Err("usage: train MANIFEST BUNDLE".into()) };

    let (model, manifest, cache) =
        (Model::embedded()?, Manifest::open(manifest, &Rig::default())?, tempfile::tempdir()?);
    let data = Dataset::extract(&manifest, &model, &Extraction::new(cache.path()), &|_| ())?;
    let trained = Session::new(&model, &data, Plan::default(), &|_| ()).train()?;
    trained.bundle.save(bundle)?;
    for (name, figure) in trained.evaluation.iter().flat_map(|evaluation| evaluation.figures()) {
        println!("{name}: {:?}", figure.value);
    }
    Ok(())
}
