//! Functions on aggregate calls and grouping sets.

use crate::optimizer::groups::{Branches, Calls, Details, GroupId, Handle, Keys, Space};
use crate::optimizer::normalize::tree::scalar::depends_only_on;
use crate::plan::{AggregateCall, ColumnSet, Expand, Expr, Operator};

impl Space<'_> {
    /// The columns whose duplicates every call ignores, if some call is distinct.
    pub(super) fn distinct_arguments(&mut self, calls: Calls) -> Option<Keys> {
        let reads = |call: &AggregateCall| {
            let mut reads = ColumnSet::default();
            call.for_each_column(&mut |column| _ = reads.insert(column));
            reads
        };
        let arguments = reads(self.terms.calls_of(calls).find(|call| call.distinct)?);
        let ignores_duplicates = |call: &AggregateCall| {
            let reads = reads(call);
            let is_plain = call.filter.is_none() && call.order.is_empty();
            let is_extreme = matches!(&*call.function, "min" | "max");
            reads.is_subset(&arguments)
                && (is_extreme || (call.distinct && is_plain && arguments.is_subset(&reads)))
        };
        let all_do = self.terms.calls_of(calls).all(ignores_duplicates);
        (all_do && !arguments.is_empty()).then(|| self.keys_of(&arguments))
    }

    /// The columns of a projection that can safely be computed on all rows of `plan`, or the others.
    pub(super) fn part_of(
        &mut self,
        columns: Handle<Details>,
        plan: GroupId,
        is_early: bool,
    ) -> Option<Handle<Details>> {
        let details = self.terms.details(columns);
        let (Operator::Project(all), false) = (&*details.value, details.is_volatile) else {
            return None;
        };
        let is_safe = |value: &Expr| {
            depends_only_on(value, &self[plan].columns) && !value.can_fail(&self.columns)
        };
        let part: Vec<_> = all.iter().filter(|(_, value)| is_safe(value) == is_early).collect();
        if part.len() == all.len() {
            return Some(columns);
        }
        let part = part.into_iter().cloned().collect();
        Some(self.terms.make_details(Operator::Project(part)))
    }

    /// The first distinct call, and the others on the same arguments.
    pub(super) fn first_distinct(&mut self, calls: Calls) -> Option<Calls> {
        let terms = &mut self.terms;
        let all = terms.calls.get(calls).iter().copied();
        let first = &terms.call[all.clone().find(|call| terms.call[*call].distinct)?];
        let is_alike = |call: &AggregateCall| call.distinct && call.args == first.args;
        Some(terms.calls.collect(all.filter(|call| is_alike(&terms.call[*call]))))
    }

    pub(super) fn calls_if_distinct(&mut self, calls: Calls, distinct: bool) -> Calls {
        let terms = &mut self.terms;
        let all = terms.calls.get(calls).iter().copied();
        terms.calls.collect(all.filter(|call| terms.call[*call].distinct == distinct))
    }

    /// The calls on the columns of one branch, with the same states.
    pub(super) fn calls_in_branch(
        &mut self,
        branches: Handle<Branches>,
        side: usize,
        calls: Calls,
    ) -> Option<Calls> {
        let Branches { columns, sources, .. } = self.terms.branches[branches];
        let [columns, sources] = [columns, sources[side]].map(|list| self.terms.keys.get(list));
        let mut source =
            |column| columns.iter().position(|own| *own == column).map_or(column, |at| sources[at]);
        let mut renamed: Vec<AggregateCall> = self.terms.calls_of(calls).cloned().collect();
        for call in &mut renamed {
            call.order.is_empty().then_some(())?;
            call.args.iter_mut().for_each(|argument| argument.rename(&mut source));
            call.filter = call.filter.map(source);
        }
        Some(self.terms.add_calls(renamed))
    }

    /// The union of the keys and states that its branches give once each is grouped.
    pub(super) fn union_of_states(
        &mut self,
        branches: Handle<Branches>,
        keys: Keys,
        calls: Calls,
    ) -> Option<Handle<Branches>> {
        let lists = [keys, self.sources(branches, 0, keys)?, self.sources(branches, 1, keys)?];
        let states: Vec<_> = self.terms.calls_of(calls).map(|call| call.state).collect();
        let known = &mut self.terms.keys;
        let [columns, sources @ ..] =
            lists.map(|keys| known.intern(&[known.get(keys), &states].concat()));
        let united = Branches { columns, sources, ..self.terms.branches[branches] };
        Some(self.terms.branches.intern(united))
    }

    pub(super) fn other_calls(&mut self, calls: Calls, taken: Calls) -> Option<Calls> {
        let [calls, taken] = [calls, taken].map(|list| self.terms.calls.get(list));
        let others = calls.iter().copied().filter(|call| !taken.contains(call));
        Some(self.terms.calls.collect(others)).filter(|others| !others.is_empty())
    }

    pub(super) fn without_distinct(&mut self, calls: Calls) -> Calls {
        self.map_calls(calls, |call| call.distinct = false)
    }

    /// The calls without the filter that hides placeholder rows, which only an expand adds.
    pub(super) fn before_expand(&mut self, sets: Handle<Details>, calls: Calls) -> Option<Calls> {
        let present = self.expand(sets)?.present;
        Some(
            self.map_calls(calls, |call| {
                call.filter = call.filter.filter(|id| Some(*id) != present)
            }),
        )
    }

    /// The input columns from which an expand makes `keys`, and any others that it copies.
    pub(super) fn finest_keys(&mut self, sets: Handle<Details>, keys: Keys) -> Option<Keys> {
        let Expand { copies, set_id, .. } = self.expand(sets)?;
        let is_made = |key| key == *set_id || copies.iter().any(|(copy, _)| *copy == key);
        let passed = self.terms.keys.get(keys).iter().copied().filter(|key| !is_made(*key));
        let finest: ColumnSet = passed.chain(copies.iter().map(|(_, source)| *source)).collect();
        Some(self.keys_of(&finest))
    }

    fn expand(&self, sets: Handle<Details>) -> Option<&Expand> {
        let Operator::Expand(expand) = &*self.terms.details(sets).value else { return None };
        Some(expand)
    }

    fn map_calls(&mut self, calls: Calls, change: impl Fn(&mut AggregateCall)) -> Calls {
        let mut changed: Vec<AggregateCall> = self.terms.calls_of(calls).cloned().collect();
        changed.iter_mut().for_each(change);
        self.terms.add_calls(changed)
    }
}
