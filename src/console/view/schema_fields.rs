//! A JSON Schema read as a tree of fields. The schema may be invalid, cyclic or huge, so all of this is bounded.
use super::parts::clipped;
use serde_json::Value;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

pub const MAX_FIELDS: usize = 500;
pub const MAX_DEPTH: usize = 8;
/// Of arrays and alternatives that lie directly in one another.
const MAX_NESTING: usize = 4;
const MAX_STEPS: usize = 20_000;
const MAX_VALUES: usize = 30;

#[derive(Default)]
pub struct Field<'a> {
    /// The path of what holds it, with the dot that follows.
    pub within: String,
    pub name: String,
    /// If it is one form that its parent can take: which, from 1, and of how many.
    pub option: Option<(usize, usize)>,
    pub depth: usize,
    pub is_required: bool,
    pub is_deprecated: bool,
    /// Empty if it can be anything.
    pub types: Vec<String>,
    pub format: Option<&'a str>,
    pub title: Option<&'a str>,
    pub description: Option<&'a str>,
    /// The first of the values that it is limited to, and how many those are in all.
    pub values: Vec<&'a Value>,
    pub value_count: usize,
    /// The place of an earlier field that has the same children, which is how a cycle ends.
    pub same_as: Option<usize>,
    /// A bound kept some of it out.
    pub is_cut: bool,
    /// It has conditions, or a `$ref` that leads nowhere.
    pub has_more: bool,
    pub children: Vec<usize>,
}

impl<'a> Field<'a> {
    fn allow(&mut self, values: &'a [Value]) {
        self.values.extend(values.iter().take(MAX_VALUES - self.values.len()));
        self.value_count += values.len();
    }
}

/// The first is `data` itself. Read level by level, so that one large object crowds out none of its neighbours.
pub fn read(schema: &Value) -> Vec<Field<'_>> {
    let mut reader = Reader { root: schema, steps: 0, is_cut: false, has_more: false };
    let data = Field { name: "data".into(), ..Field::default() };
    let (mut fields, mut waiting) = (vec![data], VecDeque::from([(0, vec![schema])]));
    let mut first_with = HashMap::new();
    while let Some((place, schemas)) = waiting.pop_front() {
        let (count, field) = (fields.len(), &mut fields[place]);
        let (path, shape) = reader.describe(field, schemas);
        let mut children = shape.children(&path);
        if children.is_empty() {
            continue;
        }
        let room = if field.depth < MAX_DEPTH { MAX_FIELDS - count } else { 0 };
        match first_with.entry(shape.identity()) {
            Entry::Occupied(first) => {
                field.same_as = Some(*first.get());
                continue;
            }
            Entry::Vacant(first) if room > 0 => drop(first.insert(place)),
            Entry::Vacant(_) => {}
        }
        field.is_cut |= children.len() > room;
        children.truncate(room);
        field.children = Vec::from_iter(count..count + children.len());
        let depth = field.depth + 1;
        for (child, schemas) in children {
            waiting.push_back((fields.len(), schemas));
            fields.push(Field { depth, ..child });
        }
    }
    fields
}

/// All that a schema says of one value.
#[derive(Default)]
struct Shape<'a> {
    /// Each of these holds: the schema, and what its `$ref` and `allOf` lead to.
    parts: Vec<&'a Value>,
    /// From `oneOf` and `anyOf`, without the one that only allows null.
    options: Vec<&'a Value>,
    is_nullable: bool,
}

