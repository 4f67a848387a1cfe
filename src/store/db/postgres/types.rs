//! Parameters and columns in PostgreSQL's binary format.
use crate::store::db::{Cell, Value};
use tokio_postgres::types::{FromSql, ToSql, Type};

pub fn typed(value: &Value) -> (&(dyn ToSql + Sync), Type) {
    match value {
        Value::Bool(value) => (value, Type::BOOL),
        Value::Int(value) => (value, Type::INT8),
        Value::Text(value) => (value, Type::TEXT),
        Value::Bytes(value) => (value, Type::BYTEA),
        Value::Ints(values) => (values, Type::INT8_ARRAY),
        Value::Texts(values) => (values, Type::TEXT_ARRAY),
        Value::Blobs(values) => (values, Type::BYTEA_ARRAY),
    }
}

type DecodeError = Box<dyn std::error::Error + Send + Sync>;

impl<'a> FromSql<'a> for Cell {
    fn from_sql(kind: &Type, raw: &'a [u8]) -> Result<Self, DecodeError> {
        Ok(match *kind {
            Type::BOOL => Self::Int(bool::from_sql(kind, raw)?.into()),
            Type::INT4 => Self::Int(i32::from_sql(kind, raw)?.into()),
            Type::INT8 => Self::Int(i64::from_sql(kind, raw)?),
            _ => Self::Bytes(raw.into()),
        })
    }

    fn from_sql_null(_: &Type) -> Result<Self, DecodeError> {
        Ok(Self::Null)
    }

    /// `sum` yields a numeric, which has to be cast to BIGINT.
    fn accepts(kind: &Type) -> bool {
        matches!(*kind, Type::BOOL | Type::INT4 | Type::INT8 | Type::TEXT | Type::BYTEA)
    }
}
