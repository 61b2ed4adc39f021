//! Each operator as one relation, or a few.

use serde_json::{Value as Json, json};

use super::expr::{field_reference, sorts};
use super::value::integer;
use super::{Writer, Written, reference};
use crate::Result;
use crate::frontend::substrait::{malformed, unsupported};
use crate::plan::{
    ColumnId, Exchange, ExchangeKind, Expr, Limit, Operator, PlanNode, Scan, Scope, SharedScan,
    SortKey, Step, Union,
};

impl Writer<'_> {
    /// Gives at least the node's columns.
    pub(super) fn operator(
        &mut self,
        node: &PlanNode,
        mut inputs: Vec<Written>,
    ) -> Result<Written> {
        let mut input = || inputs.pop().ok_or_else(|| malformed("an input is missing"));
        match &node.operator {
            Operator::Scan(scan) => self.scan(scan),
            Operator::SharedScan(scan) => self.shared_scan(scan),
            Operator::Values(values) => {
                let rows =
                    values.rows.iter().map(|row| self.all(row, &[])).collect::<Result<_>>()?;
                self.virtual_table(&values.columns, rows)
            }
            Operator::Filter(condition) => self.filter(input()?, condition),
            Operator::Project(computed) => self.project(input()?, computed),
            Operator::Aggregate(aggregate) => self.aggregate(input()?, aggregate),
            Operator::Expand(expand) => self.expand(input()?, expand),
            Operator::Join(join) => {
                let right = input()?;
                self.join(input()?, right, join)
            }
            Operator::SingleRow => self.single_row(input()?),
            Operator::Sort(order) => sort(input()?, order),
            Operator::TopN(limit) | Operator::Limit(limit) => fetch(input()?, limit),
            Operator::Window(window) => self.window(input()?, window),
            Operator::PartitionTopN(top) => self.partition_top_n(input()?, top),
            Operator::Union(union) => self.union(inputs, union),
            Operator::Exchange(exchange) => self.exchange(input()?, exchange),
            Operator::Output(output) => in_order(input()?, &output.order),
            Operator::Extension(extension) => {
                Err(unsupported(format_args!("writing `{}` as Substrait", extension.name)))
            }
            Operator::Unnest(_) | Operator::Write(_) | Operator::Commit(_) => {
                Err(unsupported("writing this operator as Substrait"))
            }
        }
    }

    fn scan(&mut self, scan: &Scan) -> Result<Written> {
        let stored = &scan.table.columns;
        let names: Vec<_> = stored.iter().map(|column| &column.name).collect();
        let types = stored.iter().map(|column| self.data_type(&column.data_type, column.nullable));
        let types: Vec<_> = types.collect();
        let items: Vec<_> = scan.columns.iter().map(|(_, at)| json!({"field": at})).collect();
        let mut read = json!({
            "common": {"hint": {"alias": scan.alias}},
            "namedTable": {"names": [scan.table.name]},
            "baseSchema": schema(json!(names), types),
            "projection": {"select": {"structItems": items}, "maintainSingularStruct": true},
        });
        if let Some(filter) = &scan.filter {
            // It reads the columns of the base schema.
            let column_at = |position| scan.columns.iter().find(|(_, at)| *at == position);
            let all: Vec<_> =
                (0..stored.len()).map(|at| column_at(at).map_or(SCRATCH, |it| it.0)).collect();
            read["filter"] = self.expr(filter, &all)?;
        }
        Ok(Written::new("read", read, scan.columns.iter().map(|(column, _)| *column).collect()))
    }

    fn shared_scan(&mut self, scan: &SharedScan) -> Result<Written> {
        let root = self.root_of(scan.source)?;
        if !self.shared.contains_key(&scan.source) {
            let rel = self.node(root)?.rel;
            let ordinal = self.set_aside(rel);
            self.shared.insert(scan.source, ordinal);
        }
        scan.columns.iter().for_each(|(copy, source)| self.copy_state(*copy, *source));
        let (columns, sources): (Vec<_>, Vec<_>) = scan.columns.iter().copied().unzip();
        Ok(Written {
            columns,
            ..reference(self.shared[&scan.source], root.columns.clone()).emit(&sources)?
        })
    }

    pub(super) fn virtual_table(
        &mut self,
        columns: &[ColumnId],
        rows: Vec<Vec<Json>>,
    ) -> Result<Written> {
        let names = columns.iter().flat_map(|column| self.field_names(*column)).collect();
        let types = columns.iter().map(|column| self.column_type(*column)).collect();
        let rows: Vec<_> = rows.into_iter().map(|cells| json!({"fields": cells})).collect();
        let read =
            json!({"baseSchema": schema(names, types), "virtualTable": {"expressions": rows}});
        Ok(Written::new("read", read, columns.to_vec()))
    }

    fn filter(&mut self, input: Written, condition: &Expr) -> Result<Written> {
        let condition = self.expr(condition, &input.columns)?;
        Ok(input.then("filter", json!({"condition": condition}), []))
    }

    fn project(&mut self, input: Written, computed: &[(ColumnId, Expr)]) -> Result<Written> {
        let mut exprs = Vec::new();
        for (column, expr) in computed {
            if let Expr::Column(source) = expr {
                self.copy_state(*column, *source);
            }
            exprs.push(self.expr(expr, &input.columns)?);
        }
        Ok(input.then("project", json!({"expressions": exprs}), computed.iter().map(|it| it.0)))
    }

    fn union(&mut self, inputs: Vec<Written>, union: &Union) -> Result<Written> {
        let mut branches = Vec::new();
        for (input, sources) in inputs.into_iter().zip(&union.sources) {
            union
                .columns
                .iter()
                .zip(sources)
                .for_each(|(copy, source)| self.copy_state(*copy, *source));
            branches.push(input.emit(sources)?.rel);
        }
        Ok(union_all(branches, union.columns.clone()))
    }

    /// Substrait has no word for the scope, nor for a merge, so the alias tells both.
    fn exchange(&mut self, input: Written, exchange: &Exchange) -> Result<Written> {
        let (scope, targets) = match exchange.scope {
            Scope::Remote => ("remote", self.plan.cluster.workers),
            Scope::Local => ("local", self.plan.cluster.streams),
        };
        let mut fields = match &exchange.kind {
            ExchangeKind::Hash(hashing) => {
                let keys = hashing.keys.iter().map(|key| field_reference(&input.columns, *key));
                let keys = keys.collect::<Result<Vec<_>>>()?;
                json!({"partitionCount": targets, "scatterByFields": {"fields": keys}})
            }
            ExchangeKind::RoundRobin => json!({"partitionCount": targets, "roundRobin": {}}),
            ExchangeKind::Broadcast => json!({"partitionCount": targets, "broadcast": {}}),
            ExchangeKind::Custom(_) => {
                return Err(unsupported("writing a custom exchange as Substrait"));
            }
            ExchangeKind::Gather | ExchangeKind::Merge(_) | ExchangeKind::Concat(_) => {
                json!({"partitionCount": 1, "singleTarget": {"expression": {"literal": {"i32": 0}}}})
            }
        };
        fields["common"] = json!({"hint": {"alias": format!("{scope} {}", exchange.kind.name())}});
        let moved = input.then("exchange", fields, []);
        match &exchange.kind {
            ExchangeKind::Merge(order) | ExchangeKind::Concat(order) => sort(moved, order),
            _ => Ok(moved),
        }
    }
}

