//! A reader of pickles that builds a graph of plain data and calls nothing.
//!
//! Values live in one list and refer to each other by index, so sharing and cycles cost nothing,
//! and no depth of nesting recurses.

use std::collections::HashMap;

use crate::error::check_limit;
use crate::{Error, Result};

/// Counts every value, stack entry and memo entry. The largest YOLO has about 100,000.
const MAX_OPERATIONS: usize = 2_000_000;

pub(super) type Id = usize;

#[derive(Debug)]
pub(super) enum Value<'a> {
    /// `None`, and whatever no checkpoint needs, such as bytes and very long integers.
    Nothing,
    Int(i64),
    Float(f64),
    Text(&'a str),
    /// A list, tuple or set.
    List(Vec<Id>),
    /// A class or function, without its module.
    Name(&'a str),
    /// A dictionary, or the call of a class or function with whatever was then put in its result.
    Object(Object<'a>),
    /// A reference to something outside the pickle: in PyTorch's files, a storage.
    Persistent(Id),
}

#[derive(Debug, Default)]
pub(super) struct Object<'a> {
    pub class: &'a str,
    pub arguments: Option<Id>,
    pub state: Option<Id>,
    pub items: Vec<(Id, Id)>,
}

#[derive(Debug)]
pub(super) struct Pickle<'a> {
    pub values: Vec<Value<'a>>,
    pub root: Id,
}

impl<'a> Pickle<'a> {
    /// Reads one pickle from the front of `bytes`, and leaves the rest there.
    pub(super) fn read(bytes: &mut &'a [u8]) -> Result<Self> {
        let mut machine =
            Machine { bytes, values: Vec::new(), stack: Vec::new(), marks: Vec::new(), memo: HashMap::new() };
        let mut operations = 0;
        loop {
            operations += 1;
            check_limit("the number of pickled objects", operations, MAX_OPERATIONS)?;
            match machine.array()? {
                [b'.'] => return Ok(Self { root: machine.pop()?, values: machine.values }),
                [opcode] => machine.step(opcode)?,
            }
        }
    }

    pub(super) fn text(&self, id: Id) -> Option<&'a str> {
        if let Value::Text(text) = self.values[id] { Some(text) } else { None }
    }

    pub(super) fn size(&self, id: Id) -> Option<usize> {
        if let Value::Int(value) = self.values[id] { value.try_into().ok() } else { None }
    }

    pub(super) fn list(&self, id: Id) -> Option<&[Id]> {
        if let Value::List(items) = &self.values[id] { Some(items) } else { None }
    }

    pub(super) fn object(&self, id: Id) -> Option<&Object<'a>> {
        if let Value::Object(object) = &self.values[id] { Some(object) } else { None }
    }

    /// The items of a dictionary whose keys are text.
    pub(super) fn entries(&self, id: Id) -> impl Iterator<Item = (&'a str, Id)> {
        let items = self.object(id).map_or(&[][..], |object| &object.items);
        items.iter().filter_map(|&(key, value)| Some((self.text(key)?, value)))
    }

    pub(super) fn entry(&self, id: Id, key: &str) -> Option<Id> {
        self.entries(id).find(|&(name, _)| name == key).map(|(_, value)| value)
    }
}

struct Machine<'a, 'b> {
    bytes: &'b mut &'a [u8],
    values: Vec<Value<'a>>,
    stack: Vec<Id>,
    marks: Vec<usize>,
    memo: HashMap<usize, Id>,
}

