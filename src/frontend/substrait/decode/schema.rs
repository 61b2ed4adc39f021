//! The fields of Substrait's messages, with those that its older versions had.

use std::sync::LazyLock;

use pbjson_types::field_descriptor_proto::Label;
pub(super) use pbjson_types::field_descriptor_proto::Type as Kind;
use pbjson_types::{DescriptorProto, EnumDescriptorProto, FileDescriptorSet};
use prost::Message;
use rustc_hash::FxHashMap;

pub(super) static SCHEMA: LazyLock<Schema> = LazyLock::new(Schema::new);

pub(super) const PLAN: &str = "Plan";

/// Fields that have been dropped. Each has its message, number and name, and then the message that
/// it holds, in brackets if it is a list. Without one it is an integer.
const DROPPED: &[(&str, i32, &str, &str)] = &[
    (PLAN, 1, "extensionUris", "[Uri]"),
    ("extensions.SimpleExtensionDeclaration.ExtensionType", 1, "extensionUriReference", ""),
    ("extensions.SimpleExtensionDeclaration.ExtensionFunction", 1, "extensionUriReference", ""),
    ("ReadRel.VirtualTable", 1, "values", "[Expression.Literal.Struct]"),
    ("FetchRel", 3, "offset", ""),
    ("FetchRel", 4, "count", ""),
    ("AggregateRel.Grouping", 1, "groupingExpressions", "[Expression]"),
    ("HashJoinRel", 4, "leftKeys", "[Expression.FieldReference]"),
    ("HashJoinRel", 5, "rightKeys", "[Expression.FieldReference]"),
    ("MergeJoinRel", 4, "leftKeys", "[Expression.FieldReference]"),
    ("MergeJoinRel", 5, "rightKeys", "[Expression.FieldReference]"),
    ("Expression.ScalarFunction", 2, "args", "[Expression]"),
    ("Expression.WindowFunction", 8, "args", "[Expression]"),
    ("AggregateFunction", 2, "args", "[Expression]"),
    ("Expression.Literal", 14, "timestamp", ""),
    ("Expression.Literal", 17, "time", ""),
    ("Expression.Literal", 27, "timestampTz", ""),
    ("Expression.Literal.IntervalDayToSecond", 3, "microseconds", ""),
    ("Type", 14, "timestamp", "Type.Date"),
    ("Type", 17, "time", "Type.Date"),
    ("Type", 29, "timestampTz", "Type.Date"),
];

/// Messages and enumerations, by their names within the package.
#[derive(Default)]
pub(super) struct Schema {
    messages: FxHashMap<String, Vec<Field>>,
    enumerations: FxHashMap<String, Vec<(String, i32)>>,
}

pub(super) struct Field {
    pub number: i32,
    /// As JSON spells it.
    pub name: String,
    pub kind: Kind,
    /// The message or enumeration that it holds.
    pub holds: String,
    pub is_list: bool,
}

impl Schema {
    fn new() -> Self {
        let files = FileDescriptorSet::decode(::substrait::proto::FILE_DESCRIPTOR_SET);
        let mut schema = Self::default();
        for file in files.expect("the crate's own descriptors are valid").file {
            schema.add(&format!(".{}", file.package()), &file.message_type, &file.enum_type);
        }
        let mut add = |message: &str, number, name: &str, kind, holds: &str| {
            let (is_list, holds) = (holds.starts_with('['), holds.trim_matches(['[', ']']).into());
            let field = Field { number, name: name.into(), kind, holds, is_list };
            schema.messages.entry(message.into()).or_default().push(field);
        };
        for &(message, number, name, holds) in DROPPED {
            add(
                message,
                number,
                name,
                if holds.is_empty() { Kind::Int64 } else { Kind::Message },
                holds,
            );
        }
        add("Uri", 1, "extensionUriAnchor", Kind::Uint32, "");
        add("Uri", 2, "uri", Kind::String, "");
        schema
    }

    fn add(&mut self, scope: &str, messages: &[DescriptorProto], enums: &[EnumDescriptorProto]) {
        let local = |name: &str| name.trim_start_matches(".substrait.").to_owned();
        for known in enums {
            let values = known.value.iter().map(|value| (value.name().into(), value.number()));
            self.enumerations.insert(local(&format!("{scope}.{}", known.name())), values.collect());
        }
        for message in messages {
            let name = format!("{scope}.{}", message.name());
            let fields = message.field.iter().map(|field| Field {
                number: field.number(),
                name: field.json_name().into(),
                kind: field.r#type(),
                holds: local(field.type_name()),
                is_list: field.label() == Label::Repeated,
            });
            self.messages.insert(local(&name), fields.collect());
            self.add(&name, &message.nested_type, &message.enum_type);
        }
    }

    pub fn fields(&self, message: &str) -> &[Field] {
        self.messages.get(message).map_or(&[], Vec::as_slice)
    }

    pub fn values(&self, enumeration: &str) -> &[(String, i32)] {
        self.enumerations.get(enumeration).map_or(&[], Vec::as_slice)
    }
}
