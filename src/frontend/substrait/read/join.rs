//! Joins. How a plan says to run one is only a suggestion, so all are read alike.

use ::substrait::proto::comparison_join_key::SimpleComparisonType;
use ::substrait::proto::comparison_join_key::comparison_type::InnerType;
use ::substrait::proto::{
    ComparisonJoinKey, CrossRel, Expression, HashJoinRel, JoinRel, LateralJoinRel, MergeJoinRel,
    NestedLoopJoinRel, Rel,
};

use super::expr::Place;
use super::{Reader, malformed, required, unsupported};
use crate::Result;
use crate::optimizer::normalize::tree::Node;
use crate::optimizer::normalize::tree::scalar::{conjuncts, equated, is_null, null};
use crate::optimizer::normalize::{Condition, Rows, Subqueries};
use crate::plan::{ColumnId, Comparison, DataType, Expr, JoinKind, Operator};

/// When two rows match.
#[derive(Clone, Copy)]
struct On<'p> {
    keys: &'p [ComparisonJoinKey],
    rest: Option<&'p Expression>,
}

impl<'p> On<'p> {
    fn only(rest: Option<&'p Expression>) -> Self {
        Self { keys: &[], rest }
    }
}

impl Reader<'_> {
    pub(super) fn cross(&mut self, join: &CrossRel) -> Result<Rows> {
        let sides = self.sides(&join.left, &join.right)?;
        self.joined("INNER", sides, On::only(None))
    }

    pub(super) fn join(&mut self, join: &JoinRel) -> Result<Rows> {
        let sides = self.sides(&join.left, &join.right)?;
        let rows =
            self.joined(join.r#type().as_str_name(), sides, On::only(join.expression.as_deref()))?;
        self.filtered(rows, join.post_join_filter.as_deref())
    }

    pub(super) fn nested_loop_join(&mut self, join: &NestedLoopJoinRel) -> Result<Rows> {
        let sides = self.sides(&join.left, &join.right)?;
        self.joined(join.r#type().as_str_name(), sides, On::only(join.expression.as_deref()))
    }

    pub(super) fn hash_join(&mut self, join: &HashJoinRel) -> Result<Rows> {
        let sides = self.sides(&join.left, &join.right)?;
        let on = On { keys: &join.keys, rest: join.residual_expression.as_deref() };
        let rows = self.joined(join.r#type().as_str_name(), sides, on)?;
        self.filtered(rows, join.post_join_filter.as_deref())
    }

    pub(super) fn merge_join(&mut self, join: &MergeJoinRel) -> Result<Rows> {
        let sides = self.sides(&join.left, &join.right)?;
        let on = On { keys: &join.keys, rest: join.residual_expression.as_deref() };
        let rows = self.joined(join.r#type().as_str_name(), sides, on)?;
        self.filtered(rows, join.post_join_filter.as_deref())
    }

    pub(super) fn lateral_join(&mut self, join: &LateralJoinRel) -> Result<Rows> {
        let kind = join.r#type().as_str_name();
        if kind.contains("RIGHT") || kind.contains("OUTER") {
            return Err(malformed(format!("a lateral join cannot be {kind}")));
        }
        let anchor = required(join.common.as_ref().and_then(|it| it.rel_anchor), "the anchor")?;
        let left = self.within("left", |this| this.input(join.left.as_deref()))?;
        self.lateral.push((anchor, left.columns.clone()));
        let right = self.within("right", |this| this.input(join.right.as_deref()))?;
        self.lateral.pop();
        let rows = self.joined(kind, (left, right), On::only(join.expression.as_deref()))?;
        self.filtered(rows, join.post_join_filter.as_deref())
    }

    fn sides(&mut self, left: &Option<Box<Rel>>, right: &Option<Box<Rel>>) -> Result<(Rows, Rows)> {
        let left = self.within("left", |this| this.input(left.as_deref()))?;
        Ok((left, self.within("right", |this| this.input(right.as_deref()))?))
    }

    /// The kinds have other numbers in each message, but the same names.
    fn joined(&mut self, kind: &str, (left, right): (Rows, Rows), on: On) -> Result<Rows> {
        let kind = kind.trim_start_matches("JOIN_TYPE_");
        let both = [&left.columns[..], &right.columns].concat();
        let keys = on.keys.iter().map(|key| self.key(key, &left.columns, &right.columns));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let (kept, other) = if kind.starts_with("RIGHT") { (right, left) } else { (left, right) };
        let kind = match kind.trim_start_matches("LEFT").trim_start_matches("RIGHT") {
            "INNER" => JoinKind::Inner,
            "OUTER" => JoinKind::Full,
            "" => JoinKind::Left,
            "_SEMI" => JoinKind::Semi,
            "_ANTI" => JoinKind::Anti,
            per_row @ ("_MARK" | "_SINGLE") => {
                let (matched, rest) = self.expressions(other.node, &both, on.rest)?;
                let condition = keys.into_iter().chain(rest).flat_map(conjuncts).collect();
                let other = Rows::unordered(matched, other.columns);
                return match per_row {
                    "_MARK" => self.mark(kept, other.node, condition),
                    _ => self.single(kept, other, condition, both),
                };
            }
            _ => return Err(malformed("the type of the join is missing")),
        };
        let mut conditions = vec![Condition::plain(keys)];
        conditions.extend(self.conditions(&both, on.rest)?);
        let node = self.workspace.join(kind, kept.node, other.node, conditions)?;
        Ok(Rows::unordered(node, if kind.gives_right() { both } else { kept.columns }))
    }

    fn key(
        &mut self,
        key: &ComparisonJoinKey,
        left: &[ColumnId],
        right: &[ColumnId],
    ) -> Result<Expr> {
        let left =
            self.field(required(key.left.as_ref(), "a left key")?, &mut Place::among(left))?;
        let right =
            self.field(required(key.right.as_ref(), "a right key")?, &mut Place::among(right))?;
        let simple = match key.comparison.and_then(|comparison| comparison.inner_type) {
            Some(InnerType::Simple(simple)) => simple.try_into().unwrap_or_default(),
            _ => SimpleComparisonType::Unspecified,
        };
        let comparison = match simple {
            SimpleComparisonType::Eq => Comparison::Equal,
            SimpleComparisonType::IsNotDistinctFrom => Comparison::NotDistinct,
            _ => return Err(unsupported("a key that is not compared for equality")),
        };
        self.refuse_states(&[left, right])?;
        self.compare(comparison, left.into(), right.into())
    }

    /// Without a match, the mark is NULL if the condition was for some row. DataFusion's never is.
    fn mark(&mut self, kept: Rows, other: Node, mut condition: Vec<Expr>) -> Result<Rows> {
        let (mut subqueries, workspace) = (Subqueries::default(), &mut self.workspace);
        let tested =
            condition.first().and_then(|it| equated(it, &kept.node.columns, &other.columns));
        let is_two_valued =
            |part: &Expr| matches!(part, Expr::Call { function, .. } if &**function == "is true");
        let mark = match tested {
            _ if self.is_from_datafusion => subqueries.exists(other.filter(condition), workspace),
            Some((Comparison::Equal, value, column))
                if condition[1..].iter().all(is_two_valued) =>
            {
                let (value, column) = (value.clone(), column.clone());
                let rows = workspace.compute_one(other.filter(condition.split_off(1)), column);
                subqueries.any(value, Comparison::Equal, rows, workspace)?
            }
            _ => {
                let other = match other.is_repeatable(&workspace.columns)
                    || !other.free_columns().is_empty()
                {
                    true => other,
                    false => workspace.store(&other),
                };
                let unknown = other.clone().filter(vec![is_null(Expr::And(condition.clone()))]);
                let (unknown, _) = workspace.copy(&unknown);
                let found = subqueries.exists(other.filter(condition), workspace);
                let unknown = subqueries.exists(unknown, workspace);
                Expr::Or(vec![found, Expr::And(vec![unknown, null(DataType::Boolean)])])
            }
        };
        let node = subqueries.join_to(kept.node, workspace)?;
        let (node, mark) = workspace.compute_one(node, mark);
        Ok(Rows::unordered(node, [kept.columns, vec![mark]].concat()))
    }

    /// An outer join that fails if a row has a second match.
    fn single(
        &mut self,
        kept: Rows,
        other: Rows,
        condition: Vec<Expr>,
        both: Vec<ColumnId>,
    ) -> Result<Rows> {
        let workspace = &mut self.workspace;
        let matches = other.node.filter(condition);
        // This fails even if no row is kept, which is right only for the one row that we write there.
        if self.is_from_us && kept.columns.is_empty() && matches.free_columns().is_empty() {
            let row = matches.then(Operator::SingleRow);
            return Ok(Rows::unordered(
                workspace.join(JoinKind::Inner, kept.node, row, Vec::new())?,
                both,
            ));
        }
        let mut subqueries = Subqueries::default();
        let value = |column: ColumnId| {
            if !other.columns.contains(&column) {
                return column.into();
            }
            let (rows, new) = workspace.copy(&matches);
            subqueries.scalar(rows, new[&column], true, workspace)
        };
        let values = both.into_iter().map(value).collect();
        let node = subqueries.join_to(kept.node, workspace)?;
        let (node, columns) = workspace.compute(node, values);
        Ok(Rows::unordered(node, columns))
    }
}
