//! How each Rust type is kept in one column.
use crate::model::destination::{DisabledThrough, Kind, Shape};
use crate::model::error_code::ErrorCode;
use crate::model::format::FormatName;
use crate::model::id::{DestinationId, Id};
use crate::model::labels::Metadata;
use crate::model::retry::Retry;
use crate::model::standing::Standing;
use crate::model::time::Time;
use crate::model::time_span::TimeSpan;
use crate::model::trace::TraceParent;
use std::str::FromStr;

/// A parameter. Even NULL has a type, so that PostgreSQL need not be asked for one.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Bool(Option<bool>),
    Int(Option<i64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
    /// For `= ANY($1)`.
    Ints(Vec<Option<i64>>),
    Texts(Vec<Option<String>>),
    /// Only for `unnest`, and so only on PostgreSQL.
    Blobs(Vec<Option<Vec<u8>>>),
}

impl Value {
    pub fn ints<T: ToValue>(items: impl IntoIterator<Item = T>) -> Self {
        let int = |item: T| if let Self::Int(int) = item.to_value() { int } else { None };
        Self::Ints(items.into_iter().map(int).collect())
    }

    pub fn texts<T: ToValue>(items: impl IntoIterator<Item = T>) -> Self {
        let text = |item: T| if let Self::Text(text) = item.to_value() { text } else { None };
        Self::Texts(items.into_iter().map(text).collect())
    }
}

pub trait ToValue {
    const NULL: Value;
    fn to_value(&self) -> Value;
}

/// A statement's parameters. A leading `..thing` stands for all the columns of a [`ToRow`](super::ToRow).
macro_rules! params {
    (..$row:expr $(, $param:expr)*) => {
        Vec::from_iter($crate::store::db::ToRow::values(&$row).chain([$($crate::store::db::ToValue::to_value(&$param)),*]))
    };
    ($($param:expr),* $(,)?) => { vec![$($crate::store::db::ToValue::to_value(&$param)),*] };
}
pub(crate) use params;

macro_rules! to_value {
    ($($type:ty => $variant:ident($convert:expr)),* $(,)?) => {$(
        impl $crate::store::db::ToValue for $type {
            const NULL: $crate::store::db::Value = $crate::store::db::Value::$variant(None);
            fn to_value(&self) -> $crate::store::db::Value {
                $crate::store::db::Value::$variant(Some($convert(self)))
            }
        }
    )*};
}
pub(crate) use to_value;

to_value! {
    bool => Bool(bool::clone),
    i64 => Int(i64::clone),
    i32 => Int(|int: &i32| i64::from(*int)),
    u8 => Int(|int: &u8| i64::from(*int)),
    u16 => Int(|int: &u16| i64::from(*int)),
    u32 => Int(|int: &u32| i64::from(*int)),
    usize => Int(|int: &usize| i64::try_from(*int).unwrap_or(i64::MAX)),
    Time => Int(|time: &Time| time.millis()),
    str => Text(str::to_owned),
    &str => Text(|text: &&str| (*text).to_owned()),
    String => Text(String::clone),
    TraceParent => Text(TraceParent::to_string),
    &String => Text(|text: &&String| (*text).clone()),
    [u8] => Bytes(<[u8]>::to_vec),
    &[u8] => Bytes(|bytes: &&[u8]| bytes.to_vec()),
    Vec<u8> => Bytes(Vec::clone),
}

impl<T: Id> ToValue for T {
    const NULL: Value = Value::Text(None);
    fn to_value(&self) -> Value {
        self.as_str().to_value()
    }
}

impl<T: ToValue> ToValue for Option<T> {
    const NULL: Value = T::NULL;
    fn to_value(&self) -> Value {
        self.as_ref().map_or(T::NULL, T::to_value)
    }
}

impl ToValue for Value {
    const NULL: Value = Value::Text(None);
    fn to_value(&self) -> Value {
        self.clone()
    }
}

