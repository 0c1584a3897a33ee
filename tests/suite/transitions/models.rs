//! What each model learns, and must not.

use std::path::Path;

use drivernet::Device;
use drivernet::learn::Schedule;
use drivernet::transitions::{
    Channel, Corpus, LivePredictor, ModelKind, Predictor, Protocol, Recipe, RouteFile, Sample, Sources,
    Split, SplitKind, Task, find_routes,
};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::{Cue, write_routes};
use crate::support::drivernet;

fn corpus(folder: &Path, protocol: Protocol, sources: &Sources) -> (Corpus, Split) {
    let corpus = Corpus::build(&find_routes(folder).unwrap(), protocol, sources, &|_| ()).unwrap();
    let split = Split::make(corpus.routes(), SplitKind::CrossDriver).unwrap();
    (corpus, split)
}

fn quick(kind: ModelKind, epochs: usize) -> Recipe {
    let usual = Recipe::default();
    Recipe {
        kind,
        width: 16,
        schedule: Schedule { epochs, rate: 0.01, batch_size: 32, ..usual.schedule },
        ..usual
    }
}

/// How far a model's AUPRC on unseen drivers is above the base rate.
fn gain((corpus, split): &(Corpus, Split), recipe: &Recipe) -> f64 {
    let measures = recipe.train(corpus, split, &|_| ()).unwrap().evaluate(corpus, &split.test).unwrap();
    let [auprc, base_rate] = ["sample_auprc", "sample_base_rate"].map(|name| measures.get(name).unwrap());
    let window_s = recipe.kind.window_s(recipe.window_s).unwrap();
    println!("{} over {window_s} s: {auprc:.2}, at a base rate of {base_rate:.2}", recipe.kind);
    auprc - base_rate
}

fn gains(cue: Cue, protocol: Protocol, kinds: &[ModelKind], epochs: usize) -> Vec<(ModelKind, f64)> {
    let folder = tempfile::tempdir().unwrap();
    write_routes(folder.path(), 10, cue);
    let mut sources = Sources::new(folder.path());
    sources.streams.extend((cue == Cue::Stream).then(|| "video".to_owned()));
    let data = corpus(folder.path(), protocol, &sources);
    kinds.iter().map(|&kind| (kind, gain(&data, &quick(kind, epochs)))).collect()
}

fn over(window_s: usize, recipe: Recipe) -> Recipe {
    Recipe { window_s: Some(window_s), ..recipe }
}

#[test]
fn only_a_long_window_finds_a_cue_40_s_ahead() {
    let folder = tempfile::tempdir().unwrap();
    write_routes(folder.path(), 10, Cue::Early);
    let (corpus, _) = corpus(folder.path(), Protocol::default(), &Sources::new(folder.path()));
    // Half of the drivers are measured, since the AUPRC of a few events is far from its base rate by chance.
    let keys =
        |first, count| corpus.routes().skip(first).take(count).map(|route| route.key.clone()).collect();
    let split = Split { training: keys(0, 4), validation: keys(4, 1), test: keys(5, 5) };
    let data = (corpus, split);
    for kind in [ModelKind::Logistic, ModelKind::Trees, ModelKind::Lcat] {
        let [short, long] = [5, 60].map(|window_s| gain(&data, &over(window_s, quick(kind, 2))));
        assert!(short < 0.1 && long > 0.25, "{kind}: {short}, {long}");
    }
}

#[test]
fn shuffled_labels_leave_the_long_windows_and_di_rg_hbt_q_at_the_base_rate() {
    let folder = tempfile::tempdir().unwrap();
    write_routes(folder.path(), 10, Cue::Signal);
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let shuffled = |file: &RouteFile| {
        let route = file.read().unwrap();
        let samples = Protocol::default().samples(&route);
        let mut labels = samples.clone();
        labels.shuffle(&mut rng);
        let relabelled = samples.iter().zip(labels).map(|(own, label)| Sample { end_s: own.end_s, ..label });
        (route.name.key, relabelled.collect())
    };
    let mut sources = Sources::new(folder.path());
    sources.samples = Some(find_routes(folder.path()).unwrap().iter().map(shuffled).collect());
    let data = corpus(folder.path(), Protocol::default(), &sources);
    let long = [ModelKind::Logistic, ModelKind::Trees, ModelKind::Lcat].map(|kind| over(60, quick(kind, 2)));
    for recipe in long.iter().chain([&quick(ModelKind::DiRgHbtQ, 2)]) {
        assert!(gain(&data, recipe).abs() < 0.1, "{}", recipe.kind);
    }
}

