//! What the operator tells its customers about each event type.
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct EventType {
    pub name: String,
    pub description: String,
    /// The `data` of such an event
    #[schema(value_type = Value)]
    pub example: Box<RawValue>,
    /// A JSON Schema of `data`
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Value>)]
    pub schema: Option<Box<RawValue>>,
}

impl EventType {
    /// The events that Outhook itself publishes.
    pub fn built_in() -> Vec<Self> {
        serde_json::from_str(include_str!("built_in_events.json")).expect("the file lists event types")
    }

    /// The first word of the name.
    pub fn resource(&self) -> &str {
        self.name.split_once('.').map_or(&self.name, |(first, _)| first)
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Resource {
    pub name: String,
    pub events: Vec<EventType>,
}
