//! Scalar expressions.
//!
//! The optimizer understands comparisons, boolean logic and casts: enough to find keys, constants
//! and selectivity. Everything else is a call by name that passes through untouched.

use std::sync::Arc;

use super::{ColumnId, Columns, DataType, Literal};
use crate::stack::descend;

/// An expression over the columns of one row.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Expr {
    /// The value of a column.
    Column(ColumnId),
    /// A constant.
    Literal(Literal),
    /// A comparison of two values of one type.
    Compare(Comparison, Box<Expr>, Box<Expr>),
    /// True if all are true.
    And(Vec<Expr>),
    /// True if any is true.
    Or(Vec<Expr>),
    /// The negation.
    Not(Box<Expr>),
    /// Whether the value is NULL.
    IsNull(Box<Expr>),
    /// Whether the value equals one in the list.
    InList(Box<Expr>, Vec<Expr>),
    /// A conversion that fails the query if the value does not fit.
    Cast(Box<Expr>, DataType),
    /// Any other function or operator. The estimator knows `+`, `-`, `*`, `/`, `%`, `like`,
    /// `substr`, `coalesce`, `date_part` and `case` (conditions and results in turn, then the
    /// default, if there is one). [`Expr::call`] and [`Expr::volatile_call`] make one.
    #[non_exhaustive]
    Call {
        /// The engine's name for it.
        function: Arc<str>,
        /// Its arguments.
        args: Vec<Expr>,
        /// The type of its result.
        data_type: DataType,
        /// Whether two calls with the same arguments may differ, as `random()` does.
        volatile: bool,
    },
}

/// A comparison operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Comparison {
    /// `=`
    Equal,
    /// `<>`
    NotEqual,
    /// `<`
    Less,
    /// `<=`
    LessOrEqual,
    /// `>`
    Greater,
    /// `>=`
    GreaterOrEqual,
    /// `IS NOT DISTINCT FROM`: equal, or both NULL.
    NotDistinct,
}

impl Comparison {
    /// The comparison that gives the same answer with its operands swapped.
    pub(crate) fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            Self::Equal | Self::NotEqual | Self::NotDistinct => self,
        }
    }
}

impl Expr {
    /// A call that gives the same result whenever its arguments are the same.
    pub fn call(function: &str, args: Vec<Expr>, data_type: DataType) -> Self {
        Self::Call { function: function.into(), args, data_type, volatile: false }
    }

    /// A call that may give another result each time, as `random()` does.
    pub fn volatile_call(function: &str, args: Vec<Expr>, data_type: DataType) -> Self {
        Self::Call { function: function.into(), args, data_type, volatile: true }
    }

    /// The parameter `$number`: a constant whose value the host supplies when the plan runs.
    pub fn parameter(number: u32, data_type: DataType) -> Self {
        Self::call(&format!("${number}"), Vec::new(), data_type)
    }

    /// Its number, if it is a [parameter](Self::parameter).
    pub fn parameter_number(&self) -> Option<u32> {
        match self {
            Self::Call { function, args, volatile: false, .. } if args.is_empty() => {
                function.strip_prefix('$')?.parse().ok()
            }
            _ => None,
        }
    }

    /// Compares this value with another.
    pub fn compare(self, comparison: Comparison, other: impl Into<Expr>) -> Self {
        Self::Compare(comparison, Box::new(self), Box::new(other.into()))
    }

    /// Joins conditions with AND. Gives `None` if there are none.
    pub fn all(conditions: impl IntoIterator<Item = Expr>) -> Option<Self> {
        let mut conjuncts = Vec::new();
        conditions.into_iter().for_each(|condition| condition.flatten_into(&mut conjuncts));
        if conjuncts.len() > 1 { Some(Self::And(conjuncts)) } else { conjuncts.pop() }
    }

    fn flatten_into(self, conjuncts: &mut Vec<Expr>) {
        match self {
            Self::And(parts) => parts.into_iter().for_each(|part| part.flatten_into(conjuncts)),
            other => conjuncts.push(other),
        }
    }

    /// The parts of a top-level AND, or the whole expression.
    pub fn conjuncts(&self) -> &[Expr] {
        match self {
            Self::And(parts) => parts,
            other => std::slice::from_ref(other),
        }
    }

    /// The type of its value.
    pub fn data_type(&self, columns: &Columns) -> DataType {
        match self {
            Self::Column(column) => columns[*column].data_type.clone(),
            Self::Literal(Literal { data_type, .. })
            | Self::Cast(_, data_type)
            | Self::Call { data_type, .. } => data_type.clone(),
            _ => DataType::Boolean,
        }
    }

    /// Its direct operands, in order.
    pub fn operands(&self) -> impl Iterator<Item = &Expr> {
        let (first, second, rest): (Option<&Expr>, Option<&Expr>, &[Expr]) = match self {
            Self::Column(_) | Self::Literal(_) => (None, None, &[]),
            Self::Compare(_, left, right) => (Some(left), Some(right), &[]),
            Self::And(args) | Self::Or(args) | Self::Call { args, .. } => (None, None, args),
            Self::Not(value) | Self::IsNull(value) | Self::Cast(value, _) => {
                (Some(value), None, &[])
            }
            Self::InList(value, list) => (Some(value), None, list),
        };
        first.into_iter().chain(second).chain(rest)
    }

    pub(crate) fn operands_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let (first, second, rest): (Option<&mut Expr>, Option<&mut Expr>, &mut [Expr]) = match self
        {
            Self::Column(_) | Self::Literal(_) => (None, None, &mut []),
            Self::Compare(_, left, right) => (Some(left), Some(right), &mut []),
            Self::And(args) | Self::Or(args) | Self::Call { args, .. } => (None, None, args),
            Self::Not(value) | Self::IsNull(value) | Self::Cast(value, _) => {
                (Some(value), None, &mut [])
            }
            Self::InList(value, list) => (Some(value), None, list),
        };
        first.into_iter().chain(second).chain(rest)
    }

    /// This expression and all within it, found without recursion.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &Expr> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|part| pending.extend(part.operands())))
    }

    /// Calls `visit` for each column that it reads.
    pub fn for_each_column(&self, visit: &mut impl FnMut(ColumnId)) {
        match self {
            Self::Column(column) => visit(*column),
            other => other.operands().for_each(|operand| operand.for_each_column(visit)),
        }
    }

    /// Replaces each column that it reads, in the order of [`Self::for_each_column`].
    pub(crate) fn rename(&mut self, new: &mut impl FnMut(ColumnId) -> ColumnId) {
        self.substitute(&mut |column| Some(new(column).into()));
    }

    /// Replaces the columns for which `value` gives an expression.
    pub(crate) fn substitute(&mut self, value: &mut impl FnMut(ColumnId) -> Option<Expr>) {
        match self {
            Self::Column(column) => value(*column).into_iter().for_each(|value| *self = value),
            _ => self.operands_mut().for_each(|operand| descend(|| operand.substitute(value))),
        }
    }

    /// Whether evaluating it twice on one row may give two answers.
    pub fn is_volatile(&self) -> bool {
        matches!(self, Self::Call { volatile: true, .. }) || self.operands().any(Self::is_volatile)
    }
}

impl From<ColumnId> for Expr {
    fn from(column: ColumnId) -> Self {
        Self::Column(column)
    }
}

impl<T: Into<Literal>> From<T> for Expr {
    fn from(value: T) -> Self {
        Self::Literal(value.into())
    }
}
