//! The columns that the operators of a logical plan read and define.

use crate::plan::{ColumnId, Expr, Operator, SortKey};

/// The expressions that an operator evaluates, beside the arguments of its calls.
pub(super) fn for_each_expr<'a>(operator: &'a Operator, visit: &mut impl FnMut(&'a Expr)) {
    match operator {
        Operator::Scan(scan) => scan.filter.iter().for_each(visit),
        Operator::Values(values) => values.rows.iter().flatten().for_each(visit),
        Operator::Filter(condition) => visit(condition),
        Operator::Project(computed) => computed.iter().for_each(|(_, expr)| visit(expr)),
        Operator::Join(join) => join.filter.iter().for_each(visit),
        _ => {}
    }
}

pub(crate) fn for_each_read(operator: &Operator, visit: &mut impl FnMut(ColumnId)) {
    for_each_expr(operator, &mut |expr| expr.for_each_column(visit));
    let column = |key: &SortKey| key.column;
    match operator {
        Operator::Aggregate(aggregate) => {
            aggregate.calls.iter().for_each(|call| call.for_each_column(visit));
            aggregate.keys.iter().copied().for_each(visit);
        }
        Operator::Expand(expand) => expand.copies.iter().for_each(|(_, key)| visit(*key)),
        Operator::Join(join) => join.keys.iter().flat_map(|&(a, b)| [a, b]).for_each(visit),
        Operator::TopN(limit) | Operator::Limit(limit) => {
            limit.order.iter().map(column).for_each(visit);
        }
        Operator::Window(window) => {
            for call in &window.calls {
                call.args.iter().for_each(|arg| arg.for_each_column(visit));
                call.filter.into_iter().for_each(&mut *visit);
            }
            window.partition.iter().copied().chain(window.order.iter().map(column)).for_each(visit);
        }
        Operator::Union(union) => union.sources.iter().flatten().copied().for_each(visit),
        Operator::Unnest(unnest) => unnest.elements.iter().for_each(|(_, list)| visit(*list)),
        Operator::Write(write) => write.columns.iter().for_each(|(_, id)| visit(*id)),
        Operator::Output(output) => {
            output.need.iter().flat_map(|need| need.columns()).for_each(&mut *visit);
            let named = output.columns.iter().map(|(_, id)| *id);
            named.chain(output.order.iter().map(column)).for_each(visit);
        }
        Operator::Extension(extension) => {
            let needed = extension.needs.iter().flat_map(|need| need.columns());
            extension.reads.iter().copied().chain(needed).for_each(visit);
        }
        _ => {}
    }
}

pub(crate) fn for_each_defined(operator: &Operator, visit: &mut impl FnMut(ColumnId)) {
    match operator {
        Operator::Scan(scan) => scan.columns.iter().for_each(|(id, _)| visit(*id)),
        Operator::SharedScan(scan) => scan.columns.iter().for_each(|(id, _)| visit(*id)),
        Operator::Values(values) => values.columns.iter().copied().for_each(visit),
        Operator::Project(computed) => computed.iter().for_each(|(id, _)| visit(*id)),
        Operator::Aggregate(aggregate) => {
            aggregate.calls.iter().for_each(|call| visit(call.output))
        }
        Operator::Expand(expand) => {
            let copies = expand.copies.iter().map(|(id, _)| *id);
            copies.chain([expand.set_id]).chain(expand.present).for_each(visit);
        }
        Operator::Join(join) => join.mark.into_iter().for_each(visit),
        Operator::Window(window) => window.calls.iter().for_each(|call| visit(call.output)),
        Operator::Union(union) => union.columns.iter().copied().for_each(visit),
        Operator::Unnest(unnest) => unnest.elements.iter().for_each(|(id, _)| visit(*id)),
        Operator::Extension(extension) => extension.adds.iter().copied().for_each(visit),
        _ => {}
    }
}
