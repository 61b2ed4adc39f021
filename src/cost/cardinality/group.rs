//! Aggregates, grouping sets and windows.

use std::rc::Rc;

use smallvec::SmallVec;

use super::chance::seen;
use super::distinct::Slots;
use super::profile::{Profile, Range, Shape};
use super::source::{CompositeKey, Sources};
use super::{Estimate, Slot, bounded};
use crate::plan::{
    Aggregate, AggregateCall, ColumnId, ColumnSet, Columns, Expand, Expr, Step, Window,
};

/// A value stays on the list of frequent ones if it has this many times an even share of the groups.
const STANDS_OUT: f64 = 2.0;

/// The rows that were copied once per grouping set, and how.
#[derive(Debug)]
pub(super) struct Expansion {
    input: Estimate,
    expand: Expand,
}

impl Expansion {
    /// For each set, `measure` of the original rows on those of `keys` that the set holds.
    fn in_each_set(
        &self,
        keys: &[ColumnId],
        measure: impl Fn(&Estimate, &[ColumnId]) -> f64,
    ) -> impl Iterator<Item = f64> {
        let Self { input, expand } = self;
        expand.sets.iter().map(move |set| {
            let held = keys.iter().filter_map(|key| {
                match expand.copies.iter().position(|(copy, _)| copy == key) {
                    Some(position) => set[position].then_some(expand.copies[position].1),
                    None => input.slot(*key).map(|slot| slot.id),
                }
            });
            measure(input, &held.collect::<SmallVec<[ColumnId; 8]>>())
        })
    }
}

impl Estimate {
    pub(super) fn grouped(
        &self,
        aggregate: &Aggregate,
        wanted: &ColumnSet,
        columns: &Columns,
    ) -> Self {
        let groups = self.distinct(&aggregate.keys);
        let (mut output, group) = self.keys_of_groups(&aggregate.keys, groups);
        for call in &aggregate.calls {
            let gives_state = matches!(aggregate.step, Step::Partial | Step::Intermediate);
            let id = if gives_state { call.state } else { call.output };
            if !wanted.contains(id) {
                continue;
            }
            // A partial step counts as the whole, so its state has the result's values.
            let mut profile = match self.slot(call.state) {
                Some(state) => Profile { basis: groups, ..Profile::clone(&state.profile) },
                None => {
                    let counted = call.filter.map_or(1.0, |filter| self.truth(&filter.into()));
                    let size = bounded(self.rows * counted / groups);
                    self.folded(&call.function, call.args.first(), size, groups)
                }
            };
            profile.width = Some(self.result_width(call, gives_state, self.rows / groups, columns));
            output.slots.push(Slot::new(id, group, profile));
        }
        output
    }

