//! Rust values on their way into a statement, and out of a row.
use crate::model::destination::{DisabledThrough, Format, Kind, Shape};
use crate::model::error_code::ErrorCode;
use crate::model::id::Id;
use crate::model::retry::RetryPolicy;
use crate::model::standing::Standing;
use crate::model::time::Time;
use crate::model::trace::TraceParent;
use crate::store::{Error, Result};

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

macro_rules! params {
    ($($param:expr),* $(,)?) => { vec![$($crate::store::db::ToValue::to_value(&$param)),*] };
}
pub(crate) use params;

macro_rules! to_value {
    ($($type:ty => $variant:ident($convert:expr)),* $(,)?) => {$(
        impl ToValue for $type {
            const NULL: Value = Value::$variant(None);
            fn to_value(&self) -> Value {
                Value::$variant(Some($convert(self)))
            }
        }
    )*};
}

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
        impl FromCell for $type {
            fn from_cell(cell: Cell) -> Option<Self> {
                <$from>::from_cell(cell).and_then($convert)
            }
        }
    )*};
}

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
    ($($type:ty),*) => {$(
        impl $crate::store::db::ToValue for $type {
            const NULL: $crate::store::db::Value = $crate::store::db::Value::Text(None);
            fn to_value(&self) -> $crate::store::db::Value {
                $crate::store::db::Value::Text(Some(<&str>::from(self).into()))
            }
        }

        impl $crate::store::db::FromCell for $type {
            fn from_cell(cell: $crate::store::db::Cell) -> Option<Self> {
                <String as $crate::store::db::FromCell>::from_cell(cell)?.parse().ok()
            }
        }
    )*};
}
pub(crate) use text_enums;

text_enums!(DisabledThrough, ErrorCode, Kind, Format, Shape, RetryPolicy, Standing);

/// A row's columns, taken from left to right.
pub struct Row(std::vec::IntoIter<Cell>);

impl Row {
    /// A SQL publish stores whatever text it is given.
    pub fn take_traceparent(&mut self) -> Result<Option<TraceParent>> {
        Ok(self.take::<Option<String>>()?.as_deref().and_then(TraceParent::parse))
    }

    pub fn new(cells: Vec<Cell>) -> Self {
        Self(cells.into_iter())
    }

    pub fn take<T: FromCell>(&mut self) -> Result<T> {
        let unreadable = || Error::Failed(format!("a column does not hold a {}", std::any::type_name::<T>()));
        self.0.next().and_then(T::from_cell).ok_or_else(unreadable)
    }
}

/// A single column, a struct that takes several, or a tuple of those.
pub trait FromRow: Sized {
    fn from_row(row: &mut Row) -> Result<Self>;
}

impl<T: FromCell> FromRow for T {
    fn from_row(row: &mut Row) -> Result<Self> {
        row.take()
    }
}

/// Derives [`FromRow`] for a struct whose fields are columns, in the order named. Those after `;` are not stored.
macro_rules! from_row {
    ($type:ty { $($field:ident),* $(; $($other:ident: $value:expr),*)? }) => {
        impl $crate::store::db::FromRow for $type {
            fn from_row(row: &mut $crate::store::db::Row) -> $crate::store::Result<Self> {
                Ok(Self { $($field: $crate::store::db::FromRow::from_row(row)?,)* $($($other: $value),*)? })
            }
        }
    };
}
pub(crate) use from_row;

/// The rest of a row, kept apart so that one which cannot be read fails alone.
pub struct Readable<T>(pub Result<T>);

impl<T: FromRow> FromRow for Readable<T> {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self(T::from_row(row)))
    }
}

macro_rules! tuples {
    ($last:ident) => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: FromRow, $($rest: FromRow),*> FromRow for ($first, $($rest),*) {
            fn from_row(row: &mut Row) -> Result<Self> {
                Ok(($first::from_row(row)?, $($rest::from_row(row)?),*))
            }
        }
        tuples!($($rest)*);
    };
}
tuples!(A B C D E F G H);
