//! The values that a host's functions take and give in rules.

use super::Subplan;
use crate::plan::{ColumnId, Expr, Join, JoinAlgorithm, JoinKind, SortKey};

/// The type of a parameter or of the result of a [host's function](crate::rule::RuleSet::add_function).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RuleType {
    /// [`RuleValue::Plan`]. It cannot be a result.
    Plan,
    /// [`RuleValue::Keys`].
    Keys,
    /// [`RuleValue::Order`].
    Order,
    /// [`RuleValue::Condition`].
    Condition,
    /// [`RuleValue::On`].
    On,
    /// [`RuleValue::Kind`].
    Kind,
    /// [`RuleValue::Algorithm`].
    Algorithm,
    /// [`RuleValue::Number`].
    Number,
    /// [`RuleValue::Truth`]. A function that gives it is a guard.
    Truth,
}

/// An argument or the result of a host's function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum RuleValue<'a> {
    /// A part of the query.
    Plan(Subplan<'a>),
    /// A list of columns.
    Keys(Vec<ColumnId>),
    /// A sort order.
    Order(Vec<SortKey>),
    /// A filter's condition, or `none`.
    Condition(Option<Expr>),
    /// A join's condition, as an inner join. Rules keep the kind apart, so that one is ignored.
    On(Join),
    /// A kind of join.
    Kind(JoinKind),
    /// A way to run a join, for `join-by`.
    Algorithm(JoinAlgorithm),
    /// A number. Rules keep about seven digits.
    Number(f64),
    /// A guard's answer.
    Truth(bool),
}

impl RuleValue<'_> {
    pub(crate) fn rule_type(&self) -> RuleType {
        match self {
            Self::Plan(_) => RuleType::Plan,
            Self::Keys(_) => RuleType::Keys,
            Self::Order(_) => RuleType::Order,
            Self::Condition(_) => RuleType::Condition,
            Self::On(_) => RuleType::On,
            Self::Kind(_) => RuleType::Kind,
            Self::Algorithm(_) => RuleType::Algorithm,
            Self::Number(_) => RuleType::Number,
            Self::Truth(_) => RuleType::Truth,
        }
    }
}
