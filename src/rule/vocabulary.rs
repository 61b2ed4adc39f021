//! The words of the rule language: its types, operators, constants and functions.

use crate::plan::{FilterKind, JoinKind, Step};

/// The type of a value in a rule. At run time every value is a `u32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Plan,
    Keys,
    Order,
    Calls,
    Condition,
    On,
    Kind,
    Phase,
    Range,
    Scope,
    Route,
    Mode,
    Branches,
    FilterKind,
    Algorithm,
    Number,
    Truth,
    /// What one kind of operator holds, and rules only hand on.
    Details(OpKind),
}

impl Type {
    pub fn describe(self) -> String {
        let text = match self {
            Self::Plan => "a plan",
            Self::Keys => "a list of columns",
            Self::Order => "a sort order",
            Self::Calls => "a list of aggregate calls",
            Self::Condition => "a condition",
            Self::On => "a join's condition",
            Self::Kind => "a kind of join",
            Self::Phase => "a step",
            Self::Range => "an offset and count",
            Self::Scope => "a scope",
            Self::Route => "a kind of exchange",
            Self::Mode => "a scan mode",
            Self::Branches => "a union's columns",
            Self::FilterKind => "a kind of filter",
            Self::Algorithm => "a join algorithm",
            Self::Number => "a number",
            Self::Truth => "a guard",
            Self::Details(kind) => return format!("the details of `{}`", kind.name()),
        };
        text.into()
    }

    /// The words that stand for values of this type. A word's value is its position.
    pub fn constants(self) -> Vec<&'static str> {
        match self {
            Self::Kind => JoinKind::NAMES.iter().map(|(_, name)| *name).collect(),
            Self::Phase => vec!["single", "partial", "intermediate", "final", "first", "early"],
            Self::FilterKind => FilterKind::NAMES.iter().map(|(_, name)| *name).collect(),
            Self::Scope => vec!["remote", "local", "narrow"],
            Self::Route => vec!["gather", "broadcast", "round_robin", "relay"],
            Self::Mode => vec!["stored", "one_copy", "share"],
            Self::Keys | Self::Order | Self::Calls | Self::Condition | Self::On => vec!["none"],
            _ => Vec::new(),
        }
    }
}

/// The values of a scope. Those past `NARROW` are remote too, onto so many more tasks than it.
pub(crate) mod scope {
    pub const LOCAL: u32 = 1;
    pub const NARROW: u32 = 2;
}

/// The value of the route `relay`.
pub(crate) const RELAY: u32 = 3;

/// The step of a split operator. Rules have two more names for a partial step than plans do, so
/// that they can tell apart partial steps that are to be implemented differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Single,
    Partial,
    Intermediate,
    Final,
    First,
    Early,
}

impl Phase {
    pub const ALL: [Self; 6] =
        [Self::Single, Self::Partial, Self::Intermediate, Self::Final, Self::First, Self::Early];

    pub fn step(self) -> Step {
        match self {
            Self::Single => Step::Single,
            Self::Partial | Self::First | Self::Early => Step::Partial,
            Self::Intermediate => Step::Intermediate,
            Self::Final => Step::Final,
        }
    }

    pub fn of(step: Step) -> Self {
        match step {
            Step::Single => Self::Single,
            Step::Partial => Self::Partial,
            Step::Intermediate => Self::Intermediate,
            Step::Final => Self::Final,
        }
    }
}

macro_rules! operators {
    ($($kind:ident $name:literal [$($parameter:expr),*] $inputs:literal;)*) => {
        /// An operator, as rules name it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub(crate) enum OpKind { $($kind),* }

        impl OpKind {
            pub const ALL: &[Self] = &[$(Self::$kind),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$kind => $name),* }
            }

            /// The types of what stands before its inputs.
            pub fn parameters(self) -> &'static [Type] {
                use Type::*;
                match self { $(Self::$kind => &[$($parameter),*]),* }
            }

            pub fn inputs(self) -> usize {
                match self { $(Self::$kind => $inputs),* }
            }
        }
    };
}

