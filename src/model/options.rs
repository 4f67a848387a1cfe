//! The one list of a destination's options: the fields that a caller sets, reads back as given, and unsets with null.
//!
//! The struct, the requests, the reply and the row are all made from it. So a new option takes a line here, a column
//! of the same name in a migration, and its rule in `Destination::check`. Its type's default means unset.

/// Calls the macro `$make` with each option's description, name, type and OpenAPI constraints.
macro_rules! with_options {
    ($make:ident) => {
        $make! {
            /// Names, or prefixes such as `vm.*`. Without it every type is sent
            event_types: Option<Vec<String>> [min_items = 1, max_items = 256],
            /// Only events that share one of these are sent. Without it all are
            channels: Option<Vec<String>> [min_items = 1, max_items = 10],
            /// Only events that match it are sent. At most 8 KiB; `{}` unsets it, as null does
            filter: Option<$crate::model::filter::Filter> [],
            /// Unset means `standard`. Another default is written here at creation
            format: Option<$crate::model::format::FormatName> [],
            /// Unique in the team
            external_id: Option<String> [min_length = 1, max_length = 255],
            retry: Option<$crate::model::retry::Retry> [],
            /// Time for a request, `1s` to `60s`. Only the operator may go above the installation's own
            timeout: Option<$crate::model::time_span::TimeSpan> [],
            /// Most requests a second
            rate_limit: Option<u32> [minimum = 1, maximum = 100_000],
            /// The events of one `ordering_key` are sent one at a time, in the order of publishing
            ordered: bool [],
            /// Deliveries are still recorded, and wait
            disabled: bool [],
            /// For a kind of AWS whose host names no region; by default `us-east-1`
            region: Option<String> [min_length = 1, max_length = 64],
            description: Option<String> [max_length = 1024],
            /// Up to 50 texts by name, for the platform's own use
            metadata: Option<std::collections::BTreeMap<String, String>> [],
        }
    };
}
pub(crate) use with_options;
