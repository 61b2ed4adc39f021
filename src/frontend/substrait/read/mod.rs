//! Substrait's relations as a tree of operators, for `rewrite` to finish.
//!
//! Substrait knows a column by its position, so each relation gives [`Rows`] with a column for each.

mod aggregate;
mod arithmetic;
mod call;
mod coerce;
mod constant;
mod expr;
mod function;
mod join;
mod option;
mod set;
mod source;
mod subquery;
mod unary;
mod value;
mod window;

use ::substrait::proto::extensions::simple_extension_declaration::MappingType;
use ::substrait::proto::rel::RelType;
use ::substrait::proto::rel_common::EmitKind;
use ::substrait::proto::{Plan, Rel, RelCommon, plan_rel};
use rustc_hash::FxHashMap;

use self::constant::Constants;
use self::function::Name;
use super::names::PRODUCER;
use super::{Path, malformed, unsupported};
use crate::Result;
use crate::catalog::Catalog;
use crate::optimizer::normalize::tree::{Root, Workspace};
use crate::optimizer::normalize::{Evaluator, Rows};
use crate::plan::{ColumnId, ColumnSet, Columns, DataType, Expr, LogicalPlan};
use crate::stack::descend;

/// How many relations and expressions may enclose one.
const MAX_NESTING: usize = 1000;
/// How many relations a plan may have, once each reference to one is a copy of it.
const MAX_RELATIONS: usize = 20_000;
/// The same for its expressions.
const MAX_TERMS: usize = 1_000_000;

/// What will run the plan. Each method refuses a call that it could not make.
pub(crate) trait Engine: Evaluator {
    /// The type of a scalar function's result.
    fn scalar_type(&self, function: &str, args: &[Expr], columns: &Columns) -> Result<DataType>;

    /// The types that an aggregate or window function takes in place of these, and gives.
    fn call_types(
        &self,
        function: &str,
        args: &[DataType],
        is_window: bool,
    ) -> Result<(Vec<DataType>, DataType)>;
}

pub(super) fn read(
    plan: &Plan,
    catalog: &Catalog,
    engine: Option<&dyn Engine>,
) -> Result<LogicalPlan> {
    let mut roots = plan.relations.iter().filter_map(|relation| match &relation.rel_type {
        Some(plan_rel::RelType::Root(root)) => Some(root),
        _ => None,
    });
    let root = roots.next().ok_or_else(|| malformed("the Substrait plan has no root relation"))?;
    if roots.next().is_some() {
        return Err(unsupported("a plan with several root relations"));
    }
    let constants = Constants(engine);
    let mut reader = Reader::new(plan, catalog, engine, Workspace::new(&constants))?;
    let rows = reader.input(root.input.as_ref());
    let Rows { node, columns, order } = rows.map_err(|error| reader.path.locate(error, " > "))?;
    reader.refuse_states(&columns)?;
    if root.names.len() != columns.len() {
        let (names, columns) = (root.names.len(), columns.len());
        return Err(malformed(format!("the root has {names} names for {columns} columns")));
    }
    let columns: Vec<_> = root.names.iter().cloned().zip(columns).collect();
    let mut workspace = reader.workspace;
    for (name, column) in &columns {
        let is_word = name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
        if is_word && !name.is_empty() && workspace.columns[*column].qualifier.is_none() {
            workspace.aliases.insert(*column, name.as_str().into());
        }
    }
    workspace.finish(node, Root { columns, order: order.keys, target: None })
}

struct Reader<'a> {
    plan: &'a Plan,
    catalog: &'a Catalog,
    engine: Option<&'a dyn Engine>,
    workspace: Workspace<'a>,
    /// DataFusion departs from the standard in a few places.
    is_from_datafusion: bool,
    /// A type that our own plans declare is the one that the engine computes in.
    is_from_us: bool,
    functions: FxHashMap<u32, Name<'a>>,
    type_names: FxHashMap<u32, &'a str>,
    path: Path,
    nesting: usize,
    relations: usize,
    terms: usize,
    /// How often each table has been read.
    scans: FxHashMap<String, usize>,
    /// The columns that each enclosing subquery sees, innermost last.
    outer: Vec<Vec<ColumnId>>,
    /// The left columns of each enclosing lateral join, by its anchor.
    lateral: Vec<(u32, Vec<ColumnId>)>,
    /// The columns of each finished relation that has an anchor.
    anchors: FxHashMap<u32, Vec<ColumnId>>,
    /// For each referenced relation that runs once, its place in the workspace, and its columns.
    stored: FxHashMap<usize, (usize, Vec<ColumnId>)>,
    /// The columns that hold unfinished results of aggregates.
    states: ColumnSet,
}

