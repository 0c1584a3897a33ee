//! Finding the weights in a PyTorch pickle: a state dict, a module, or a checkpoint around either.

use candle_core::{Device, Shape, Tensor};

use super::container::{Container, Storage};
use super::pickle::{Id, Pickle, Value};
use super::{Attribute, Checkpoint, Module, Tensors};
use crate::error::check_limit;
use crate::{Error, Result};

const MAX_DEPTH: usize = 32;
const MAX_RANK: usize = 8;
/// Where training scripts keep the weights, the best first.
const WRAPPERS: [&str; 6] = ["ema", "model", "state_dict", "model_state_dict", "net", "weights"];

pub(super) fn extract(container: &Container) -> Result<Checkpoint> {
    let pickle = &container.pickle;
    let mut walk = Walk { container, tensors: Tensors::new(), spent: 0 };
    let candidates = WRAPPERS.iter().filter_map(|key| pickle.entry(pickle.root, key)).chain([pickle.root]);
    for id in candidates {
        let module = walk.module(id, "", 0)?;
        if module.is_none() {
            walk.tensors_in(id, "")?;
        }
        if !walk.tensors.is_empty() {
            return Ok(Checkpoint { tensors: walk.tensors, module, ..Checkpoint::default() });
        }
    }
    Err(Error::WrongKind {
        expected: "a model or its state dict",
        found: "a PyTorch file with neither".into(),
    })
}

struct Walk<'a> {
    container: &'a Container<'a>,
    tensors: Tensors,
    /// Bytes made and items visited. A file can refer to the same thing many times over.
    spent: usize,
}

