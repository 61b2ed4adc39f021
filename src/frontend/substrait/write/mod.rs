//! A distributed plan as Substrait.
//!
//! Fragments are put back together at their exchanges. A shared one is a relation of its own.

mod aggregate;
mod expr;
mod extensions;
mod join;
mod message;
mod operator;
mod value;
mod window;

use ::substrait::proto::execution_behavior::VariableEvaluationMode;
use ::substrait::proto::rel::RelType;
use ::substrait::proto::rel_common::{Emit, EmitKind, Hint, hint::Stats};
use ::substrait::proto::{self, Expression, Rel, RelCommon, plan_rel};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value as Json;

use self::extensions::Extensions;
use self::message::new;
use super::malformed;
use super::names::PRODUCER;
use crate::Result;
use crate::plan::{ColumnId, DataType, DistributedPlan, Operator, PlanNode, SortKey};
use crate::stack::descend;

/// Decoders stop at 100 levels of messages, and at 128 of JSON. A subtree that comes near either
/// becomes a relation of its own.
const DEEPEST: (usize, usize) = (85, 110);

/// Stands for a position that holds no column of the plan.
const SCRATCH: ColumnId = ColumnId(u32::MAX);

pub(super) fn write(plan: &DistributedPlan) -> Result<proto::Plan> {
    let plan = &*plan.by_position();
    let (extensions, relations, shared, states, never_null) = Default::default();
    let mut writer = Writer { plan, extensions, relations, shared, states, never_null };
    let root = writer.root_of(0)?;
    let Operator::Output(output) = &root.operator else {
        return Err(malformed("the plan does not end in an output"));
    };
    let names = Vec::from_iter(output.columns.iter().map(|(name, _)| name.to_string()));
    let root = new!(proto::RelRoot, input = writer.node(root)?.rel(), names);
    let relations = writer.relations.into_iter().map(plan_rel::RelType::Rel);
    let relations = relations.chain([plan_rel::RelType::Root(root)]);
    let variable_eval_mode = VariableEvaluationMode::PerPlan.into();
    Ok(proto::Plan {
        version: Some(::substrait::version::version_with_producer(PRODUCER)),
        relations: relations.map(|rel_type| new!(proto::PlanRel, rel_type)).collect(),
        execution_behavior: Some(proto::ExecutionBehavior { variable_eval_mode }),
        ..writer.extensions.declarations()
    })
}

struct Writer<'a> {
    plan: &'a DistributedPlan,
    extensions: Extensions,
    /// Those that references read. The root follows them.
    relations: Vec<Rel>,
    /// The relation of each shared fragment.
    shared: FxHashMap<usize, usize>,
    /// The parts of each column that holds the state of an aggregate.
    states: FxHashMap<ColumnId, Vec<DataType>>,
    /// The columns whose types Substrait derives as required, in the relation written last.
    never_null: FxHashSet<ColumnId>,
}

/// A relation, and the column in each of its positions.
struct Written {
    kind: RelType,
    columns: Vec<ColumnId>,
    /// The order that Substrait knows it to have.
    order: Vec<SortKey>,
}

impl Written {
    fn new(kind: RelType, columns: Vec<ColumnId>) -> Self {
        Self { kind, columns, order: Vec::new() }
    }

    fn rel(self) -> Rel {
        Rel { rel_type: Some(self.kind) }
    }

    /// A relation over this one that gives its columns, and then `added`.
    fn then(mut self, added: &[ColumnId], over: impl FnOnce(Rel) -> RelType) -> Self {
        self.kind = over(Rel { rel_type: Some(self.kind) });
        self.columns.extend(added);
        if !matches!(self.kind, RelType::Filter(_) | RelType::Project(_) | RelType::Fetch(_)) {
            self.order.clear();
        }
        self
    }

    fn filter(self, condition: Expression) -> Self {
        self.then(&[], |input| RelType::Filter(new!(proto::FilterRel, input, condition).into()))
    }

    fn project(self, added: &[ColumnId], expressions: Vec<Expression>) -> Self {
        let project = |input| new!(proto::ProjectRel, input, expressions);
        self.then(added, |input| RelType::Project(project(input).into()))
    }

    /// Puts other values in the place of some columns.
    fn replace(mut self, values: Vec<(ColumnId, Expression)>) -> Self {
        let (columns, values): (Vec<_>, Vec<_>) = values.into_iter().unzip();
        self.columns.iter_mut().filter(|it| columns.contains(it)).for_each(|it| *it = SCRATCH);
        if columns.is_empty() { self } else { self.project(&columns, values) }
    }

