//! Gradient-boosted trees, grown by `forust-ml` with BATON's settings for XGBoost.

use forust_ml::sampler::SampleMethod;
use forust_ml::{GradientBooster, Matrix};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Features stored by column, as the trees are grown from them.
pub(in crate::transitions) struct Columns {
    values: Vec<f64>,
    classes: Vec<usize>,
    width: usize,
}

impl Columns {
    pub(in crate::transitions) fn new(classes: Vec<usize>, width: usize) -> Self {
        Self { values: vec![0.0; classes.len() * width], classes, width }
    }

    pub(in crate::transitions) fn set(&mut self, row: usize, values: &[f32]) {
        let cells = self.values.iter_mut().skip(row).step_by(self.classes.len());
        cells
            .zip(values)
            .for_each(|(cell, &value)| *cell = if value.is_finite() { value.into() } else { 0.0 });
    }

    fn matrix(&self) -> Matrix<'_, f64> {
        Matrix::new(&self.values, self.classes.len(), self.width)
    }

    fn truths(&self, class: usize) -> Vec<f64> {
        self.classes.iter().map(|&own| f64::from(own == class)).collect()
    }
}

/// The trees in a form of our own, which can be checked before a file's are trusted.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Node {
    /// A feature and a bound, and the nodes for under it and for the rest.
    Branch(usize, f64, usize, usize),
    Leaf(f32),
}

/// For an event, or for each action against the rest: the log odds before any tree, and the trees.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::transitions) struct Forest(Vec<(f64, Vec<Vec<Node>>)>);

fn boost(training: &Columns, validation: &Columns, class: usize, seed: u64) -> Result<GradientBooster> {
    let (truths, checks) = (training.truths(class), validation.truths(class));
    let positives: f64 = truths.iter().sum();
    let weight = ((truths.len() as f64 - positives) / positives).min(10.0);
    let weights: Vec<_> = truths.iter().map(|truth| 1.0 + truth * (weight - 1.0)).collect();
    let mut booster = GradientBooster::default()
        .set_iterations(500)
        .set_max_depth(6)
        .set_learning_rate(0.05)
        .set_sample_method(SampleMethod::Random)
        .set_subsample(0.8)
        .set_colsample_bytree(0.8)
        .set_early_stopping_rounds(Some(20))
        .set_seed(seed);
    let even = vec![1.0; checks.len()];
    let grown =
        booster.fit(&training.matrix(), &truths, &weights, Some(vec![(validation.matrix(), &checks, &even)]));
    grown.map(|()| booster).map_err(|error| Error::Invalid(format!("the trees cannot be grown: {error}")))
}

fn trees_of(booster: &GradientBooster) -> (f64, Vec<Vec<Node>>) {
    let trees = booster.trees.iter().take(booster.prediction_iteration.unwrap_or(usize::MAX)).map(|tree| {
        let nodes = tree.nodes.iter().map(|node| match node.is_leaf {
            true => Node::Leaf(node.weight_value),
            false => Node::Branch(
                node.split_feature,
                node.split_value.clamp(f64::MIN, f64::MAX),
                node.left_child,
                node.right_child,
            ),
        });
        nodes.collect()
    });
    (booster.base_score, trees.collect())
}

impl Forest {
    pub(in crate::transitions) fn grow(
        training: &Columns,
        validation: &Columns,
        classes: usize,
        seed: u64,
    ) -> Result<Self> {
        let grow = |class| match training.classes.contains(&class) {
            true => Ok(trees_of(&boost(training, validation, class, seed)?)),
            false => Ok((-30.0, Vec::new())),
        };
        (usize::from(classes == 2)..classes).map(grow).collect::<Result<_>>().map(Self)
    }

    /// Whether every walk down a tree reads only these features, and ends.
    pub(in crate::transitions) fn fits(&self, features: usize, classes: usize) -> bool {
        let is_sound = |tree: &Vec<Node>| {
            !tree.is_empty()
                && tree.iter().enumerate().all(|(index, node)| match *node {
                    Node::Branch(feature, _, under, rest) => {
                        feature < features && index < under.min(rest) && under.max(rest) < tree.len()
                    }
                    Node::Leaf(_) => true,
                })
        };
        self.0.len() == classes - usize::from(classes == 2)
            && self.0.iter().flat_map(|(_, trees)| trees).all(is_sound)
    }

    pub(in crate::transitions) fn probabilities(&self, features: &[f32]) -> Vec<f32> {
        let walk = |tree: &Vec<Node>| {
            let mut index = 0;
            loop {
                match tree[index] {
                    Node::Branch(feature, bound, under, rest) => {
                        index = if f64::from(features[feature]) < bound { under } else { rest }
                    }
                    Node::Leaf(value) => return f64::from(value),
                }
            }
        };
        let chances = self
            .0
            .iter()
            .map(|(base, trees)| 1.0 / (1.0 + (-base - trees.iter().map(walk).sum::<f64>()).exp()));
        match chances.collect::<Vec<_>>()[..] {
            [event] => vec![1.0 - event as f32, event as f32],
            ref each => each.iter().map(|chance| (chance / each.iter().sum::<f64>()) as f32).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::testing::{flat, noise};

    #[test]
    fn our_form_of_the_trees_predicts_what_the_booster_does() {
        let values = flat(&noise((300, 4), 0));
        let mut columns =
            Columns::new(values.chunks(4).map(|row| usize::from(row[0] * row[1] > 0.1)).collect(), 4);
        values.chunks(4).enumerate().for_each(|(row, values)| columns.set(row, values));
        let booster = boost(&columns, &columns, 1, 0).unwrap();
        let forest = Forest(vec![trees_of(&booster)]);
        assert!(forest.fits(4, 2) && !forest.fits(1, 2));
        for (row, log_odds) in values.chunks(4).zip(booster.predict(&columns.matrix(), false)) {
            assert!((f64::from(forest.probabilities(row)[1]) - 1.0 / (1.0 + (-log_odds).exp())).abs() < 1e-6);
        }
    }
}
