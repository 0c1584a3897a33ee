//! What a pickled `torch.nn.Module` says about itself, apart from its tensors.

use std::collections::BTreeMap;

/// A module's class, plain settings and children.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    /// The name of its class, such as `Conv2d`.
    pub class: String,
    /// Those of its attributes that are numbers, text or flat lists of them.
    pub attributes: BTreeMap<String, Attribute>,
    /// Its children, in order.
    pub children: Vec<(String, Module)>,
}

/// A setting of a [`Module`].
#[derive(Clone, Debug, PartialEq)]
pub enum Attribute {
    /// A number, a boolean, or a list of them.
    Numbers(Vec<f64>),
    /// A text, a list of texts, or a dictionary from 0, 1, 2 ... to texts.
    Texts(Vec<String>),
}

impl Module {
    /// The module at a dotted path below this one.
    pub fn child(&self, path: &str) -> Option<&Self> {
        path.split('.').try_fold(self, |module, name| {
            module.children.iter().find(|(key, _)| key == name).map(|(_, child)| child)
        })
    }

    /// The numbers of an attribute; none if it is absent or not numeric.
    pub fn numbers(&self, name: &str) -> &[f64] {
        if let Some(Attribute::Numbers(numbers)) = self.attributes.get(name) { numbers } else { &[] }
    }

    /// The texts of an attribute; none if it is absent or not text.
    pub fn texts(&self, name: &str) -> &[String] {
        if let Some(Attribute::Texts(texts)) = self.attributes.get(name) { texts } else { &[] }
    }

    /// An attribute that is a count, or the same count for every axis.
    pub fn size(&self, name: &str) -> Option<usize> {
        let (&first, rest) = self.numbers(name).split_first()?;
        (first >= 0.0 && first.fract() == 0.0 && rest.iter().all(|&other| other == first))
            .then_some(first as usize)
    }
}
