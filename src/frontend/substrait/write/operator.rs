//! Each operator as one relation, or a few.

use ::substrait::proto::exchange_rel::{self, ExchangeKind as Kind};
use ::substrait::proto::expression::mask_expression::{StructItem, StructSelect};
use ::substrait::proto::expression::{MaskExpression, nested};
use ::substrait::proto::read_rel::{NamedTable, ReadType, VirtualTable};
use ::substrait::proto::rel::RelType;
use ::substrait::proto::{self, Rel, set_rel};

use super::expr::{field_reference, sorts};
use super::message::new;
use super::value::{integer, record};
use super::{Writer, Written, reference};
use crate::Result;
use crate::frontend::substrait::{malformed, unsupported};
use crate::plan::{
    ColumnId, Exchange, ExchangeKind, Expr, Fragment, Limit, Operator, PlanNode, Scan, Scope,
    SharedScan, SortKey, Step, Union,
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
            Operator::Values(values) => self.virtual_table(&values.columns, &values.rows),
            Operator::Filter(condition) => self.filter(input()?, condition),
            Operator::Project(computed) => self.project(input()?, computed),
            Operator::Aggregate(aggregate) => self.aggregate(input()?, aggregate),
            Operator::Expand(expand) => self.expand(input()?, expand),
            Operator::Join(join) if let Some(algorithm) = &join.algorithm => {
                Err(unsupported(format_args!("writing a `{}` join as Substrait", algorithm.name)))
            }
            Operator::Join(join) => {
                let right = input()?;
                self.join(input()?, right, join)
            }
            Operator::SingleRow => self.single_row(input()?),
            Operator::Sort(order) => sort(input()?, order),
            Operator::TopN(limit) | Operator::Limit(limit) => fetch(input()?, limit),
            Operator::Window(window) => self.window(input()?, window),
            Operator::PartitionTopN(top) if top.hashed => Err(unsupported(
                "writing a hashed top-N per partition as Substrait, which plan version 1 avoids,",
            )),
            Operator::PartitionTopN(top) => self.partition_top_n(input()?, top),
            Operator::Union(union) => self.union(inputs, union),
            Operator::Exchange(exchange) => self.exchange(input()?, exchange),
            Operator::Output(output) => in_order(input()?, &output.order),
            Operator::Extension(extension) => {
                Err(unsupported(format_args!("writing `{}` as Substrait", extension.name)))
            }
            Operator::BuildFilter(_) | Operator::RuntimeFilter(_) => Err(unsupported(
                "writing a runtime filter as Substrait, which plan version 1 avoids,",
            )),
            Operator::Unnest(_) | Operator::Write(_) | Operator::Commit(_) => {
                Err(unsupported("writing this operator as Substrait"))
            }
        }
    }

    /// Not all consumers apply the filter of a read, so it is a relation of its own.
    fn scan(&mut self, scan: &Scan) -> Result<Written> {
        let stored = &scan.table.columns;
        let names = Vec::from_iter(stored.iter().map(|column| column.name.to_string()));
        let types = stored.iter().map(|it| self.data_type(&it.data_type, it.nullable)).collect();
        let base_schema = new!(proto::NamedStruct, names, r#struct = record(types, false));
        let items = scan.columns.iter().map(|(_, at)| new!(StructItem, field = *at as i32));
        let select = StructSelect { struct_items: items.collect() };
        let projection = new!(MaskExpression, select, maintain_singular_struct = true);
        let read_type =
            ReadType::NamedTable(new!(NamedTable, names = vec![scan.table.name.to_string()]));
        let read = RelType::Read(new!(proto::ReadRel, base_schema, projection, read_type).into());
        scan.columns.iter().for_each(|(column, at)| self.declare(*column, stored[*at].nullable));
        let read =
            Written::new(read, scan.columns.iter().map(|it| it.0).collect()).alias(&scan.alias);
        scan.filter.iter().try_fold(read, |read, condition| self.filter(read, condition))
    }

    fn shared_scan(&mut self, scan: &SharedScan) -> Result<Written> {
        let root = self.root_of(scan.source)?;
        if !self.shared.contains_key(&scan.source) {
            let rel = self.node(root)?.rel();
            let ordinal = self.set_aside(rel);
            self.shared.insert(scan.source, ordinal);
        }
        scan.columns.iter().for_each(|(copy, source)| self.copy_type(*copy, &[*source]));
        let (columns, sources): (Vec<_>, Vec<_>) = scan.columns.iter().copied().unzip();
        Ok(Written {
            columns,
            ..reference(self.shared[&scan.source], root.columns.clone()).emit(&sources)?
        })
    }

    /// A column is nullable if any of its cells is, and then all are.
    pub(super) fn virtual_table(
        &mut self,
        columns: &[ColumnId],
        rows: &[Vec<Expr>],
    ) -> Result<Written> {
        let mut expressions = vec![nested::Struct::default(); rows.len()];
        for (at, column) in columns.iter().enumerate() {
            let is_nullable = rows.iter().any(|row| self.is_nullable(&row[at]));
            self.declare(*column, is_nullable);
            for (row, written) in rows.iter().zip(&mut expressions) {
                written.fields.push(self.cell(&row[at], *column, is_nullable)?);
            }
        }
        let names = Vec::from_iter(columns.iter().flat_map(|column| self.field_names(*column)));
        let types = columns.iter().map(|column| self.column_type(*column)).collect();
        let base_schema = new!(proto::NamedStruct, names, r#struct = record(types, false));
        let read_type = ReadType::VirtualTable(VirtualTable { expressions });
        let read = RelType::Read(new!(proto::ReadRel, base_schema, read_type).into());
        Ok(Written::new(read, columns.to_vec()))
    }

    fn filter(&mut self, input: Written, condition: &Expr) -> Result<Written> {
        self.expr(condition, &input.columns).map(|condition| input.filter(condition))
    }

    fn project(&mut self, input: Written, computed: &[(ColumnId, Expr)]) -> Result<Written> {
        for (column, expr) in computed {
            match expr {
                Expr::Column(source) => self.copy_type(*column, &[*source]),
                _ => self.declare(*column, self.is_nullable(expr)),
            }
        }
        let exprs = self.all(computed.iter().map(|it| &it.1), &input.columns)?;
        Ok(input.project(&Vec::from_iter(computed.iter().map(|it| it.0)), exprs))
    }

    fn union(&mut self, inputs: Vec<Written>, union: &Union) -> Result<Written> {
        for (at, column) in union.columns.iter().enumerate() {
            self.copy_type(*column, &Vec::from_iter(union.sources.iter().map(|it| it[at])));
        }
        let branches = inputs.into_iter().zip(&union.sources);
        let branches = branches.map(|(input, sources)| Ok(input.emit(sources)?.rel()));
        Ok(union_all(branches.collect::<Result<_>>()?, union.columns.clone()))
    }

    /// Substrait has no word for the scope, nor for a merge, so the alias tells both.
    fn exchange(&mut self, input: Written, exchange: &Exchange) -> Result<Written> {
        let (scope, targets) = match exchange.scope {
            Scope::Remote => {
                let reads =
                    |it: &&Fragment| it.root.descendants().any(|it| it.source() == exchange.source);
                ("remote", self.plan.fragments.iter().find(reads).map_or(1, |it| it.tasks))
            }
            Scope::Local => ("local", self.plan.cluster.streams),
        };
        let (targets, exchange_kind) = match &exchange.kind {
            ExchangeKind::Hash(hashing) => {
                let keys = hashing.keys.iter().map(|key| field_reference(&input.columns, *key));
                let fields = keys.collect::<Result<_>>()?;
                (targets, Kind::ScatterByFields(exchange_rel::ScatterFields { fields }))
            }
            ExchangeKind::RoundRobin => (targets, Kind::RoundRobin(Default::default())),
            ExchangeKind::Broadcast => (targets, Kind::Broadcast(Default::default())),
            kind @ (ExchangeKind::OwnShare(_)
            | ExchangeKind::Range(_)
            | ExchangeKind::Grid(_)
            | ExchangeKind::Collect(_)
            | ExchangeKind::Relay) => {
                let name = kind.name();
                return Err(unsupported(format!(
                    "writing a `{name}` exchange as Substrait, which plan version 1 avoids,"
                )));
            }
            ExchangeKind::Custom(_) => {
                return Err(unsupported("writing a custom exchange as Substrait"));
            }
            ExchangeKind::Gather | ExchangeKind::Merge(_) | ExchangeKind::Concat(_) => {
                let expression = Some(self.expr(&0.into(), &[])?.into());
                (1, Kind::SingleTarget(exchange_rel::SingleBucketExpression { expression }.into()))
            }
        };
        let partition_count = targets as i32;
        let moved = |input| new!(proto::ExchangeRel, input, partition_count, exchange_kind);
        let moved = input.then(&[], |input| RelType::Exchange(moved(input).into()));
        let moved = moved.alias(format_args!("{scope} {}", exchange.kind.name()));
        match &exchange.kind {
            ExchangeKind::Merge(order) | ExchangeKind::Concat(order) => sort(moved, order),
            _ => Ok(moved),
        }
    }
}

pub(super) fn union_all(inputs: Vec<Rel>, columns: Vec<ColumnId>) -> Written {
    let op = set_rel::SetOp::UnionAll as i32;
    Written::new(RelType::Set(new!(proto::SetRel, op, inputs)), columns)
}

fn sort(input: Written, order: &[SortKey]) -> Result<Written> {
    let sorts = sorts(&input.columns, order)?;
    let sorted = input.then(&[], |input| RelType::Sort(new!(proto::SortRel, input, sorts).into()));
    Ok(Written { order: order.to_vec(), ..sorted })
}

/// Our joins and scans keep orders that Substrait's do not promise, so there a sort is spelled out.
fn in_order(input: Written, order: &[SortKey]) -> Result<Written> {
    if input.order.starts_with(order) { Ok(input) } else { sort(input, order) }
}

fn fetch(input: Written, limit: &Limit) -> Result<Written> {
    let (offset_expr, count_expr) = (integer(limit.offset), limit.count.map(integer).map(Box::new));
    let fetch =
        |input| RelType::Fetch(new!(proto::FetchRel, input, offset_expr, count_expr).into());
    let fetched = in_order(input, &limit.order)?.then(&[], fetch);
    let is_partial = matches!(limit.step, Step::Partial | Step::Intermediate);
    Ok(if is_partial { fetched.alias("partial") } else { fetched })
}