    /// The key columns of a grouping, and the position of the source that stands for its groups.
    fn keys_of_groups(&self, keys: &[ColumnId], groups: f64) -> (Self, usize) {
        let (slots, unknown) = self.slots_of(keys);
        let mut free = self.independent(&slots);
        free.retain(|slot| self.values(slot) > 1.0);
        let mut output = Self { sources: self.sources.clone(), ..Self::of_rows(groups) };
        let group = output.add_source(groups);
        // Each source is cut down to the combinations of its columns that are keys.
        for (position, source) in output.sources[..group].iter_mut().enumerate() {
            source.key = CompositeKey::None;
            let own = || slots.iter().filter(|slot| slot.source == position);
            if own().next().is_none() {
                source.decides = Sources::NONE;
            } else if !own().any(|slot| slot.is_key) {
                source.alive = self.combinations_within(position, &slots);
                source.decides = Sources::only(position);
            }
            source.alive = source.alive.min(groups);
        }
        for old in keys.iter().filter_map(|key| self.slot(*key)) {
            let is_alone = slots.iter().all(|it| it.source != old.source || it.class == old.class);
            let is_part = free.iter().any(|slot| slot.class == old.class);
            let part_of = if is_part { Sources::only(group) } else { Sources::NONE };
            let (is_key, runs) = (old.is_key || is_alone, f32::INFINITY);
            let mut slot = Slot { is_key, part_of, runs, ..old.clone() };
            let profile = slot.profile_mut();
            profile.distinct = old.profile.distinct_among(self.sources[old.source].alive);
            profile.basis = output.sources[old.source].alive;
            // A heavy value has a group for each combination of the other keys in its rows.
            let even = 1.0 / self.values(old);
            let share_of_groups = |share: f64| {
                if share <= even || free.len() < 2 {
                    return share.min(even);
                }
                let others: Slots =
                    free.iter().copied().filter(|it| it.class != old.class).collect();
                (seen(self.combinations(&others), share * self.rows) / groups).clamp(even, share)
            };
            let (top, new_top) = (profile.top_share(), share_of_groups(profile.top_share()));
            profile.histogram = None;
            profile.frequent.take_if(|_| new_top < STANDS_OUT * even);
            profile.frequent.iter_mut().for_each(|frequent| frequent.scale *= new_top / top);
            if self.expansion.is_none() {
                profile.nulls = share_of_groups(profile.nulls);
            }
            output.slots.push(slot);
        }

        let declared = self.keyed_by_parts(&free).iter().map(|it| self.sources[it].population);
        let possible = bounded(free.iter().map(|slot| slot.profile.universe).product());
        let source = &mut output.sources[group];
        source.population = declared.fold(possible, f64::min).max(groups);
        source.decides = (0..=group).collect();
        match (free.as_slice(), unknown) {
            ([key], 0) => output.add_dependency(Sources::only(key.source), group),
            (parts, 0) => source.key = CompositeKey::Parts(parts.len()),
            _ => {}
        }
        (output, group)
    }

    /// The results of a function over `groups` groups of `size` rows each.
    fn folded(&self, function: &str, argument: Option<&Expr>, size: f64, groups: f64) -> Profile {
        let argument = argument.map_or_else(|| Profile::even(1.0, 1.0), |it| self.current(it));
        let bell = |mean: f64, deviation: f64, distinct: f64| {
            // An even range of this deviation, for comparisons with other columns.
            let reach = if groups > 1.0 { deviation * 3f64.sqrt() } else { 0.0 };
            let range = Range::new(mean - reach, mean + reach, distinct);
            let shape = if range.is_some() { Shape::Bell { mean, deviation } } else { Shape::Even };
            Profile { shape, range, ..Profile::even(distinct.min(groups), groups) }
        };
        // The sizes of groups are taken to vary as those of random groups do.
        match (function, argument.moments()) {
            ("count", _) => bell(size, size.sqrt(), 6.0 * size.sqrt()),
            ("sum", Some((mean, deviation))) => {
                bell(size * mean, size.sqrt() * mean.hypot(deviation), argument.domain * size)
            }
            ("avg", Some((mean, deviation))) => bell(mean, deviation / size.sqrt(), groups),
            ("min" | "max", _) => Profile {
                shape: Shape::Extreme(size),
                range: argument.range,
                ..Profile::even(argument.distinct.min(groups), groups)
            },
            _ => Profile::even(groups, groups),
        }
    }

    fn result_width(
        &self,
        call: &AggregateCall,
        is_state: bool,
        size: f64,
        columns: &Columns,
    ) -> f64 {
        let result = columns[call.output].data_type.default_width();
        let argument = || match call.args.first() {
            Some(Expr::Column(column)) => self.width(*column, columns),
            _ => result,
        };
        match &*call.function {
            "min" | "max" | "first_value" | "last_value" | "any_value" => argument(),
            "array_agg" | "string_agg" => argument() * size,
            _ if !is_state => result,
            "count" | "sum" => result,
            "avg" => result + 8.0,
            _ => columns[call.state].data_type.default_width(),
        }
    }

