//! An operator from the fields of its node.

use std::sync::Arc;

use serde_json::Value;

use super::read::Reader;
use super::read_part::literal;
use super::{FRAME_UNITS, SCAN_MODES, malformed};
use crate::Result;
use crate::error::did_you_mean;
use crate::format::{SCOPES, STEPS};
use crate::json::field::{
    Object, amount, boolean, choice, count, list, owned_text, pair, text, unknown_word,
};
use crate::plan::{
    Aggregate, AggregateCall, ColumnId, Commit, Exchange, ExchangeKind, Expand, Extension, Frame,
    FrameBound, Join, JoinKind, Limit, Operator, Output, PartitionTopN, Scan, ScanMode, SharedScan,
    Union, Unnest, Values, Window, WindowCall, Write, WriteTarget,
};
use crate::property::Distribution;

const OPERATORS: &str = "scan shared_scan values filter project aggregate expand join sort top_n \
    limit window partition_top_n union single_row unnest write commit output exchange extension";

impl Reader<'_> {
    pub fn operator(&self, node: &Object) -> Result<Operator> {
        let column = |value: &Value| self.column(value);
        let column_pair = |value: &Value| self.column_pair(value);
        let expr = |value: &Value| self.expr(value);
        Ok(match node.required("op", text)? {
            "scan" => Operator::Scan(self.scan(node)?),
            "shared_scan" => Operator::SharedScan(SharedScan {
                source: node.required("source", count)?,
                columns: node.list("reads", column_pair)?,
            }),
            "values" => Operator::Values(Values {
                columns: self.columns_in(node, "adds")?,
                rows: node.list("values", |row| list(row, expr))?,
            }),
            "filter" => Operator::Filter(node.required("filter", expr)?),
            "project" => Operator::Project(node.list("computes", |item| pair(item, column, expr))?),
            "aggregate" => Operator::Aggregate(Aggregate {
                step: node.required("step", |step| choice(step, &STEPS))?,
                keys: self.columns_in(node, "keys")?,
                calls: node.list("calls", |call| self.aggregate_call(call))?,
                streaming: node.flag("streaming")?,
            }),
            "expand" => Operator::Expand(Expand {
                copies: node.list("copies", column_pair)?,
                sets: node.list("sets", |set| list(set, boolean))?,
                set_id: node.required("set_id", column)?,
                present: node.optional("present", column)?,
            }),
            "join" => Operator::Join(Join {
                kind: node.required("kind", |kind| choice(kind, &JoinKind::NAMES))?,
                keys: node.list("keys", column_pair)?,
                nulls_equal: node.flag("nulls_equal")?,
                filter: node.optional("filter", expr)?,
                mark: node.optional("mark", column)?,
            }),
            "sort" => Operator::Sort(self.order_in(node, "order")?),
            "top_n" => Operator::TopN(self.limit(node)?),
            "limit" => Operator::Limit(self.limit(node)?),
            "window" => Operator::Window(Window {
                partition: self.columns_in(node, "partition")?,
                order: self.order_in(node, "order")?,
                calls: node.list("calls", |call| self.window_call(call))?,
            }),
            "partition_top_n" => Operator::PartitionTopN(PartitionTopN {
                partition: self.columns_in(node, "partition")?,
                order: self.order_in(node, "order")?,
                count: node.required("count", count)?,
            }),
            "union" => Operator::Union(Union {
                columns: self.columns_in(node, "adds")?,
                sources: node.list("branches", |branch| self.column_list(branch))?,
                concatenates: node.flag("concatenates")?,
            }),
            "single_row" => Operator::SingleRow,
            "unnest" => Operator::Unnest(Unnest {
                elements: node.list("elements", column_pair)?,
                keep_nulls: node.flag("keep_nulls")?,
            }),
            "write" => Operator::Write(Write {
                target: target(node)?,
                columns: self.named(node)?,
                file: node.required("file_column", column)?,
                rows: node.required("rows_column", column)?,
            }),
            "commit" => Operator::Commit(Commit {
                target: target(node)?,
                file: node.required("file_column", column)?,
                rows: node.required("rows_column", column)?,
                total: node.required("total_column", column)?,
            }),
            "output" => Operator::Output(Output {
                columns: self.named(node)?,
                order: self.order_in(node, "order")?,
                need: match &node.list("needs", |need| self.need(need))?[..] {
                    [_, _, ..] => return Err(malformed("an output has at most one of `needs`")),
                    needs => needs.first().cloned(),
                },
            }),
            "exchange" => Operator::Exchange(self.exchange(node)?),
            "extension" => Operator::Extension(Extension {
                name: node.required("name", owned_text)?,
                details: node.or_default("details", owned_text)?,
                needs: node.list("needs", |need| self.need(need))?,
                reads: self.columns_in(node, "reads")?,
                adds: self.columns_in(node, "adds")?,
                keeps_placement: node.flag("keeps_placement")?,
                keeps_order: node.flag("keeps_order")?,
                sorts_by: self.order_in(node, "order")?,
                row_factor: node.required("row_factor", amount)?,
                nanos_per_row: node.required("nanos_per_row", amount)?,
            }),
            other => return Err(unknown_word(other, &OPERATORS.split(' ').collect::<Vec<_>>())),
        })
    }

    fn scan(&self, node: &Object) -> Result<Scan> {
        let name = node.required("table", text)?;
        let skipped = node.or_default("table_position", count)?;
        let Some(table) = self.tables.iter().skip(skipped).find(|table| *table.name == *name)
        else {
            let hint = did_you_mean(name, self.tables.iter().map(|table| &*table.name));
            return Err(malformed(format!("`tables` has no table `{name}`{hint}")));
        };
        let stored = |value| {
            let (wanted, names) = (text(value)?, table.columns.iter().map(|column| &*column.name));
            names.clone().position(|name| name == wanted).ok_or_else(|| {
                let hint = did_you_mean(wanted, names);
                malformed(format!("table `{name}` has no column `{wanted}`{hint}"))
            })
        };
        let mode = node.optional("mode", |mode| choice(mode, &SCAN_MODES))?;
        Ok(Scan {
            table: table.clone(),
            alias: node.optional("alias", text)?.unwrap_or(name).into(),
            columns: node.list("reads", |read| pair(read, |id| self.column(id), stored))?,
            filter: node.optional("filter", |filter| self.expr(filter))?,
            mode: mode.unwrap_or(ScanMode::Stored),
        })
    }

    fn exchange(&self, node: &Object) -> Result<Exchange> {
        // Both are read whatever the kind, so that changing only the kind is a valid edit.
        let (hashing, order) = (self.hashing(node)?, self.order_in(node, "order")?);
        let custom = match node.optional("kind", text)? {
            Some("custom") => self.partitioning(node)?,
            _ => Distribution::new("").on(Vec::new()),
        };
        let kinds = [
            ExchangeKind::Hash(hashing),
            ExchangeKind::RoundRobin,
            ExchangeKind::Broadcast,
            ExchangeKind::Gather,
            ExchangeKind::Merge(order.clone()),
            ExchangeKind::Custom(custom),
            ExchangeKind::Concat(order),
        ];
        let words = kinds.each_ref().map(|kind| (kind, kind.name()));
        Ok(Exchange {
            scope: node.required("scope", |scope| choice(scope, &SCOPES))?,
            kind: node.required("kind", |kind| choice(kind, &words))?.clone(),
            source: node.optional("source", count)?,
        })
    }

    fn limit(&self, node: &Object) -> Result<Limit> {
        Ok(Limit {
            step: node.required("step", |step| choice(step, &STEPS))?,
            order: self.order_in(node, "order")?,
            offset: node.or_default("offset", count)?,
            count: node.optional("count", count)?,
        })
    }

    fn aggregate_call(&self, value: &Value) -> Result<AggregateCall> {
        let column = |value: &Value| self.column(value);
        Object::read(value, |call| {
            Ok(AggregateCall {
                function: call.required("function", owned_text)?,
                args: call.list("args", |arg| self.expr(arg))?,
                distinct: call.flag("distinct")?,
                filter: call.optional("filter", column)?,
                order: self.order_in(call, "order")?,
                ignore_nulls: call.flag("ignore_nulls")?,
                mergeable: call.flag("mergeable")?,
                state: call.required("state", column)?,
                output: call.required("output", column)?,
            })
        })
    }

    fn window_call(&self, value: &Value) -> Result<WindowCall> {
        let column = |value: &Value| self.column(value);
        Object::read(value, |call| {
            Ok(WindowCall {
                function: call.required("function", owned_text)?,
                args: call.list("args", |arg| self.expr(arg))?,
                distinct: call.flag("distinct")?,
                filter: call.optional("filter", column)?,
                ignore_nulls: call.flag("ignore_nulls")?,
                frame: call.required("frame", frame)?,
                output: call.required("output", column)?,
            })
        })
    }

    fn named(&self, node: &Object) -> Result<Vec<(Arc<str>, ColumnId)>> {
        node.required("names", |names| {
            list(names, |item| pair(item, owned_text, |id| self.column(id)))
        })
    }
}

fn target(node: &Object) -> Result<WriteTarget> {
    let path = node.required("path", owned_text)?;
    Ok(WriteTarget { path, format: node.required("format", owned_text)? })
}

fn frame(value: &Value) -> Result<Frame> {
    Object::read(value, |frame| {
        Ok(Frame {
            unit: frame.required("unit", |unit| choice(unit, &FRAME_UNITS))?,
            start: frame.required("start", frame_bound)?,
            end: frame.required("end", frame_bound)?,
        })
    })
}

fn frame_bound(value: &Value) -> Result<FrameBound> {
    Object::read(value, |bound| match bound.required("side", text)? {
        "preceding" => bound.optional("distance", literal).map(FrameBound::Preceding),
        "current_row" => Ok(FrameBound::CurrentRow),
        "following" => bound.optional("distance", literal).map(FrameBound::Following),
        other => Err(unknown_word(other, &["preceding", "current_row", "following"])),
    })
}