operators! {
    Scan "scan" [Mode, Details(OpKind::Scan)] 0;
    SharedScan "shared-scan" [Details(OpKind::SharedScan)] 0;
    Values "values" [Details(OpKind::Values)] 0;
    Filter "filter" [Condition] 1;
    Project "project" [Details(OpKind::Project)] 1;
    Aggregate "aggregate" [Phase, Keys, Calls] 1;
    StreamingAggregate "streaming-aggregate" [Phase, Keys, Calls] 1;
    Expand "expand" [Details(OpKind::Expand)] 1;
    Join "join" [Kind, On] 2;
    Sort "sort" [Order] 1;
    TopN "top-n" [Phase, Order, Range] 1;
    Limit "limit" [Phase, Order, Range] 1;
    Window "window" [Keys, Order, Details(OpKind::Window)] 1;
    PartitionTopN "partition-top-n" [Keys, Order, Range] 1;
    HashedPartitionTopN "hashed-partition-top-n" [Keys, Order, Range] 1;
    Union "union" [Branches] 2;
    SingleRow "single-row" [] 1;
    Unnest "unnest" [Details(OpKind::Unnest)] 1;
    Write "write" [Details(OpKind::Write)] 1;
    Commit "commit" [Details(OpKind::Commit)] 1;
    Output "output" [Order, Details(OpKind::Output)] 1;
    Exchange "exchange" [Scope, Route] 1;
    LeafExtension "leaf-extension" [Details(OpKind::Extension)] 0;
    Extension "extension" [Details(OpKind::Extension)] 1;
    BinaryExtension "binary-extension" [Details(OpKind::Extension)] 2;
    BuildFilter "build-filter" [FilterKind, Keys, Plan] 0;
    RuntimeFilter "runtime-filter" [Keys] 2;
}

impl OpKind {
    /// Its place in a set of kinds.
    pub fn bit(self) -> u32 {
        1 << self as u32
    }

    /// Whether it builds or applies a runtime filter.
    pub fn is_of_filter(self) -> bool {
        matches!(self, Self::BuildFilter | Self::RuntimeFilter)
    }

    /// Whether it only moves or orders rows, and so belongs to its input's group.
    pub fn is_enforcer(self) -> bool {
        matches!(self, Self::Exchange | Self::Sort)
    }
}

macro_rules! functions {
    ($($function:ident $name:literal [$($parameter:expr),*] $result:expr;)*) => {
        /// A guard or function. `docs/rules.md` says what each one means.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Function { $($function),* }

        impl Function {
            pub const ALL: &[Self] = &[$(Self::$function),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$function => $name),* }
            }

            /// The types of its parameters and of its result.
            pub fn signature(self) -> (&'static [Type], Type) {
                use Type::*;
                match self { $(Self::$function => (&[$($parameter),*], $result)),* }
            }
        }
    };
}

