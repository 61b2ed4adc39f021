//! The fields that each operator adds to its node.

use std::sync::Arc;

use serde_json::Value;

use super::write::{Fields, Writer, amount, each, pair};
use super::write_part::literal;
use super::{FRAME_UNITS, SCAN_MODES};
use crate::format::{SCOPES, STEPS, word};
use crate::plan::{
    AggregateCall, ColumnId, Exchange, ExchangeKind, FrameBound, Operator, Scan, WindowCall,
    WriteTarget,
};

impl Writer<'_> {
    pub fn operator(&self, fields: Fields, operator: &Operator) -> Fields {
        match operator {
            Operator::Scan(scan) => self.scan(fields, scan),
            Operator::SharedScan(scan) => {
                fields.set("source", scan.source).set("reads", self.column_pairs(&scan.columns))
            }
            Operator::Values(values) => fields
                .set("adds", self.columns(&values.columns))
                .set("values", each(&values.rows, |row| self.exprs(row))),
            Operator::Filter(condition) => fields.set("filter", self.expr(condition)),
            Operator::Project(computed) => fields.set(
                "computes",
                each(computed, |(column, expr)| pair(self.column(*column), self.expr(expr))),
            ),
            Operator::Aggregate(aggregate) => fields
                .set("step", word(&STEPS, aggregate.step))
                .set("keys", self.columns(&aggregate.keys))
                .unless_empty("streaming", aggregate.streaming)
                .set("calls", each(&aggregate.calls, |call| self.aggregate_call(call))),
            Operator::Expand(expand) => fields
                .set("copies", self.column_pairs(&expand.copies))
                .set("sets", expand.sets.clone())
                .set("set_id", self.column(expand.set_id))
                .unless_empty("present", expand.present.map(|id| self.column(id))),
            Operator::Join(join) => fields
                .set("kind", join.kind.name())
                .set("keys", self.column_pairs(&join.keys))
                .unless_empty("nulls_equal", join.nulls_equal)
                .unless_empty("filter", join.filter.as_ref().map(|filter| self.expr(filter)))
                .unless_empty("mark", join.mark.map(|id| self.column(id))),
            Operator::Sort(order) => fields.set("order", self.order(order)),
            Operator::TopN(limit) | Operator::Limit(limit) => fields
                .set("step", word(&STEPS, limit.step))
                .unless_empty("order", self.order(&limit.order))
                .set("offset", limit.offset)
                .unless_empty("count", limit.count),
            Operator::Window(window) => fields
                .set("partition", self.columns(&window.partition))
                .set("order", self.order(&window.order))
                .set("calls", each(&window.calls, |call| self.window_call(call))),
            Operator::PartitionTopN(top) => fields
                .set("partition", self.columns(&top.partition))
                .set("order", self.order(&top.order))
                .set("count", top.count),
            Operator::Union(union) => fields
                .set("adds", self.columns(&union.columns))
                .set("branches", each(&union.sources, |source| self.columns(source)))
                .unless_empty("concatenates", union.concatenates),
            Operator::SingleRow => fields,
            Operator::Unnest(unnest) => fields
                .set("elements", self.column_pairs(&unnest.elements))
                .unless_empty("keep_nulls", unnest.keep_nulls),
            Operator::Write(write) => target(fields, &write.target)
                .set("names", self.named(&write.columns))
                .set("file_column", self.column(write.file))
                .set("rows_column", self.column(write.rows)),
            Operator::Commit(commit) => target(fields, &commit.target)
                .set("file_column", self.column(commit.file))
                .set("rows_column", self.column(commit.rows))
                .set("total_column", self.column(commit.total)),
            Operator::Output(output) => fields
                .set("names", self.named(&output.columns))
                .unless_empty("order", self.order(&output.order))
                .unless_empty("needs", each(output.need.as_slice(), |need| self.need(need))),
            Operator::Exchange(exchange) => self.exchange(fields, exchange),
            Operator::Extension(extension) => fields
                .set("name", &*extension.name)
                .unless_empty("details", Some(&*extension.details).filter(|text| !text.is_empty()))
                .set("needs", each(&extension.needs, |need| self.need(need)))
                .set("reads", self.columns(&extension.reads))
                .set("adds", self.columns(&extension.adds))
                .set("keeps_placement", extension.keeps_placement)
                .set("keeps_order", extension.keeps_order)
                .unless_empty("order", self.order(&extension.sorts_by))
                .set("row_factor", amount(extension.row_factor))
                .set("nanos_per_row", amount(extension.nanos_per_row)),
        }
    }

    fn scan(&self, fields: Fields, scan: &Scan) -> Fields {
        let first_of_name = self.tables.iter().position(|table| table.name == scan.table.name);
        let position = self.table_position(&scan.table).filter(|own| Some(*own) != first_of_name);
        let reads = each(&scan.columns, |(id, position)| {
            pair(self.column(*id), scan.table.columns.get(*position).map(|stored| &*stored.name))
        });
        fields
            .set("table", &*scan.table.name)
            .unless_empty("table_position", position)
            .set("alias", &*scan.alias)
            .set("mode", word(&SCAN_MODES, scan.mode))
            .set("reads", reads)
            .unless_empty("filter", scan.filter.as_ref().map(|filter| self.expr(filter)))
    }

    fn exchange(&self, fields: Fields, exchange: &Exchange) -> Fields {
        let fields =
            fields.set("scope", word(&SCOPES, exchange.scope)).set("kind", exchange.kind.name());
        let fields = match &exchange.kind {
            ExchangeKind::Hash(hashing) => self.hashing(fields, hashing),
            ExchangeKind::Custom(custom) => self.partitioning(fields, custom),
            ExchangeKind::Merge(order) | ExchangeKind::Concat(order) => {
                fields.set("order", self.order(order))
            }
            _ => fields,
        };
        fields.unless_empty("source", exchange.source)
    }

    fn aggregate_call(&self, call: &AggregateCall) -> Value {
        Fields::new()
            .set("function", &*call.function)
            .set("args", self.exprs(&call.args))
            .unless_empty("distinct", call.distinct)
            .unless_empty("filter", call.filter.map(|id| self.column(id)))
            .unless_empty("order", self.order(&call.order))
            .unless_empty("ignore_nulls", call.ignore_nulls)
            .set("mergeable", call.mergeable)
            .set("state", self.column(call.state))
            .set("output", self.column(call.output))
            .into()
    }

    fn window_call(&self, call: &WindowCall) -> Value {
        let frame = Fields::new()
            .set("unit", word(&FRAME_UNITS, call.frame.unit))
            .set("start", frame_bound(&call.frame.start))
            .set("end", frame_bound(&call.frame.end));
        Fields::new()
            .set("function", &*call.function)
            .set("args", self.exprs(&call.args))
            .unless_empty("distinct", call.distinct)
            .unless_empty("filter", call.filter.map(|id| self.column(id)))
            .unless_empty("ignore_nulls", call.ignore_nulls)
            .set("frame", frame)
            .set("output", self.column(call.output))
            .into()
    }

    fn named(&self, columns: &[(Arc<str>, ColumnId)]) -> Value {
        each(columns, |(name, id)| pair(&**name, self.column(*id)))
    }
}

fn target(fields: Fields, target: &WriteTarget) -> Fields {
    fields.set("path", &*target.path).set("format", &*target.format)
}

fn frame_bound(bound: &FrameBound) -> Fields {
    let (side, distance) = match bound {
        FrameBound::Preceding(distance) => ("preceding", distance),
        FrameBound::CurrentRow => ("current_row", &None),
        FrameBound::Following(distance) => ("following", distance),
    };
    Fields::new().set("side", side).unless_empty("distance", distance.as_ref().map(literal))
}
