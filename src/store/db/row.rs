//! Structs and tuples that are kept in several columns.
use super::{Cell, FromCell, Value};
use crate::store::{Error, Result};

/// A row's columns, taken from left to right.
pub struct Row(std::vec::IntoIter<Cell>);

impl Row {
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

pub trait ToRow {
    /// The names of the columns that [`Self::values`] fills.
    const COLUMNS: &str;
    fn values(&self) -> impl Iterator<Item = Value>;
}

/// Derives [`FromRow`] and [`ToRow`] from one list, so that reading and writing cannot disagree. Each field's column
/// has its name, unless `as` gives another.
macro_rules! stored {
    ($type:ty { $first:ident $(, $field:ident $(as $column:ident)?)* $(; $($other:tt)*)? }) => {
        $crate::store::db::from_row!($type { $first $(, $field)* $(; $($other)*)? });

        impl $crate::store::db::ToRow for $type {
            const COLUMNS: &str = concat!(stringify!($first) $(, ", ", stored!(@column $($column)? $field))*);
            fn values(&self) -> impl Iterator<Item = $crate::store::db::Value> {
                use $crate::store::db::ToValue;
                [self.$first.to_value() $(, self.$field.to_value())*].into_iter()
            }
        }
    };
    (@column $name:ident $($field:ident)?) => { stringify!($name) };
}
pub(crate) use stored;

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