impl<'a> Machine<'a, '_> {
    /// Follows one instruction. The comments give the names of Python's `pickletools`.
    fn step(&mut self, opcode: u8) -> Result<()> {
        let value = match opcode {
            b'N' => Value::Nothing,
            0x88 => Value::Int(1),                                        // NEWTRUE
            0x89 => Value::Int(0),                                        // NEWFALSE
            b'K' => Value::Int(self.unsigned::<1>()? as i64),             // BININT1
            b'M' => Value::Int(self.unsigned::<2>()? as i64),             // BININT2
            b'J' => Value::Int(i32::from_le_bytes(self.array()?).into()), // BININT
            0x8a => long(self.counted::<1>()?),                           // LONG1
            0x8b => long(self.counted::<4>()?),                           // LONG4
            b'G' => Value::Float(f64::from_be_bytes(self.array()?)),      // BINFLOAT
            b'U' | b'C' | 0x8c => text(self.counted::<1>()?),             // SHORT_BIN{STRING,BYTES,UNICODE}
            b'T' | b'B' | b'X' => text(self.counted::<4>()?),             // BIN{STRING,BYTES,UNICODE}
            0x8d | 0x8e | 0x96 => text(self.counted::<8>()?),             // BIN{UNICODE,BYTES}8, BYTEARRAY8
            b']' | b')' | 0x8f => Value::List(Vec::new()),                // EMPTY_{LIST,TUPLE,SET}
            b'l' | b't' | 0x91 => Value::List(self.pop_marked()?),        // LIST, TUPLE, FROZENSET
            0x85..=0x87 => Value::List(self.pop_last((opcode - 0x84).into())?), // TUPLE1 to TUPLE3
            b'}' => Value::Object(Object::default()),                     // EMPTY_DICT
            b'Q' => Value::Persistent(self.pop()?),                       // BINPERSID
            b'c' => self.global()?,
            0x93 => self.stack_global()?,
            b'R' | 0x81 => self.call(2)?, // REDUCE, NEWOBJ
            0x92 => self.call(3)?,        // NEWOBJ_EX
            _ => return self.rearrange(opcode),
        };
        self.stack.push(self.values.len());
        self.values.push(value);
        Ok(())
    }

    /// Follows an instruction that makes no new value.
    fn rearrange(&mut self, opcode: u8) -> Result<()> {
        match opcode {
            0x80 => self.take(1).map(drop),                                        // PROTO
            0x95 => self.take(8).map(drop),                                        // FRAME
            b'0' => self.pop().map(drop),                                          // POP
            b'1' => self.pop_marked().map(drop),                                   // POP_MARK
            b'q' => self.unsigned::<1>().and_then(|key| self.remember(key)),       // BINPUT
            b'r' => self.unsigned::<4>().and_then(|key| self.remember(key)),       // LONG_BINPUT
            0x94 => self.remember(self.memo.len()),                                // MEMOIZE
            b'h' => self.unsigned::<1>().and_then(|key| self.recall(key)),         // BINGET
            b'j' => self.unsigned::<4>().and_then(|key| self.recall(key)),         // LONG_BINGET
            b'a' => self.pop_last(1).and_then(|items| self.append(items)),         // APPEND
            b'e' | 0x90 => self.pop_marked().and_then(|items| self.append(items)), // APPENDS, ADDITEMS
            b's' => self.pop_last(2).and_then(|items| self.set_items(&items)),     // SETITEM
            b'u' => self.pop_marked().and_then(|items| self.set_items(&items)),    // SETITEMS
            b'b' => self.build(),
            b'(' => {
                self.marks.push(self.stack.len());
                Ok(())
            }
            _ => Err(Error::Damaged(format!("its pickle has the unknown instruction {opcode:#04x}"))),
        }
    }

    fn global(&mut self) -> Result<Value<'a>> {
        let (_module, name) = (self.line()?, self.line()?);
        Ok(Value::Name(str::from_utf8(name).unwrap_or_default()))
    }

    fn stack_global(&mut self) -> Result<Value<'a>> {
        let name = self.pop_last(2)?[1];
        Ok(if let Value::Text(name) = self.values[name] { Value::Name(name) } else { Value::Nothing })
    }

    fn call(&mut self, operands: usize) -> Result<Value<'a>> {
        let operands = self.pop_last(operands)?;
        let class = if let Value::Name(name) = self.values[operands[0]] { name } else { "" };
        Ok(Value::Object(Object { class, arguments: Some(operands[1]), ..Object::default() }))
    }

    fn build(&mut self) -> Result<()> {
        let state = self.pop()?;
        if let Value::Object(object) = self.top()? {
            object.state = Some(state);
        }
        Ok(())
    }

    fn append(&mut self, items: Vec<Id>) -> Result<()> {
        if let Value::List(list) = self.top()? {
            list.extend(items);
        }
        Ok(())
    }

    fn set_items(&mut self, pairs: &[Id]) -> Result<()> {
        if let Value::Object(object) = self.top()? {
            object.items.extend(pairs.chunks_exact(2).map(|pair| (pair[0], pair[1])));
        }
        Ok(())
    }

    fn remember(&mut self, key: usize) -> Result<()> {
        self.memo.insert(key, *self.stack.last().ok_or_else(underflow)?);
        Ok(())
    }

    fn recall(&mut self, key: usize) -> Result<()> {
        self.stack.push(*self.memo.get(&key).ok_or_else(underflow)?);
        Ok(())
    }

    fn top(&mut self) -> Result<&mut Value<'a>> {
        Ok(&mut self.values[*self.stack.last().ok_or_else(underflow)?])
    }

    fn pop(&mut self) -> Result<Id> {
        self.stack.pop().ok_or_else(underflow)
    }

    fn pop_last(&mut self, count: usize) -> Result<Vec<Id>> {
        let start = self.stack.len().checked_sub(count).ok_or_else(underflow)?;
        Ok(self.stack.split_off(start))
    }

    fn pop_marked(&mut self) -> Result<Vec<Id>> {
        let mark = self.marks.pop().filter(|&mark| mark <= self.stack.len()).ok_or_else(underflow)?;
        Ok(self.stack.split_off(mark))
    }

    fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.bytes.split_off(..count).ok_or_else(|| Error::Truncated("it ends inside its pickle".into()))
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let bytes = self.take(N)?;
        Ok(std::array::from_fn(|index| bytes[index]))
    }

    fn unsigned<const N: usize>(&mut self) -> Result<usize> {
        let value = self.take(N)?.iter().rfold(0, |value: u64, &byte| value << 8 | u64::from(byte));
        Ok(value.try_into().unwrap_or(usize::MAX))
    }

    /// Bytes that follow their own count, itself `N` bytes long.
    fn counted<const N: usize>(&mut self) -> Result<&'a [u8]> {
        let count = self.unsigned::<N>()?;
        self.take(count)
    }

    fn line(&mut self) -> Result<&'a [u8]> {
        let len = self.bytes.iter().position(|&byte| byte == b'\n').unwrap_or(self.bytes.len());
        Ok(&self.take(len + 1)?[..len])
    }
}

fn underflow() -> Error {
    Error::damaged("its pickle uses a value that it never made")
}

fn text(bytes: &[u8]) -> Value<'_> {
    str::from_utf8(bytes).map_or(Value::Nothing, Value::Text)
}

fn long(bytes: &[u8]) -> Value<'static> {
    let sign = if bytes.last().is_some_and(|&byte| byte >= 0x80) { -1 } else { 0 };
    match bytes.len() {
        ..=8 => Value::Int(bytes.iter().rfold(sign, |value, &byte| value << 8 | i64::from(byte))),
        _ => Value::Nothing,
    }
}
