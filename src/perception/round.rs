//! How a cue asks its network. All that is asked in one round is answered together, so a GPU is waited for once.

use std::borrow::Borrow;

use super::scene::Scene;
use crate::compute::batches::{Map, Pass};
use crate::frame::Picture;
use crate::networks::OnCrops;
use crate::{Model, Result};

/// One step of a tick, for every camera at once.
pub(super) type Measure = for<'a> fn(&mut Round<'a>, &mut [Scene<'a>]) -> Result<()>;

/// Takes the maps of its own crops, and reads them into the scenes.
type Reader<'a> = Box<dyn FnOnce(&mut [Scene<'a>], &mut dyn Iterator<Item = Vec<Map>>) + 'a>;

pub(super) struct Round<'a> {
    pub model: &'a Model,
    passes: Vec<Pass<'a>>,
    readers: Vec<Reader<'a>>,
}

impl<'a> Round<'a> {
    pub(super) fn new(model: &'a Model) -> Self {
        Self { model, passes: Vec::new(), readers: Vec::new() }
    }

    /// Asks one of the model's networks about the `crops` of every scene. When the round is answered, each scene
    /// that wanted any will `read` its own.
    pub(super) fn ask<N: OnCrops, C: IntoIterator<Item = N::Crop>>(
        &mut self,
        network: &'a N,
        scenes: &[Scene<'a>],
        crops: impl Fn(&Scene<'a>) -> C,
        read: impl FnMut(&mut Scene<'a>, Vec<N::Found>) + 'a,
    ) {
        let own =
            |scene: &Scene<'a>| Vec::from_iter(crops(scene).into_iter().map(|crop| (scene.picture, crop)));
        self.ask_of_pictures(network, scenes.iter().map(own).collect(), read);
    }

    /// The same for crops of any pictures, which are `wanted` by each scene in turn.
    pub(super) fn ask_of_pictures<N: OnCrops, P: Borrow<Picture> + Clone + Sync + 'a>(
        &mut self,
        network: &'a N,
        wanted: Vec<Vec<(P, N::Crop)>>,
        mut read: impl FnMut(&mut Scene<'a>, Vec<N::Found>) + 'a,
    ) {
        if wanted.iter().all(Vec::is_empty) {
            return;
        }
        self.passes.push(network.pass(&wanted.concat()));
        self.readers.push(Box::new(move |scenes, maps| {
            for (scene, crops) in scenes.iter_mut().zip(wanted).filter(|(_, crops)| !crops.is_empty()) {
                let found = crops
                    .iter()
                    .zip(&mut *maps)
                    .map(|((picture, crop), maps)| network.decode(picture.borrow(), crop, &maps));
                read(scene, found.collect());
            }
        }));
    }

    /// Runs all that has been asked, and reads it in the order of asking.
    pub(super) fn answer(&mut self, scenes: &mut [Scene<'a>]) -> Result<()> {
        let mut maps = self.model.batcher().run(&std::mem::take(&mut self.passes))?.into_iter();
        self.readers.drain(..).for_each(|read| read(scenes, &mut maps));
        Ok(())
    }
}
