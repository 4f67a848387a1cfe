//! The pieces that pages are made of. Maud escapes every value, and nothing here opts out of that.
pub mod bulk;
pub mod chart;
pub mod controls;
pub mod credential_fields;
pub mod delivery_table;
pub mod destination_form;
pub mod edit;
pub mod event_type_picker;
pub mod form;
pub mod icon;
pub mod layout;
pub mod markdown;
pub mod outcome;
pub mod parts;
pub mod period;
pub mod trouble;
