//! DataFusion's bound plan as our tree, with its subqueries turned into joins.

mod aggregate;
mod join;
mod scope;
mod shared;
mod unnest;
mod window;

use datafusion::common::DFSchemaRef;
use datafusion::logical_expr::{self as df, Distinct, Expr as Df, LogicalPlan as Bound, SortExpr};

use self::shared::Definitions;
use super::bridge::types::from_arrow;
use super::narrow::Narrowed;
use super::sealed::unsealed;
use super::syntax::{ORDERED, is_definition};
use super::tables::Source;
use super::{invalid, unsupported};
use crate::Result;
use crate::optimizer::normalize::tree::{Node, Workspace};
use crate::optimizer::normalize::{Order, Rows};
use crate::plan::{ColumnId, Expr, Literal, SortKey, Value};

/// The names by which expressions refer to some columns.
#[derive(Clone)]
struct Names {
    schema: DFSchemaRef,
    columns: Vec<ColumnId>,
}

pub(super) fn convert(plan: &Bound, workspace: &mut Workspace) -> Result<Rows> {
    let definitions = Definitions::used_by(plan)?;
    Converter { workspace, outer: Vec::new(), beside: Vec::new(), definitions }.plan(plan)
}

struct Converter<'a, 'w> {
    workspace: &'a mut Workspace<'w>,
    /// The enclosing queries, innermost last.
    outer: Vec<Names>,
    /// The earlier items of the FROM clause, which only a lateral subquery sees.
    beside: Vec<Names>,
    definitions: Definitions,
}

impl Converter<'_, '_> {
    fn plan(&mut self, plan: &Bound) -> Result<Rows> {
        match unsealed(plan) {
            Bound::TableScan(scan) => self.scan(scan, scan.table_name.table()),
            Bound::SubqueryAlias(alias) => self.alias(&alias.input, alias.alias.table()),
            Bound::EmptyRelation(empty) => {
                self.values(&empty.schema, &vec![Vec::new(); empty.produce_one_row.into()])
            }
            Bound::Values(values) => self.values(&values.schema, &values.values),
            Bound::Projection(projection) => self.projection(&projection.input, &projection.expr),
            Bound::Filter(filter) => {
                let (node, names, order) = self.input(&filter.input)?;
                let conditions =
                    self.conditions(std::slice::from_ref(&names), &filter.predicate)?;
                Ok(Rows {
                    node: self.workspace.filter(node, conditions)?,
                    columns: names.columns,
                    order,
                })
            }
            Bound::Sort(sort) => {
                let (node, names, _) = self.input(&sort.input)?;
                let (node, keys) = self.sort_keys(node, &names, &sort.expr)?;
                let rows = Rows {
                    node,
                    columns: names.columns,
                    order: Order { keys, binds_result: true },
                };
                Ok(rows.limit(0, sort.fetch.map(|count| count as u64)))
            }
            Bound::Limit(limit) => {
                let offset = self.row_count("OFFSET", limit.skip.as_deref())?.unwrap_or(0);
                let count = self.row_count("LIMIT", limit.fetch.as_deref())?;
                Ok(self.plan(&limit.input)?.limit(offset, count))
            }
            Bound::Distinct(Distinct::All(input)) => {
                let Rows { node, columns, .. } = self.plan(input)?;
                Ok(Rows::unordered(node.aggregate(columns.clone(), Vec::new()), columns))
            }
            Bound::Distinct(Distinct::On(distinct)) => self.distinct_on(distinct),
            Bound::Aggregate(aggregate) => self.aggregate(aggregate),
            Bound::Window(window) => self.window(window),
            Bound::Join(join) => self.join(join),
            Bound::Union(union) => self.union(union),
            Bound::Unnest(unnest) => self.unnest(unnest),
            Bound::Subquery(lateral) => self.subquery(&lateral.subquery, self.beside.clone()),
            other => Err(unsupported(other.display())),
        }
    }

    fn input(&mut self, plan: &Bound) -> Result<(Node, Names, Order)> {
        let Rows { node, columns, order } = self.plan(plan)?;
        Ok((node, Names { schema: plan.schema().clone(), columns }, order))
    }

    /// Converts a query that sees more outer columns than this one.
    fn subquery(&mut self, plan: &Bound, visible: Vec<Names>) -> Result<Rows> {
        let (depth, beside) = (self.outer.len(), std::mem::take(&mut self.beside));
        self.outer.extend(visible);
        let rows = self.plan(plan);
        self.outer.truncate(depth);
        self.beside = beside;
        rows
    }