impl<'a> Shape<'a> {
    fn all(&self, keyword: &'static str) -> impl Iterator<Item = &'a Value> {
        self.parts.iter().filter_map(move |part| part.get(keyword))
    }

    fn text(&self, keyword: &'static str) -> Option<&'a str> {
        self.all(keyword).find_map(Value::as_str)
    }

    fn schemas(&self, keyword: &'static str) -> Vec<&'a Value> {
        self.all(keyword).filter(|schema| entries(schema).next().is_some()).collect()
    }

    fn values(&self) -> &'a [Value] {
        let listed = || self.all("enum").next().map(items);
        self.all("const").next().map(std::slice::from_ref).or_else(listed).unwrap_or_default()
    }

    fn holders(&self) -> Vec<&'a Value> {
        let keywords = ["properties", "patternProperties", "additionalProperties", "prefixItems"];
        keywords.into_iter().flat_map(|keyword| self.all(keyword)).filter(|it| **it != false).collect()
    }

    /// Equal for two shapes whose children come from the same places in the schema.
    fn identity(&self) -> Vec<*const Value> {
        let sources = self.holders().into_iter().chain(self.all("required")).chain(self.options.clone());
        sources.map(std::ptr::from_ref).collect()
    }

    /// Each with the schemas that hold for it.
    fn children(&self, path: &str) -> Vec<(Field<'a>, Vec<&'a Value>)> {
        let required: HashSet<_> = self.all("required").flat_map(items).filter_map(Value::as_str).collect();
        let named = |name: String| Field { within: format!("{path}."), name, ..Field::default() };
        let mut properties = BTreeMap::<_, Vec<_>>::new();
        for (name, schema) in self.all("properties").flat_map(|all| entries(all).take(MAX_FIELDS)) {
            properties.entry(name.as_str()).or_default().push(schema);
        }
        // A field of schema `false` cannot be there.
        properties.retain(|_, schemas| schemas.iter().all(|schema| **schema != false));
        let mut children = Vec::from_iter(properties.into_iter().map(|(name, schemas)| {
            (Field { is_required: required.contains(name), ..named(clipped(name, 100)) }, schemas)
        }));
        let patterned = self.all("patternProperties").flat_map(entries);
        let patterned =
            patterned.map(|(pattern, schema)| (named(format!("/{}/", clipped(pattern, 100))), schema));
        let others =
            self.schemas("additionalProperties").into_iter().map(|schema| (named("*".into()), schema));
        let placed = self.all("prefixItems").flat_map(|list| items(list).iter().enumerate());
        let placed = placed.map(|(n, schema)| {
            (Field { within: path.into(), name: format!("[{n}]"), ..Field::default() }, schema)
        });
        let options = self.options.iter().zip(1..).map(|(schema, n)| {
            (
                Field { within: path.into(), option: Some((n, self.options.len())), ..Field::default() },
                *schema,
            )
        });
        let rest = patterned.chain(others).chain(placed).chain(options).take(MAX_FIELDS);
        children.extend(rest.map(|(field, schema)| (field, vec![schema])));
        children
    }
}

struct Reader<'a> {
    root: &'a Value,
    steps: usize,
    /// These two are about the field that is being read.
    is_cut: bool,
    has_more: bool,
}

impl<'a> Reader<'a> {
    /// Fills `field`. Gives the path and the shape that its children belong to: for an array, those of its items.
    fn describe(&mut self, field: &mut Field<'a>, schemas: Vec<&'a Value>) -> (String, Shape<'a>) {
        let mut shape = self.shape(schemas);
        field.types = self.types(&shape, 0);
        field.is_deprecated = shape.all("deprecated").any(|flag| *flag == true);
        field.title = shape.text("title");
        field.description = shape.text("description");
        let mut path = format!("{}{}", field.within, field.name);
        for _ in 0..MAX_NESTING {
            let within = shape.schemas("items");
            if within.is_empty() || !shape.holders().is_empty() {
                break;
            }
            shape = self.shape(within);
            path.push_str("[]");
        }
        field.description = field.description.or(shape.text("description"));
        field.format = shape.text("format");
        field.allow(shape.values());
        self.fold_options(field, &mut shape);
        field.is_cut = std::mem::take(&mut self.is_cut);
        field.has_more = std::mem::take(&mut self.has_more);
        (path, shape)
    }

    /// Alternatives that are only types or values need no rows of their own.
    fn fold_options(&mut self, field: &mut Field<'a>, shape: &mut Shape<'a>) {
        let options = Vec::from_iter(shape.options.iter().map(|option| self.shape(vec![option])));
        let is_bare = |option: &Shape| {
            let says_more =
                ["items", "description", "format"].iter().any(|it| option.all(it).next().is_some());
            !says_more && option.holders().is_empty() && option.options.is_empty()
        };
        let with_values = options.iter().filter(|option| !option.values().is_empty()).count();
        if options.iter().all(is_bare) && [0, options.len()].contains(&with_values) {
            options.iter().for_each(|option| field.allow(option.values()));
            self.has_more |= options.iter().any(|option| option.all("required").next().is_some());
            shape.options.clear();
        }
    }

