//! What the guards and functions of the rule language do.
//!
//! The checker has made sure that each argument is a handle of the right type.

mod aggregate;
mod distinct;
mod extremes;
mod grid;
mod hosted;
mod join;
mod matches;
mod ranges;
mod runtime_filter;
mod skew;
mod window;

use self::matches::Arms;
use crate::optimizer::groups::{
    Branches, GroupId, Handle, Hash, Keys, Op, Range, Route, Space, Whole,
};
use crate::plan::{AggregateCall, ColumnSet, Expr, JoinKind, Operator, SortKey};
use crate::property::WorkerNeed;
use crate::rule::{Function, OpKind, scopes};

/// Below this, a further stage costs more than the connections that it saves.
const FEWEST_WORKERS_FOR_TREES: u32 = 32;

impl<'a> Space<'a> {
    pub fn call(&mut self, function: Function, arguments: [u32; 4]) -> Option<u32> {
        let [first, second, third, fourth] = arguments;
        let terms = &mut self.terms;
        Some(match function {
            Function::LeftKeys => terms.joins[Handle::new(first)].keys[0].0,
            Function::RightKeys => terms.joins[Handle::new(first)].keys[1].0,
            Function::Hash if first == 0 => return None,
            Function::Hash => terms.routes.intern(Route::Hash(Hash::shuffle(Handle::new(first)))).0,
            Function::Merge | Function::Concat if first == 0 => return None,
            Function::Concat => terms.routes.intern(Route::Concat(Handle::new(first))).0,
            Function::Merge => terms.routes.intern(Route::Merge(Handle::new(first))).0,
            Function::OwnShare => match terms.routes[Handle::new(first)] {
                Route::Hash(hash) if hash.is_function() => {
                    terms.routes.intern(Route::OwnShare(hash)).0
                }
                _ => return None,
            },
            Function::Collect => terms.routes.intern(Route::Collect(Handle::new(first))).0,
            Function::Onto if !(1.0..=1e6).contains(&number(first)) => return None,
            Function::Onto => scopes::NARROW + number(first) as u32,
            Function::Ascending => {
                let keys = terms.keys.get(Handle::new(first)).iter();
                terms.orders.collect(keys.copied().map(SortKey::ascending)).0
            }
            Function::WrittenOrder => {
                let Whole::Write(write) = terms.whole(Handle::new(first)) else { return None };
                terms.orders.intern(&write.order.clone()).0
            }
            Function::OnKeys => self.on_keys([first, second].map(Handle::new))?.0,
            Function::Ranges => self.ranges(GroupId(first), Handle::new(second))?.0,
            Function::RangeNumber => {
                self.range_number(GroupId(first), Handle::new(second), third)?.0
            }
            Function::WithinRange => self.carry(Handle::new(first))?.within.0,
            Function::RangeTotals => self.carry(Handle::new(first))?.totals.0,
            Function::EarlierRanges => self.carry(Handle::new(first))?.earlier.0,
            Function::Carried => self.carry(Handle::new(first))?.results.0,
            Function::CycleKeys => self.cycle_keys(GroupId(first)).0,
            Function::Grid => self.best_grid(GroupId(first), Handle::new(second))?.0,
            Function::GridPart => {
                self.grid_part(Handle::new(first), [second, third].map(GroupId))?.0
            }
            Function::ProbeOrder | Function::BuildOrder => {
                let algorithm = terms.algorithm(first)?;
                let is_probe = function == Function::ProbeOrder;
                let order = if is_probe { &algorithm.probe_order } else { &algorithm.build_order };
                terms.orders.intern(&order.clone()).0
            }
            Function::Mirror => JoinKind::NAMES[first as usize].0.mirrored()? as u32,
            Function::Swap => self.swap(Handle::new(first)).0,
            Function::Through => {
                let Range { offset, count } = terms.ranges[Handle::new(first)];
                let count = Some(count?.checked_add(offset)?);
                terms.ranges.intern(Range { offset: 0, count }).0
            }
            Function::HashedColumns => match terms.routes[Handle::new(first)] {
                Route::Hash(hash) => hash.keys.0,
                _ => return None,
            },
            Function::LeftSources => self.sources(Handle::new(first), 0, Handle::new(second))?.0,
            Function::RightSources => self.sources(Handle::new(first), 1, Handle::new(second))?.0,
            Function::SameColumns => {
                let columns = self.keys_of(&self[GroupId(first)].columns.clone());
                let parts = Branches { columns, sources: [columns; 2], is_reunion: true };
                self.terms.branches.intern(parts).0
            }
            Function::DistinctArguments => self.distinct_arguments(Handle::new(first))?.0,
            Function::WithoutDistinct => self.without_distinct(Handle::new(first)).0,
            Function::FirstDistinct => self.first_distinct(Handle::new(first))?.0,
            Function::DistinctCalls => self.calls_if_distinct(Handle::new(first), true).0,
            Function::PlainCalls => self.calls_if_distinct(Handle::new(first), false).0,
            Function::LeftCalls => {
                self.calls_in_branch(Handle::new(first), 0, Handle::new(second))?.0
            }
            Function::RightCalls => {
                self.calls_in_branch(Handle::new(first), 1, Handle::new(second))?.0
            }
            Function::OfStates => {
                self.union_of_states(Handle::new(first), Handle::new(second), Handle::new(third))?.0
            }
            Function::OtherCalls => self.other_calls(Handle::new(first), Handle::new(second))?.0,
            Function::BeforeExpand => {
                self.before_expand(Handle::new(first), Handle::new(second))?.0
            }
            Function::FinestKeys => self.finest_keys(Handle::new(first), Handle::new(second))?.0,
            Function::KeysInto => {
                self.keys_into(Handle::new(first), GroupId(second), GroupId(third))?.0
            }
            Function::RankBound => self.rank_bound(Handle::new(first), Handle::new(second))?.0,
            Function::HeavyKeys => self.heavy_keys(GroupId(first), Handle::new(second))?.0,
            Function::SameValues => self.same_values(Handle::new(first), Handle::new(second))?.0,
            Function::AllBut => self.all_but(Handle::new(first))?.0,
            Function::Across => self.across(Handle::new(first), Handle::new(second))?.0,
            Function::BestFilter if second == 0 => return None,
            Function::BestFilter => self.best_filter(GroupId(first), Handle::new(second)) as u32,
            Function::Sifts => {
                self.sifts([first, third].map(GroupId), Handle::new(second), number(fourth)).into()
            }
            Function::ComputedEarly => self.part_of(Handle::new(first), GroupId(second), true)?.0,
            Function::ComputedLate => self.part_of(Handle::new(first), GroupId(second), false)?.0,
            Function::Copies => self.copies(Handle::new(first))?.0,
            Function::OnCopies => self.on_copies(Handle::new(first))?.0,
            Function::Totals => self.totals(Handle::new(first))?.0,
            Function::DistinctSets => self.distinct_sets(Handle::new(first))?.expand.0,
            Function::SetKeys => self.distinct_sets(Handle::new(first))?.keys.0,
            Function::WithinSets => self.distinct_sets(Handle::new(first))?.within.0,
            Function::AcrossSets => self.distinct_sets(Handle::new(first))?.across.0,
            Function::Subtotals => self.subtotals(Handle::new(first))?.within.0,
            Function::OfSubtotals => self.subtotals(Handle::new(first))?.across.0,
            Function::FinishedTotals => self.subtotals(Handle::new(first))?.results.0,
            Function::Extremes => self.by_extremes(Handle::new(first), GroupId(second))?.0.0,
            Function::OnExtremes => self.by_extremes(Handle::new(first), GroupId(second))?.1.0,
            Function::OnPart => self.on_part(Handle::new(first), GroupId(second), true)?.0,
            Function::OnRest => self.on_part(Handle::new(first), GroupId(second), false)?.0,
            Function::OnFiltered => self.on_filtered(Handle::new(first), Handle::new(second))?.0,
            Function::OnBoth => self.on_both(Handle::new(first), Handle::new(second))?.0,
            Function::OnLeftBranch => self.on_branch(Handle::new(first), 0, Handle::new(second)).0,
            Function::OnRightBranch => self.on_branch(Handle::new(first), 1, Handle::new(second)).0,
            Function::FirstArm => self.on_arms(Handle::new(first), GroupId(second), Arms::First)?.0,
            Function::OtherArms => {
                self.on_arms(Handle::new(first), GroupId(second), Arms::Others)?.0
            }
            Function::OnlyOtherArms => {
                self.on_arms(Handle::new(first), GroupId(second), Arms::OnlyOthers)?.0
            }
            Function::KnownMatch => {
                self.on_null_aware(Handle::new(first), GroupId(second), true)?.0
            }
            Function::UnknownMatch => {
                self.on_null_aware(Handle::new(first), GroupId(second), false)?.0
            }
            Function::SurelyEqual => self.surely_equal(Handle::new(first), GroupId(second))?.0,
            Function::EqualOrNull => self.equal_or_null(Handle::new(first)).0,
            Function::EitherMark => self.mark_of_two(Handle::new(first), true)?.0,
            Function::UnknownMark => self.mark_of_two(Handle::new(first), false)?.0,
            Function::AnyNull => self.any_null(Handle::new(first)).0,
            Function::Padding => self.padding(GroupId(first))?.0,
            Function::Plus
            | Function::Minus
            | Function::Computed
            | Function::Operands
            | Function::Within
            | Function::JoinColumns
            | Function::SortColumns
            | Function::Arguments => {
                let columns = self.column_set(function, first, second);
                self.keys_of(&columns).0
            }
            guard => u32::from(self.holds(guard, arguments)),
        })
    }

