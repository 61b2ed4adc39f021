//! A checked rule, in the form that the search runs.

use std::sync::Arc;

use super::{Function, OpKind, Word};

/// The most variables that a rule may have, with those that its pattern needs for itself.
pub(crate) const SLOTS: usize = 24;

/// Where a variable's value is kept.
pub(crate) type Slot = u8;

/// The slot of `?this`, the plan that the whole pattern matched.
pub(crate) const THIS: Slot = 0;

#[derive(Debug)]
pub(crate) struct Rule {
    pub name: Arc<str>,
    pub kind: RuleKind,
    pub source: Source,
    /// The needs that it answers.
    pub need: NeedPattern,
    /// The operator at the top of its pattern. An enforcer has none.
    pub root: Option<Pattern>,
    /// The rest of its pattern.
    pub nested: Vec<(Slot, Pattern)>,
    pub clauses: Vec<Clause>,
    pub result: Term,
}

impl Rule {
    /// The sentence for a search that cut it short.
    pub fn was_stopped(&self) -> String {
        format!("rule `{}` was still making new plans, and was stopped", self.name)
    }

    /// The slots that its pattern binds.
    pub fn pattern_slots(&self) -> impl Iterator<Item = Slot> {
        let binders = self.patterns().flat_map(|it| it.arguments.iter().chain(&it.inputs));
        binders.filter_map(Binder::new_slot)
    }

    /// Those of them that hold the input of an operator.
    pub fn input_slots(&self) -> impl Iterator<Item = Slot> {
        self.patterns().flat_map(|pattern| &pattern.inputs).filter_map(Binder::new_slot)
    }

    /// Whether it matches or makes a runtime filter.
    pub fn names_filters(&self) -> bool {
        self.patterns().any(|pattern| pattern.kind.is_of_filter()) || self.result.names_filters()
    }

    fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        self.root.iter().chain(self.nested.iter().map(|(_, pattern)| pattern))
    }

    /// A clause as it is written.
    pub fn clause(&self, position: usize) -> Option<&str> {
        let forms = super::reader::read(&self.source.text, &self.source.text).ok()?;
        let (_, [_name, _pattern, clauses @ ..]) = forms.first()?.call()? else { return None };
        Some(&self.source.text[clauses.get(position)?.span.clone()])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RuleKind {
    Logical,
    Implementation,
    Enforcer,
}

#[derive(Debug, Default)]
pub(crate) struct Source {
    pub file: String,
    pub line: usize,
    pub comment: String,
    pub text: String,
}

/// One operator of a pattern.
#[derive(Debug)]
pub(crate) struct Pattern {
    pub kind: OpKind,
    pub arguments: Vec<Binder>,
    pub inputs: Vec<Binder>,
}

/// What a pattern does with a value.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Binder {
    Bind(Slot),
    /// The variable has stood before, so the values must be equal.
    Same(Slot),
    Is(u32),
}

impl Binder {
    fn new_slot(&self) -> Option<Slot> {
        if let Self::Bind(slot) = self { Some(*slot) } else { None }
    }
}

#[derive(Debug)]
pub(crate) enum Clause {
    /// The guard must give this answer.
    Guard(Value, bool),
    /// The variable's value must be in this bit set.
    OneOf(Slot, u32),
    Let(Slot, Value),
    For(Slot, Function, Vec<Value>),
}

#[derive(Debug)]
pub(crate) enum Value {
    Variable(Slot),
    Constant(u32),
    Call(Function, Vec<Value>),
    Host(Word, Vec<Value>),
}

/// The right-hand side of a rule, or a part of it.
#[derive(Debug)]
pub(crate) enum Term {
    Plan(Slot),
    Operator { kind: OpKind, arguments: Vec<Value>, inputs: Vec<Term> },
    Need(Box<NeedTerm>, Box<Term>),
}

/// The levels of a need, in the order in which enforcers stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Workers,
    Streams,
    Order,
}

/// A need across workers or across streams, with `T` for its keys or its hash.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Placing<T> {
    Any,
    One,
    Spread,
    Replicated,
    Clustered(T),
    Keyed(T),
    Hashed(T),
    Ranged(T),
    Gridded(T),
    /// Hashed to match the operator's other input.
    Paired,
}

#[derive(Debug, Default)]
pub(crate) struct NeedPattern {
    pub workers: Option<Placing<Binder>>,
    pub streams: Option<Placing<Binder>>,
    pub order: Option<Binder>,
    /// Whether the right-hand side hands the need on.
    pub is_inherited: bool,
}

impl NeedPattern {
    /// The last level that the pattern asks something of.
    pub fn level(&self) -> Option<Level> {
        let asks = |placing: &Option<_>| !matches!(placing, None | Some(Placing::Any));
        if !matches!(self.order, None | Some(Binder::Is(0))) {
            Some(Level::Order)
        } else if asks(&self.streams) {
            Some(Level::Streams)
        } else {
            asks(&self.workers).then_some(Level::Workers)
        }
    }

    /// Whether the rule gives the same plans whatever is needed.
    pub fn is_indifferent(&self) -> bool {
        !self.is_inherited && self.level().is_none()
    }
}

/// A need on a right-hand side: a base, and the levels that replace the base's.
#[derive(Debug, Default)]
pub(crate) struct NeedTerm {
    pub base: NeedBase,
    pub workers: Option<Placing<Value>>,
    pub streams: Option<Placing<Value>>,
    pub grouped: Option<Value>,
    pub order: Option<Value>,
}

#[derive(Debug, Default)]
pub(crate) enum NeedBase {
    #[default]
    Any,
    /// Any, and also fanned out if the input is not.
    Parallel,
    /// The need that the pattern matched.
    Inherited,
    /// What an extension operator declares for this input.
    Declared(Value),
}

impl Term {
    /// The term below any needs and enforcers, which gives the same rows.
    pub fn logical(&self) -> &Self {
        match self {
            Self::Need(_, plan) => plan.logical(),
            Self::Operator { kind, inputs, .. } if kind.is_enforcer() => inputs[0].logical(),
            _ => self,
        }
    }

    /// Whether it runs a join by an algorithm of the host's.
    pub fn names_algorithm(&self) -> bool {
        matches!(self, Self::Operator { kind, arguments, inputs }
            if arguments.len() > kind.parameters().len() || inputs.iter().any(Self::names_algorithm))
    }

    fn names_filters(&self) -> bool {
        match self {
            Self::Plan(_) => false,
            Self::Need(_, plan) => plan.names_filters(),
            Self::Operator { kind, inputs, .. } => {
                kind.is_of_filter() || inputs.iter().any(Self::names_filters)
            }
        }
    }

    /// Whether this input must follow the hash of the other.
    pub fn is_paired(&self) -> bool {
        let Self::Need(need, _) = self else { return false };
        matches!(need.workers, Some(Placing::Paired))
            || matches!(need.streams, Some(Placing::Paired))
    }
}
