//! The sizes of a V-JEPA 2, from its `config.json`.

use std::path::Path;

use serde::Deserialize;

use crate::error::in_file;
use crate::{Error, Result, file};

/// The published ViT-g at 384 pixels has 24.
const MAX_GRID: usize = 32;

#[derive(Debug, Deserialize)]
pub(super) struct Config {
    pub hidden_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub patch_size: usize,
    pub tubelet_size: usize,
    pub crop_size: usize,
    pub layer_norm_eps: f32,
    mlp_ratio: f64,
    hidden_act: String,
}

impl Config {
    pub(super) fn open(path: &Path) -> Result<Self> {
        in_file(path, || {
            let text = file::read_text(path, "V-JEPA 2's configuration", 1 << 20)?;
            let settings: serde_json::Value = serde_json::from_str(&text).map_err(Error::damaged)?;
            if settings["model_type"] != "vjepa2" {
                let found = format!("that of the model_type {}", settings["model_type"]);
                return Err(Error::WrongKind { expected: "V-JEPA 2's configuration", found });
            }
            let config: Self = serde_json::from_value(settings).map_err(Error::damaged)?;
            if config.hidden_act != "gelu" {
                return Err(Error::Unsupported(format!(
                    "its hidden_act is {:?}, not \"gelu\"",
                    config.hidden_act
                )));
            }
            match config.can_be_built() {
                true => Ok(config),
                false => Err(Error::Unsupported(format!("{config:?} is not a network that can be built"))),
            }
        })
    }

    fn can_be_built(&self) -> bool {
        (1..=4096).contains(&self.hidden_size)
            && (1..=64).contains(&self.num_attention_heads)
            && self.hidden_size.is_multiple_of(self.num_attention_heads)
            && (1..=64).contains(&self.num_hidden_layers)
            && (1..=1 << 15).contains(&self.hidden_features())
            && [1, 2, 4].contains(&self.tubelet_size)
            && (1..=32).contains(&self.patch_size)
            && self.crop_size.is_multiple_of(self.patch_size)
            && (1..=MAX_GRID).contains(&(self.crop_size / self.patch_size))
            && self.layer_norm_eps.is_normal()
            && self.layer_norm_eps > 0.0
    }

    /// The width inside each perceptron.
    pub(super) fn hidden_features(&self) -> usize {
        (self.hidden_size as f64 * self.mlp_ratio) as usize
    }
}
