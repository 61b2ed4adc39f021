//! Makes small pieces of syntax, and reads names.

use std::ops::ControlFlow;

use datafusion::execution::SessionState;
use datafusion::sql::planner::IdentNormalizer;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, CastKind, DataType, Expr, Function, FunctionArg, FunctionArgExpr,
    FunctionArgumentList, FunctionArguments, Ident, ObjectName, Query, Select, SelectItem, SetExpr,
    Table, TableAlias, TableAliasColumnDef, TableFactor, UnaryOperator, Value, visit_relations,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;

/// The name as the binder reads it.
pub fn name_of(identifier: &Ident) -> String {
    IdentNormalizer::default().normalize(identifier.clone())
}

/// The name without its schema.
pub fn last_name(name: &ObjectName) -> String {
    name.0.last().and_then(|part| part.as_ident()).map(name_of).unwrap_or_default()
}

/// What an item selects, unless it is a `*`.
pub fn value_of(item: &SelectItem) -> Option<&Expr> {
    match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(expr),
        _ => None,
    }
}

pub fn has_alias(items: &[SelectItem], name: &str) -> bool {
    items
        .iter()
        .any(|it| matches!(it, SelectItem::ExprWithAlias { alias, .. } if name_of(alias) == name))
}

pub fn is_aggregate(expr: &Expr, session: &SessionState) -> bool {
    matches!(expr, Expr::Function(call)
        if call.over.is_none() && session.aggregate_functions().contains_key(&last_name(&call.name)))
}

/// The arguments of a call, unless one has a name or is a `*`.
pub fn plain_arguments(args: &[FunctionArg]) -> Option<Vec<&Expr>> {
    let values = args.iter().map(|arg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value),
        _ => None,
    });
    values.collect()
}

pub fn reads_table(query: &Query, name: &str) -> bool {
    let visit = |table: &ObjectName| match last_name(table) == name {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    };
    visit_relations(query, visit).is_break()
}

pub fn quoted(name: &str) -> Ident {
    Ident::with_quote('"', name)
}

pub fn column(table: &str, name: &str) -> Expr {
    Expr::CompoundIdentifier(vec![quoted(table), quoted(name)])
}

pub fn alias(name: &str, columns: Vec<Ident>) -> TableAlias {
    let columns = columns.into_iter().map(|name| TableAliasColumnDef { name, data_type: None });
    TableAlias { explicit: true, name: quoted(name), columns: columns.collect(), at: None }
}

pub fn number(value: u64) -> Expr {
    Expr::value(Value::Number(value.to_string(), false))
}

pub fn null() -> Expr {
    Expr::value(Value::Null)
}

pub fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp { left: Box::new(left), op, right: Box::new(right) }
}

pub fn negated(is_negated: bool, condition: Expr) -> Expr {
    let not = |condition| Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(condition) };
    if is_negated { not(Expr::Nested(Box::new(condition))) } else { condition }
}

/// Joins at least one operand by an associative operator, as a tree of the least depth.
pub fn balanced(mut operands: Vec<Expr>, op: &BinaryOperator) -> Expr {
    if operands.len() == 1 {
        return operands.remove(0);
    }
    let right = operands.split_off(operands.len().div_ceil(2));
    binary(balanced(operands, op), op.clone(), balanced(right, op))
}

pub fn call(function: &str, args: impl IntoIterator<Item = Expr>) -> Expr {
    let args = args.into_iter().map(|arg| FunctionArg::Unnamed(arg.into())).collect();
    Expr::Function(Function {
        name: vec![quoted(function)].into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList {
            duplicate_treatment: None,
            args,
            clauses: Vec::new(),
        }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

pub fn cast(value: Expr, data_type: DataType) -> Expr {
    Expr::Cast {
        kind: CastKind::Cast,
        expr: Box::new(value),
        data_type,
        array: false,
        format: None,
    }
}

/// A query with nothing in it to visit.
pub fn empty_query() -> Query {
    Query {
        with: None,
        body: Box::new(SetExpr::Table(Box::new(Table { table_name: None, schema_name: None }))),
        order_by: None,
        limit_clause: None,
        fetch: None,
        locks: Vec::new(),
        for_clause: None,
        settings: None,
        format_clause: None,
        pipe_operators: Vec::new(),
    }
}

/// `SELECT * FROM table`
pub fn select_all_from(table: ObjectName) -> Box<Query> {
    let mut query = parser("SELECT * FROM t").parse_query().expect("the template is valid");
    if let TableFactor::Table { name, .. } = &mut select_of(&mut query).from[0].relation {
        *name = table;
    }
    query
}

/// `SELECT * FROM (query) AS alias`
pub fn select_all(query: Query, alias: TableAlias) -> Query {
    let mut outer = select_all_from(ObjectName(Vec::new()));
    let (subquery, alias) = (Box::new(query), Some(alias));
    select_of(&mut outer).from[0].relation =
        TableFactor::Derived { lateral: false, subquery, alias, sample: None };
    *outer
}

/// `EXISTS (SELECT * FROM (query) AS alias WHERE condition)`
pub fn exists(query: Query, alias: TableAlias, condition: Expr) -> Expr {
    let mut subquery = Box::new(select_all(query, alias));
    select_of(&mut subquery).selection = Some(condition);
    Expr::Exists { subquery, negated: false }
}

pub fn select_of(template: &mut Query) -> &mut Select {
    match &mut *template.body {
        SetExpr::Select(select) => select,
        _ => unreachable!("each template is a SELECT"),
    }
}

pub fn parser(template: &str) -> Parser<'static> {
    Parser::new(&GenericDialect).try_with_sql(template).expect("the template is valid")
}
