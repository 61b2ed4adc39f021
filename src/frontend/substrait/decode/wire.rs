//! The binary form as the JSON one.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value as Json};

use super::MAX_DEPTH;
use super::schema::{Field, Kind, PLAN, SCHEMA};
use crate::frontend::substrait::malformed;
use crate::{Error, Result};

const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const DELIMITED: u64 = 2;
const FIXED_32: u64 = 5;

pub(super) fn to_json(bytes: &[u8]) -> Result<Json> {
    Cursor { bytes, offset: 0 }.message(PLAN, 0)
}

/// What is left of one message.
struct Cursor<'a> {
    bytes: &'a [u8],
    /// Where that starts in the plan.
    offset: usize,
}

impl<'a> Cursor<'a> {
    fn message(mut self, name: &str, depth: usize) -> Result<Json> {
        if depth >= MAX_DEPTH {
            return Err(malformed(format!("the plan nests more than {MAX_DEPTH} levels deep")));
        }
        let mut fields = Map::new();
        while !self.bytes.is_empty() {
            let key = self.varint()?;
            let (number, wire) = (key >> 3, key & 7);
            let Some(field) = SCHEMA.fields(name).iter().find(|it| it.number as u64 == number)
            else {
                // It is refused later, when its place can be named.
                self.payload(wire)?;
                fields.insert(number.to_string(), true.into());
                continue;
            };
            for value in self.values(field, wire, depth)? {
                match fields.get_mut(&field.name) {
                    Some(Json::Array(list)) => list.push(value),
                    Some(_) => {
                        return Err(self.fault(&format!("{name} has `{}` twice", field.name)));
                    }
                    None if field.is_list => {
                        _ = fields.insert(field.name.clone(), vec![value].into())
                    }
                    None => _ = fields.insert(field.name.clone(), value),
                }
            }
        }
        Ok(fields.into())
    }

    /// One value, unless they are packed.
    fn values(&mut self, field: &Field, wire: u64, depth: usize) -> Result<Vec<Json>> {
        let expected = match field.kind {
            Kind::Message | Kind::String | Kind::Bytes => DELIMITED,
            Kind::Double => FIXED_64,
            Kind::Float => FIXED_32,
            _ => VARINT,
        };
        if wire == expected {
            return Ok(vec![self.payload(wire)?.value(field, depth)?]);
        }
        if wire != DELIMITED || !field.is_list {
            return Err(self.fault(&format!("`{}` has the wrong encoding", field.name)));
        }
        let (mut packed, mut values) = (self.payload(wire)?, Vec::new());
        while !packed.bytes.is_empty() {
            values.push(packed.payload(expected)?.value(field, depth)?);
        }
        Ok(values)
    }

    fn value(mut self, field: &Field, depth: usize) -> Result<Json> {
        let bits = || self.bytes.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte));
        Ok(match field.kind {
            Kind::Message => self.message(&field.holds, depth + 1)?,
            Kind::String => {
                str::from_utf8(self.bytes).map_err(|_| self.fault("a string is not UTF-8"))?.into()
            }
            Kind::Bytes => STANDARD.encode(self.bytes).into(),
            // As strings, since JSON's numbers lack infinity.
            Kind::Double => format!("{:e}", f64::from_bits(bits())).into(),
            Kind::Float => format!("{:e}", f32::from_bits(bits() as u32)).into(),
            Kind::Bool => (self.varint()? != 0).into(),
            Kind::Uint32 | Kind::Uint64 => self.varint()?.into(),
            Kind::Int64 => (self.varint()? as i64).into(),
            _ => (self.varint()? as i32).into(),
        })
    }

    /// Takes the bytes of the next value.
    fn payload(&mut self, wire: u64) -> Result<Self> {
        let length = match wire {
            VARINT => self.varint_length(),
            FIXED_64 => 8,
            DELIMITED => self.varint()?.try_into().unwrap_or(usize::MAX),
            FIXED_32 => 4,
            _ => return Err(self.fault("a field has an unknown encoding")),
        };
        Ok(Self { offset: self.offset, bytes: self.take(length)? })
    }

    fn varint_length(&self) -> usize {
        self.bytes.iter().take_while(|byte| **byte >= 0x80).count() + 1
    }

    fn varint(&mut self) -> Result<u64> {
        match self.take(self.varint_length())? {
            bytes if bytes.len() > 10 => Err(self.fault("a number is too long")),
            bytes => Ok(bytes.iter().rev().fold(0, |all, byte| all << 7 | u64::from(byte & 0x7f))),
        }
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        let taken =
            self.bytes.split_off(..length).ok_or_else(|| self.fault("a field is cut short"))?;
        self.offset += length;
        Ok(taken)
    }

    fn fault(&self, cause: &str) -> Error {
        malformed(format!("not a Substrait plan: {cause}, at byte {}", self.offset))
    }
}
