//! Handing a network its tensors, and reporting at once everything that does not fit.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use candle_core::{DType, Device, Shape, Tensor, Var};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::checkpoint::{LazyCheckpoint, Tensors, step_name};
use crate::error::Mismatch;
use crate::kernels::{Precision, scale_rows};
use crate::opaque::opaque_debug;
use crate::{Error, Result};

/// The tensors that training changes, by name.
pub type Variables = BTreeMap<String, Var>;

/// How a tensor starts when it is not loaded.
#[derive(Clone, Copy, Debug)]
pub enum Init {
    /// The same value everywhere.
    Constant(f32),
    /// Evenly spread between this and its negative.
    Uniform(f32),
}

/// The source of one network's tensors.
///
/// Build the network from [`Loader::root`], then call [`Loader::finish`].
pub struct Loader<'a> {
    stored: &'a Tensors,
    /// Where the rest are, each read when it is asked for and then let go.
    file: Option<&'a LazyCheckpoint>,
    device: Device,
    precision: Precision,
    /// Makes whatever is not stored.
    rng: Option<RefCell<ChaCha8Rng>>,
    allows_unused: bool,
    /// Tensors whose names start with one of these are variables.
    trainable: Vec<String>,
    used: RefCell<Tensors>,
    variables: RefCell<Variables>,
    parameters: Cell<usize>,
    folded: Cell<usize>,
    mismatch: RefCell<Mismatch>,
}

opaque_debug!(Loader<'_>, device, precision);

impl<'a> Loader<'a> {
    /// A loader for inference, which needs every tensor to be stored.
    pub fn new(stored: &'a Tensors, device: &Device) -> Self {
        Self {
            stored,
            file: None,
            device: device.clone(),
            precision: Precision::F32,
            rng: None,
            allows_unused: false,
            trainable: Vec::new(),
            used: RefCell::default(),
            variables: RefCell::default(),
            parameters: Cell::new(0),
            folded: Cell::new(0),
            mismatch: RefCell::default(),
        }
    }

    /// A loader that holds only one of a file's tensors at a time.
    pub(crate) fn reading(file: &'a LazyCheckpoint, device: &Device) -> Self {
        static NONE: Tensors = Tensors::new();
        Self { file: Some(file), ..Self::new(&NONE, device) }
    }

    /// Has the network's convolutions worked out in this precision.
    #[must_use]
    pub fn with_precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// Ignores what is stored but not needed.
    #[must_use]
    pub fn allowing_unused(self) -> Self {
        Self { allows_unused: true, ..self }
    }

    /// Starts what is not stored from random values, and ignores what is stored but not needed.
    #[must_use]
    pub fn or_random(self, seed: u64) -> Self {
        Self { rng: Some(ChaCha8Rng::seed_from_u64(seed).into()), ..self.allowing_unused() }
    }

    /// Makes variables of the tensors whose names start with `prefix`.
    #[must_use]
    pub fn training(mut self, prefix: &str) -> Self {
        self.trainable.push(prefix.to_owned());
        self
    }

    /// The top of the tree of names.
    pub fn root(&self) -> Params<'_> {
        Params { loader: self, prefix: String::new() }
    }

    /// How many learnt values were asked for.
    pub fn parameters(&self) -> usize {
        self.parameters.get().saturating_sub(self.folded.get())
    }

    /// The variables that were made.
    pub fn variables(&self) -> Variables {
        self.variables.borrow().clone()
    }

    /// Builds a network with `load`, and checks that the tensors fitted it.
    pub fn build<T>(self, load: impl FnOnce(&Params) -> Result<T>) -> Result<T> {
        let network = load(&self.root())?;
        self.finish()?;
        Ok(network)
    }

    /// The tensors that the network took, or every way in which they did not fit it.
    pub fn finish(self) -> Result<Tensors> {
        let (used, mut mismatch) = (self.used.into_inner(), self.mismatch.into_inner());
        if !self.allows_unused {
            mismatch.unused = self.stored.keys().filter(|name| !used.contains_key(*name)).cloned().collect();
        }
        if mismatch == Mismatch::default() { Ok(used) } else { Err(Error::Mismatch(mismatch)) }
    }

    /// `None`, with the fault noted, if the tensor cannot be had.
    fn fetch(&self, name: &str, shape: &Shape, init: Init) -> Result<Option<Tensor>> {
        let mut mismatch = self.mismatch.borrow_mut();
        let stored = self.file.map_or_else(|| Ok(self.stored.get(name).cloned()), |file| file.read(name))?;
        let tensor = match (stored, &self.rng) {
            (Some(stored), _) => stored,
            (None, Some(rng)) => random(shape, init, &mut rng.borrow_mut())?,
            (None, None) => {
                mismatch.missing.push(name.to_owned());
                return Ok(None);
            }
        };
        self.used.borrow_mut().extend(self.file.is_none().then(|| (name.to_owned(), tensor.clone())));
        if tensor.shape() != shape {
            mismatch.misshapen.push((name.to_owned(), tensor.dims().to_vec(), shape.dims().to_vec()));
            return Ok(None);
        }
        let tensor = if tensor.dtype() == DType::U8 {
            let (name, rows) = (step_name(name), shape.dims().first().copied().unwrap_or(1));
            let Some(steps) = self.stored.get(&name).filter(|steps| steps.dims() == [rows]) else {
                mismatch.missing.push(name);
                return Ok(None);
            };
            self.used.borrow_mut().insert(name, steps.clone());
            scale_rows(&(tensor.to_dtype(DType::F32)? - 128.0)?, &steps.to_dtype(DType::F32)?)?
        } else {
            tensor.to_dtype(DType::F32)?
        };
        if !tensor.flatten_all()?.to_vec1::<f32>()?.iter().all(|value| value.is_finite()) {
            mismatch.not_finite.push(name.to_owned());
        }
        Ok(Some(tensor.to_device(&self.device)?))
    }
}

