//! A plan, its fragments and their nodes. The comments are the descriptions in the schema.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value as Json;

use super::expr::Columns;
use super::mirror::{Mirror, Reader, Writer, mirror};
use super::operator::{Operator, OperatorKind, Promise};
use super::property::{Have, Need, WorkerHave};
use super::{fragments, malformed};
use crate::catalog::{self, Table};
use crate::error::At;
use crate::format::Names;
use crate::json::{Amount, file_type, kept, omitted};
use crate::plan::{self, DataType, DistributedPlan, Enforcement, Measurement, PlanNode};
use crate::stack::descend;
use crate::{Result, property};

file_type! {
    /// A distributed plan.
    #[serde(deny_unknown_fields)]
    struct Document {
        #[serde(rename = "$schema")]
        schema: Option<Json> = "omitted",
        /// 1, unless it uses something that only 2 has.
        #[cfg_attr(test, schemars(with = "u32", extend("enum" = [1, 2])))]
        version: Amount,
        /// Estimated time in microseconds: the sum of `cost_parts`.
        cost: Amount = "kept",
        cost_parts: Cost = "kept",
        cluster: Cluster,
        search: Search = "kept",
        /// What its engine's operators do not keep. Since version 2.
        waived: Vec<(OperatorKind, Promise)> = "omitted",
        /// Fragment 0 is the root. Each comes before those that feed it.
        fragments: Vec<Fragment>,
        columns: Vec<Declaration> = "kept",
        /// The tables that the plan scans.
        tables: Vec<catalog::TableFile> = "kept",
    }

    #[serde(deny_unknown_fields)]
    struct Declaration {
        id: String,
        qualifier: Option<Arc<str>> = "omitted",
        /// By default its id.
        name: Option<Arc<str>> = "omitted",
        /// A type of the catalog, STATE for the unfinished result of an aggregate call, or FILTER.
        r#type: String,
    }

    #[serde(deny_unknown_fields)]
    struct Fragment {
        id: Option<usize> = "omitted",
        /// How many workers run it. In version 1: one, or all.
        tasks: u32,
        /// The worker of its first task, from 0. The others follow, round the cluster.
        first_worker: Option<u32> = "omitted",
        partitioning: Option<WorkerHave> = "omitted",
        /// How it sends its rows, in words. The exchange that reads it decides that.
        output: Option<Json> = "omitted",
        /// Whether it has run, in a plan that was planned again in mid-query.
        progress: Option<Progress> = "omitted",
        root: Node,
    }

    // The operator refuses the fields that neither knows.
    #[cfg_attr(test, schemars(deny_unknown_fields))]
    struct Node {
        id: Option<usize> = "omitted",
        #[serde(flatten)]
        operator: Box<Operator>,
        /// The columns that it gives.
        columns: Option<Columns> = "omitted",
        /// Estimated, over the whole cluster.
        rows: Amount = "kept",
        bytes: Amount = "kept",
        actual_rows: Option<u64> = "omitted",
        actual_bytes: Option<u64> = "omitted",
        actual_wire_bytes: Option<u64> = "omitted",
        actual_rows_per_task: Vec<u64> = "omitted",
        /// Measured: the CPU time of all its streams, without its inputs'.
        cpu_ms: Option<Amount> = "omitted",
        /// Measured: the most that it had reserved at once on one worker.
        peak_memory_bytes: Option<u64> = "omitted",
        /// Its own cost, without its inputs'.
        cost_parts: Cost = "kept",
        /// The rule that placed it.
        rule: Option<Arc<str>> = "omitted",
        /// A host's id for the rows that it gives.
        label: Option<u64> = "omitted",
        /// What an exchange or a sort is here to meet.
        need: Option<Need> = "omitted",
        /// What its input had.
        have: Option<Have> = "omitted",
        inputs: Vec<Node> = "kept",
    }
}

mirror! {
    struct Cluster for plan::Cluster {
        workers: u32,
        streams: u32,
    }

    #[derive(Default)]
    struct Cost for plan::Cost {
        cpu: Amount = "kept",
        network: Amount = "kept",
        memory: Amount = "kept",
        fixed: Amount = "kept",
    }

    #[derive(Default)]
    struct Search for plan::SearchReport {
        groups: usize = "kept",
        expressions: usize = "kept",
        goals: usize = "kept",
        candidates: usize = "kept",
        /// The logical rules whose results are in the plan.
        rewrites: Vec<String> = "omitted",
        /// A sentence for each budget that cut the search short.
        budgets_met: Vec<String> = "omitted",
        /// For each time that the plan changed in mid-query, why and how.
        replans: Vec<String> = "omitted",
    }
}