functions! {
    Mergeable "mergeable" [Calls] Truth;
    Ordered "ordered" [Calls] Truth;
    IgnoresNulls "ignores-nulls" [Calls] Truth;
    CannotFail "cannot-fail" [Details(OpKind::Project)] Truth;
    EitherJoins "either-joins" [Plan, Plan] Truth;
    EitherSummarises "either-summarises" [Plan, Plan] Truth;
    Empty "empty" [Keys] Truth;
    Subset "subset" [Keys, Keys] Truth;
    Gives "gives" [Plan, Keys] Truth;
    Unique "unique" [Plan, Keys] Truth;
    Stable "stable" [On] Truth;
    Deterministic "deterministic" [Plan] Truth;
    StoredEverywhere "stored-everywhere" [Plan] Truth;
    MayBeOrdered "may-be-ordered" [Plan] Truth;
    Summarises "summarises" [Plan] Truth;
    Repeats "repeats" [Plan, Keys, Number] Truth;
    Exceeds "exceeds" [Plan, Range] Truth;
    MoreRows "more-rows" [Plan, Plan, Number] Truth;
    MoreBytes "more-bytes" [Plan, Plan] Truth;
    Narrows "narrows" [Plan, On, Plan, Number] Truth;
    TakesAnyWorkers "takes-any-workers" [Details(OpKind::Extension)] Truth;
    StaysPartitioned "stays-partitioned" [Details(OpKind::Output)] Truth;
    Plus "plus" [Keys, Keys] Keys;
    Minus "minus" [Keys, Keys] Keys;
    Computed "computed" [Details(OpKind::Project)] Keys;
    ComputedEarly "computed-early" [Details(OpKind::Project), Plan] Details(OpKind::Project);
    ComputedLate "computed-late" [Details(OpKind::Project), Plan] Details(OpKind::Project);
    Operands "operands" [Details(OpKind::Project)] Keys;
    Within "within" [Plan, Keys] Keys;
    LeftKeys "left-keys" [On] Keys;
    RightKeys "right-keys" [On] Keys;
    JoinColumns "join-columns" [On] Keys;
    SortColumns "sort-columns" [Order] Keys;
    Arguments "arguments" [Calls] Keys;
    HashedColumns "hashed-columns" [Route] Keys;
    LeftSources "left-sources" [Branches, Keys] Keys;
    RightSources "right-sources" [Branches, Keys] Keys;
    FinestKeys "finest-keys" [Details(OpKind::Expand), Keys] Keys;
    DistinctArguments "distinct-arguments" [Calls] Keys;
    WithoutDistinct "without-distinct" [Calls] Calls;
    FirstDistinct "first-distinct" [Calls] Calls;
    DistinctCalls "distinct-calls" [Calls] Calls;
    PlainCalls "plain-calls" [Calls] Calls;
    LeftCalls "left-calls" [Branches, Calls] Calls;
    RightCalls "right-calls" [Branches, Calls] Calls;
    OfStates "of-states" [Branches, Keys, Calls] Branches;
    OtherCalls "other-calls" [Calls, Calls] Calls;
    BeforeExpand "before-expand" [Details(OpKind::Expand), Calls] Calls;
    ProbeOrder "probe-order" [Algorithm] Order;
    BuildOrder "build-order" [Algorithm] Order;
    Mirror "mirror" [Kind] Kind;
    Swap "swap" [On] On;
    KeysInto "keys-into" [On, Plan, Plan] On;
    Copies "copies" [Keys] Details(OpKind::Project);
    OnCopies "on-copies" [Keys] On;
    Totals "totals" [Details(OpKind::Window)] Calls;
    DistinctSets "distinct-sets" [Calls] Details(OpKind::Expand);
    SetKeys "set-keys" [Calls] Keys;
    WithinSets "within-sets" [Calls] Calls;
    AcrossSets "across-sets" [Calls] Calls;
    Subtotals "subtotals" [Calls] Calls;
    OfSubtotals "of-subtotals" [Calls] Calls;
    FinishedTotals "finished-totals" [Calls] Details(OpKind::Project);
    Extremes "extremes" [On, Plan] Calls;
    OnExtremes "on-extremes" [On, Plan] On;
    OnPart "on-part" [On, Plan] On;
    OnRest "on-rest" [On, Plan] On;
    OnFiltered "on-filtered" [On, Condition] On;
    OnBoth "on-both" [On, On] On;
    OnLeftBranch "on-left-branch" [Branches, On] On;
    OnRightBranch "on-right-branch" [Branches, On] On;
    FirstArm "first-arm" [On, Plan] On;
    OtherArms "other-arms" [On, Plan] On;
    OnlyOtherArms "only-other-arms" [On, Plan] On;
    KnownMatch "known-match" [On, Plan] On;
    UnknownMatch "unknown-match" [On, Plan] On;
    SurelyEqual "surely-equal" [On, Plan] On;
    EqualOrNull "equal-or-null" [On] On;
    EitherMark "either-mark" [On] Details(OpKind::Project);
    UnknownMark "unknown-mark" [On] Details(OpKind::Project);
    AnyNull "any-null" [Keys] Condition;
    Padding "padding" [Plan] Details(OpKind::Project);
    Through "through" [Range] Range;
    RankBound "rank-bound" [Condition, Details(OpKind::Window)] Range;
    HeavyKeys "heavy-keys" [Plan, Keys] Condition;
    SameValues "same-values" [Condition, On] Condition;
    AllBut "all-but" [Condition] Condition;
    SameColumns "same-columns" [Plan] Branches;
    Hash "hash" [Keys] Route;
    OwnShare "own-share" [Route] Route;
    Merge "merge" [Order] Route;
    Concat "concat" [Order] Route;
    Collect "collect" [Order] Route;
    Onto "onto" [Number] Scope;
    TreesPay "trees-pay" [] Truth;
    HasRows "has-rows" [Plan, Number] Truth;
    Ranges "ranges" [Plan, Order] Route;
    Ascending "ascending" [Keys] Order;
    WrittenOrder "written-order" [Details(OpKind::Write)] Order;
    RangeNumber "range-number" [Plan, Order, Number] Details(OpKind::Project);
    WithinRange "within-range" [Details(OpKind::Window)] Details(OpKind::Window);
    RangeTotals "range-totals" [Details(OpKind::Window)] Calls;
    EarlierRanges "earlier-ranges" [Details(OpKind::Window)] Details(OpKind::Window);
    Carried "carried" [Details(OpKind::Window)] Details(OpKind::Project);
    OnKeys "on-keys" [Keys, Keys] On;
    ClosesCycle "closes-cycle" [On, Plan] Truth;
    CycleKeys "cycle-keys" [Plan] Keys;
    Grid "grid" [Plan, Keys] Route;
    GridPart "grid-part" [Route, Plan, Plan] Route;
    Subsets "subsets" [Keys] Keys;
    HashKeys "hash-keys" [Keys] Keys;
    KeySources "key-sources" [Plan, On] Plan;
    WorthFiltering "worth-filtering" [Plan] Truth;
    Sifts "sifts" [Plan, On, Plan, Number] Truth;
    FilteredBy "filtered-by" [Plan, Plan] Truth;
    EitherFilters "either-filters" [Plan, Plan] Truth;
    FilterKeys "filter-keys" [Plan, On, Plan] On;
    BestFilter "best-filter" [Plan, Keys] FilterKind;
    Across "across" [On, Keys] Keys;
}

impl Function {
    /// Whether it gives several values, and so may stand only in a `for` clause.
    pub fn is_generator(self) -> bool {
        matches!(self, Self::HashKeys | Self::Subsets | Self::KeySources | Self::FilterKeys)
    }
}