fn random(shape: &Shape, init: Init, rng: &mut ChaCha8Rng) -> Result<Tensor> {
    let values = match init {
        Init::Constant(value) => vec![value; shape.elem_count()],
        Init::Uniform(bound) => {
            (0..shape.elem_count()).map(|_| bound * rng.random_range(-1f32..1.0)).collect()
        }
    };
    Ok(Tensor::from_vec(values, shape, &Device::Cpu)?)
}

/// A place in the tree of a network's tensor names, like Candle's `VarBuilder`.
#[derive(Clone)]
pub struct Params<'a> {
    loader: &'a Loader<'a>,
    prefix: String,
}

opaque_debug!(Params<'_>, prefix);

impl Params<'_> {
    /// The place one step down.
    #[must_use]
    pub fn at(&self, name: impl std::fmt::Display) -> Self {
        Self { loader: self.loader, prefix: format!("{}{name}.", self.prefix) }
    }

    /// Whether a tensor of this name is stored.
    pub fn has(&self, name: &str) -> bool {
        self.loader.stored.contains_key(&format!("{}{name}", self.prefix))
    }

    /// The length of the first axis of a stored tensor.
    pub(crate) fn stored_rows(&self, name: &str) -> Option<usize> {
        self.loader.stored.get(&format!("{}{name}", self.prefix))?.dims().first().copied()
    }

    /// A learnt tensor. One that does not fit is noted for [`Loader::finish`], and stands as a
    /// single zero meanwhile, so that a file cannot make us allocate a size that it only claims.
    pub fn get(&self, name: &str, shape: impl Into<Shape>, init: Init) -> Result<Tensor> {
        let tensor = self.buffer(name, shape, init)?;
        self.loader.parameters.update(|count| count + tensor.elem_count());
        Ok(tensor)
    }

    /// Like [`Params::get`] for a tensor that gradients do not change, such as a running mean.
    pub fn buffer(&self, name: &str, shape: impl Into<Shape>, init: Init) -> Result<Tensor> {
        let name = format!("{}{name}", self.prefix);
        let Some(tensor) = self.loader.fetch(&name, &shape.into(), init)? else {
            return Ok(Tensor::zeros((), DType::F32, &self.loader.device)?);
        };
        if !self.is_trainable() {
            return Ok(tensor);
        }
        let variable = Var::from_tensor(&tensor)?;
        self.loader.variables.borrow_mut().insert(name, variable.clone());
        Ok(variable.into_inner())
    }

    /// Lets the tensors whose names start like this be stored without being needed.
    pub fn skip(&self, start: &str) {
        let start = format!("{}{start}", self.prefix);
        let below = self.loader.stored.iter().filter(|(name, _)| name.starts_with(&start));
        self.loader.used.borrow_mut().extend(below.map(|(name, tensor)| (name.clone(), tensor.clone())));
    }

    /// Takes values that were folded into others out of [`Loader::parameters`].
    pub fn discount(&self, folded: usize) {
        self.loader.folded.update(|count| count + folded);
    }

    /// Whether every tensor so far was there in its right shape.
    pub fn all_fit(&self) -> bool {
        let mismatch = self.loader.mismatch.borrow();
        mismatch.missing.is_empty() && mismatch.misshapen.is_empty()
    }

    /// Where the tensors are put.
    pub fn device(&self) -> &Device {
        &self.loader.device
    }

    /// What convolutions are worked out in.
    pub fn precision(&self) -> Precision {
        self.loader.precision
    }

    /// Whether tensors from here are variables.
    pub fn is_trainable(&self) -> bool {
        self.loader.trainable.iter().any(|prefix| self.prefix.starts_with(prefix))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::testing::noise;

    #[test]
    fn bytes_stand_for_steps_from_128() {
        let bytes = Tensor::new(&[[128u8, 255], [1, 130]], &Device::Cpu).unwrap();
        let steps = Tensor::new(&[0.5f32, 2.0], &Device::Cpu).unwrap();
        let mut stored = Tensors::from([("w".to_owned(), bytes), ("w.step".to_owned(), steps)]);
        let load = |stored: &Tensors| {
            Loader::new(stored, &Device::Cpu).build(|params| params.get("w", (2, 2), Init::Constant(0.0)))
        };
        assert_eq!(load(&stored).unwrap().to_vec2::<f32>().unwrap(), [[0.0, 63.5], [-254.0, 4.0]]);
        stored.remove("w.step");
        assert!(load(&stored).unwrap_err().to_string().contains("1 missing (w.step)"));
    }

    #[test]
    fn every_fault_is_reported_together() {
        let nan = Tensor::new(&[f32::NAN], &Device::Cpu).unwrap();
        let stored = [("a.wide", noise(3, 0)), ("a.spare", noise(1, 0)), ("a.nan", nan)];
        let stored = stored.into_iter().map(|(name, tensor)| (name.to_owned(), tensor)).collect();
        let loader = Loader::new(&stored, &Device::Cpu);
        for (name, len) in [("wide", 2), ("absent", usize::MAX), ("nan", 1)] {
            loader.root().at("a").get(name, len, Init::Constant(0.0)).unwrap();
        }
        assert_eq!(
            loader.finish().unwrap_err().to_string(),
            "the tensors do not fit the network: 1 missing (a.absent); 1 unused (a.spare); \
             1 misshapen (a.wide is [3], not [2]); 1 not finite (a.nan)"
        );
    }
}