    fn common(&mut self) -> &mut RelCommon {
        macro_rules! of {
            ($($kind:ident)*) => {
                match &mut self.kind {
                    $(RelType::$kind(rel) => rel.common.get_or_insert_default(),)*
                    _ => unreachable!("no other kind of relation is on top"),
                }
            };
        }
        of!(Read Filter Project Aggregate Expand Join Sort Fetch Window Set Exchange)
    }

    fn hint(&mut self) -> &mut Hint {
        self.common().hint.get_or_insert_default()
    }

    fn alias(mut self, alias: impl ToString) -> Self {
        self.hint().alias = alias.to_string();
        self
    }

    fn emit(mut self, wanted: &[ColumnId]) -> Result<Self> {
        if self.columns != wanted {
            if self.common().emit_kind.is_some() {
                self = self.project(&[], Vec::new());
            }
            let positions = wanted.iter().map(|column| position(&self.columns, *column));
            let output_mapping = positions.collect::<Result<_>>()?;
            self.common().emit_kind = Some(EmitKind::Emit(Emit { output_mapping }));
            self.columns = wanted.to_vec();
        }
        Ok(self)
    }
}

impl<'a> Writer<'a> {
    fn node(&mut self, node: &PlanNode) -> Result<Written> {
        let remote = match &node.operator {
            Operator::Exchange(exchange) => {
                exchange.source.map(|it| self.root_of(it)).transpose()?
            }
            _ => None,
        };
        let mut inputs = Vec::new();
        for input in node.inputs.iter().chain(remote) {
            let input = descend(|| self.node(input))?;
            inputs.push(self.shallow(input));
        }
        let place = |error: crate::Error| {
            error.at(format_args!("node {} ({})", node.id, node.operator.name()))
        };
        let mut written = self.operator(node, inputs).map_err(place)?;
        if let Operator::Output(output) = &node.operator {
            let columns = Vec::from_iter(output.columns.iter().map(|(_, it)| *it));
            return written.emit(&columns).map_err(place);
        }
        let record_size = if node.rows > 0.0 { node.bytes / node.rows } else { 0.0 };
        written = written.emit(&node.columns).map_err(place)?;
        written.hint().stats = Some(new!(Stats, row_count = node.rows, record_size));
        Ok(written)
    }

    fn shallow(&mut self, written: Written) -> Written {
        fn depth(json: &Json) -> (usize, usize) {
            let (inner, messages): (Vec<_>, _) = match json {
                Json::Object(fields) => (fields.values().collect(), 1),
                Json::Array(items) => (items.iter().collect(), 0),
                _ => return (0, 0),
            };
            let inner =
                inner.into_iter().map(depth).fold((0, 0), |a, b| (a.0.max(b.0), a.1.max(b.1)));
            (inner.0 + messages, inner.1 + 1)
        }
        let Written { kind, columns, order } = written;
        let rel = Rel { rel_type: Some(kind) };
        let (messages, levels) = depth(&serde_json::to_value(&rel).unwrap_or_default());
        match rel.rel_type {
            Some(kind) if messages < DEEPEST.0 && levels < DEEPEST.1 => {
                Written { kind, columns, order }
            }
            _ => reference(self.set_aside(rel), columns),
        }
    }

    fn set_aside(&mut self, rel: Rel) -> usize {
        self.relations.push(rel);
        self.relations.len() - 1
    }

    /// Gives `copy` the type that all of `sources` fit.
    fn copy_type(&mut self, copy: ColumnId, sources: &[ColumnId]) {
        let state = sources.iter().find_map(|source| self.states.get(source).cloned());
        self.states.extend(state.map(|parts| (copy, parts)));
        self.declare(copy, sources.iter().any(|source| !self.never_null.contains(source)));
    }

    fn declare(&mut self, column: ColumnId, is_nullable: bool) {
        _ = if is_nullable {
            self.never_null.remove(&column)
        } else {
            self.never_null.insert(column)
        };
    }

    fn root_of(&self, fragment: usize) -> Result<&'a PlanNode> {
        let found = self.plan.fragments.get(fragment).map(|fragment| &fragment.root);
        found.ok_or_else(|| malformed(format!("there is no fragment {fragment}")))
    }
}

/// A reference has no common fields, so an empty projection holds them.
fn reference(ordinal: usize, columns: Vec<ColumnId>) -> Written {
    let reference = proto::ReferenceRel { subtree_ordinal: ordinal as i32 };
    Written::new(RelType::Reference(reference), columns).project(&[], Vec::new())
}

fn position(columns: &[ColumnId], column: ColumnId) -> Result<i32> {
    let position = columns.iter().position(|other| *other == column).map(|it| it as i32);
    position.ok_or_else(|| malformed(format!("column {} is not in the input", column.index())))
}
