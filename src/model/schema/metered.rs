//! Data as the validator sees it. Each look at it is counted, which is how a check is paused or ended.
use super::patterns::PatternCost;
use crate::model::filter::Meter;
use jsonschema::JsonType;
use jsonschema::json::{Array, Json, JsonText, JsonTextNode, Node, NodeIdentity, Object};
use serde_json::{Number, Value};
use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// Work is counted in bytes read, as a [`Meter`] takes it. This is about a second's.
const MOST_WORK: usize = 400 << 20;
const LOOK: usize = 8;
/// The validator keeps each error that it makes, so this bounds their memory.
const ERROR: usize = 32 << 10;
/// A pattern that is in this many states at once counts as reading its text once more.
const STATES_IN_A_READ: usize = 64;

pub enum Halt {
    Stopped,
    TooDeep,
    TooLong,
    TextLongerThan(usize),
}

pub struct Gauge<'a, 'b> {
    meter: RefCell<&'a mut Meter<'b>>,
    work_left: Cell<usize>,
    stack_top: usize,
    stack_room: usize,
    patterns: PatternCost,
}

fn place_on_the_stack() -> usize {
    std::ptr::from_ref(&std::hint::black_box(0u8)).addr()
}

impl<'a, 'b> Gauge<'a, 'b> {
    pub fn new(meter: &'a mut Meter<'b>, stack_room: usize, patterns: PatternCost) -> Self {
        let stack_top = place_on_the_stack();
        Self { meter: meter.into(), work_left: MOST_WORK.into(), stack_top, stack_room, patterns }
    }

    /// The validator cannot be told to stop, so a halt unwinds through it.
    pub fn watch<'d, T>(
        &'d self,
        root: JsonTextNode<'d>,
        check: impl FnOnce(Data<'d>) -> T,
    ) -> Result<T, Halt> {
        catch_unwind(AssertUnwindSafe(|| check(Seen { it: root, gauge: Some(self) })))
            .map_err(|cause| cause.downcast().map_or(Halt::TooLong, |halt| *halt))
    }
}

trait Spend {
    fn spend(&self, work: usize);
    /// A pattern cannot be paused, so each text is charged beforehand for the costliest.
    fn spend_on_text(&self, bytes: usize);
}

impl Spend for Gauge<'_, '_> {
    fn spend(&self, work: usize) {
        let halt = match self.work_left.get().checked_sub(LOOK + work) {
            None => Halt::TooLong,
            Some(_) if self.stack_top.abs_diff(place_on_the_stack()) > self.stack_room => Halt::TooDeep,
            Some(_) if self.meter.borrow_mut().spend(LOOK + work).is_err() => Halt::Stopped,
            Some(left) => return self.work_left.set(left),
        };
        resume_unwind(Box::new(halt))
    }

    fn spend_on_text(&self, bytes: usize) {
        if let Some(most) = self.patterns.longest_text.filter(|most| bytes > *most) {
            resume_unwind(Box::new(Halt::TextLongerThan(most)))
        }
        self.spend(bytes * (1 + self.patterns.states / STATES_IN_A_READ));
    }
}

/// A part of the data, or a walk over one.
#[derive(Clone, Copy)]
pub struct Seen<'a, T> {
    it: T,
    gauge: Option<&'a dyn Spend>,
}

type Data<'a> = Seen<'a, JsonTextNode<'a>>;
type TextObject<'a> = <JsonTextNode<'a> as Node<'a, JsonText>>::Object;
type TextArray<'a> = <JsonTextNode<'a> as Node<'a, JsonText>>::Array;

impl<'a, T> Seen<'a, T> {
    fn look(&self, work: usize) -> &T {
        self.gauge.inspect(|gauge| gauge.spend(work));
        &self.it
    }

    fn read(&self, text: &str) {
        self.gauge.inspect(|gauge| gauge.spend_on_text(text.len()));
    }

    fn with<U>(&self, it: U) -> Seen<'a, U> {
        Seen { it, gauge: self.gauge }
    }
}

impl<'a> Data<'a> {
    /// For whatever tries no pattern on it.
    fn text(&self) -> Option<Cow<'a, str>> {
        let text = self.it.as_string();
        self.look(text.as_deref().map_or(0, str::len));
        text
    }
}

pub struct Metered;

impl Json for Metered {
    type Node<'a> = Data<'a>;
    type PreparedKey = <JsonText as Json>::PreparedKey;
    type StringBuffer = <JsonText as Json>::StringBuffer;
    const KEYS_PER_LOOKUP: usize = JsonText::KEYS_PER_LOOKUP;
    const MEMBERS_PER_PROPERTY: usize = JsonText::MEMBERS_PER_PROPERTY;
    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> Self::PreparedKey {
        JsonText::prepare_key(key)
    }

    fn with_string_node<T>(buffer: &mut Self::StringBuffer, text: &str, f: impl FnOnce(Data<'_>) -> T) -> T {
        JsonText::with_string_node(buffer, text, |it| f(Seen { it, gauge: None }))
    }
}

impl<'a> Node<'a, Metered> for Data<'a> {
    type Object = Seen<'a, TextObject<'a>>;
    type Array = Seen<'a, TextArray<'a>>;
    type Number = Number;