    pub(super) fn expanded(&self, expand: &Expand) -> Self {
        let sets = bounded(expand.sets.len() as f64);
        let mut output = self.clone();
        output.set_rows(self.rows * sets);
        for (position, &(id, original)) in expand.copies.iter().enumerate() {
            let Some(original) = self.slot(original) else { continue };
            let mut copy = Slot { id, class: id, part_of: Sources::NONE, ..original.clone() };
            let lacking = expand.sets.iter().filter(|set| !set[position]).count();
            // A copy no longer decides the columns beside it, but each set is counted on `self`.
            copy.profile_mut().pad(lacking as f64 / sets);
            if std::mem::take(&mut copy.is_key) {
                let alive = self.sources[copy.source].alive;
                (copy.profile_mut().distinct, copy.profile_mut().basis) = (alive, alive);
            }
            output.slots.push(copy);
        }
        let source = output.add_source(sets);
        let set_id =
            Profile { range: Range::new(0.0, sets - 1.0, sets), ..Profile::even(sets, sets) };
        output.slots.push(Slot::new(expand.set_id, source, set_id));
        output
            .slots
            .extend(expand.present.map(|id| Slot::new(id, source, Profile::flag(1.0, sets))));
        output.expansion = Some(Rc::new(Expansion { input: self.clone(), expand: expand.clone() }));
        output
    }

    /// If `keys` tell grouping sets apart, the sum of `count` over the keys that each set holds.
    pub(super) fn over_grouping_sets(
        &self,
        keys: &[ColumnId],
        count: impl Fn(&Self, &[ColumnId]) -> f64,
    ) -> Option<f64> {
        let expansion = self.expansion.as_deref()?;
        let counts = expansion.in_each_set(keys, count);
        keys.contains(&expansion.expand.set_id).then(|| bounded(counts.sum()).min(self.rows))
    }

    /// The share of the heaviest value of `keys` among copies for grouping sets. Unless the keys
    /// tell the sets apart, the heaviest of each may be one and the same.
    pub(super) fn top_share_of_copies(&self, keys: &[ColumnId]) -> Option<f64> {
        let expansion = self.expansion.as_deref()?;
        let Expand { sets, set_id, .. } = &expansion.expand;
        let shares = expansion.in_each_set(keys, Self::top_share);
        let share = if keys.contains(set_id) { shares.fold(0.0, f64::max) } else { shares.sum() };
        Some(share / sets.len() as f64)
    }

    /// The first `count` rows of each partition. No partition goes.
    pub(super) fn first_of_partitions(&self, partition: &[ColumnId], count: f64) -> Self {
        let mut output = self.clone().with_rows(self.rows.min(self.distinct(partition) * count));
        let Self { slots, sources, rows, .. } = &mut output;
        for slot in slots.iter_mut().filter(|slot| partition.contains(&slot.id)) {
            let (before, alive) =
                (self.sources[slot.source].alive, &mut sources[slot.source].alive);
            let distinct = if slot.is_key { before } else { slot.profile.distinct_among(before) };
            *alive = alive.max(distinct).min(*rows);
            (slot.profile_mut().distinct, slot.profile_mut().basis) = (distinct, *alive);
        }
        output
    }

    pub(super) fn windowed(&self, window: &Window) -> Self {
        let partitions = self.distinct(&window.partition);
        let size = self.rows / partitions;
        let mut output = self.clone();
        output.slots.iter_mut().for_each(|slot| slot.runs = f32::INFINITY);
        let source = output.add_source(self.rows);
        for call in &window.calls {
            let profile = match (&*call.function, call.args.first()) {
                ("row_number" | "rank" | "dense_rank", _) => {
                    // The slack keeps a whole size there, in spite of rounding.
                    let ranks = (size - 0.01).ceil();
                    Profile {
                        range: Range::new(1.0, ranks, ranks),
                        ..Profile::even(ranks, self.rows)
                    }
                }
                ("lag" | "lead" | "first_value" | "last_value" | "nth_value", Some(value)) => {
                    Profile { timeline: None, ..self.current(value) }
                }
                (function, argument) if window.order.is_empty() => {
                    self.folded(function, argument, size, partitions)
                }
                _ => Profile::even(self.rows, self.rows),
            };
            output.slots.push(Slot::new(
                call.output,
                source,
                Profile { basis: self.rows, ..profile },
            ));
        }
        output
    }
}
