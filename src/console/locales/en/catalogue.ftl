# The catalogue, and the page of one event type.
card-example = Example
card-fields = Fields
card-schema = Schema
field-find-type = Name or description

schema-any = any
schema-cut = This table is cut short: it shows at most { $fields } fields and { $levels } levels. The schema below is complete.
schema-deprecated = deprecated
schema-enforced = Schema enforced
    .about = Events of this type are checked against its schema. One that does not match is not sent.
schema-field = Field
schema-more-values = and { $count } more
schema-option = Option { $number } of { $count }
schema-required = required
schema-rest = The rest is in the schema
schema-rules = The schema has more rules for this
schema-same = Same fields as
schema-type = Type
schema-unreadable = This schema cannot be shown as a table. It is below in full.
schema-values = { $count ->
        [1] Value:
       *[other] One of:
    }
