use super::*;
use crate::model::event::Labels;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

fn verdict(filter: &str, data: &str, labels: &Labels) -> Option<bool> {
    let pattern = filter.parse::<Filter>().unwrap().compile().unwrap();
    let mut meter = Meter { steps_left: 0, refill: &mut || Ok(7) };
    judge("order.paid", data.as_bytes(), labels, [&pattern], &mut meter).unwrap().map(|verdicts| verdicts[0])
}

fn matches(pattern: &str, data: &str) -> bool {
    verdict(&format!(r#"{{"data": {pattern}}}"#), data, &Labels::default()).unwrap()
}

/// Each line has a pattern, data that matches it, and data that does not.
const RULES: &str = r#"
    {"a": 1, "b": {"c": "x"}}                   | {"a": 1, "b": {"c": "x", "d": 0}} | {"a": 1, "b": {"c": "y"}}
    {}                                          | {"a": 1}                  | 1
    {"a": null}                                 | {"a": null}               | {}
    {"a": 2}                                    | {"a": 1, "a": 2}          | {"a": 2, "a": 1}
    {"é \"": "\ud83c"}                          | {"\u00e9 \"": "\ufffd"}   | {"é\"": "\ud83c"}
    "x"                                         | ["y", ["x"]]              | {"x": 1}
    ["x", "y"]                                  | ["y", "z", "x"]           | ["x"]
    ["x"]                                       | ["x"]                     | "x"
    {"a": 1, "b": 2}                            | [0, {"a": 1, "b": 2}]     | [{"a": 1}, {"b": 2}]
    {"$eq": [1, {"$gt": 2}]}                    | [1.0, {"$gt": 2}]         | [{"$gt": 2}, 1]
    {"a": {"$neq": 1}}                          | {"a": [1]}                | {}
    100                                         | 1e2                       | "100"
    0.05e1                                      | 500E-3                    | 0.05
    0                                           | -0.0e7                    | 1e-400
    9007199254740993                            | 9007199254740993.0        | 9007199254740992
    {"$gt": 0.1}                                | 0.1000000000000000000001  | 0.10
    {"$lt": -123456789012345678901234567890}    | -1e999                    | -123456789012345678901234567889
    {"$gte": 10.5, "$lte": 11}                  | 11                        | [11]
    {"$gt": "2026-01"}                          | "2026-02"                 | 2027
    {"$in": ["x", 1]}                           | 1                         | ["x"]
    {"$nin": ["x"]}                             | null                      | ["y"]
    {"$in": "ai"}                               | "paid"                    | ["paid"]
    {"$nin": 1}                                 | [2]                       | 2
    {"$startsWith": ["a", "b"], "$endsWith": "z"} | "baz"                   | "caz"
    {"a": {"$exist": false}}                    | {}                        | {"a": null}
    {"a": {"$or": [{"$exist": false}, null]}}   | {}                        | {"a": 1}
    {"a": {"$not": {"$in": [1]}}}               | {"a": 2}                  | {}
    {"a": 1, "$not": {"b": 2}}                  | {"a": 1}                  | {"a": 1, "b": 2}
    {"$and": [{"$gt": 1}, {"$lt": 3}]}          | [0, 2]                    | [0, 4]"#;

#[test]
fn each_rule_takes_one_value_and_leaves_another() {
    for line in RULES.lines().skip(1) {
        let [pattern, taken, left] = line.split('|').collect::<Vec<_>>()[..] else { panic!("{line}") };
        assert_eq!((matches(pattern, taken), matches(pattern, left)), (true, false), "{line}");
    }
}

#[test]
fn data_that_is_not_json_has_no_verdict() {
    for data in ["", "{", "{} x", "[1,]", "nul", "01", &("[".repeat(200) + &"]".repeat(200))] {
        assert_eq!(verdict(r#"{"data": 1}"#, data, &Labels::default()), None, "{data}");
    }
}

#[test]
fn a_fault_is_named_by_its_path() {
    let (long, deep) = ("x".repeat(8182), "[".repeat(32) + &"]".repeat(32));
    let fault = |text: &str| text.parse::<Filter>().unwrap().compile().err().map(|fault| fault.field);
    for (filter, path) in [
        ("[]", "filter"),
        (r#"{"topic": "a"}"#, "filter.topic"),
        (r#"{"$eq": 1}"#, "filter.$eq"),
        (r#"{"$or": [{}, {"$not": {"id": 1}}]}"#, "filter.$or[1].$not.id"),
        (r#"{"data": {"a": [{"$regex": "x"}]}}"#, "filter.data.a[0].$regex"),
        (r#"{"data": {"$and": {}}}"#, "filter.data.$and"),
        (r#"{"data": {"$gt": null}}"#, "filter.data.$gt"),
        (r#"{"data": {"$in": [[]]}}"#, "filter.data.$in"),
        (r#"{"data": {"$endsWith": ["a", 1]}}"#, "filter.data.$endsWith"),
        (r#"{"data": {"$exist": 1}}"#, "filter.data.$exist"),
        (r#"{"data": 1e999}"#, "filter"),
        (&format!(r#"{{"data": "{long}"}}"#), "filter"),
        (&format!(r#"{{"data": {deep}}}"#), "filter"),
    ] {
        assert_eq!(fault(filter).as_deref(), Some(path), "{filter}");
    }
    assert_eq!(fault(&format!(r#"{{ "data": "{}" }}"#, &long[1..])), None);
}

/// The rules again, on whole values and with no thought for speed. It takes only numbers that a float holds.
fn plainly(value: &Value, pattern: &Value) -> bool {
    let is_logic = |name: &str| ["$or", "$and", "$not"].contains(&name);
    let is_test = |name: &str| name.starts_with('$') && !is_logic(name);
    match (pattern, value) {
        (Value::Array(wanted), _) => {
            value.as_array().is_some_and(|all| wanted.iter().all(|one| all.iter().any(|it| plainly(it, one))))
        }
        (Value::Object(keys), _) if keys.keys().any(|name| is_test(name)) => {
            let (tests, rest): (Vec<_>, Vec<_>) = keys.clone().into_iter().partition(|key| is_test(&key.0));
            tests.iter().all(|(name, operand)| passes(value, name, operand))
                && (rest.is_empty() || plainly(value, &Value::from_iter(rest)))
        }
        (_, Value::Array(elements)) => elements.iter().any(|element| plainly(element, pattern)),
        (Value::Object(keys), _) if keys.is_empty() => value.is_object(),
        (Value::Object(keys), _) => keys.iter().all(|(name, inner)| match name.as_str() {
            "$or" => inner.as_array().unwrap().iter().any(|one| plainly(value, one)),
            "$and" => inner.as_array().unwrap().iter().all(|one| plainly(value, one)),
            "$not" => !plainly(value, inner),
            _ => value.is_object() && value.get(name).map_or(asks_for_none(inner), |it| plainly(it, inner)),
        }),
        _ => floats(value) == floats(pattern),
    }
}

fn asks_for_none(pattern: &Value) -> bool {
    let choices = pattern["$or"].as_array().filter(|_| pattern.as_object().unwrap().len() == 1);
    pattern["$exist"] == false || choices.is_some_and(|choices| choices.iter().any(asks_for_none))
}

fn floats(value: &Value) -> Value {
    match value {
        Value::Number(number) => json!(number.as_f64()),
        Value::Array(elements) => elements.iter().map(floats).collect(),
        Value::Object(fields) => fields.iter().map(|(name, value)| (name.clone(), floats(value))).collect(),
        other => other.clone(),
    }
}

fn passes(value: &Value, operator: &str, operand: &Value) -> bool {
    let (value, operand) = (&floats(value), &floats(operand));
    let texts = value.as_str().zip(operand.as_str());
    let order = texts.map(|(a, b)| a.cmp(b)).or_else(|| value.as_f64()?.partial_cmp(&operand.as_f64()?));
    let holds = match (value, operand) {
        (Value::Array(_) | Value::Object(_), Value::Array(_)) => None,
        (one, Value::Array(all)) | (Value::Array(all), one) => Some(all.contains(one)),
        _ => texts.map(|(text, part)| text.contains(part)),
    };
    let affixes = operand.as_array().cloned().unwrap_or(vec![operand.clone()]);
    let mut pairs = affixes.iter().filter_map(|affix| value.as_str().zip(affix.as_str()));
    match operator {
        "$eq" => value == operand,
        "$neq" => value != operand,
        "$gt" => order.is_some_and(|order| order.is_gt()),
        "$gte" => order.is_some_and(|order| order.is_ge()),
        "$lt" => order.is_some_and(|order| order.is_lt()),
        "$lte" => order.is_some_and(|order| order.is_le()),
        "$in" => holds == Some(true),
        "$nin" => holds == Some(false),
        "$startsWith" => pairs.any(|(text, start)| text.starts_with(start)),
        "$endsWith" => pairs.any(|(text, end)| text.ends_with(end)),
        _ => *operand == true,
    }
}

fn one_of(list: Value) -> impl Strategy<Value = Value> + Clone {
    select(list.as_array().unwrap().clone())
}

fn scalars() -> impl Strategy<Value = Value> + Clone {
    one_of(json!([null, true, 0, -0.0, 1, 1.0, -1.5, 10, 0.1, 1e21, "", "a", "ab", "é\n", "1"]))
}

fn lists(of: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    prop::collection::vec(of, 0..3).prop_map(Value::from)
}

fn objects(of: impl Strategy<Value = (&'static str, Value)>) -> impl Strategy<Value = Value> {
    prop::collection::vec(of, 0..3).prop_map(Value::from_iter)
}

fn values() -> impl Strategy<Value = Value> {
    scalars().prop_recursive(3, 12, 3, |inner| {
        prop_oneof![lists(inner.clone()), objects((select(vec!["a", "b"]), inner))]
    })
}

fn tests() -> impl Strategy<Value = (&'static str, Value)> {
    let texts = one_of(json!(["", "a", "b", "é"]));
    prop_oneof![
        (select(vec!["$eq", "$neq"]), values()),
        (select(vec!["$gt", "$gte", "$lt", "$lte"]), one_of(json!([0, 1, -2, 0.5, 10, "a", "1"]))),
        (select(vec!["$in", "$nin"]), prop_oneof![scalars(), lists(scalars())]),
        (select(vec!["$startsWith", "$endsWith"]), prop_oneof![texts.clone(), lists(texts)]),
        (Just("$exist"), one_of(json!([true, false]))),
    ]
}

fn patterns() -> impl Strategy<Value = Value> {
    prop_oneof![1 => scalars(), 3 => objects(tests())].prop_recursive(3, 12, 3, |inner| {
        let key = prop_oneof![
            3 => (select(vec!["a", "b", "$not"]), inner.clone()),
            1 => (select(vec!["$or", "$and"]), lists(inner.clone())),
            1 => tests(),
        ];
        prop_oneof![1 => lists(inner), 4 => objects(key)]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20_000, ..crate::model::seeded() })]

    #[test]
    fn a_filter_agrees_with_a_plain_reading_of_the_rules(
        field in select(vec!["data", "data", "data", "data", "type", "channels", "tags"]),
        pattern in patterns(),
        data in values(),
    ) {
        let event = json!({"type": "order.paid", "data": data, "tags": ["a", "é\n"]});
        let labels = Labels { tags: Some(vec!["a".into(), "é\n".into()]), ..Labels::default() };
        let filter = json!({field: pattern});
        let found = verdict(&format!("{filter:#}"), &format!(" {data:#} "), &labels);
        prop_assert_eq!(found, Some(plainly(&event, &filter)));
    }
}
