//! What `train` and `eval` do with `--activities`.

use anyhow::Result;
use drivernet::activity::{Activity, Stage};
use drivernet::train::{Recogniser, Recognition};
use serde_json::json;

use crate::output::Output;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum RecogniserName {
    /// Small heads on the cues of any cameras
    Light,
    /// The paper's three classifiers, on the video of a front and a shoulder camera
    TwoFeed,
}

impl RecogniserName {
    pub fn recogniser(self, width: usize) -> Recogniser {
        if self == Self::Light { Recogniser::Light } else { Recogniser::TwoFeed { width } }
    }
}

/// The paper's Table 1 and its final confusion matrix.
pub fn summary(recognition: &Recognition, output: &mut Output) -> Result<()> {
    let (mut record, mut rows, six) =
        (json!({ "moments": recognition.0.len() }), Vec::new(), recognition.as_in_paper());
    let parts = Stage::ALL.map(|stage| (format!("{stage}_"), recognition, Some(stage)));
    for (prefix, recognition, stage) in
        [(String::new(), recognition, None), ("six_classes_".into(), &six, None)].into_iter().chain(parts)
    {
        let figures = recognition.figures(stage);
        for (index, name) in ["accuracy", "weighted_f1"].into_iter().enumerate() {
            record[format!("{prefix}{name}")] = json!(figures.map(|figures| figures[index]));
        }
        let name = if prefix.is_empty() { "all".into() } else { prefix.replace('_', " ") };
        rows.extend(figures.map(|[accuracy, f1]| {
            vec![
                name,
                recognition.answers(stage).len().to_string(),
                format!("{accuracy:.3}"),
                format!("{f1:.3}"),
            ]
        }));
    }

    let answers = recognition.answers(None);
    let met = Activity::ALL
        .into_iter()
        .filter(|&activity| answers.iter().any(|pair| [pair.0, pair.1].contains(&(activity as usize))));
    let met: Vec<_> = met.collect();
    let counts = |truth: Activity| {
        met.iter()
            .map(move |&called| (truth as usize, called as usize))
            .map(|pair| answers.iter().filter(|&&own| own == pair).count())
    };
    record["activities"] = json!(met);
    record["confusion"] =
        json!(met.iter().map(|&truth| counts(truth).collect::<Vec<_>>()).collect::<Vec<_>>());
    output.record(&record)?;
    output.table(&["choice", "moments", "accuracy", "weighted F1"], rows)?;
    output.text("")?;
    let names: Vec<_> = met.iter().map(Activity::to_string).collect();
    let header: Vec<_> =
        ["truth, and what it was called"].into_iter().chain(names.iter().map(String::as_str)).collect();
    output.table(
        &header,
        met.iter().map(|&truth| {
            [truth.to_string()].into_iter().chain(counts(truth).map(|count| count.to_string())).collect()
        }),
    )
}
