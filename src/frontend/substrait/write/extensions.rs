//! The functions and types that a plan declares.

use serde_json::{Value as Json, json};

use crate::frontend::substrait::names::{COMPARISONS, OWN_URN};
use crate::plan::DataType;

/// An anchor is a position in one of these lists, counted from 1.
#[derive(Default)]
pub(super) struct Extensions {
    urns: Vec<String>,
    /// Each with the anchor of its URN.
    functions: Vec<(u32, String)>,
    types: Vec<(u32, String)>,
}

impl Extensions {
    /// The standard's function for these arguments, if it has one, or else the engine's.
    pub fn function(&mut self, name: &str, args: &[DataType]) -> u32 {
        let (urn, name) = match standard(name, args) {
            Some((file, signature)) => {
                (format!("extension:io.substrait:functions_{file}"), format!("{name}:{signature}"))
            }
            None => (OWN_URN.into(), name.into()),
        };
        anchor(&mut self.functions, (anchor(&mut self.urns, urn), name))
    }

    pub fn data_type(&mut self, name: &str) -> u32 {
        anchor(&mut self.types, (anchor(&mut self.urns, OWN_URN.into()), name.into()))
    }

    /// The plan's URNs, and its extensions.
    pub fn declarations(&self) -> (Json, Json) {
        let urns = (1..)
            .zip(&self.urns)
            .map(|(anchor, urn)| json!({"extensionUrnAnchor": anchor, "urn": urn}));
        let functions = (1..).zip(&self.functions).map(|(anchor, (urn, name))| {
            json!({"extensionFunction": {"extensionUrnReference": urn, "functionAnchor": anchor, "name": name}})
        });
        let types = (1..).zip(&self.types).map(|(anchor, (urn, name))| {
            json!({"extensionType": {"extensionUrnReference": urn, "typeAnchor": anchor, "name": name}})
        });
        (urns.collect(), functions.chain(types).collect())
    }
}

fn anchor<T: PartialEq>(known: &mut Vec<T>, item: T) -> u32 {
    let position = known.iter().position(|other| *other == item).unwrap_or_else(|| {
        known.push(item);
        known.len() - 1
    });
    position as u32 + 1
}

/// The file of the standard that defines a function, and its signature there.
fn standard(name: &str, args: &[DataType]) -> Option<(&'static str, String)> {
    let code = |data_type: &DataType| match data_type {
        DataType::TinyInt => "i8",
        DataType::SmallInt => "i16",
        DataType::Int => "i32",
        DataType::BigInt => "i64",
        DataType::Real => "fp32",
        DataType::Double => "fp64",
        DataType::Decimal { .. } => "dec",
        DataType::Varchar => "str",
        _ => "",
    };
    let codes: Vec<_> = args.iter().map(code).collect();
    let is_number = !matches!(codes.first(), None | Some(&("" | "str")))
        && codes.iter().all(|it| *it == codes[0]);
    let (file, signature) = match name {
        _ if COMPARISONS.iter().any(|(_, known)| *known == name) => ("comparison", "any_any"),
        "is_null" | "coalesce" => ("comparison", "any"),
        "is_true" | "is_false" => ("comparison", "bool"),
        "and" | "or" | "not" | "bool_and" | "bool_or" => ("boolean", "bool"),
        "count" if args.len() < 2 => {
            ("aggregate_generic", if args.is_empty() { "" } else { "any" })
        }
        "row_number" | "rank" | "dense_rank" | "percent_rank" | "cume_dist" => ("arithmetic", ""),
        "like" | "lower" | "upper" => return Some(("string", codes.join("_"))),
        "add" | "subtract" | "multiply" | "divide" | "sum" | "avg" | "min" | "max" if is_number => {
            let file = if codes[0] == "dec" { "arithmetic_decimal" } else { "arithmetic" };
            return Some((file, codes.join("_")));
        }
        _ => return None,
    };
    Some((file, signature.into()))
}