mirror! {
    words Progress for plan::Progress { Pending, Held, Sent }
}

impl Document {
    pub fn of(plan: &DistributedPlan) -> Self {
        let scans = plan.nodes().filter_map(|node| node.operator.as_scan());
        let writer = Writer::new(Names::qualified(plan), scans);
        let fragments = plan.fragments.iter().map(|fragment| Fragment {
            id: Some(fragment.id),
            tasks: fragment.tasks,
            first_worker: Some(fragment.first_worker).filter(|first| *first != 0),
            partitioning: Some(Mirror::of(&fragment.partitioning, &writer)),
            output: fragment.output.as_ref().map(|kind| writer.names.movement(kind).into()),
            progress: fragment.is_finished().then(|| Mirror::of(&fragment.progress, &writer)),
            root: writer.node(&fragment.root),
        });
        Self {
            schema: None,
            version: Amount(plan.version().into()),
            cost: Amount(plan.cost.total()),
            cost_parts: Mirror::of(&plan.cost, &writer),
            cluster: Mirror::of(&plan.cluster, &writer),
            search: Mirror::of(&plan.search, &writer),
            waived: Mirror::of(&plan.waived, &writer),
            fragments: fragments.collect(),
            columns: writer.declarations(&plan.columns),
            tables: writer.tables.iter().map(|table| catalog::TableFile::of(table)).collect(),
        }
    }

    pub fn read(self) -> Result<DistributedPlan> {
        let mut reader = Reader::new(self.columns, self.tables)?;
        let cluster = self.cluster.read(&reader)?.check().map_err(malformed).at("`cluster`")?;
        let fragments = self.fragments.into_iter().enumerate().map(|(at, fragment)| {
            let id = fragment.id.unwrap_or(at);
            reader.fragment(id, fragment).at(format_args!("fragment {id}"))
        });
        let mut fragments = fragments.collect::<Result<Vec<_>>>()?;
        fragments::settle(&mut fragments, !self.search.replans.is_empty());
        let (cost, search) = (self.cost_parts.read(&reader)?, self.search.read(&reader)?);
        let waived = self.waived.read(&reader)?;
        let (columns, stated_version) = (reader.columns, self.version.0 as u32);
        Ok(DistributedPlan { cluster, columns, fragments, cost, search, waived, stated_version })
    }
}

impl<'a> Writer<'a> {
    pub fn new(names: Names, scans: impl IntoIterator<Item = &'a plan::Scan>) -> Self {
        let mut writer = Self { names, tables: Vec::new() };
        for scan in scans {
            if writer.position_of(&scan.table).is_none() {
                writer.tables.push(&scan.table);
            }
        }
        writer
    }

    pub fn declarations(&self, columns: &plan::Columns) -> Vec<Declaration> {
        let declared = columns.iter().map(|(id, column)| Declaration {
            id: self.names.column(id).into(),
            qualifier: column.qualifier.clone(),
            name: Some(column.name.clone()),
            r#type: column.data_type.to_string(),
        });
        declared.collect()
    }

    pub fn position_of(&self, table: &Arc<Table>) -> Option<usize> {
        let is_same = |known: &&Arc<Table>| {
            Arc::ptr_eq(known, table) || (known.name == table.name && *known == table)
        };
        self.tables.iter().position(is_same)
    }

    fn node(&self, node: &PlanNode) -> Node {
        let (measured, gap) = (node.measured.as_ref(), node.enforcement.as_ref());
        Node {
            id: Some(node.id),
            operator: Box::new(Mirror::of(&node.operator, self)),
            columns: Some(Mirror::of(&node.columns, self)),
            rows: Amount(node.rows),
            bytes: Amount(node.bytes),
            actual_rows: measured.map(|it| it.rows),
            actual_bytes: measured.and_then(|it| it.bytes),
            actual_wire_bytes: measured.and_then(|it| it.wire_bytes),
            actual_rows_per_task: measured.map(|it| it.rows_per_task.clone()).unwrap_or_default(),
            cpu_ms: measured.and_then(|it| it.cpu).map(|cpu| Amount(cpu.as_nanos() as f64 / 1e6)),
            peak_memory_bytes: measured.and_then(|it| it.peak_memory_bytes),
            cost_parts: Mirror::of(&node.cost, self),
            rule: node.rule.clone(),
            label: node.label,
            need: gap.map(|gap| Mirror::of(&gap.need, self)),
            have: gap.map(|gap| Mirror::of(&gap.have, self)),
            inputs: node.inputs.iter().map(|input| descend(|| self.node(input))).collect(),
        }
    }
}

