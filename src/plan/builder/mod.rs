//! Builds logical plans, and refuses malformed ones.

mod check;
mod combine;
mod group;
mod leaf;
mod replay;
mod result;
mod subquery;

use std::sync::atomic::{AtomicU64, Ordering};

use self::check::malformed;
pub use self::subquery::SharedRelation;
use super::*;
use crate::Result;
use crate::error::did_you_mean;

/// Builds one [`LogicalPlan`], from the leaves up.
#[derive(Debug, Default)]
pub struct PlanBuilder {
    id: BuilderId,
    /// Whether it was given a relation that another builder made.
    has_stranger: bool,
    columns: Columns,
    nodes: Vec<LogicalNode>,
    labels: Vec<(usize, u64)>,
    /// The position of the output of each shared subplan.
    shared: Vec<usize>,
    /// The columns that subqueries may read from the queries around them.
    outer: ColumnSet,
}

/// The rows of a subplan under construction. It can be the input of only one operator.
///
/// Columns are never dropped while building. The optimizer prunes those that nothing reads.
#[derive(Debug)]
pub struct Relation {
    node: NodeId,
    available: ColumnSet,
    /// The order asked for with [`PlanBuilder::sort`], until a limit or the output takes it up.
    order: Vec<SortKey>,
}

/// A builder, and a position among its nodes.
type NodeId = (BuilderId, usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct BuilderId(u64);

impl Default for BuilderId {
    fn default() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

impl PlanBuilder {
    /// Starts an empty plan.
    pub fn new() -> Self {
        Self::default()
    }

    /// The columns made so far.
    pub fn columns(&self) -> &Columns {
        &self.columns
    }

    /// Makes a column for an operator to give.
    pub fn new_column(&mut self, name: &str, data_type: DataType) -> ColumnId {
        self.columns.add_computed(name, data_type)
    }

    /// Finds a column of `input` by `name` or `qualifier.name`.
    pub fn column(&self, input: &Relation, name: &str) -> Result<ColumnId> {
        if input.node.0 != self.id {
            return Err(check::stranger());
        }
        let is_named = |id: &ColumnId| {
            let column = &self.columns[*id];
            let qualifier =
                name.strip_suffix(&*column.name).and_then(|rest| rest.strip_suffix('.'));
            *column.name == *name
                || (qualifier.is_some() && qualifier == column.qualifier.as_deref())
        };
        let mut found = input.available.iter().filter(is_named);
        match (found.next(), found.next()) {
            (Some(column), None) => Ok(column),
            (Some(_), Some(_)) => Err(malformed(format!("column `{name}` is ambiguous"))),
            (None, _) => {
                let hint =
                    did_you_mean(name, input.available.iter().map(|id| &*self.columns[id].name));
                Err(malformed(format!("there is no column `{name}`{hint}")))
            }
        }
    }

    /// Keeps the rows for which `condition` is true. Directly above a scan, it becomes part of it.
    pub fn filter(&mut self, input: Relation, condition: Expr) -> Result<Relation> {
        self.check_typed(
            "filter",
            &condition,
            &DataType::Boolean,
            &self.readable(&input.available),
        )?;
        if let Some(LogicalNode { operator: Operator::Scan(scan), .. }) =
            self.nodes.get_mut(input.node.1)
        {
            scan.filter = Expr::all(scan.filter.take().into_iter().chain([condition]));
            return Ok(input);
        }
        match Expr::all([condition]) {
            Some(condition) => self.extend(input, Operator::Filter(condition)),
            None => Ok(input),
        }
    }

    /// Computes named expressions, and gives a column for each. A bare column stands for itself.
    pub fn project<N: AsRef<str>>(
        &mut self,
        input: Relation,
        expressions: impl IntoIterator<Item = (N, Expr)>,
    ) -> Result<(Relation, Vec<ColumnId>)> {
        let (mut ids, mut computed) = (Vec::new(), Vec::new());
        let readable = self.readable(&input.available);
        for (name, expr) in expressions {
            self.check_expr("project", &expr, &readable)?;
            if let Expr::Column(column) = expr
                && input.available.contains(column)
            {
                ids.push(column);
                continue;
            }
            let column = self.new_column(name.as_ref(), expr.data_type(&self.columns));
            ids.push(column);
            computed.push((column, expr));
        }
        if computed.is_empty() {
            return Ok((input, ids));
        }
        Ok((self.extend(input, Operator::Project(computed))?, ids))
    }

    /// Asks for an order. It holds for a limit or the output above, through filters and
    /// projections. Any other operator discards it, as SQL allows.
    pub fn sort(&mut self, input: Relation, order: Vec<SortKey>) -> Result<Relation> {
        self.check_columns("sort", order.iter().map(|key| key.column), &input.available)?;
        Ok(Relation { order, ..input })
    }

    /// Skips `offset` rows, then keeps `count` rows, or all.
    pub fn limit(&mut self, input: Relation, offset: u64, count: Option<u64>) -> Result<Relation> {
        let limit = Limit { step: Step::Single, order: input.order.clone(), offset, count };
        self.extend(input, limit.into_operator())
    }

    /// Gives a row per list element. See [`Unnest`] for the arguments.
    pub fn unnest(
        &mut self,
        input: Relation,
        elements: Vec<(ColumnId, ColumnId)>,
        keep_nulls: bool,
    ) -> Result<Relation> {
        self.check_columns("unnest", elements.iter().map(|(_, list)| *list), &input.available)?;
        self.extend(input.unordered(), Operator::Unnest(Unnest { elements, keep_nulls }))
    }

    /// Marks the rows of a relation with an id of the host's, which the node that gives them in the
    /// finished plan carries as its [`PlanNode::label`].
    ///
    /// Rows that the optimizer finds no need to compute have no such node. Of a tree of inner joins,
    /// only the top and the leaves keep their labels.
    pub fn label(&mut self, relation: &Relation, label: u64) {
        let labelled = self.position(relation.node);
        self.labels.retain(|(node, _)| *node != labelled);
        self.labels.push((labelled, label));
    }

    fn position(&mut self, (builder, position): NodeId) -> usize {
        self.has_stranger |= builder != self.id;
        position
    }

    fn push(&mut self, operator: Operator, inputs: Vec<NodeId>, available: ColumnSet) -> Relation {
        let inputs = inputs.into_iter().map(|input| self.position(input)).collect();
        self.nodes.push(LogicalNode { operator, inputs });
        Relation { node: (self.id, self.nodes.len() - 1), available, order: Vec::new() }
    }

    /// Adds an operator that its input's columns and order pass through.
    fn extend(&mut self, input: Relation, operator: Operator) -> Result<Relation> {
        let Relation { node, mut available, order } = input;
        let mut added = Vec::new();
        operator.for_each_defined(&mut |column| added.push(column));
        self.add_new(operator.name(), &mut available, added)?;
        Ok(Relation { order, ..self.push(operator, vec![node], available) })
    }
}

impl Relation {
    /// The columns that it gives.
    pub fn columns(&self) -> impl Iterator<Item = ColumnId> + '_ {
        self.available.iter()
    }

    fn unordered(self) -> Self {
        Self { order: Vec::new(), ..self }
    }
}