    fn as_object(&self) -> Option<Self::Object> {
        self.look(0).as_object().map(|object| self.with(object))
    }

    fn as_array(&self) -> Option<Self::Array> {
        self.look(0).as_array().map(|array| self.with(array))
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        let text = self.it.as_string();
        self.read(text.as_deref().unwrap_or_default());
        text
    }

    fn string_length(&self) -> Option<u64> {
        self.text().map(|text| text.chars().count() as u64)
    }

    fn as_number(&self) -> Option<Number> {
        self.look(0).as_number()
    }

    fn as_boolean(&self) -> Option<bool> {
        self.look(0).as_boolean()
    }

    fn is_null(&self) -> bool {
        self.look(0).is_null()
    }

    fn json_type(&self) -> JsonType {
        self.look(0).json_type()
    }

    fn equals_value(&self, expected: &Value) -> bool {
        match expected {
            Value::Array(items) => self.as_array().is_some_and(|array| {
                array.len() == items.len()
                    && array.elements().zip(items).all(|(it, item)| it.equals_value(item))
            }),
            Value::Object(members) => self.as_object().is_some_and(|object| {
                let is_equal =
                    |(name, it): (Cow<str>, Data)| members.get(&*name).is_some_and(|to| it.equals_value(to));
                object.len() == members.len() && object.members().all(is_equal)
            }),
            _ => self.look(expected.as_str().map_or(0, str::len)).equals_value(expected),
        }
    }

    /// Only errors ask for it, and they are to hold none of the data.
    fn to_value(&self) -> Cow<'a, Value> {
        self.look(ERROR);
        Cow::Owned(Value::Null)
    }

    fn identity(&self) -> Option<NodeIdentity> {
        self.look(0).identity()
    }
}

impl<'a> Object<'a, Metered> for Seen<'a, TextObject<'a>> {
    type Node = Data<'a>;
    type MemberName = Cow<'a, str>;
    type MembersIter = Members<'a>;

    fn len(&self) -> usize {
        self.it.len()
    }

    fn get(&self, key: &String) -> Option<Data<'a>> {
        self.look(self.len()).get(key).map(|member| self.with(member))
    }

    fn members(&self) -> Members<'a> {
        Members(self.with(self.it.members()))
    }

    fn try_for_each_name_node<B>(
        &self,
        buffer: &mut <Metered as Json>::StringBuffer,
        mut f: impl FnMut(Data<'_>) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        self.members()
            .try_for_each(|(name, _)| JsonText::with_string_node(buffer, &name, |it| f(self.with(it))))
    }
}

pub struct Members<'a>(Seen<'a, <TextObject<'a> as Object<'a, JsonText>>::MembersIter>);

impl<'a> Iterator for Members<'a> {
    type Item = (Cow<'a, str>, Data<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let (name, member) = self.0.it.next()?;
        self.0.read(&name);
        Some((name, self.0.with(member)))
    }
}

impl<'a> Array<'a, Metered> for Seen<'a, TextArray<'a>> {
    type Node = Data<'a>;
    type ElementsIter = Elements<'a>;

    fn len(&self) -> usize {
        self.it.len()
    }

    fn elements(&self) -> Elements<'a> {
        Elements(self.with(self.it.elements()))
    }

    /// The validator's own takes quadratic time over long numbers that differ little.
    fn is_unique(&self) -> bool {
        let mut seen = HashSet::new();
        self.elements().all(|element| {
            let mut spelling = String::new();
            spell(element, &mut spelling);
            element.look(4 * LOOK);
            seen.insert(spelling)
        })
    }
}

pub struct Elements<'a>(Seen<'a, <TextArray<'a> as Array<'a, JsonText>>::ElementsIter>);

impl<'a> Iterator for Elements<'a> {
    type Item = Data<'a>;

    fn next(&mut self) -> Option<Data<'a>> {
        self.0.look(0);
        self.0.it.next().map(|element| self.0.with(element))
    }
}

/// Equal values are spelled alike, and no others.
fn spell(data: Data, out: &mut String) {
    let _ = if let Some(text) = data.text() {
        write!(out, "\"{}:{text}", text.len())
    } else if let Some(number) = data.as_number() {
        match number.as_f64().filter(|_| number.is_f64()) {
            Some(float) if float.fract() == 0.0 && float.abs() < 1e30 => write!(out, "#{}", float as i128),
            _ => write!(out, "#{number}"),
        }
    } else if let Some(array) = data.as_array() {
        out.push('[');
        array.elements().for_each(|element| spell(element, out));
        out.write_char(']')
    } else if let Some(object) = data.as_object() {
        out.push('{');
        for (name, member) in BTreeMap::from_iter(object.members()) {
            let _ = write!(out, "\"{}:{name}", name.len());
            spell(member, out);
        }
        out.write_char('}')
    } else {
        write!(out, "?{:?}", data.as_boolean())
    };
}