impl<'a> Reader<'a> {
    fn new(
        plan: &'a Plan,
        catalog: &'a Catalog,
        engine: Option<&'a dyn Engine>,
        workspace: Workspace<'a>,
    ) -> Result<Self> {
        let (mut functions, mut type_names) = (FxHashMap::default(), FxHashMap::default());
        for declared in plan.extensions.iter().filter_map(|it| it.mapping_type.as_ref()) {
            let is_repeated = match declared {
                MappingType::ExtensionFunction(function) => {
                    functions.insert(function.function_anchor, Name::of(function, plan)).is_some()
                }
                MappingType::ExtensionType(it) => {
                    type_names.insert(it.type_anchor, &*it.name).is_some()
                }
                MappingType::ExtensionTypeVariation(variation) => {
                    return Err(unsupported(format_args!(
                        "the type variation `{}`",
                        variation.name
                    )));
                }
            };
            if is_repeated {
                return Err(malformed("two of the plan's extensions have one anchor"));
            }
        }
        Ok(Self {
            plan,
            catalog,
            engine,
            workspace,
            is_from_datafusion: plan.version.as_ref().is_some_and(|it| it.producer == "datafusion"),
            is_from_us: plan.version.as_ref().is_some_and(|it| it.producer == PRODUCER),
            functions,
            type_names,
            path: Path::default(),
            nesting: 0,
            relations: 0,
            terms: 0,
            scans: FxHashMap::default(),
            outer: Vec::new(),
            lateral: Vec::new(),
            anchors: FxHashMap::default(),
            stored: FxHashMap::default(),
            states: ColumnSet::default(),
        })
    }

    /// Takes one step into the plan, which errors then name.
    fn within<T>(
        &mut self,
        step: impl Into<String>,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.path.0.push(step.into());
        let result = read(self)?;
        self.path.0.pop();
        Ok(result)
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.nesting += 1;
        check_limit(self.nesting, MAX_NESTING, "levels of relations and expressions")?;
        let result = descend(|| read(self));
        self.nesting -= 1;
        result
    }

    fn count_terms(&mut self, terms: usize) -> Result<()> {
        self.terms += terms;
        check_limit(self.terms, MAX_TERMS, "columns and terms")
    }

    fn input(&mut self, rel: Option<&Rel>) -> Result<Rows> {
        let rel = required(rel.and_then(|rel| rel.rel_type.as_ref()), "an input relation")?;
        self.relations += 1;
        check_limit(self.relations, MAX_RELATIONS, "relations")?;
        let rows = self.nested(|this| this.relation(rel))?;
        self.count_terms(rows.columns.len()).map(|()| rows)
    }

    fn relation(&mut self, rel: &RelType) -> Result<Rows> {
        macro_rules! read {
            ($method:ident, $rel:ident) => {
                self.within(stringify!($method), |this| {
                    let rows = this.$method($rel)?;
                    this.emit(rows, $rel.common.as_ref())
                })
            };
        }
        match rel {
            RelType::Read(rel) => read!(read, rel),
            RelType::Filter(rel) => read!(filter, rel),
            RelType::Project(rel) => read!(project, rel),
            RelType::Sort(rel) => read!(sort, rel),
            RelType::Fetch(rel) => read!(fetch, rel),
            RelType::TopN(rel) => read!(top_n, rel),
            RelType::Exchange(rel) => read!(exchange, rel),
            RelType::Expand(rel) => read!(expand, rel),
            RelType::Aggregate(rel) => read!(aggregate, rel),
            RelType::Window(rel) => read!(window, rel),
            RelType::Set(rel) => read!(set, rel),
            RelType::Cross(rel) => read!(cross, rel),
            RelType::Join(rel) => read!(join, rel),
            RelType::LateralJoin(rel) => read!(lateral_join, rel),
            RelType::HashJoin(rel) => read!(hash_join, rel),
            RelType::MergeJoin(rel) => read!(merge_join, rel),
            RelType::NestedLoopJoin(rel) => read!(nested_loop_join, rel),
            RelType::Reference(rel) => {
                let ordinal = rel.subtree_ordinal;
                self.within(format!("relation {ordinal}"), |this| this.reference(ordinal))
            }
            RelType::Write(_) => Err(unsupported("a write relation")),
            RelType::Update(_) => Err(unsupported("an update relation")),
            RelType::Ddl(_) => Err(unsupported("a DDL relation")),
            RelType::ExtensionLeaf(_)
            | RelType::ExtensionSingle(_)
            | RelType::ExtensionMulti(_) => Err(unsupported("an extension relation")),
        }
    }

