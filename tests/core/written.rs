//! Queries on TPC-H's tables, clause by clause, as a front end without an optimizer would build them.
//!
//! An expression is written `(= l_orderkey o_orderkey)`. A name that its input lacks is the latest
//! column of that name, as an outer one.

use std::cell::RefCell;
use std::iter::Peekable;
use std::vec::IntoIter;

use exchequer::catalog::Catalog;
use exchequer::plan::*;

pub struct Query {
    builder: RefCell<PlanBuilder>,
    catalog: Catalog,
    /// Names for the columns that the builder names itself.
    aliases: RefCell<Vec<(String, ColumnId)>>,
}

pub struct Rows<'q> {
    query: &'q Query,
    relation: Relation,
}

impl Query {
    pub fn new(scale: f64) -> Self {
        let catalog = Catalog::tpch(scale).unwrap();
        Self { builder: Default::default(), catalog, aliases: Default::default() }
    }

    /// The cross product of tables, each perhaps with an alias.
    pub fn from(&self, tables: &str) -> Rows<'_> {
        let scans = tables.split(", ").map(|item| {
            let (name, alias) = item.split_once(' ').unwrap_or((item, item));
            let table = self.catalog.table(name).unwrap();
            let all = Vec::from_iter(0..table.columns.len());
            let relation = self.builder.borrow_mut().scan_columns(table, alias, &all).unwrap().0;
            Rows { query: self, relation }
        });
        scans.reduce(Rows::cross).unwrap()
    }

    pub fn read(&self, shared: &SharedRelation) -> Rows<'_> {
        Rows { query: self, relation: self.builder.borrow_mut().read_shared(shared).unwrap().0 }
    }
}

