//! SigLIP's text tower, which only a user's own sentences need.

use std::path::Path;

use candle_core::{DType, Device, Module, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::siglip::{Config, TextModel};
use tokenizers::Tokenizer;

use super::files::{TOKENIZER, WEIGHTS};
use crate::checkpoint::LazyCheckpoint;
use crate::error::{check_limit, in_file};
use crate::networks::unit;
use crate::{Error, Result};

/// It was trained with every sentence padded to this, by the token that ends one.
const TOKENS: usize = 64;
const END: u32 = 1;

/// Each sentence's embedding, with a length of 1. The tower is in memory only meanwhile.
pub(super) fn embed(folder: &Path, sentences: &[&str]) -> Result<Vec<Vec<f32>>> {
    let tokenizer = Tokenizer::from_file(TOKENIZER.in_folder(folder)?).map_err(Error::damaged)?;
    let path = folder.join(WEIGHTS.name);
    let tensors = in_file(&path, || LazyCheckpoint::open(&path)?.read_all("text_model."))?;
    let weights = VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu);
    let tower = TextModel::new(&Config::base_patch16_224().text_config, weights.pp("text_model"))?;
    let embed_one = |sentence: &&str| {
        let mut tokens = tokenizer.encode(*sentence, true).map_err(Error::damaged)?.get_ids().to_vec();
        check_limit("the number of tokens in a sentence", tokens.len(), TOKENS)?;
        tokens.resize(TOKENS, END);
        let embedding = tower.forward(&Tensor::from_vec(tokens, (1, TOKENS), &Device::Cpu)?)?;
        Ok(unit(&embedding.flatten_all()?.to_vec1()?))
    };
    sentences.iter().map(embed_one).collect()
}
