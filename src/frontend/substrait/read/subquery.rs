//! Subqueries.

use ::substrait::proto::expression::Subquery;
use ::substrait::proto::expression::subquery::set_comparison::{ComparisonOp, ReductionOp};
use ::substrait::proto::expression::subquery::set_predicate::PredicateOp;
use ::substrait::proto::expression::subquery::{SetComparison, SubqueryType};
use ::substrait::proto::{Expression, Rel};

use super::expr::Place;
use super::{Reader, malformed, required, unsupported};
use crate::Result;
use crate::optimizer::normalize::Rows;
use crate::optimizer::normalize::tree::Node;
use crate::optimizer::normalize::tree::scalar::not;
use crate::plan::{ColumnId, Comparison, Expr};

impl Reader<'_> {
    pub(super) fn subquery(&mut self, subquery: &Subquery, place: &mut Place) -> Result<Expr> {
        match required(subquery.subquery_type.as_ref(), "the subquery")? {
            SubqueryType::Scalar(scalar) => {
                let (rows, column) = self.one_column(scalar.input.as_deref(), place)?;
                Ok(place.subqueries.scalar(rows, column, place.is_guarded, &mut self.workspace))
            }
            SubqueryType::SetPredicate(test) if test.predicate_op() == PredicateOp::Exists => {
                let rows = self.nested_rows(test.tuples.as_deref(), place)?;
                Ok(place.subqueries.exists(rows.node, &mut self.workspace))
            }
            SubqueryType::SetPredicate(test) => Err(unsupported(test.predicate_op().as_str_name())),
            SubqueryType::InPredicate(test) => match &test.needles[..] {
                [needle] => self.any(needle, Comparison::Equal, test.haystack.as_deref(), place),
                _ => Err(unsupported("IN with other than one needle")),
            },
            SubqueryType::SetComparison(test) => self.set_comparison(test, place),
        }
    }

    fn set_comparison(&mut self, test: &SetComparison, place: &mut Place) -> Result<Expr> {
        use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
        let (comparison, opposite) = match test.comparison_op() {
            ComparisonOp::Eq => (Equal, NotEqual),
            ComparisonOp::Ne => (NotEqual, Equal),
            ComparisonOp::Lt => (Less, GreaterOrEqual),
            ComparisonOp::Gt => (Greater, LessOrEqual),
            ComparisonOp::Le => (LessOrEqual, Greater),
            ComparisonOp::Ge => (GreaterOrEqual, Less),
            ComparisonOp::Unspecified => return Err(malformed("the comparison is missing")),
        };
        let (value, rows) = (required(test.left.as_deref(), "the value")?, test.right.as_deref());
        match test.reduction_op() {
            ReductionOp::Any => self.any(value, comparison, rows, place),
            ReductionOp::All => self.any(value, opposite, rows, place).map(not),
            ReductionOp::Unspecified => Err(malformed("ANY or ALL is missing")),
        }
    }

    fn any(
        &mut self,
        value: &Expression,
        comparison: Comparison,
        rel: Option<&Rel>,
        place: &mut Place,
    ) -> Result<Expr> {
        let (value, (rows, column)) = (self.expr(value, place)?, self.one_column(rel, place)?);
        let [value, column] = self.comparable_pair(value, column.into())?;
        let rows = self.workspace.compute_one(rows, column);
        place.subqueries.any(value, comparison, rows, &mut self.workspace)
    }

    fn one_column(&mut self, rel: Option<&Rel>, place: &Place) -> Result<(Node, ColumnId)> {
        match self.nested_rows(rel, place)? {
            Rows { node, columns, .. } if columns.len() == 1 => Ok((node, columns[0])),
            _ => Err(malformed("a subquery that stands for a value must have one column")),
        }
    }

    fn nested_rows(&mut self, rel: Option<&Rel>, place: &Place) -> Result<Rows> {
        self.outer.push(place.columns.to_vec());
        let rows = self.input(rel)?;
        self.outer.pop();
        self.refuse_states(&rows.columns).map(|()| rows)
    }
}