/// Stands for a position that holds no column of the plan.
pub(super) const SCRATCH: ColumnId = ColumnId(u32::MAX);

pub(super) fn union_all(branches: Vec<Json>, columns: Vec<ColumnId>) -> Written {
    Written::new("set", json!({"op": "SET_OP_UNION_ALL", "inputs": branches}), columns)
}

fn schema(names: Json, types: Vec<Json>) -> Json {
    json!({"names": names, "struct": {"types": types, "nullability": "NULLABILITY_REQUIRED"}})
}

fn sort(input: Written, order: &[SortKey]) -> Result<Written> {
    let sorts = sorts(&input.columns, order)?;
    Ok(Written { order: order.to_vec(), ..input.then("sort", json!({"sorts": sorts}), []) })
}

/// Our joins and scans keep orders that Substrait's do not promise, so there a sort is spelled out.
fn in_order(input: Written, order: &[SortKey]) -> Result<Written> {
    if input.order.starts_with(order) { Ok(input) } else { sort(input, order) }
}

fn fetch(input: Written, limit: &Limit) -> Result<Written> {
    let mut fields =
        json!({"offsetExpr": integer(limit.offset), "countExpr": limit.count.map(integer)});
    if matches!(limit.step, Step::Partial | Step::Intermediate) {
        fields["common"] = json!({"hint": {"alias": "partial"}});
    }
    Ok(in_order(input, &limit.order)?.then("fetch", fields, []))
}