/// One column of one row.
#[derive(Debug)]
pub enum Cell {
    Null,
    Int(i64),
    Bytes(Vec<u8>),
}

pub trait FromCell: Sized {
    /// None when the cell holds something else.
    fn from_cell(cell: Cell) -> Option<Self>;
}

macro_rules! from_cell {
    ($($type:ty => $from:ty: $convert:expr),* $(,)?) => {$(
        impl $crate::store::db::FromCell for $type {
            fn from_cell(cell: $crate::store::db::Cell) -> Option<Self> {
                <$from as $crate::store::db::FromCell>::from_cell(cell).and_then($convert)
            }
        }
    )*};
}
pub(crate) use from_cell;

from_cell! {
    bool => i64: |int| Some(int != 0),
    u8 => i64: |int| int.try_into().ok(),
    u16 => i64: |int| int.try_into().ok(),
    u32 => i64: |int| int.try_into().ok(),
    u64 => i64: |int| int.try_into().ok(),
    usize => i64: |int| int.try_into().ok(),
    Time => i64: |int| Some(Time::from_millis(int)),
    // An application can put any bytes into SQLite's text, and one such row must not fail a whole list.
    String => Vec<u8>: |bytes| Some(String::from_utf8_lossy(&bytes).into_owned()),
    // A SQL publish stores whatever text it is given.
    Option<TraceParent> => Option<String>: |text| Some(text.as_deref().and_then(TraceParent::parse)),
    Vec<i64> => String: words,
    Vec<DestinationId> => String: words,
}

/// Values with a space between each two.
pub fn words<T: FromStr>(text: String) -> Option<Vec<T>> {
    text.split_ascii_whitespace().map(|word| word.parse().ok()).collect()
}

impl FromCell for i64 {
    fn from_cell(cell: Cell) -> Option<Self> {
        if let Cell::Int(int) = cell { Some(int) } else { None }
    }
}

impl FromCell for Vec<u8> {
    fn from_cell(cell: Cell) -> Option<Self> {
        if let Cell::Bytes(bytes) = cell { Some(bytes) } else { None }
    }
}

impl<T: Id> FromCell for T {
    fn from_cell(cell: Cell) -> Option<Self> {
        str::from_utf8(&Vec::from_cell(cell)?).ok()?.parse().ok()
    }
}

impl<T: FromCell> FromCell for Option<T> {
    fn from_cell(cell: Cell) -> Option<Self> {
        if let Cell::Null = cell { Some(None) } else { T::from_cell(cell).map(Some) }
    }
}

/// Stores enums by the names that strum's `EnumString` and `IntoStaticStr` give them.
macro_rules! text_enums {
    ($($type:ty),*) => {
        $crate::store::db::to_value!($($type => Text(|name: &$type| <&str>::from(name).into())),*);
        $crate::store::db::from_cell!($($type => String: |name| name.parse().ok()),*);
    };
}
pub(crate) use text_enums;

text_enums!(DisabledThrough, ErrorCode, Kind, Standing);
to_value!(Retry => Text(Retry::to_string), TimeSpan => Text(TimeSpan::to_string));
from_cell!(Retry => String: |text| text.parse().ok(), TimeSpan => String: |text| text.parse().ok());
to_value!(FormatName => Text(FormatName::to_string), Shape => Text(Shape::to_string));
from_cell!(FormatName => String: |name| name.parse().ok(), Shape => String: |text| text.parse().ok());

/// Both engines keep these as JSON text.
macro_rules! json_texts {
    ($($type:ty),*) => {
        $crate::store::db::to_value!($($type => Text(|it| serde_json::to_string(it).expect("it is plain JSON"))),*);
        $crate::store::db::from_cell!($($type => String: |json| serde_json::from_str(&json).ok()),*);
    };
}
pub(crate) use json_texts;

json_texts!(Vec<String>, Metadata);