    fn emit(&mut self, mut rows: Rows, common: Option<&RelCommon>) -> Result<Rows> {
        if let Some(EmitKind::Emit(emit)) = common.and_then(|common| common.emit_kind.as_ref()) {
            let columns = emit.output_mapping.iter().map(|at| column_at(&rows.columns, *at));
            rows.columns = columns.collect::<Result<_>>().map_err(|error| error.at("emit"))?;
        }
        if let Some(anchor) = common.and_then(|common| common.rel_anchor) {
            self.anchors.insert(anchor, rows.columns.clone());
        }
        Ok(rows)
    }

    /// Each use is a copy, which the optimizer may share, unless it is large or copies could differ.
    fn reference(&mut self, ordinal: i32) -> Result<Rows> {
        let ordinal = usize::try_from(ordinal).unwrap_or(usize::MAX);
        if !self.stored.contains_key(&ordinal) {
            if self.path.0.split_last().is_some_and(|(last, above)| above.contains(last)) {
                return Err(malformed("the relation refers to itself"));
            }
            let rows = match self.plan.relations.get(ordinal).and_then(|it| it.rel_type.as_ref()) {
                Some(plan_rel::RelType::Rel(rel)) => self.input(Some(rel))?,
                Some(plan_rel::RelType::Root(root)) => self.input(root.input.as_ref())?,
                None => return Err(malformed("the plan has no such relation")),
            };
            if rows.node.is_repeatable(&self.workspace.columns) && !rows.node.is_too_large_to_copy()
            {
                return Ok(rows);
            }
            if !rows.node.free_columns().is_empty() {
                return Err(unsupported("a correlated relation whose uses could differ"));
            }
            self.stored.insert(ordinal, (self.workspace.shared.len(), rows.columns));
            self.workspace.shared.push(rows.node);
        }
        let (source, stored) = &self.stored[&ordinal];
        let rows = self.workspace.read_shared(*source, stored);
        let states = rows.columns.iter().zip(stored).filter(|(_, it)| self.states.contains(**it));
        self.states.extend(states.map(|(own, _)| *own).collect::<Vec<_>>());
        Ok(rows)
    }

    fn refuse_states(&self, columns: &[ColumnId]) -> Result<()> {
        match columns.iter().any(|column| self.states.contains(*column)) {
            true => Err(unsupported("a use of a partial aggregate other than its next phase")),
            false => Ok(()),
        }
    }

    fn type_of(&self, expr: &Expr) -> DataType {
        expr.data_type(&self.workspace.columns)
    }
}

fn required<T>(part: Option<T>, name: &str) -> Result<T> {
    part.ok_or_else(|| malformed(format!("{name} is missing")))
}

fn column_at(columns: &[ColumnId], position: impl Into<i64>) -> Result<ColumnId> {
    let (position, count) = (position.into(), columns.len());
    let column = usize::try_from(position).ok().and_then(|position| columns.get(position));
    column.copied().ok_or_else(|| malformed(format!("there is no field {position} among {count}")))
}

fn check_limit(count: usize, most: usize, what: &str) -> Result<()> {
    match count > most {
        true => Err(malformed(format!("the plan exceeds the limit of {most} {what}"))),
        false => Ok(()),
    }
}
