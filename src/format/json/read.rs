//! A plan's fragments and nodes from JSON values.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

use super::{VERSION, fragments, malformed};
use crate::Result;
use crate::catalog::{Table, table_from_json};
use crate::json::field::{Object, amount, count, items, owned_text, text};
use crate::plan::{
    Cluster, Column, ColumnId, Columns, Cost, DistributedPlan, Enforcement, Fragment, Measurement,
    Operator, PlanNode, SearchReport,
};
use crate::property::WorkerHave;
use crate::stack::descend;

/// What the parts of a plan refer to.
#[derive(Default)]
pub(super) struct Reader<'a> {
    pub columns: Columns,
    pub ids: FxHashMap<&'a str, ColumnId>,
    pub tables: Vec<Arc<Table>>,
    /// The columns around the node being read, which settle a bare name that several columns have.
    pub nearby: Vec<ColumnId>,
    node_ids: FxHashSet<usize>,
}

pub(super) fn plan(document: &Value) -> Result<DistributedPlan> {
    Object::read(document, |plan| {
        let version: u64 = plan.required("version", count)?;
        if version != VERSION {
            return Err(malformed(format!(
                "the plan is of version {version}, and only version {VERSION} can be read"
            )));
        }
        plan.ignore(&["$schema"]);
        let listed = plan.required("fragments", items)?;
        let cluster = plan.required("cluster", cluster)?;
        let mut reader = Reader::default();
        plan.list("columns", |column| reader.declare(column))?;
        reader.tables = plan.list("tables", |table| {
            let table = table_from_json(table).map_err(|error| malformed(error.to_string()));
            table.map(Arc::new)
        })?;
        let fragments = listed.iter().enumerate().map(|(at, value)| reader.fragment(at, value));
        let mut fragments = fragments.collect::<Result<Vec<_>>>()?;
        fragments::settle(&mut fragments);
        plan.optional("cost", amount)?;
        Ok(DistributedPlan {
            cluster,
            columns: reader.columns,
            fragments,
            cost: plan.or_default("cost_parts", cost)?,
            search: plan.or_default("search", search)?,
        })
    })
}

impl<'a> Reader<'a> {
    fn declare(&mut self, column: &'a Value) -> Result<()> {
        Object::read(column, |column| {
            let id = column.required("id", text)?;
            let added = self.columns.add(Column {
                name: column.optional("name", text)?.unwrap_or(id).into(),
                qualifier: column.optional("qualifier", owned_text)?,
                data_type: column.required("type", super::read_part::data_type)?,
            });
            match self.ids.insert(id, added) {
                Some(_) => Err(malformed(format!("two columns have the id `{id}`"))),
                None => Ok(()),
            }
        })
    }

    fn fragment(&mut self, position: usize, value: &Value) -> Result<Fragment> {
        let id = value.get("id").and_then(|id| count(id).ok()).unwrap_or(position);
        let fragment = Object::read(value, |fragment| {
            fragment.optional("id", count::<usize>)?;
            // The exchange that reads a fragment says how it sends.
            fragment.ignore(&["output"]);
            let tasks = fragment.required("tasks", count)?;
            let root = self.node(fragment.required("root", Ok)?)?;
            let partitioning = fragment.optional("partitioning", |have| self.worker_have(have))?;
            let unstated = if tasks == 1 { WorkerHave::Single } else { WorkerHave::Unknown };
            Ok(Fragment {
                id,
                tasks,
                partitioning: partitioning.unwrap_or(unstated),
                output: None,
                root,
            })
        });
        fragment.map_err(|error| error.at(format_args!("fragment {id}")))
    }

    fn node(&mut self, value: &Value) -> Result<PlanNode> {
        let in_place = |error: crate::Error| match (value.get("id"), value.get("op")) {
            (Some(Value::Number(id)), Some(Value::String(op))) => {
                error.at(format!("node {id} ({op})"))
            }
            (_, Some(Value::String(op))) => error.at(format!("a node ({op})")),
            _ => error.at("a node"),
        };
        let node = Object::open(value).map_err(in_place)?;
        let id = node.optional("id", count).map_err(in_place)?;
        let id = id.filter(|id| self.node_ids.insert(*id)).unwrap_or(fragments::NO_ID);
        let mut inputs = Vec::new();
        for input in node.or_default("inputs", items).map_err(in_place)? {
            inputs.push(descend(|| self.node(input))?);
        }
        self.node_above(&node, id, inputs).map_err(in_place)
    }

    fn node_above(&mut self, node: &Object, id: usize, inputs: Vec<PlanNode>) -> Result<PlanNode> {
        self.nearby = inputs.iter().flat_map(|input| &input.columns).copied().collect();
        let stated = node.optional("columns", |columns| self.column_list(columns))?;
        self.nearby.extend(stated.iter().flatten());
        let operator = self.operator(node)?;
        let columns = match (stated, &operator, inputs.first()) {
            (Some(columns), ..) => columns,
            (
                None,
                Operator::Exchange(_)
                | Operator::Sort(_)
                | Operator::Filter(_)
                | Operator::Limit(_)
                | Operator::TopN(_),
                Some(input),
            ) => input.columns.clone(),
            (None, ..) => return Err(malformed("`columns` is missing")),
        };
        let need = node.optional("need", |need| self.need(need))?;
        let have = node.optional("have", |have| self.have(have))?;
        let bytes = node.optional("actual_bytes", count)?;
        let wire_bytes = node.optional("actual_wire_bytes", count)?;
        let rows_per_task = node.list("actual_rows_per_task", count)?;
        let read = PlanNode {
            id,
            operator,
            inputs,
            columns,
            rows: node.or_default("rows", amount)?,
            bytes: node.or_default("bytes", amount)?,
            cost: node.or_default("cost_parts", cost)?,
            rule: node.optional("rule", owned_text)?,
            label: node.optional("label", count)?,
            enforcement: need.zip(have).map(|(need, have)| Box::new(Enforcement { need, have })),
            measured: (node.optional("actual_rows", count)?).map(|rows| Measurement {
                rows,
                bytes,
                wire_bytes,
                rows_per_task,
            }),
        };
        node.close()?;
        Ok(read)
    }
}

fn cluster(value: &Value) -> Result<Cluster> {
    Object::read(value, |cluster| {
        let workers = cluster.required("workers", count)?;
        Cluster { workers, streams: cluster.required("streams", count)? }.check().map_err(malformed)
    })
}

fn cost(value: &Value) -> Result<Cost> {
    Object::read(value, |parts| {
        Ok(Cost {
            cpu: parts.or_default("cpu", amount)?,
            network: parts.or_default("network", amount)?,
            memory: parts.or_default("memory", amount)?,
            fixed: parts.or_default("fixed", amount)?,
        })
    })
}

fn search(value: &Value) -> Result<SearchReport> {
    Object::read(value, |search| {
        Ok(SearchReport {
            groups: search.or_default("groups", count)?,
            expressions: search.or_default("expressions", count)?,
            goals: search.or_default("goals", count)?,
            candidates: search.or_default("candidates", count)?,
            rewrites: search.list("rewrites", owned_text)?,
            budgets_met: search.list("budgets_met", owned_text)?,
        })
    })
}
