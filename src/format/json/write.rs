//! A plan's fragments and nodes as JSON values.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::VERSION;
use crate::catalog::{Table, table_to_json};
use crate::format::Names;
use crate::plan::{Column, Cost, DistributedPlan, Fragment, Operator, PlanNode};
use crate::stack::descend;

/// What the parts of a plan refer to.
pub(super) struct Writer<'a> {
    pub names: Names,
    pub tables: Vec<&'a Arc<Table>>,
}

pub(super) fn plan(plan: &DistributedPlan) -> Value {
    let mut writer = Writer { names: Names::qualified(plan), tables: Vec::new() };
    for node in plan.nodes() {
        if let Operator::Scan(scan) = &node.operator
            && writer.table_position(&scan.table).is_none()
        {
            writer.tables.push(&scan.table);
        }
    }
    let cluster =
        Fields::new().set("workers", plan.cluster.workers).set("streams", plan.cluster.streams);
    let search = Fields::new()
        .set("groups", plan.search.groups)
        .set("expressions", plan.search.expressions)
        .set("goals", plan.search.goals)
        .set("candidates", plan.search.candidates)
        .unless_empty("rewrites", each(&plan.search.rewrites, |rule| Value::from(&**rule)))
        .unless_empty("budgets_met", plan.search.budgets_met.clone());
    let columns = plan.columns.iter().map(|(id, info)| column(writer.names.column(id), info));
    Fields::new()
        .set("version", VERSION)
        .set("cost", amount(plan.cost.total()))
        .set("cost_parts", cost(plan.cost))
        .set("cluster", cluster)
        .set("search", search)
        .set("fragments", each(&plan.fragments, |fragment| writer.fragment(fragment)))
        .set("columns", Value::from_iter(columns))
        .set("tables", each(&writer.tables, |table| table_to_json(table)))
        .into()
}

impl Writer<'_> {
    pub fn table_position(&self, table: &Arc<Table>) -> Option<usize> {
        let is_same = |known: &&Arc<Table>| {
            Arc::ptr_eq(known, table) || (known.name == table.name && *known == table)
        };
        self.tables.iter().position(is_same)
    }

    fn fragment(&self, fragment: &Fragment) -> Value {
        Fields::new()
            .set("id", fragment.id)
            .set("tasks", fragment.tasks)
            .set("partitioning", self.worker_have(&fragment.partitioning))
            .unless_empty("output", fragment.output.as_ref().map(|kind| self.names.movement(kind)))
            .set("root", self.node(&fragment.root))
            .into()
    }

    fn node(&self, node: &PlanNode) -> Value {
        let fields = Fields::new().set("id", node.id).set("op", node.operator.name());
        let mut fields = self
            .operator(fields, &node.operator)
            .set("columns", self.columns(&node.columns))
            .set("rows", amount(node.rows))
            .set("bytes", amount(node.bytes));
        if let Some(measured) = &node.measured {
            fields = fields
                .set("actual_rows", measured.rows)
                .unless_empty("actual_bytes", measured.bytes)
                .unless_empty("actual_wire_bytes", measured.wire_bytes)
                .unless_empty("actual_rows_per_task", measured.rows_per_task.clone());
        }
        fields = fields
            .set("cost_parts", cost(node.cost))
            .unless_empty("rule", node.rule.as_deref())
            .unless_empty("label", node.label);
        if let Some(gap) = &node.enforcement {
            fields = fields.set("need", self.need(&gap.need)).set("have", self.have(&gap.have));
        }
        fields.set("inputs", each(&node.inputs, |input| descend(|| self.node(input)))).into()
    }
}

fn column(id: &str, column: &Column) -> Value {
    Fields::new()
        .set("id", id)
        .unless_empty("qualifier", column.qualifier.as_deref())
        .set("name", &*column.name)
        .set("type", column.data_type.to_string())
        .into()
}

fn cost(cost: Cost) -> Value {
    let Cost { cpu, network, memory, fixed } = cost;
    let parts = [("cpu", cpu), ("network", network), ("memory", memory), ("fixed", fixed)];
    parts.into_iter().map(|(name, part)| (name, amount(part))).collect()
}

/// A whole amount has no point. JSON has no infinity, so the largest number stands for it.
pub(super) fn amount(number: f64) -> Value {
    const LARGEST_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    match number {
        0.0..LARGEST_EXACT if number.fract() == 0.0 => (number as u64).into(),
        _ => number.min(f64::MAX).into(),
    }
}

pub(super) fn each<T>(items: &[T], write: impl FnMut(&T) -> Value) -> Value {
    items.iter().map(write).collect()
}

pub(super) fn pair(first: impl Into<Value>, second: impl Into<Value>) -> Value {
    Value::Array(vec![first.into(), second.into()])
}

/// An object, in the order that its fields are set. Unlike `json!`, it does not copy them.
pub(super) struct Fields(Map<String, Value>);

impl Fields {
    pub fn new() -> Self {
        Self(Map::new())
    }

    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.insert(key.into(), value.into());
        self
    }

    /// Leaves out null, false and an empty list, which are what a missing field is read as.
    pub fn unless_empty(self, key: &str, value: impl Into<Value>) -> Self {
        match value.into() {
            Value::Null | Value::Bool(false) => self,
            Value::Array(items) if items.is_empty() => self,
            value => self.set(key, value),
        }
    }
}

impl From<Fields> for Value {
    fn from(fields: Fields) -> Self {
        Self::Object(fields.0)
    }
}
