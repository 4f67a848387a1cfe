//! The one list of the columns that hold something under the installation's key. `rekey` and `detach` go through it.

pub struct SealedColumn {
    pub table: &'static str,
    pub name: &'static str,
    /// The column that its value is bound to. With `number`, it is the table's key.
    pub owner: Owner,
    pub number: Option<&'static str>,
    pub when_detached: Loss,
}

#[derive(Clone, Copy)]
pub enum Owner {
    Text(&'static str),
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

pub const SEALED_COLUMNS: [SealedColumn; 7] = [
    SealedColumn {
        table: "teams",
        name: "payload_key",
        owner: Owner::Text("id"),
        number: None,
        when_detached: Loss::Payloads,
    },
    SealedColumn {
        table: "destinations",
        name: "sealed",
        owner: Owner::Text("id"),
        number: None,
        when_detached: Loss::Replaced,
    },
    SealedColumn {
        table: "past_urls",
        name: "sealed_url",
        owner: Owner::Text("destination_id"),
        number: Some("number"),
        when_detached: Loss::Row,
    },
    SealedColumn {
        table: "transformed_requests",
        name: "sealed_url",
        owner: Owner::Text("delivery_id"),
        number: Some("request_digest"),
        when_detached: Loss::Value,
    },
    SealedColumn {
        table: "transformed_requests",
        name: "sealed_body",
        owner: Owner::Text("delivery_id"),
        number: Some("request_digest"),
        when_detached: Loss::Value,
    },
    SealedColumn {
        table: "replies",
        name: "sealed",
        owner: Owner::Text("request_key"),
        number: None,
        when_detached: Loss::Row,
    },
    SealedColumn {
        table: "sessions",
        name: "notice",
        owner: Owner::Bytes("hash"),
        number: None,
        when_detached: Loss::Row,
    },
];