impl Rows<'_> {
    pub fn cross(self, right: Self) -> Self {
        self.then(|it, left| it.join(left, right.relation, Join::new(JoinKind::Inner, Vec::new())))
    }

    pub fn join(self, kind: JoinKind, right: Self, on: &str) -> Self {
        let mut join = Join::new(kind, Vec::new());
        join.filter = Some(self.expr(on));
        self.then(|it, left| it.join(left, right.relation, join))
    }

    pub fn filter(self, condition: &str) -> Self {
        let condition = self.expr(condition);
        self.then(|it, rows| it.filter(rows, condition))
    }

    pub fn with(self, name: &str, value: &str) -> Self {
        let value = self.expr(value);
        self.then(|it, rows| Ok(it.project(rows, [(name, value)])?.0))
    }

    /// Each call is `NAME FUNCTION [ARGUMENT [distinct]]`.
    pub fn group(self, keys: &str, calls: &[&str]) -> Self {
        let call = |text: &&str| {
            let words = Vec::from_iter(text.split(' '));
            let args = Vec::from_iter(words.get(2).map(|name| self.expr(name)));
            let mut builder = self.query.builder.borrow_mut();
            let result = match (words[1], args.first().map(|it| it.data_type(builder.columns()))) {
                ("min" | "max", Some(own)) => own,
                ("sum", Some(DataType::Decimal { precision, scale })) => {
                    decimal(precision + 10, scale)
                }
                ("avg", Some(DataType::Decimal { precision, scale })) => {
                    decimal(precision + 4, scale + 4)
                }
                _ => DataType::BigInt,
            };
            let mut call = builder.call(words[0], words[1], args, result);
            call.distinct = words.len() > 3;
            call
        };
        let (keys, calls) = (self.columns(keys), calls.iter().map(call).collect());
        self.then(|it, rows| it.aggregate(rows, &keys, calls))
    }

    pub fn rank(self, name: &str, partition: &str, order: &str) -> Self {
        let (partition, order) = (self.columns(partition), self.order(order));
        self.then(|it, rows| {
            let call = WindowCall::new("rank", Vec::new(), it.new_column(name, DataType::BigInt));
            it.window(rows, partition, order, vec![call])
        })
    }

    pub fn exists(self, name: &str, subquery: Self) -> Self {
        self.marked(name, |it, rows| it.exists(rows, subquery.relation))
    }

    pub fn mark_in(self, name: &str, value: &str, subquery: Self, column: &str) -> Self {
        let (value, column) = (self.column(value), subquery.column(column));
        self.marked(name, |it, rows| it.in_subquery(rows, value, subquery.relation, column))
    }

    pub fn scalar(self, subquery: Self) -> Self {
        self.then(|it, rows| it.scalar_subquery(rows, subquery.relation))
    }

    pub fn share(self, columns: &str) -> SharedRelation {
        let columns = self.columns(columns);
        self.query.builder.borrow_mut().share(self.relation, &columns).unwrap()
    }

    /// A `-` before a key makes it descend.
    pub fn sort(self, order: &str) -> Self {
        let order = self.order(order);
        self.then(|it, rows| it.sort(rows, order))
    }

    pub fn limit(self, count: u64) -> Self {
        self.then(|it, rows| it.limit(rows, 0, Some(count)))
    }

    pub fn label(self, label: u64) -> Self {
        self.query.builder.borrow_mut().label(&self.relation, label);
        self
    }

    pub fn select(self, names: &str) -> LogicalPlan {
        self.try_select(names).unwrap()
    }

    pub fn try_select(self, names: &str) -> exchequer::Result<LogicalPlan> {
        let columns = names.split(' ').zip(self.columns(names));
        self.query.builder.take().output(self.relation, columns)
    }

    fn then(
        self,
        add: impl FnOnce(&mut PlanBuilder, Relation) -> exchequer::Result<Relation>,
    ) -> Self {
        Self { relation: add(&mut self.query.builder.borrow_mut(), self.relation).unwrap(), ..self }
    }

    fn marked(
        self,
        name: &str,
        add: impl FnOnce(&mut PlanBuilder, Relation) -> exchequer::Result<(Relation, ColumnId)>,
    ) -> Self {
        let (relation, mark) = add(&mut self.query.builder.borrow_mut(), self.relation).unwrap();
        self.query.aliases.borrow_mut().push((name.into(), mark));
        Self { relation, ..self }
    }

    fn column(&self, name: &str) -> ColumnId {
        let aliases = self.query.aliases.borrow();
        let mut builder = self.query.builder.borrow_mut();
        let known = aliases.iter().find(|(own, _)| own == name).map(|(_, column)| *column);
        known.or(builder.column(&self.relation, name).ok()).unwrap_or_else(|| {
            let (qualifier, name) =
                name.split_once('.').map_or((None, name), |(a, b)| (Some(a), b));
            let is_named = |(_, it): &(_, &Column)| {
                *it.name == *name && (qualifier.is_none() || qualifier == it.qualifier.as_deref())
            };
            let (column, _) = builder.columns().iter().filter(is_named).last().expect(name);
            builder.outer(column);
            column
        })
    }

    fn columns(&self, names: &str) -> Vec<ColumnId> {
        names.split_whitespace().map(|name| self.column(name)).collect()
    }

    fn order(&self, keys: &str) -> Vec<SortKey> {
        let key = |key: &str| match key.strip_prefix('-') {
            Some(name) => SortKey::descending(self.column(name)),
            None => SortKey::ascending(self.column(key)),
        };
        keys.split(' ').map(key).collect()
    }

    fn expr(&self, text: &str) -> Expr {
        let tokens = text.split('\'').enumerate().flat_map(|(at, part)| match at % 2 {
            0 => part
                .replace('(', "( ")
                .replace(')', " )")
                .split_whitespace()
                .map(String::from)
                .collect(),
            _ => vec![format!("'{part}")],
        });
        self.term(&mut Vec::from_iter(tokens).into_iter().peekable())
    }

    fn term(&self, tokens: &mut Peekable<IntoIter<String>>) -> Expr {
        let token = tokens.next().unwrap();
        if let Some(text) = token.strip_prefix('\'') {
            return text.into();
        } else if let Ok(number) = token.parse::<i32>() {
            return number.into();
        } else if let Some((_, fraction)) = token.split_once('.').filter(|it| it.0 == "0") {
            let digits = fraction.len() as u8;
            return Literal::parse(&token, decimal(digits, digits)).unwrap().into();
        } else if token != "(" {
            return self.column(&token).into();
        }
        let (function, mut args) = (tokens.next().unwrap(), Vec::new());
        while tokens.next_if_eq(")").is_none() {
            args.push(self.term(tokens));
        }
        let builder = self.query.builder.borrow();
        let types = Vec::from_iter(args.iter().map(|arg| arg.data_type(builder.columns())));
        let digits = |at: usize| match types[at] {
            DataType::Decimal { precision, scale } => (precision, scale),
            _ => (10, 0),
        };
        let compare = |how, at: usize| args[0].clone().compare(how, args[at].clone());
        let result = match &*function {
            "and" => return Expr::And(args),
            "or" => return Expr::Or(args),
            "not" => return Expr::Not(args.remove(0).into()),
            "in" => return Expr::InList(args.remove(0).into(), args),
            "=" => return compare(Comparison::Equal, 1),
            "<>" => return compare(Comparison::NotEqual, 1),
            "<" => return compare(Comparison::Less, 1),
            "<=" => return compare(Comparison::LessOrEqual, 1),
            ">" => return compare(Comparison::Greater, 1),
            ">=" => return compare(Comparison::GreaterOrEqual, 1),
            "between" => {
                let (low, high) = (Comparison::GreaterOrEqual, Comparison::LessOrEqual);
                return Expr::And(vec![compare(low, 1), compare(high, 2)]);
            }
            "+" | "-" => decimal(digits(0).0.max(digits(1).0) + 1, digits(0).1.max(digits(1).1)),
            "*" => decimal(digits(0).0 + digits(1).0 + 1, digits(0).1 + digits(1).1),
            "/" => DataType::Double,
            "like" => DataType::Boolean,
            "substr" => DataType::Varchar,
            "date_part" => DataType::Int,
            "case" => types[1].clone(),
            other => panic!("there is no function `{other}`"),
        };
        Expr::call(&function, args, result)
    }
}

fn decimal(precision: u8, scale: u8) -> DataType {
    DataType::Decimal { precision: precision.min(38), scale }
}