impl Walk<'_> {
    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.spent = self.spent.saturating_add(bytes);
        check_limit(
            "the unpacked size in bytes",
            self.spent,
            self.container.file_len.saturating_mul(4).saturating_add(16 << 20),
        )
    }

    /// The items of a dictionary whose keys are text.
    fn entries(&mut self, id: Option<Id>) -> Result<Vec<(String, Id)>> {
        let pickle = &self.container.pickle;
        let Some(id) = id else { return Ok(Vec::new()) };
        self.spend(pickle.object(id).map_or(0, |object| 32 * object.items.len()))?;
        pickle
            .entries(id)
            .map(|(name, value)| self.spend(name.len()).map(|()| (name.to_owned(), value)))
            .collect()
    }

    /// Collects the tensors of a module and its children. `None` if `id` is not a module.
    fn module(&mut self, id: Id, prefix: &str, depth: usize) -> Result<Option<Module>> {
        check_limit("the depth of the modules", depth, MAX_DEPTH)?;
        let Some(object) = self.container.pickle.object(id) else { return Ok(None) };
        let state = self.entries(object.state)?;
        if !state.iter().any(|(name, _)| name == "_modules") {
            return Ok(None);
        }
        self.spend(object.class.len())?;
        let mut module = Module { class: object.class.to_owned(), ..Module::default() };
        for (name, value) in state {
            match name.as_str() {
                "_parameters" | "_buffers" => self.tensors_in(value, prefix)?,
                "_modules" => {
                    for (name, child) in self.entries(Some(value))? {
                        self.spend(prefix.len())?;
                        if let Some(child) = self.module(child, &format!("{prefix}{name}."), depth + 1)? {
                            module.children.push((name, child));
                        }
                    }
                }
                _ => module.attributes.extend(self.attribute(value)?.map(|attribute| (name, attribute))),
            }
        }
        Ok(Some(module))
    }

    fn attribute(&mut self, id: Id) -> Result<Option<Attribute>> {
        let pickle = &self.container.pickle;
        let items: Vec<Id> = match &pickle.values[id] {
            Value::List(items) => items.clone(),
            Value::Object(object) => {
                self.spend(object.items.len())?;
                let mut numbered: Vec<_> = object
                    .items
                    .iter()
                    .filter_map(|&(key, value)| Some((pickle.size(key)?, value)))
                    .collect();
                numbered.sort_unstable();
                numbered.into_iter().map(|(_, value)| value).collect()
            }
            _ => vec![id],
        };
        self.spend(items.iter().map(|&item| 24 + pickle.text(item).map_or(0, str::len)).sum())?;
        let number = |&item: &Id| match pickle.values[item] {
            Value::Int(value) => Some(value as f64),
            Value::Float(value) => Some(value),
            _ => None,
        };
        let numbers = items.iter().map(number).collect::<Option<_>>().map(Attribute::Numbers);
        let texts = || {
            items
                .iter()
                .map(|&item| pickle.text(item).map(str::to_owned))
                .collect::<Option<_>>()
                .map(Attribute::Texts)
        };
        Ok(numbers.or_else(texts).filter(|_| !items.is_empty()))
    }

    fn tensors_in(&mut self, dictionary: Id, prefix: &str) -> Result<()> {
        for (name, id) in self.entries(Some(dictionary))? {
            if let Some(view) = TensorView::read(&self.container.pickle, id) {
                self.spend(prefix.len())?;
                let name = format!("{prefix}{name}");
                let tensor = self.copy(&view, &name)?;
                self.tensors.extend(tensor.map(|tensor| (name, tensor)));
            }
        }
        Ok(())
    }

    /// `None` for a tensor of integers or of nothing.
    fn copy(&mut self, view: &TensorView, name: &str) -> Result<Option<Tensor>> {
        let (Some(dtype), false) = (view.storage.dtype, view.shape.contains(&0)) else { return Ok(None) };
        let size = view.storage.element_size;
        let count = view.shape.iter().fold(1, |count: usize, &len| count.saturating_mul(len));
        self.spend(count.saturating_mul(size).saturating_add(view.storage.key.len()))?;

        let axes = || view.shape.iter().zip(&view.strides);
        let last = axes()
            .fold(view.offset, |last, (len, &stride)| last.saturating_add((len - 1).saturating_mul(stride)));
        let bytes = self.container.storages.get(view.storage.key).filter(|bytes| last < bytes.len() / size);
        let bytes = bytes.ok_or_else(|| Error::Damaged(format!("{name:?} lies outside its storage")))?;
        let bytes = &bytes[view.offset * size..];
        if Shape::from_dims(&view.shape).is_contiguous(&view.strides) {
            return Ok(Some(Tensor::from_raw_buffer(
                &bytes[..count * size],
                dtype,
                &view.shape,
                &Device::Cpu,
            )?));
        }
        let gathered = (0..count).flat_map(|index| {
            let (_, at) =
                axes().rfold((index, 0), |(rest, at), (len, stride)| (rest / len, at + rest % len * stride));
            &bytes[at * size..][..size]
        });
        Ok(Some(Tensor::from_raw_buffer(
            &gathered.copied().collect::<Vec<_>>(),
            dtype,
            &view.shape,
            &Device::Cpu,
        )?))
    }
}

/// Where a tensor lies in its storage, in elements.
struct TensorView<'a> {
    storage: Storage<'a>,
    offset: usize,
    shape: Vec<usize>,
    strides: Vec<usize>,
}

impl<'a> TensorView<'a> {
    fn read(pickle: &Pickle<'a>, id: Id) -> Option<Self> {
        let arguments_of = |id, function: &str| {
            let call = pickle.object(id).filter(|call| call.class.starts_with(function))?;
            pickle.list(call.arguments?)
        };
        let id = arguments_of(id, "_rebuild_parameter")
            .and_then(|arguments| arguments.first().copied())
            .unwrap_or(id);
        let &[storage, offset, shape, strides, ..] = arguments_of(id, "_rebuild_tensor")? else {
            return None;
        };
        let sizes = |id| -> Option<Vec<usize>> {
            pickle
                .list(id)
                .filter(|axes| axes.len() <= MAX_RANK)?
                .iter()
                .map(|&axis| pickle.size(axis))
                .collect()
        };
        let view = Self {
            storage: Storage::read(pickle, storage)?,
            offset: pickle.size(offset)?,
            shape: sizes(shape)?,
            strides: sizes(strides)?,
        };
        (view.shape.len() == view.strides.len()).then_some(view)
    }
}
