//! Shows the API's reply: as a table for people, or untouched for scripts.
use crate::cli::terminal::{clean, print_json, print_table};
use anstream::{eprintln, println};
use serde_json::Value;

pub struct Reply {
    pub text: String,
    pub value: Value,
    pub as_json: bool,
}

impl Reply {
    /// Runs `for_people` unless `--json` was asked for.
    pub fn show(&self, for_people: impl FnOnce(&Value)) {
        if self.as_json { print_json(&self.text) } else { for_people(&self.value) }
    }

    pub fn say(&self, sentence: impl std::fmt::Display) {
        self.show(|_| println!("{}", clean(sentence)));
    }

    /// A page of a list, with a column for each of `fields`.
    pub fn list(&self, fields: &[&str], if_empty: &str) {
        self.show(|page| {
            print_items(&page["items"], fields, if_empty);
            if let Some(cursor) = page["next_cursor"].as_str() {
                eprintln!("There are more: add --cursor {}", clean(cursor));
            }
        });
    }

    /// One object, with a line for each of `fields` that it has.
    pub fn object(&self, fields: &[&str]) {
        self.show(|object| {
            let present = fields.iter().filter(|field| !object[**field].is_null());
            print_table(present.map(|field| vec![field.to_string(), cell(&object[*field])]));
        });
    }
}

pub fn print_items(items: &Value, fields: &[&str], if_empty: &str) {
    let Some(items) = items.as_array().filter(|items| !items.is_empty()) else {
        return println!("{if_empty}");
    };
    let header = fields.iter().map(|field| field.replace('_', " ").to_uppercase()).collect();
    let rows = items.iter().map(|item| fields.iter().map(|field| cell(&item[*field])).collect());
    print_table(std::iter::once(header).chain(rows));
}

pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::Bool(yes) => if *yes { "yes" } else { "no" }.into(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(", "),
        Value::Number(_) | Value::Object(_) => value.to_string(),
    }
}
