//! Lists and maps, which both engines keep as JSON text.
use super::{Cell, FromCell, ToValue, Value};
use crate::model::labels::Metadata;

macro_rules! json_texts {
    ($($type:ty),*) => {$(
        impl ToValue for $type {
            const NULL: Value = Value::Text(None);
            fn to_value(&self) -> Value {
                Value::Text(Some(serde_json::to_string(self).expect("strings are JSON")))
            }
        }

        impl FromCell for $type {
            fn from_cell(cell: Cell) -> Option<Self> {
                serde_json::from_str(&String::from_cell(cell)?).ok()
            }
        }
    )*};
}

json_texts!(Vec<String>, Metadata);