    fn shape(&mut self, schemas: Vec<&'a Value>) -> Shape<'a> {
        let (mut shape, mut waiting, mut seen) = (Shape::default(), VecDeque::from(schemas), HashSet::new());
        while let Some(part) = waiting.pop_front() {
            if !self.spend(1) {
                break;
            }
            if !seen.insert(std::ptr::from_ref(part)) {
                continue;
            }
            shape.parts.push(part);
            shape.is_nullable |= part["nullable"] == true;
            let unshown = ["if", "not", "dependentSchemas", "dependentRequired", "$dynamicRef"];
            self.has_more |= unshown.iter().any(|keyword| part.get(keyword).is_some());
            waiting.extend(self.target(part));
            waiting.extend(items(&part["allOf"]));
            for list in ["oneOf", "anyOf"].into_iter().filter_map(|keyword| part.get(keyword)) {
                let is_null = |option: &&Value| option["type"] == "null";
                let (nulls, options): (Vec<_>, Vec<_>) = items(list).iter().partition(is_null);
                shape.is_nullable |= !nulls.is_empty();
                match options[..] {
                    [only] => waiting.push_back(only),
                    _ if self.spend(options.len()) => shape.options.extend(options),
                    _ => {}
                }
            }
        }
        shape
    }

    fn target(&mut self, schema: &'a Value) -> Option<&'a Value> {
        let reference = percent_encoding::percent_decode_str(schema["$ref"].as_str()?).decode_utf8_lossy();
        let target = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
        self.has_more |= target.is_none();
        target
    }

    /// As TypeScript spells them, such as `string[]` and `null`.
    fn types(&mut self, shape: &Shape<'a>, nesting: usize) -> Vec<String> {
        const KNOWN: [&str; 7] = ["object", "array", "string", "integer", "number", "boolean", "null"];
        let allows = |given: &Value, name: &str| {
            let names = items(given).iter().take(KNOWN.len()).chain([given]);
            names.filter_map(Value::as_str).any(|it| it == name)
        };
        let is_allowed = |name: &&str| {
            let fits = |given| allows(given, name) || *name == "integer" && allows(given, "number");
            shape.all("type").any(|given| allows(given, name)) && shape.all("type").all(fits)
        };
        let mut names = Vec::from_iter(KNOWN.into_iter().filter(is_allowed));
        if names.is_empty() {
            let implied = [("properties", "object"), ("items", "array"), ("prefixItems", "array")];
            names.extend(
                implied.iter().filter(|(it, _)| shape.all(it).next().is_some()).map(|(_, name)| name),
            );
            names.extend(shape.values().iter().take(MAX_FIELDS).map(type_of));
        }
        let mut types = Vec::from_iter(names.iter().map(|name| name.to_string()));
        if nesting < MAX_NESTING {
            if let Some(array) = types.iter_mut().find(|name| *name == "array") {
                let within = self.shape(shape.schemas("items"));
                match &self.types(&within, nesting + 1)[..] {
                    [only] => *array = format!("{only}[]"),
                    several @ ([_, _] | [_, _, _]) => *array = format!("({})[]", several.join(" | ")),
                    _ => {}
                }
            }
            for option in shape.options.iter().filter(|_| names.is_empty()) {
                let option = self.shape(vec![option]);
                types.extend(self.types(&option, nesting + 1));
            }
        }
        if shape.is_nullable && !types.is_empty() {
            types.push("null".into());
        }
        let mut seen = HashSet::new();
        types.retain(|name| seen.insert(name.clone()));
        types.sort_by_key(|name| name == "null");
        types
    }

    fn spend(&mut self, steps: usize) -> bool {
        self.steps += steps;
        self.is_cut |= self.steps > MAX_STEPS;
        self.steps <= MAX_STEPS
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], |items| items)
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
    }
}
