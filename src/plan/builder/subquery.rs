//! Correlated subqueries and shared subplans.

use super::check::{malformed, stranger};
use super::{BuilderId, PlanBuilder, Relation};
use crate::Result;
use crate::plan::*;

/// Rows that are computed once, and that [`PlanBuilder::read_shared`] can read any number of times.
#[derive(Clone, Debug)]
pub struct SharedRelation {
    builder: BuilderId,
    source: usize,
    columns: Vec<ColumnId>,
}

impl PlanBuilder {
    /// A column of an enclosing query, for the filters, projections and join filters of a subquery.
    ///
    /// The subquery must become the right side of a join whose left side gives the column, as by
    /// [`Self::exists`], [`Self::in_subquery`] or [`Self::scalar_subquery`]. Ending the plan checks
    /// that. The optimizer [normalizes](LogicalPlan::normalize) such a plan without being asked.
    pub fn outer(&mut self, column: ColumnId) -> Expr {
        self.outer.insert(column);
        column.into()
    }

    /// Adds to each row of `input` a column that tells whether the subquery has a row.
    pub fn exists(&mut self, input: Relation, subquery: Relation) -> Result<(Relation, ColumnId)> {
        self.marked(input, subquery, Join::new(JoinKind::Mark, Vec::new()), "exists")
    }

    /// Adds to each row of `input` the column `value IN (SELECT column FROM subquery)`, which may be
    /// NULL. Negate it for `NOT IN`.
    pub fn in_subquery(
        &mut self,
        input: Relation,
        value: ColumnId,
        subquery: Relation,
        column: ColumnId,
    ) -> Result<(Relation, ColumnId)> {
        self.marked(
            input,
            subquery,
            Join::new(JoinKind::NullAwareMark, vec![(value, column)]),
            "in",
        )
    }

    /// Makes a subplan run once, as a `WITH` query may, and keeps these columns of it.
    pub fn share(&mut self, input: Relation, columns: &[ColumnId]) -> Result<SharedRelation> {
        self.check_columns("a shared subplan", columns.iter().copied(), &input.available)?;
        let named = columns.iter().map(|column| (self.columns[*column].name.clone(), *column));
        let output = Operator::Output(Output::new(named.collect(), Vec::new()));
        let root = self.push(output, vec![input.node], ColumnSet::default());
        self.shared.push(root.node.1);
        let source = self.shared.len() - 1;
        Ok(SharedRelation { builder: self.id, source, columns: columns.into() })
    }

    /// Reads a shared subplan. Gives a new column for each of those that it keeps.
    pub fn read_shared(&mut self, shared: &SharedRelation) -> Result<(Relation, Vec<ColumnId>)> {
        if shared.builder != self.id {
            return Err(stranger());
        }
        let copy = |stored: &ColumnId| self.columns.add(self.columns[*stored].clone());
        let own = Vec::from_iter(shared.columns.iter().map(copy));
        let columns = own.iter().copied().zip(shared.columns.iter().copied()).collect();
        let scan = Operator::SharedScan(SharedScan { source: shared.source, columns });
        Ok((self.push(scan, Vec::new(), own.iter().copied().collect()), own))
    }

    /// The columns that an expression over `available` may read.
    pub(super) fn readable(&self, available: &ColumnSet) -> ColumnSet {
        let mut readable = self.outer.clone();
        readable.add_all(available);
        readable
    }

    /// Checks that a join supplies each outer column, and that only operators which can be
    /// decorrelated stand between. Gives whether there is any.
    pub(super) fn check_scopes(&self, plan: &LogicalPlan) -> Result<bool> {
        let (mut given, mut free) = (Vec::<ColumnSet>::new(), Vec::<ColumnSet>::new());
        let mut is_correlated = false;
        for LogicalNode { operator, inputs } in &plan.nodes {
            let (mut known, mut unknown) = (ColumnSet::default(), ColumnSet::default());
            operator.for_each_defined(&mut |column| _ = known.insert(column));
            for (side, &input) in inputs.iter().enumerate() {
                known.add_all(&given[input]);
                let (below, join) = (&plan.nodes[input].operator, as_lateral(operator, side));
                let is_scalar =
                    join.is_some_and(|it| *it == Join::new(JoinKind::Inner, Vec::new()));
                if matches!(below, Operator::Expand(_))
                    && !matches!(operator, Operator::Aggregate(_))
                {
                    return Err(malformed("only an aggregate can read an expand".into()));
                }
                for column in free[input].iter() {
                    let fault = match operator {
                        _ if *below == Operator::SingleRow && !is_scalar => {
                            "but its single row is not that of a scalar subquery".into()
                        }
                        _ if join.is_some() && given[inputs[0]].contains(column) => {
                            is_correlated = true;
                            continue;
                        }
                        Operator::Output(_) => {
                            "which neither its input nor an enclosing query gives".into()
                        }
                        Operator::Extension(_) | Operator::Write(_) | Operator::Commit(_) => {
                            format!("which cannot reach it through the {}", operator.name())
                        }
                        _ => {
                            unknown.insert(column);
                            continue;
                        }
                    };
                    let column = self.describe(column);
                    return Err(malformed(format!("an operator reads {column}, {fault}")));
                }
            }
            let mut note = |column| unknown.extend((!known.contains(column)).then_some(column));
            let parts = operator.expressions().into_iter().flat_map(Expr::parts);
            parts.for_each(|part| {
                if let Expr::Column(column) = part {
                    note(*column);
                }
            });
            given.push(operator.output_columns(inputs.iter().map(|input| &given[*input])));
            free.push(unknown);
        }
        Ok(is_correlated)
    }

    fn marked(
        &mut self,
        input: Relation,
        subquery: Relation,
        join: Join,
        name: &str,
    ) -> Result<(Relation, ColumnId)> {
        let (order, mark) = (input.order.clone(), self.new_column(name, DataType::Boolean));
        let joined = self.join(input, subquery, Join { mark: Some(mark), ..join })?;
        Ok((Relation { order, ..joined }, mark))
    }
}

/// The join, if this input of it may read the other.
fn as_lateral(operator: &Operator, side: usize) -> Option<&Join> {
    let Operator::Join(join) = operator else { return None };
    (side == 1 && join.kind != JoinKind::Full && !join.kind.is_right()).then_some(join)
}
