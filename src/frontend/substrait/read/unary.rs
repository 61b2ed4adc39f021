//! The simple relations of one input.

use ::substrait::proto::exchange_rel::ExchangeKind;
use ::substrait::proto::expand_rel::expand_field::FieldType;
use ::substrait::proto::sort_field::{SortDirection, SortKind};
use ::substrait::proto::{
    ExchangeRel, ExpandRel, Expression, FetchMode, FetchRel, FilterRel, ProjectRel, SortField,
    SortRel, TopNRel,
};

use super::expr::Place;
use super::{Reader, malformed, required, unsupported};
use crate::Result;
use crate::optimizer::normalize::tree::Node;
use crate::optimizer::normalize::{Order, Rows};
use crate::plan::{ColumnId, DataType, Expr, JoinKind, Literal, SortKey, Value};

impl Reader<'_> {
    pub(super) fn filter(&mut self, filter: &FilterRel) -> Result<Rows> {
        let rows = self.input(filter.input.as_deref())?;
        self.filtered(rows, Some(required(filter.condition.as_deref(), "the condition")?))
    }

    pub(super) fn filtered(&mut self, rows: Rows, condition: Option<&Expression>) -> Result<Rows> {
        let conditions = self.conditions(&rows.columns, condition)?;
        Ok(Rows { node: self.workspace.filter(rows.node, conditions)?, ..rows })
    }

    pub(super) fn project(&mut self, project: &ProjectRel) -> Result<Rows> {
        let Rows { node, columns, order } = self.input(project.input.as_deref())?;
        let (mut place, mut exprs) = (Place::over(node, &columns), Vec::new());
        for (number, expr) in project.expressions.iter().enumerate() {
            exprs.push(
                self.within(format!("expression {number}"), |it| it.passed_on(expr, &mut place))?,
            );
        }
        let node = place.finish(&mut self.workspace)?;
        let (node, computed) = self.workspace.compute(node, exprs);
        Ok(Rows { node, columns: [columns, computed].concat(), order })
    }

    pub(super) fn sort(&mut self, sort: &SortRel) -> Result<Rows> {
        let rows = self.input(sort.input.as_deref())?;
        self.sorted(rows, &sort.sorts)
    }

    fn sorted(&mut self, Rows { node, columns, .. }: Rows, sorts: &[SortField]) -> Result<Rows> {
        let (node, keys) = self.sort_keys(node, &columns, sorts)?;
        Ok(Rows { node, columns, order: Order { keys, binds_result: true } })
    }

    pub(super) fn sort_keys(
        &mut self,
        node: Node,
        columns: &[ColumnId],
        sorts: &[SortField],
    ) -> Result<(Node, Vec<SortKey>)> {
        let exprs = sorts.iter().map(|sort| required(sort.expr.as_ref(), "a sort key"));
        let (node, columns) = self.compute(node, columns, exprs.collect::<Result<Vec<_>>>()?)?;
        let key = |(sort, column): (&SortField, _)| {
            let SortKind::Direction(direction) = required(sort.sort_kind, "a sort direction")?
            else {
                return Err(unsupported("sorting by a comparison function"));
            };
            let (descending, nulls_first) = match direction.try_into().unwrap_or_default() {
                SortDirection::AscNullsFirst => (false, true),
                SortDirection::AscNullsLast | SortDirection::Clustered => (false, false),
                SortDirection::DescNullsFirst => (true, true),
                SortDirection::DescNullsLast => (true, false),
                SortDirection::Unspecified => return Err(malformed("a sort direction is missing")),
            };
            Ok(SortKey { column, descending, nulls_first })
        };
        Ok((node, sorts.iter().zip(columns).map(key).collect::<Result<_>>()?))
    }

    pub(super) fn fetch(&mut self, fetch: &FetchRel) -> Result<Rows> {
        let rows = self.input(fetch.input.as_deref())?;
        let offset = self.row_count("offset", fetch.offset_expr.as_deref())?;
        Ok(rows.limit(offset.unwrap_or(0), self.row_count("count", fetch.count_expr.as_deref())?))
    }

    pub(super) fn top_n(&mut self, top: &TopNRel) -> Result<Rows> {
        if top.mode() == FetchMode::WithTies {
            return Err(unsupported("keeping ties"));
        }
        let rows = self.input(top.input.as_deref())?;
        let rows = self.sorted(rows, &top.sorts)?;
        let offset = self.row_count("offset", top.offset.as_deref())?;
        Ok(rows.limit(offset.unwrap_or(0), self.row_count("count", top.count.as_deref())?))
    }

    fn row_count(&mut self, name: &str, count: Option<&Expression>) -> Result<Option<u64>> {
        match self.expressions(Node::unit(), &[], count)?.1.first() {
            None | Some(Expr::Literal(Literal { value: Value::Null, .. })) => Ok(None),
            Some(Expr::Literal(Literal { value: Value::Integer(count @ 0..), data_type }))
                if data_type.is_integer() =>
            {
                Ok(Some(*count as u64))
            }
            Some(_) => Err(malformed(format!("the {name} must be a constant integer, at least 0"))),
        }
    }

    /// The plan is read as one whole, and gets its exchanges anew.
    pub(super) fn exchange(&mut self, exchange: &ExchangeRel) -> Result<Rows> {
        if let Some(ExchangeKind::MultiTarget(_)) = exchange.exchange_kind {
            return Err(unsupported("sending a row to several targets"));
        }
        let Rows { node, columns, .. } = self.input(exchange.input.as_deref())?;
        Ok(Rows::unordered(node, columns))
    }

    /// Each row is paired with the numbers of its duplicates, which choose its values.
    pub(super) fn expand(&mut self, expand: &ExpandRel) -> Result<Rows> {
        let Rows { node, columns, .. } = self.input(expand.input.as_deref())?;
        let fields =
            expand.fields.iter().map(|field| required(field.field_type.as_ref(), "a field"));
        let fields = fields.collect::<Result<Vec<_>>>()?;
        let mut counts = fields.iter().filter_map(|field| match field {
            FieldType::SwitchingField(field) => Some(field.duplicates.len()),
            FieldType::ConsistentField(_) => None,
        });
        let count = counts.next().unwrap_or(1);
        if count == 0 || counts.any(|other| other != count) {
            return Err(malformed("every switching field needs the same number of duplicates"));
        }
        let number = self.workspace.new_column("duplicate", DataType::BigInt);
        let rows = (0..count as i64).map(|number| vec![number.into()]).collect();
        let numbers = Node::values(vec![number], rows);
        let node = node.join(numbers, JoinKind::Inner, Vec::new());
        let (mut place, mut exprs) = (Place::over(node, &columns), Vec::new());
        for field in fields {
            exprs.push(match field {
                FieldType::ConsistentField(value) => self.passed_on(value, &mut place)?,
                FieldType::SwitchingField(field) => {
                    let values = self.all(&field.duplicates, &mut place)?;
                    let (values, data_type) = self.alike(values)?;
                    let arms = (0i64..).zip(values).flat_map(|(at, value)| [at.into(), value]);
                    Expr::call(
                        "case of",
                        [number.into()].into_iter().chain(arms).collect(),
                        data_type,
                    )
                }
            });
        }
        let node = place.finish(&mut self.workspace)?;
        let (node, mut given) = self.workspace.compute(node, exprs);
        given.extend(columns.iter().skip(given.len()).chain([&number]));
        Ok(Rows::unordered(node, given))
    }
}