    fn alias(&mut self, input: &Bound, alias: &str) -> Result<Rows> {
        let input = unsealed(input);
        match input {
            Bound::TableScan(scan) => self.scan(scan, alias),
            _ if alias == ORDERED => self.plan(input),
            _ if is_definition(alias) => self.definition(input, alias),
            _ => self.derived_table(input),
        }
    }

    fn derived_table(&mut self, input: &Bound) -> Result<Rows> {
        let mut rows = self.plan(input)?;
        // A top-N gives its rows in order anyway.
        rows.order.binds_result &= matches!(input, Bound::Limit(_) | Bound::SubqueryAlias(_));
        Ok(rows)
    }

    fn scan(&mut self, scan: &df::TableScan, alias: &str) -> Result<Rows> {
        if let Some(Narrowed { whole, positions, .. }) = Narrowed::of(scan) {
            let Rows { node, columns, .. } = self.workspace.scan(&whole.table, alias);
            return Ok(Rows::unordered(node, positions.iter().map(|&at| columns[at]).collect()));
        }
        let Some(table) = Source::table_of(scan) else {
            return Err(unsupported(format!("the source `{}`", scan.table_name)));
        };
        Ok(self.workspace.scan(table, alias))
    }

    fn new_columns(&mut self, schema: &DFSchemaRef) -> Result<Vec<ColumnId>> {
        let fields = schema.fields().iter();
        fields
            .map(|field| {
                Ok(self.workspace.new_column(field.name(), from_arrow(field.data_type())?))
            })
            .collect()
    }

    fn values(&mut self, schema: &DFSchemaRef, rows: &[Vec<Df>]) -> Result<Rows> {
        let (columns, names) = (self.new_columns(schema)?, Names::none());
        let rows = rows.iter().map(|row| self.expressions(Node::unit(), &names, row));
        let rows = rows.collect::<Result<_>>()?;
        self.workspace.values(columns, rows)
    }

    fn projection(&mut self, input: &Bound, exprs: &[Df]) -> Result<Rows> {
        let (node, names, order) = self.input(input)?;
        let (node, columns) = self.compute(node, &names, exprs)?;
        for (expr, column) in exprs.iter().zip(&columns) {
            // Coercion also adds aliases, to keep names such as `sum(t.x)`.
            if let Df::Alias(alias) = expr
                && self.workspace.columns[*column].qualifier.is_none()
                && alias.name.starts_with(char::is_alphabetic)
                && alias.name.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
            {
                self.workspace.aliases.entry(*column).or_insert_with(|| alias.name.as_str().into());
            }
        }
        Ok(Rows { node, columns, order })
    }

    fn sort_keys(
        &mut self,
        node: Node,
        names: &Names,
        order: &[SortExpr],
    ) -> Result<(Node, Vec<SortKey>)> {
        let (node, columns) = self.compute(node, names, order.iter().map(|key| &key.expr))?;
        Ok((node, sort_keys(order, columns)))
    }

    fn row_count(&mut self, clause: &str, count: Option<&Df>) -> Result<Option<u64>> {
        let (_, count) = self.expressions(Node::unit(), &Names::none(), count)?;
        match count.first() {
            None | Some(Expr::Literal(Literal { value: Value::Null, .. })) => Ok(None),
            Some(&Expr::Literal(Literal { value: Value::Integer(count @ 0..), .. })) => {
                Ok(Some(count as u64))
            }
            Some(Expr::Literal(count)) => {
                Err(invalid(format!("{clause} is {count}, but must be at least 0")))
            }
            Some(_) => Err(unsupported(format!("{clause} with anything but a constant"))),
        }
    }

    fn union(&mut self, union: &df::Union) -> Result<Rows> {
        let columns = self.new_columns(&union.schema)?;
        let inputs = union.inputs.iter().map(|input| self.plan(input)).collect::<Result<_>>()?;
        Ok(self.workspace.union(columns, inputs))
    }
}

fn sort_keys(order: &[SortExpr], columns: impl IntoIterator<Item = ColumnId>) -> Vec<SortKey> {
    let key = |(key, column): (&SortExpr, _)| SortKey {
        column,
        descending: !key.asc,
        nulls_first: key.nulls_first,
    };
    order.iter().zip(columns).map(key).collect()
}
