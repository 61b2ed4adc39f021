//! Columns, expressions and properties as JSON values.

use serde_json::Value;

use super::write::{Fields, Writer, each, pair};
use crate::format::{COMPARISONS, word};
use crate::plan::{self, ColumnId, Expr, Literal, SortKey};
use crate::property::{
    Hashing, Have, Need, Partitioning, StreamHave, StreamNeed, WorkerHave, WorkerNeed,
};
use crate::stack::descend;

impl Writer<'_> {
    pub fn column(&self, id: ColumnId) -> Value {
        self.names.column(id).into()
    }

    pub fn columns(&self, ids: &[ColumnId]) -> Value {
        each(ids, |id| self.column(*id))
    }

    pub fn column_pairs(&self, pairs: &[(ColumnId, ColumnId)]) -> Value {
        each(pairs, |(first, second)| pair(self.column(*first), self.column(*second)))
    }

    pub fn order(&self, order: &[SortKey]) -> Value {
        each(order, |key| {
            Fields::new()
                .set("column", self.column(key.column))
                .unless_empty("descending", key.descending)
                .unless_empty("nulls_first", key.nulls_first)
                .into()
        })
    }

    pub fn exprs(&self, exprs: &[Expr]) -> Value {
        each(exprs, |expr| self.expr(expr))
    }

    pub fn expr(&self, expr: &Expr) -> Value {
        let fields = Fields::new();
        let form = match expr {
            Expr::Column(column) => return self.column(*column),
            Expr::Literal(constant) => return literal(constant),
            Expr::Compare(comparison, ..) => fields.set("is", word(&COMPARISONS, *comparison)),
            Expr::And(_) => fields.set("is", "AND"),
            Expr::Or(_) => fields.set("is", "OR"),
            Expr::Not(_) => fields.set("is", "NOT"),
            Expr::IsNull(_) => fields.set("is", "IS NULL"),
            Expr::InList(..) => fields.set("is", "IN"),
            Expr::Cast(_, target) => fields.set("is", "CAST").set("type", target.to_string()),
            Expr::Call { function, data_type, volatile, .. } => fields
                .set("call", &**function)
                .set("type", data_type.to_string())
                .unless_empty("volatile", *volatile),
        };
        let args = expr.operands().map(|operand| descend(|| self.expr(operand)));
        form.set("args", Value::from_iter(args)).into()
    }

    pub fn hashing(&self, fields: Fields, hashing: &Hashing) -> Fields {
        fields
            .set("keys", self.columns(&hashing.keys))
            .unless_empty("function", hashing.function.name.as_deref())
            .unless_empty("buckets", hashing.function.buckets)
    }

    pub fn partitioning(&self, fields: Fields, custom: &Partitioning) -> Fields {
        fields
            .set("distribution", &*custom.distribution.name)
            .unless_empty("ordered", custom.distribution.is_ordered)
            .set("order", self.order(&custom.keys))
    }

    pub fn need(&self, need: &Need) -> Value {
        let clustered = |keys| kind("clustered").set("keys", self.columns(keys));
        let workers = match &need.workers {
            WorkerNeed::Any => kind("any"),
            WorkerNeed::Single => kind("single"),
            WorkerNeed::Clustered(keys) => clustered(keys),
            WorkerNeed::Hashed(hashing) => self.hashed(hashing),
            WorkerNeed::Replicated => kind("replicated"),
            WorkerNeed::Spread => kind("spread"),
            WorkerNeed::Custom(custom) => self.partitioning(kind("custom"), custom),
        };
        let streams = match &need.streams {
            StreamNeed::Any => kind("any"),
            StreamNeed::One => kind("one"),
            StreamNeed::Fixed => kind("fixed"),
            StreamNeed::Clustered(keys) => clustered(keys),
            StreamNeed::Hashed(hashing) => self.hashed(hashing),
        };
        Fields::new()
            .set("workers", workers)
            .set("streams", streams)
            .unless_empty("grouped", self.columns(&need.grouped))
            .unless_empty("sorted", self.order(&need.sorted))
            .into()
    }

    pub fn have(&self, have: &Have) -> Value {
        let streams = match &have.streams {
            StreamHave::One => kind("one"),
            StreamHave::Hashed(hashing) => self.hashed(hashing),
            StreamHave::Fixed => kind("fixed"),
            StreamHave::Multiple => kind("multiple"),
        };
        Fields::new()
            .set("workers", self.worker_have(&have.workers))
            .set("streams", streams)
            .unless_empty("sorted", self.order(&have.sorted))
            .into()
    }

    pub fn worker_have(&self, workers: &WorkerHave) -> Fields {
        match workers {
            WorkerHave::Single => kind("single"),
            WorkerHave::Hashed(hashing) => self.hashed(hashing),
            WorkerHave::Replicated => kind("replicated"),
            WorkerHave::Unknown => kind("unknown"),
            WorkerHave::Custom(custom) => self.partitioning(kind("custom"), custom),
        }
    }

    fn hashed(&self, hashing: &Hashing) -> Fields {
        self.hashing(kind("hashed"), hashing)
    }
}

fn kind(name: &str) -> Fields {
    Fields::new().set("kind", name)
}

pub(super) fn literal(constant: &Literal) -> Value {
    let text = constant.to_string();
    let reads_back = || Literal::parse(&text, constant.data_type.clone()).as_ref() == Ok(constant);
    let fields = match constant.value {
        plan::Value::Null => Fields::new().set("value", Value::Null),
        // A NaN with a sign, or a date beyond the calendar, has no text of its own.
        plan::Value::Float(bits) if !reads_back() => Fields::new().set("raw", bits.to_string()),
        plan::Value::Integer(number) if !reads_back() => {
            Fields::new().set("raw", number.to_string())
        }
        _ => Fields::new().set("value", text),
    };
    fields.set("type", constant.data_type.to_string()).into()
}
