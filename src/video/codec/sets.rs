//! The parameter sets that a parser of H.264 or HEVC has met.

use std::collections::HashMap;

use super::CodedPicture;
use crate::{Error, Result};

pub(super) struct ParameterSets<S, P> {
    pub sequences: HashMap<u8, S>,
    /// Each with the unit that it came in.
    pub pictures: HashMap<u8, (Vec<u8>, P)>,
    /// Why one since the last picture could not be used.
    refusal: Option<Error>,
}

impl<S, P> Default for ParameterSets<S, P> {
    fn default() -> Self {
        Self { sequences: HashMap::new(), pictures: HashMap::new(), refusal: None }
    }
}

impl<S, P> ParameterSets<S, P> {
    pub(super) fn note(&mut self, outcome: Result<()>) {
        self.refusal = self.refusal.take().or(outcome.err());
    }

    /// A packet's picture, if it had one. A set that could not be read matters only to a picture that
    /// has no other.
    pub(super) fn judge(&mut self, picture: CodedPicture) -> Result<Option<CodedPicture>> {
        if picture.bytes.is_empty() {
            return Ok(None);
        }
        match self.refusal.take() {
            Some(refusal) if picture.order.is_none() || matches!(refusal, Error::Unsupported(_)) => {
                Err(refusal)
            }
            _ => Ok(Some(picture)),
        }
    }
}
