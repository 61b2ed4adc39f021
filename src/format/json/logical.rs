//! A logical plan as JSON. The comments are the descriptions in the schema.

use serde_json::Value as Json;

use super::document::Declaration;
use super::mirror::{Mirror, Reader, Writer};
use super::operator::Operator;
use super::{MAX_DEPTH, STACK_BYTES, malformed, print};
use crate::catalog::TableFile;
use crate::error::At;
use crate::format::Names;
use crate::json::{Amount, file_type, kept, omitted};
use crate::plan::{self, LogicalPlan, PlanBuilder};
use crate::{Result, json};

const VERSION: f64 = 1.0;

file_type! {
    /// A logical plan.
    #[serde(deny_unknown_fields)]
    struct LogicalDocument {
        #[serde(rename = "$schema")]
        schema: Option<Json> = "omitted",
        #[cfg_attr(test, schemars(with = "u32", extend("enum" = [1])))]
        version: Amount,
        /// The nodes of each shared subplan. The `source` of a shared scan is a position here.
        shared: Vec<Vec<LogicalNode>> = "omitted",
        /// Each comes after its inputs, and the last is the output.
        nodes: Vec<LogicalNode>,
        columns: Vec<Declaration> = "kept",
        /// The tables that the plan scans.
        tables: Vec<TableFile> = "kept",
    }

    // The operator refuses the fields that neither knows.
    #[cfg_attr(test, schemars(deny_unknown_fields))]
    struct LogicalNode {
        #[serde(flatten)]
        operator: Box<Operator>,
        /// A host's id for the rows that it gives.
        label: Option<u64> = "omitted",
        /// Positions in its own list of nodes.
        inputs: Vec<usize> = "kept",
    }
}

impl LogicalPlan {
    /// The plan as a JSON document, with the tables that it scans. Equal plans give equal bytes.
    pub fn to_json(&self) -> String {
        let write = || print(json::encode(&LogicalDocument::of(self)));
        stacker::maybe_grow(STACK_BYTES, STACK_BYTES, write)
    }

    /// Reads what [`Self::to_json`] wrote, or an edited copy, and checks it as [`PlanBuilder`] does.
    /// Each column has the id that it had.
    pub fn from_json(text: &str) -> Result<Self> {
        let read = || {
            let document = json::parse(text, "logical plan", MAX_DEPTH)?;
            match json::version(&document)? {
                VERSION => json::decode::<LogicalDocument>(&document)?.read(),
                version => Err(malformed(format!(
                    "the logical plan is of version {version}, and only version {VERSION} can be read"
                ))),
            }
        };
        stacker::maybe_grow(STACK_BYTES, STACK_BYTES, read).map_err(|e| malformed(e.to_string()))
    }
}

impl LogicalDocument {
    fn of(plan: &LogicalPlan) -> Self {
        let writer = Writer::new(Names::new(&plan.columns), plan.scans());
        let nodes = |part: &LogicalPlan| {
            Vec::from_iter(part.nodes.iter().enumerate().map(|(at, node)| LogicalNode {
                operator: Box::new(Mirror::of(&node.operator, &writer)),
                label: part.label(at),
                inputs: node.inputs.clone(),
            }))
        };
        Self {
            schema: None,
            version: Amount(VERSION),
            shared: plan.shared.iter().map(nodes).collect(),
            nodes: nodes(plan),
            columns: writer.declarations(&plan.columns),
            tables: writer.tables.iter().map(|table| TableFile::of(table)).collect(),
        }
    }

    fn read(self) -> Result<LogicalPlan> {
        let reader = Reader::new(self.columns, self.tables)?;
        let part = |nodes: Vec<LogicalNode>| -> Result<LogicalPlan> {
            let mut plan = LogicalPlan::new(Default::default(), Vec::new());
            for (at, LogicalNode { operator, label, inputs }) in nodes.into_iter().enumerate() {
                let operator = operator.read(&reader).at(format_args!("node {at}"))?;
                plan.nodes.push(plan::LogicalNode { operator, inputs });
                plan.labels.extend(label.map(|label| (at, label)));
            }
            Ok(plan)
        };
        let shared = self.shared.into_iter().enumerate();
        let shared = shared.map(|(at, nodes)| part(nodes).at(format_args!("shared subplan {at}")));
        let (shared, main) = (shared.collect::<Result<_>>()?, part(self.nodes)?);
        LogicalPlan { shared, columns: reader.columns, ..main }.rewrite(PlanBuilder::add)
    }
}
