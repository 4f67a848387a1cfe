//! Holding an event against filters.
use super::compile::{Condition, Exact, Pattern, Shape, Test};
use super::node::{Meter, Node, Parts, Stopped};
use super::scalar::Scalar;
use crate::model::event::{Labels, MAX_DEPTH, nests_deeper_than};
use crate::model::json::well_formed;
use serde_json::json;

type Verdict = Result<bool, Stopped>;

/// Whether the event matches each of the patterns. It is parsed once for all of them. None if its data is not JSON.
pub fn judge<'a>(
    event_type: &str,
    data: &[u8],
    labels: &Labels,
    patterns: impl IntoIterator<Item = &'a Pattern>,
    meter: &mut Meter,
) -> Result<Option<Vec<bool>>, Stopped> {
    meter.spend(data.len())?;
    let text = String::from_utf8_lossy(data);
    let text = well_formed(&text);
    let Some(data) = Node::checked(&text).filter(|_| !nests_deeper_than(&text, MAX_DEPTH)) else {
        return Ok(None);
    };
    let list = |labels: &Option<Vec<String>>| labels.as_ref().map(|labels| json!(labels).to_string());
    let others = [
        ("type", Some(json!(event_type).to_string())),
        ("channels", list(&labels.channels)),
        ("tags", list(&labels.tags)),
    ];
    let others = others.iter().filter_map(|(name, json)| Some(((*name).into(), Node::new(json.as_ref()?))));
    let event = Node::object(others.chain([("data".into(), data)]).collect());
    patterns.into_iter().map(|pattern| meter.matches(&event, &pattern.0)).collect::<Result<_, _>>().map(Some)
}

impl Meter<'_> {
    fn matches(&mut self, value: &Node, shape: &Shape) -> Verdict {
        match shape {
            Shape::Scalar(wanted) if !value.is_array() => self.is(value, wanted),
            Shape::Scalar(_) => self.any_element(value, |meter, element| meter.matches(element, shape)),
            Shape::Array(_) if !value.is_array() => self.spend(0).map(|()| false),
            Shape::Array(shapes) => self.all(shapes, |meter, shape| {
                meter.any_element(value, |meter, element| meter.matches(element, shape))
            }),
            Shape::Object { tests, conditions } => Ok(self
                .all(tests, |meter, test| meter.passes(value, test))?
                && (conditions.is_empty() || self.meets_all(value, conditions)?)),
        }
    }

    fn meets_all(&mut self, value: &Node, conditions: &[Condition]) -> Verdict {
        if value.is_array() {
            return self.any_element(value, |meter, element| meter.meets_all(element, conditions));
        }
        self.all(conditions, |meter, condition| meter.meets(value, condition))
    }

    fn meets(&mut self, value: &Node, condition: &Condition) -> Verdict {
        match condition {
            Condition::IsObject => Ok(matches!(self.parts(value)?, Parts::Fields(_))),
            Condition::Field { name, shape, may_be_missing } => {
                let Parts::Fields(fields) = self.parts(value)? else { return Ok(false) };
                match fields.binary_search_by(|(other, _)| other.as_ref().cmp(name)) {
                    Ok(at) => self.matches(&fields[at].1, shape),
                    Err(_) => Ok(*may_be_missing),
                }
            }
            Condition::Any(shapes) => self.any(shapes, |meter, shape| meter.matches(value, shape)),
            Condition::All(shapes) => self.all(shapes, |meter, shape| meter.matches(value, shape)),
            Condition::Not(shape) => Ok(!self.matches(value, shape)?),
        }
    }

    /// A value of a kind that a test cannot ask about fails it, and also its opposite.
    fn passes(&mut self, value: &Node, test: &Test) -> Verdict {
        Ok(match (test, self.scalar(value)?) {
            (Test::Exists(exists), _) => *exists,
            (Test::Equals(exact, wanted), _) => self.equals(value, exact)? == *wanted,
            (Test::Among(list, wanted), Some(value)) => {
                self.any(list, |_, one| Ok(*one == value))? == *wanted
            }
            (Test::Contains(Scalar::Text(part), wanted), Some(Scalar::Text(text))) => {
                text.contains(&**part) == *wanted
            }
            (Test::Contains(part, wanted), None) if value.is_array() => {
                self.any_element(value, |meter, element| meter.is(element, part))? == *wanted
            }
            (Test::Ordered(bound, holds), Some(value)) => value.order(bound).is_some_and(holds),
            (Test::HasAffix(affixes, has), Some(Scalar::Text(text))) => {
                self.any(affixes, |_, affix| Ok(has(&text, affix)))?
            }
            _ => false,
        })
    }

    fn equals(&mut self, value: &Node, exact: &Exact) -> Verdict {
        match (exact, self.parts(value)?) {
            (Exact::Scalar(wanted), _) => self.is(value, wanted),
            (Exact::Array(wanted), Parts::Elements(elements)) if wanted.len() == elements.len() => {
                self.all(elements.iter().zip(wanted), |meter, (one, wanted)| meter.equals(one, wanted))
            }
            (Exact::Object(wanted), Parts::Fields(fields)) if wanted.len() == fields.len() => self
                .all(fields.iter().zip(wanted), |meter, (one, wanted)| {
                    Ok(one.0 == wanted.0 && meter.equals(&one.1, &wanted.1)?)
                }),
            _ => Ok(false),
        }
    }

    fn is(&mut self, value: &Node, wanted: &Scalar) -> Verdict {
        Ok(self.scalar(value)?.is_some_and(|value| value == *wanted))
    }

    fn scalar<'a>(&mut self, value: &Node<'a>) -> Result<Option<Scalar<'a>>, Stopped> {
        self.spend(value.scalar_bytes()).map(|()| value.scalar())
    }

    fn parts<'a, 'b>(&mut self, value: &'b Node<'a>) -> Result<&'b Parts<'a>, Stopped> {
        self.spend(value.unsplit_bytes()).map(|()| value.parts())
    }

    fn any_element(&mut self, array: &Node, holds: impl FnMut(&mut Self, &Node) -> Verdict) -> Verdict {
        let Parts::Elements(elements) = self.parts(array)? else { return Ok(false) };
        self.any(elements, holds)
    }

    fn any<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut holds: impl FnMut(&mut Self, T) -> Verdict,
    ) -> Verdict {
        for item in items {
            self.spend(0)?;
            if holds(self, item)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn all<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut holds: impl FnMut(&mut Self, T) -> Verdict,
    ) -> Verdict {
        Ok(!self.any(items, |meter, item| Ok(!holds(meter, item)?))?)
    }
}