    pub fn generate(&mut self, function: Function, arguments: [u32; 4]) -> &'a [u32] {
        match function {
            Function::KeySources => {
                self.key_sources(GroupId(arguments[0]), Handle::new(arguments[1]))
            }
            Function::FilterKeys => self
                .filter_keys([arguments[0], arguments[2]].map(GroupId), Handle::new(arguments[1])),
            Function::Subsets => self.every_subset(Handle::new(arguments[0])),
            _ => self.hash_key_choices(Handle::new(arguments[0])),
        }
    }

    fn holds(&self, guard: Function, [first, second, third, fourth]: [u32; 4]) -> bool {
        let plan = |id| &self[GroupId(id)];
        let keys = |id| self.terms.keys.get(Handle::new(id));
        match guard {
            Function::Empty => first == 0,
            Function::TreesPay => {
                self.workers >= if self.is_steered { 2 } else { FEWEST_WORKERS_FOR_TREES }
            }
            Function::HasRows => plan(first).estimate.rows >= number(second),
            Function::ClosesCycle => self.closes_cycle(Handle::new(first), GroupId(second)),
            Function::Mergeable => self
                .terms
                .calls_of(Handle::new(first))
                .all(|call| call.mergeable && !call.distinct && call.order.is_empty()),
            Function::Ordered => {
                self.terms.calls_of(Handle::new(first)).any(|call| !call.order.is_empty())
            }
            Function::IgnoresNulls => {
                self.terms.calls_of(Handle::new(first)).all(AggregateCall::ignores_null_rows)
            }
            Function::CannotFail => {
                let details = self.terms.details(Handle::new(first));
                let is_safe = |(_, value): &(_, Expr)| !value.can_fail(&self.columns);
                !details.is_volatile
                    && matches!(&*details.value, Operator::Project(all) if all.iter().all(is_safe))
            }
            Function::EitherJoins => plan(first).traits.is_join || plan(second).traits.is_join,
            Function::EitherSummarises => {
                plan(first).traits.is_summary || plan(second).traits.is_summary
            }
            Function::Subset => keys(first).iter().all(|key| keys(second).contains(key)),
            Function::Gives => keys(second).iter().all(|key| plan(first).columns.contains(*key)),
            Function::Unique => {
                let facts = &plan(first).facts;
                facts.is_unique(&facts.closure(keys(second).iter().copied()))
            }
            Function::Stable => {
                let filter = self.terms.joins[Handle::new(first)].filter;
                !self.terms.conjuncts(filter).any(|part| part.is_volatile)
            }
            Function::Deterministic => plan(first).traits.is_deterministic,
            Function::StoredEverywhere => plan(first).traits.is_stored_everywhere,
            Function::MayBeOrdered => self.prizes_order || plan(first).traits.may_be_ordered,
            Function::Summarises => plan(first).traits.is_summary,
            Function::Repeats => {
                let estimate = &plan(first).estimate;
                estimate.has_statistics(keys(second))
                    && estimate.rows >= number(third) * estimate.distinct(keys(second))
            }
            Function::Exceeds => {
                let Range { offset, count } = self.terms.ranges[Handle::new(second)];
                let reach = count.map(|count| count.saturating_add(offset) as f64);
                reach.is_some_and(|reach| plan(first).estimate.rows > reach.max(1.0))
            }
            Function::MoreRows => {
                plan(first).estimate.rows > number(third) * plan(second).estimate.rows
            }
            Function::MoreBytes => {
                let bytes = |id| plan(id).estimate.rows * plan(id).width;
                bytes(first) > bytes(second)
            }
            Function::Narrows => {
                let [own, other] = self.terms.joins[Handle::new(second)].keys;
                let (reduced, source) = (&plan(first).estimate, &plan(third).estimate);
                source.distinct(keys(other.0)) < number(fourth) * reduced.distinct(keys(own.0))
                    && !reduced.is_reduced_by(source)
            }
            Function::WorthFiltering => self.is_worth_filtering(GroupId(first)),
            Function::FilteredBy => self.is_filtered_by(GroupId(first), GroupId(second)),
            Function::EitherFilters => [[first, second], [second, first]]
                .into_iter()
                .any(|[one, other]| self.is_filtered_by(GroupId(one), GroupId(other))),
            Function::TakesAnyWorkers => matches!(
                &*self.terms.details(Handle::new(first)).value,
                Operator::Extension(extension) if extension.needs[0].workers == WorkerNeed::Any
            ),
            Function::StaysPartitioned => self.terms.declared_need(Handle::new(first), 0).is_some(),
            other => unreachable!("`{}` is no guard", other.name()),
        }
    }

    fn column_set(&self, function: Function, first: u32, second: u32) -> ColumnSet {
        let keys = |id| self.terms.keys.get(Handle::new(id)).iter().copied();
        let mut set = ColumnSet::default();
        match function {
            Function::Plus => set.extend(keys(first).chain(keys(second))),
            Function::Minus => {
                set.extend(keys(first).filter(|key| !keys(second).any(|it| it == *key)))
            }
            Function::Computed => self.terms.add_gives(Op::new(OpKind::Project, [first]), &mut set),
            Function::Operands => set.add_all(&self.terms.details(Handle::new(first)).reads),
            Function::Within => {
                set.extend(keys(second));
                set.keep_only(&self[GroupId(first)].columns);
            }
            Function::JoinColumns => {
                self.terms.add_join_reads(self.terms.joins[Handle::new(first)], &mut set);
            }
            Function::SortColumns => {
                set.extend(self.terms.orders.get(Handle::new(first)).iter().map(|key| key.column));
            }
            _ => {
                for call in self.terms.calls_of(Handle::new(first)) {
                    call.for_each_column(&mut |column| _ = set.insert(column));
                }
            }
        }
        set
    }

    /// In order of id, so that one set is one list.
    fn keys_of(&mut self, columns: &ColumnSet) -> Keys {
        self.terms.keys.collect(columns.iter())
    }

    /// The columns of one branch that feed `keys`.
    pub fn sources(&mut self, branches: Handle<Branches>, side: usize, keys: Keys) -> Option<Keys> {
        let Branches { columns, sources, .. } = self.terms.branches[branches];
        let [columns, sources, keys] =
            [columns, sources[side], keys].map(|k| self.terms.keys.get(k));
        let source = |key| Some(sources[columns.iter().position(|column| column == key)?]);
        let sources: Option<Vec<_>> = keys.iter().map(source).collect();
        Some(self.terms.keys.intern(&sources?))
    }
}

fn number(bits: u32) -> f64 {
    f32::from_bits(bits).into()
}