impl Reader {
    pub fn new(columns: Vec<Declaration>, tables: Vec<catalog::TableFile>) -> Result<Self> {
        let mut reader = Self::default();
        for Declaration { id, qualifier, name, r#type } in columns {
            let data_type = DataType::from_written(&r#type).at(format_args!("column `{id}`"))?;
            let name = name.unwrap_or_else(|| id.as_str().into());
            let added = reader.columns.add(plan::Column { name, qualifier, data_type });
            if reader.ids.insert(id.clone(), added).is_some() {
                return Err(malformed(format!("two columns have the id `{id}`")));
            }
        }
        for table in tables {
            reader.tables.push(table.read().at(format_args!("table `{}`", table.name.0))?.into());
        }
        Ok(reader)
    }

    fn fragment(&mut self, id: usize, fragment: Fragment) -> Result<plan::Fragment> {
        use property::WorkerHave::{Single, Unknown};
        let (tasks, root) = (fragment.tasks, self.node(fragment.root)?);
        let stated = fragment.partitioning.read(self).at("`partitioning`")?;
        let partitioning = stated.unwrap_or(if tasks == 1 { Single } else { Unknown });
        let first_worker = fragment.first_worker.unwrap_or(0);
        let progress = fragment.progress.read(self)?.unwrap_or_default();
        Ok(plan::Fragment { id, tasks, first_worker, partitioning, output: None, root, progress })
    }

    fn node(&mut self, mut node: Node) -> Result<PlanNode> {
        let id = node.id.filter(|id| self.node_ids.insert(*id)).unwrap_or(plan::numbering::NO_ID);
        let inputs = node.inputs.drain(..).map(|input| descend(|| self.node(input)));
        let inputs = inputs.collect::<Result<_>>()?;
        let (written, variant) = (node.id, node.operator.variant());
        self.node_above(node, id, inputs).map_err(|error| {
            let op: String = variant
                .chars()
                .flat_map(|it| {
                    it.is_uppercase().then_some('_').into_iter().chain(it.to_lowercase())
                })
                .skip(1)
                .collect();
            error.at(written.map_or(format!("a node ({op})"), |id| format!("node {id} ({op})")))
        })
    }

    fn node_above(&mut self, node: Node, id: usize, inputs: Vec<PlanNode>) -> Result<PlanNode> {
        use plan::Operator::{Exchange, Filter, Limit, Sort, TopN};
        self.nearby = inputs.iter().flat_map(|input| &input.columns).copied().collect();
        let stated = node.columns.read(self).at("`columns`")?;
        self.nearby.extend(stated.iter().flatten());
        let operator = node.operator.read(self)?;
        let columns = match (stated, &operator, inputs.first()) {
            (Some(columns), ..) => columns,
            (None, Exchange(_) | Sort(_) | Filter(_) | Limit(_) | TopN(_), Some(input)) => {
                input.columns.clone()
            }
            (None, ..) => return Err(malformed("`columns` is missing")),
        };
        let gap = node.need.read(self).at("`need`")?.zip(node.have.read(self).at("`have`")?);
        Ok(PlanNode {
            id,
            operator,
            inputs,
            columns,
            rows: node.rows.0,
            bytes: node.bytes.0,
            cost: node.cost_parts.read(self)?,
            rule: node.rule,
            label: node.label,
            enforcement: gap.map(|(need, have)| Box::new(Enforcement { need, have })),
            measured: node.actual_rows.map(|rows| Measurement {
                rows,
                bytes: node.actual_bytes,
                wire_bytes: node.actual_wire_bytes,
                rows_per_task: node.actual_rows_per_task,
                cpu: node.cpu_ms.map(|ms| Duration::from_nanos((ms.0 * 1e6).round() as u64)),
                peak_memory_bytes: node.peak_memory_bytes,
            }),
        })
    }
}