#[test]
fn every_model_finds_a_planted_cue_in_unseen_drivers() {
    assert!(gains(Cue::Signal, Protocol::default(), &ModelKind::ALL, 2).iter().all(|&(_, gain)| gain > 0.35));
}

#[test]
fn every_model_finds_one_in_an_extra_stream() {
    assert!(gains(Cue::Stream, Protocol::default(), &ModelKind::ALL, 3).iter().all(|&(_, gain)| gain > 0.3));
}

#[test]
fn no_model_finds_one_in_a_withheld_column_unless_leaks_are_allowed() {
    assert!(
        gains(Cue::Withheld, Protocol::default(), &ModelKind::ALL, 1).iter().all(|&(_, gain)| gain < 0.15)
    );
    assert!(
        gains(Cue::Withheld, Protocol { leak_safe: false, ..Protocol::default() }, &[ModelKind::Trees], 1)[0]
            .1
            > 0.35
    );
    let counts = [Task::Action, Task::Handover, Task::Takeover, Task::Anticipation]
        .map(|task| Protocol { task, ..Protocol::default() }.channels().count());
    assert_eq!(counts, [46, 51, 51, 45]);
}

#[test]
fn a_saved_predictor_gives_the_same_scores_live() {
    let folder = tempfile::tempdir().unwrap();
    write_routes(folder.path(), 3, Cue::Signal);
    let ((corpus, split), path) = (
        corpus(folder.path(), Protocol::default(), &Sources::new(folder.path())),
        folder.path().join("predictor"),
    );
    for (kind, window_s) in
        [(ModelKind::Trees, 5), (ModelKind::Gru, 5), (ModelKind::Logistic, 30), (ModelKind::Lcat, 60)]
    {
        let trained = over(window_s, quick(kind, 1)).train(&corpus, &split, &|_| ()).unwrap();
        trained.save(&path).unwrap();
        let (predictor, expected) =
            (Predictor::open(&path, &Device::Cpu).unwrap(), trained.predict(&corpus, &split.test).unwrap());
        let routes = find_routes(folder.path()).unwrap();
        let route = routes
            .iter()
            .map(|file| file.read().unwrap())
            .find(|route| split.test.contains(&route.name.key))
            .unwrap();

        let (mut live, mut until) = (LivePredictor::new(&predictor), 0.0);
        assert_eq!(live.probabilities(105.0).unwrap(), None);
        for window in &expected {
            let from = std::mem::replace(&mut until, window.sample.end_s + 0.1);
            for (channel, (times, values)) in
                Channel::all().filter_map(|channel| Some((channel, route.channel(channel)?)))
            {
                let new = times.iter().zip(values).filter(|(time, _)| (from..until).contains(*time));
                new.for_each(|(&time, &value)| live.push(time, channel, value).unwrap());
            }
            assert!(
                (live.probabilities(window.sample.end_s).unwrap().unwrap()[1] - window.score()).abs() < 1e-4
            );
        }
        assert_eq!(live.probabilities(until + 1.0).unwrap(), None);
    }
}

#[test]
fn what_a_kind_cannot_read_is_refused_or_left_out() {
    let folder = tempfile::tempdir().unwrap();
    write_routes(folder.path(), 3, Cue::Signal);
    for (kind, window, cause) in
        [("gru", "30", "are for logistic, trees and lcat"), ("lcat", "121", "5 to 120")]
    {
        let ran = drivernet!("transitions", "train", folder.path(), "--kind", kind, "--window", window);
        assert!(ran.code == Some(2) && ran.err.contains(cause), "{ran:?}");
    }
    for route in find_routes(folder.path()).unwrap() {
        std::fs::write(route.path.join("driver_state.csv"), "time_s,face_yaw\n100,0\n280,1\n").unwrap();
    }
    let train = |task, kind| {
        let (corpus, split) =
            corpus(folder.path(), Protocol { task, ..Protocol::default() }, &Sources::new(folder.path()));
        quick(kind, 1).train(&corpus, &split, &|_| ())
    };
    let reads_face =
        |kind| train(Task::Takeover, kind).unwrap().channels().contains(&"face_yaw".parse().unwrap());
    assert!(reads_face(ModelKind::Logistic) && !reads_face(ModelKind::DiRgHbtQ));
    // The steering torque is withheld from this task, and the routes have no blinkers.
    assert!(
        train(Task::Anticipation, ModelKind::DiRgHbtQ).unwrap_err().to_string().contains("needs a signal")
    );
}
