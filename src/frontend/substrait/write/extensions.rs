//! The functions and types that a plan declares.

use ::substrait::proto::Plan;
use ::substrait::proto::extensions::simple_extension_declaration::{
    ExtensionFunction, ExtensionType, MappingType,
};
use ::substrait::proto::extensions::{SimpleExtensionDeclaration, SimpleExtensionUrn};

use super::message::new;
use crate::frontend::substrait::decimal;
use crate::frontend::substrait::names::{COMPARISONS, OWN_URN, ours};
use crate::plan::DataType::{self, BigInt, Boolean, Decimal, Double, Varchar};

/// An anchor is a position in one of these lists, counted from 1.
#[derive(Default)]
pub(super) struct Extensions {
    urns: Vec<String>,
    /// Each with the anchor of its URN.
    functions: Vec<(u32, String)>,
    types: Vec<(u32, String)>,
}

impl Extensions {
    /// The standard's function, if there is one, or else the engine's of this name.
    pub fn function(&mut self, name: &str, standard: Option<&Standard>) -> u32 {
        let (urn, name) = match standard {
            Some(it) => (format!("extension:io.substrait:functions_{}", it.file), it.name.clone()),
            None => (OWN_URN.into(), name.into()),
        };
        anchor(&mut self.functions, (anchor(&mut self.urns, urn), name))
    }

    pub fn data_type(&mut self, name: &str) -> u32 {
        anchor(&mut self.types, (anchor(&mut self.urns, OWN_URN.into()), name.into()))
    }

    /// A plan with nothing but these.
    pub fn declarations(self) -> Plan {
        let urns = (1..)
            .zip(self.urns)
            .map(|(extension_urn_anchor, urn)| SimpleExtensionUrn { extension_urn_anchor, urn });
        let functions =
            (1..).zip(self.functions).map(|(function_anchor, (extension_urn_reference, name))| {
                MappingType::ExtensionFunction(ExtensionFunction {
                    extension_urn_reference,
                    function_anchor,
                    name,
                })
            });
        let types = (1..).zip(self.types).map(|(type_anchor, (extension_urn_reference, name))| {
            MappingType::ExtensionType(ExtensionType { extension_urn_reference, type_anchor, name })
        });
        let all = functions
            .chain(types)
            .map(|mapping_type| new!(SimpleExtensionDeclaration, mapping_type));
        Plan { extension_urns: urns.collect(), extensions: all.collect(), ..Plan::default() }
    }
}

fn anchor<T: PartialEq>(known: &mut Vec<T>, item: T) -> u32 {
    let position = known.iter().position(|other| *other == item).unwrap_or_else(|| {
        known.push(item);
        known.len() - 1
    });
    position as u32 + 1
}

/// A function as the standard defines it.
pub(super) struct Standard {
    file: &'static str,
    /// With its signature.
    name: String,
    pub result: DataType,
    /// `None` if it is when an argument is.
    pub is_nullable: Option<bool>,
}

/// The function that gives the same values as ours, whose result has the type `own`.
pub(super) fn standard(name: &str, args: &[DataType], own: &DataType) -> Option<Standard> {
    let code = |data_type: &DataType| match data_type {
        DataType::TinyInt => "i8",
        DataType::SmallInt => "i16",
        DataType::Int => "i32",
        BigInt => "i64",
        DataType::Real => "fp32",
        Double => "fp64",
        Decimal { .. } => "dec",
        Varchar => "str",
        DataType::Date => "date",
        DataType::Timestamp => "pts",
        _ => "?",
    };
    let codes = args.iter().map(code).collect::<Vec<_>>().join("_");
    let (mirrored, nullable, required) = (None, Some(true), Some(false));
    let found = |file, signature: &str, result: &DataType, is_nullable| {
        let name = format!("{}:{signature}", name.trim_end_matches(" counted"));
        Some(Standard { file, name, result: result.clone(), is_nullable })
    };
    let is_plain = |it: &DataType| it.is_integer() || matches!(it, DataType::Real | Double);
    let is_own_number = is_plain(own) && args.iter().all(|arg| arg == own);
    match (name, args) {
        ("is_not_distinct_from", _) => found("comparison", "any_any", own, required),
        _ if COMPARISONS.iter().any(|it| it.1 == name) => {
            found("comparison", "any_any", own, mirrored)
        }
        ("is_null", _) => found("comparison", "any", own, required),
        ("coalesce", [_, _, ..]) => found("comparison", "any", own, mirrored),
        ("is_true" | "is_false", _) => found("comparison", "bool", own, required),
        ("and" | "or" | "not", _) => found("boolean", "bool", own, mirrored),
        ("bool_and" | "bool_or", [Boolean]) => found("boolean", "bool", own, nullable),
        ("count", [] | [_]) => {
            found("aggregate_generic", &"any".repeat(args.len()), &BigInt, required)
        }
        ("row_number" | "rank" | "dense_rank", []) => found("arithmetic", "", &BigInt, nullable),
        ("percent_rank" | "cume_dist", []) => found("arithmetic", "", &Double, nullable),
        ("like" | "starts_with" | "ends_with", [Varchar, Varchar])
        | ("lower" | "upper", [Varchar]) => found("string", &codes, own, mirrored),
        ("substring", _) if matches!(&*codes, "str_i32" | "str_i32_i32") => {
            found("string", &codes, own, mirrored)
        }
        ("extract counted", [DataType::Date | DataType::Timestamp]) => {
            found("datetime", &format!("req_req_{codes}"), &BigInt, mirrored)
        }
        ("extract", [DataType::Date | DataType::Timestamp]) => {
            found("datetime", &format!("req_{codes}"), &BigInt, mirrored)
        }
        ("min" | "max", [DataType::Date | DataType::Timestamp]) => {
            found("datetime", &codes, own, nullable)
        }
        ("min" | "max", [Decimal { .. }]) => found("arithmetic_decimal", &codes, own, nullable),
        ("min" | "max" | "avg", [_]) if is_own_number => found("arithmetic", &codes, own, nullable),
        ("sum", [value]) if is_plain(value) => found("arithmetic", &codes, own, nullable),
        ("sum" | "avg", [Decimal { scale, .. }]) if decimal::scale(own) == Some(*scale) => {
            found("arithmetic_decimal", &codes, &Decimal { precision: 38, scale: *scale }, nullable)
        }
        ("add" | "subtract" | "multiply" | "divide" | "power", [_, _])
        | ("negate" | "abs", [_])
            if is_own_number && (name != "power" || matches!(own, BigInt | Double)) =>
        {
            found("arithmetic", &codes, own, mirrored)
        }
        ("modulus", [_, _]) if is_own_number && own.is_integer() => {
            found("arithmetic", &codes, own, mirrored)
        }
        ("add" | "subtract" | "multiply", [left, right]) => {
            let result = decimal::derived(ours(name), left, right)?;
            // The standard gives up digits after the point where the whole does not fit.
            let is_exact = decimal::exact(ours(name), left, right)?.1 == decimal::scale(&result)?;
            found("arithmetic_decimal", &codes, &result, mirrored).filter(|_| is_exact)
        }
        _ => None,
    }
}
