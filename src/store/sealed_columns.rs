//! The one list of the columns that hold something under the installation's key. `rekey` and `detach` go through it.

pub struct SealedColumn {
    pub table: &'static str,
    pub name: &'static str,
    pub key: TableKey,
    pub when_detached: Loss,
}

/// The columns of its table's key. The value is bound to the first.
#[derive(Clone, Copy)]
pub enum TableKey {
    Text(&'static str),
    TextAndNumber(&'static str, &'static str),
    /// The value is bound to these bytes in hex.
    Bytes(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Loss {
    Row,
    Value,
    /// The row is of no use without one, so it is given another.
    Replaced,
    /// It stays if it can be opened. Otherwise the payloads that it protected are erased.
    Payloads,
}

const REQUEST: TableKey = TableKey::TextAndNumber("delivery_id", "request_digest");
const PAST_URL: TableKey = TableKey::TextAndNumber("destination_id", "number");

pub const SEALED_COLUMNS: [SealedColumn; 7] = [
    column("teams", "payload_key", TableKey::Text("id"), Loss::Payloads),
    column("destinations", "sealed", TableKey::Text("id"), Loss::Replaced),
    column("past_urls", "sealed_url", PAST_URL, Loss::Row),
    column("transformed_requests", "sealed_url", REQUEST, Loss::Value),
    column("transformed_requests", "sealed_body", REQUEST, Loss::Value),
    column("replies", "sealed", TableKey::Text("request_key"), Loss::Row),
    column("sessions", "notice", TableKey::Bytes("hash"), Loss::Row),
];

const fn column(table: &'static str, name: &'static str, key: TableKey, when_detached: Loss) -> SealedColumn {
    SealedColumn { table, name, key, when_detached }
}
