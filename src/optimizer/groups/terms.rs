//! What operators' handles stand for.

use std::borrow::Cow;

use bumpalo::Bump;
use rustc_hash::FxHashMap;

use super::intern::{Handle, Interned, Lists};
use super::node::Op;
use super::placements::{Hash, Schemes};
use crate::cost::Size;
use crate::plan::*;
use crate::property::Need;
use crate::rule::OpKind;

pub(crate) type Keys = Handle<[ColumnId]>;
pub(crate) type Order = Handle<[SortKey]>;
pub(crate) type Calls = Handle<[Handle<AggregateCall>]>;
pub(crate) type Condition = Handle<[Handle<Conjunct>]>;

/// One part of a condition.
#[derive(Debug)]
pub(crate) enum Conjunct {}

/// An operator that rules hand on whole.
#[derive(Debug)]
pub(crate) enum Details {}

/// The operators that [`super::View::Whole`] stands for.
pub(crate) enum Whole<'t> {
    SharedScan(&'t SharedScan),
    Values(&'t Values),
    Project(&'t [(ColumnId, Expr)]),
    Expand(&'t Expand),
    Unnest,
    Write(&'t Write),
    Commit,
    Extension(&'t Extension),
}

/// A join's condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct On {
    /// The left keys and the right keys, pair by pair.
    pub keys: [Keys; 2],
    pub filter: Condition,
    pub nulls_equal: bool,
    pub mark: Option<ColumnId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Range {
    pub offset: u64,
    pub count: Option<u64>,
}

/// The columns of a union of two, and those that feed them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Branches {
    pub columns: Keys,
    pub sources: [Keys; 2],
    /// Whether the branches are parts of rows that the query has as a whole.
    pub is_reunion: bool,
}

/// Where an exchange sends rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Route {
    Gather,
    Broadcast,
    RoundRobin,
    Hash(Hash),
    Merge(Order),
    Concat(Order),
    OwnShare(Hash),
    Collect(Order),
    Relay,
}

/// A value with the columns that it reads and a measure of its work per row.
pub(crate) struct Measured<'a, T: Clone> {
    pub value: Cow<'a, T>,
    pub reads: ColumnSet,
    pub size: Size,
    pub is_volatile: bool,
}

pub(crate) struct Terms<'a> {
    pub keys: Lists<'a, ColumnId>,
    pub orders: Lists<'a, SortKey>,
    pub calls: Lists<'a, Handle<AggregateCall>>,
    pub conditions: Lists<'a, Handle<Conjunct>>,
    pub call: Interned<AggregateCall>,
    pub joins: Interned<On>,
    pub ranges: Interned<Range>,
    pub branches: Interned<Branches>,
    pub routes: Interned<Route>,
    /// The column of every runtime filter: one past the query's. A plan that uses it declares it.
    pub filter_column: ColumnId,
    pub(super) schemes: Schemes,
    pub(super) hosted: super::hosted::Hosted,
    conjuncts: Vec<Measured<'a, Expr>>,
    /// The conjuncts that the search made. Those of the query are too big to hash for nothing.
    made: FxHashMap<Expr, Handle<Conjunct>>,
    details: Vec<Measured<'a, Operator>>,
    /// The same for details.
    made_details: Vec<Handle<Details>>,
}

impl<'a> Terms<'a> {
    pub fn new(arena: &'a Bump, columns: &Columns) -> Self {
        let cross =
            On { keys: [Keys::NONE; 2], filter: Condition::NONE, nulls_equal: false, mark: None };
        Self {
            keys: Lists::new(arena),
            orders: Lists::new(arena),
            calls: Lists::new(arena),
            conditions: Lists::new(arena),
            call: Interned::starting_with([]),
            joins: Interned::starting_with([cross]),
            ranges: Interned::starting_with([]),
            branches: Interned::starting_with([]),
            // In the order of the rule language's constants.
            routes: Interned::starting_with([
                Route::Gather,
                Route::Broadcast,
                Route::RoundRobin,
                Route::Relay,
            ]),
            filter_column: ColumnId(columns.iter().len() as u32),
            schemes: Schemes::new(),
            hosted: Default::default(),
            conjuncts: Vec::new(),
            made: FxHashMap::default(),
            details: Vec::new(),
            made_details: Vec::new(),
        }
    }

    pub fn add_conjunct(&mut self, expr: Cow<'a, Expr>) -> Handle<Conjunct> {
        let (mut reads, is_volatile) = (ColumnSet::default(), expr.is_volatile());
        expr.for_each_column(&mut |column| _ = reads.insert(column));
        self.conjuncts.push(Measured { size: size(&expr), value: expr, reads, is_volatile });
        Handle::new(self.conjuncts.len() as u32 - 1)
    }

    /// A conjunct that has the same handle each time that it is made.
    pub fn make_conjunct(&mut self, expr: Expr) -> Handle<Conjunct> {
        if let Some(known) = self.made.get(&expr) {
            return *known;
        }
        let handle = self.add_conjunct(Cow::Owned(expr.clone()));
        self.made.insert(expr, handle);
        handle
    }

    pub fn add_condition(&mut self, expr: Option<&'a Expr>) -> Condition {
        let parts = expr.map_or(&[][..], Expr::conjuncts).iter();
        let parts: Vec<_> = parts.map(|part| self.add_conjunct(Cow::Borrowed(part))).collect();
        self.conditions.intern(&parts)
    }

    pub fn conjunct(&self, handle: Handle<Conjunct>) -> &Measured<'a, Expr> {
        &self.conjuncts[handle.index()]
    }

    pub fn conjuncts(&self, condition: Condition) -> impl Iterator<Item = &Measured<'a, Expr>> {
        self.conditions.get(condition).iter().map(|part| self.conjunct(*part))
    }

    pub fn condition_expr(&self, condition: Condition) -> Option<Expr> {
        Expr::all(self.conjuncts(condition).map(|part| Expr::clone(&part.value)))
    }

    pub fn calls_of(&self, calls: Calls) -> impl Iterator<Item = &AggregateCall> {
        self.calls.get(calls).iter().map(|call| &self.call[*call])
    }

    pub fn add_calls(&mut self, calls: impl IntoIterator<Item = AggregateCall>) -> Calls {
        let Self { calls: lists, call: table, .. } = self;
        lists.collect(calls.into_iter().map(|call| table.intern(call)))
    }

    pub fn add_details(&mut self, operator: Cow<'a, Operator>) -> Handle<Details> {
        let (mut reads, exprs) = (ColumnSet::default(), operator.expressions());
        operator.for_each_read(&mut |column| _ = reads.insert(column));
        let is_volatile = exprs.iter().any(|expr| expr.is_volatile());
        let size = exprs.into_iter().map(size).sum();
        self.details.push(Measured { value: operator, reads, size, is_volatile });
        Handle::new(self.details.len() as u32 - 1)
    }

    /// Details that have the same handle each time that they are made.
    pub fn make_details(&mut self, operator: Operator) -> Handle<Details> {
        let known = self.made_details.iter().find(|it| *self.details(**it).value == operator);
        known.copied().unwrap_or_else(|| {
            let handle = self.add_details(Cow::Owned(operator));
            self.made_details.push(handle);
            handle
        })
    }

    /// Whether it is a projection without columns.
    pub fn computes_nothing(&self, op: Op) -> bool {
        op.kind == OpKind::Project
            && matches!(self.whole(Handle::new(op.arguments[0])), Whole::Project([]))
    }

    pub fn details(&self, handle: Handle<Details>) -> &Measured<'a, Operator> {
        &self.details[handle.index()]
    }

    #[inline]
    pub fn whole(&self, handle: Handle<Details>) -> Whole<'_> {
        match &*self.details(handle).value {
            Operator::SharedScan(scan) => Whole::SharedScan(scan),
            Operator::Values(values) => Whole::Values(values),
            Operator::Project(computed) => Whole::Project(computed),
            Operator::Expand(expand) => Whole::Expand(expand),
            Operator::Unnest(_) => Whole::Unnest,
            Operator::Write(write) => Whole::Write(write),
            Operator::Commit(_) => Whole::Commit,
            Operator::Extension(extension) => Whole::Extension(extension),
            other => unreachable!("rules take `{}` apart", other.name()),
        }
    }

    #[inline]
    pub fn scan(&self, handle: Handle<Details>) -> &Scan {
        self.details(handle).value.as_scan().expect("a scan's details are a scan")
    }

    /// What an extension, or an output that stays partitioned, needs of one input.
    pub fn declared_need(&self, handle: Handle<Details>, input: usize) -> Option<&Need> {
        match &*self.details(handle).value {
            // The second input of a link in a chain is its last.
            Operator::Extension(extension) if input > 0 => extension.needs[1..].last(),
            Operator::Extension(extension) => extension.needs.first(),
            Operator::Output(output) => output.need.as_ref(),
            _ => None,
        }
    }

    pub fn all_details(&self) -> impl Iterator<Item = &Operator> {
        self.details.iter().map(|details| &*details.value)
    }
}

/// How many operations an expression takes. A long list is searched, not scanned.
fn size(expr: &Expr) -> Size {
    let is_quick = |function: &str| {
        matches!(function, "+" | "-" | "*" | "/" | "%" | "negate" | "case" | "coalesce")
    };
    let own = match expr {
        Expr::Column(_) | Expr::Literal(_) => Size::default(),
        Expr::InList(value, list) => {
            return [size(value), (list.len().min(8) as f64).into()].into_iter().sum();
        }
        Expr::Call { function, args, .. } if !args.is_empty() && !is_quick(function) => {
            Size { operations: Size::FUNCTION, functions: 1.0 }
        }
        _ => 1.0.into(),
    };
    expr.operands().map(size).chain([own]).sum()
}
