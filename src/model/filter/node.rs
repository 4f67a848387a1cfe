//! JSON that is taken apart only as far as it is looked at, each part once, and the count of that work.
use super::scalar::{Scalar, text};
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::cell::OnceCell;

const BYTES_IN_A_STEP: usize = 4;

/// Counts work in steps of about ten nanoseconds, so that whoever runs a filter can pause or stop it.
pub struct Meter<'a> {
    pub steps_left: usize,
    /// Called when they run out. It may wait before it gives more.
    pub refill: &'a mut dyn FnMut() -> Result<usize, Stopped>,
}

#[derive(Debug)]
pub struct Stopped;

impl Meter<'_> {
    /// Before one step that reads this many bytes.
    pub fn spend(&mut self, bytes: usize) -> Result<(), Stopped> {
        self.steps_left = match self.steps_left.checked_sub(1 + bytes / BYTES_IN_A_STEP) {
            Some(left) => left,
            None => (self.refill)()?,
        };
        Ok(())
    }
}

pub struct Node<'a> {
    json: &'a str,
    parts: OnceCell<Box<Parts<'a>>>,
}

pub enum Parts<'a> {
    Elements(Box<[Node<'a>]>),
    /// By name. Of two with one name, the later counts.
    Fields(Box<[Field<'a>]>),
    None,
}

pub type Field<'a> = (Cow<'a, str>, Node<'a>);

impl<'a> Node<'a> {
    /// For JSON that is known to be valid, with no white space around it.
    pub fn new(json: &'a str) -> Self {
        Self { json, parts: OnceCell::new() }
    }

    /// None if it is not JSON.
    pub fn checked(json: &'a str) -> Option<Self> {
        let json = json.trim_ascii();
        Some(Self { json, parts: Box::new(Parts::read(json).ok()?).into() })
    }

    pub fn object(fields: Vec<Field<'a>>) -> Self {
        Self { json: "{}", parts: Box::new(Parts::fields(fields)).into() }
    }

    pub fn parts(&self) -> &Parts<'a> {
        if !self.has_parts() {
            return &Parts::None;
        }
        self.parts.get_or_init(|| Parts::read(self.json).unwrap_or(Parts::None).into())
    }

    pub fn scalar(&self) -> Option<Scalar<'a>> {
        Scalar::read(self.json)
    }

    pub fn is_array(&self) -> bool {
        self.json.starts_with('[')
    }

    fn has_parts(&self) -> bool {
        self.json.starts_with(['[', '{'])
    }

    /// What [`Self::scalar`] reads.
    pub fn scalar_bytes(&self) -> usize {
        if self.has_parts() { 0 } else { self.json.len() }
    }

    /// What [`Self::parts`] has yet to read.
    pub fn unsplit_bytes(&self) -> usize {
        if self.has_parts() && self.parts.get().is_none() { self.json.len() } else { 0 }
    }
}

impl<'a> Parts<'a> {
    fn read(json: &'a str) -> serde_json::Result<Self> {
        if json.starts_with('[') {
            let elements: Vec<&RawValue> = serde_json::from_str(json)?;
            Ok(Self::Elements(elements.into_iter().map(|element| Node::new(element.get())).collect()))
        } else if json.starts_with('{') {
            let mut reader = serde_json::Deserializer::from_str(json);
            let fields = reader.deserialize_map(FieldReader)?;
            reader.end().map(|()| Self::fields(fields))
        } else {
            serde_json::from_str::<&RawValue>(json).map(|_| Self::None)
        }
    }

    fn fields(mut fields: Vec<Field<'a>>) -> Self {
        fields.reverse();
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        fields.dedup_by(|a, b| a.0 == b.0);
        Self::Fields(fields.into())
    }
}

struct FieldReader;

impl<'a> Visitor<'a> for FieldReader {
    type Value = Vec<Field<'a>>;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut fields = Vec::new();
        while let Some((name, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            fields.push((text(name.get()).unwrap_or_default(), Node::new(value.get())));
        }
        Ok(fields)
    }
}
