//! The values of a union.

use super::chance::share;
use super::profile::{Profile, Range, Shape};
use super::{Estimate, Slot, bounded};
use crate::plan::{ColumnSet, Union};

impl Estimate {
    pub(super) fn of_union(union: &Union, inputs: &[&Self], wanted: &ColumnSet) -> Self {
        let mut output = Self::of_rows(inputs.iter().map(|input| input.rows).sum());
        // Columns that share a source in every branch share one here. These are their origins.
        let mut origins: Vec<Vec<usize>> = Vec::new();
        for (position, &id) in
            union.columns.iter().enumerate().filter(|(_, id)| wanted.contains(**id))
        {
            let branches = inputs.iter().zip(&union.sources);
            let branches: Option<Vec<(&Self, &Slot)>> =
                branches.map(|(input, ids)| Some((*input, input.slot(ids[position])?))).collect();
            let Some(branches) = branches.filter(|branches| !branches.is_empty()) else { continue };

            let origin: Vec<usize> = branches.iter().map(|(_, slot)| slot.source).collect();
            let sources = || branches.iter().map(|(input, slot)| input.sources[slot.source]);
            let population = sources().map(|source| source.population).fold(1.0, f64::max);
            let is_one_table = sources().all(|source| source.population == population)
                && branches
                    .iter()
                    .all(|(input, slot)| input.sources[slot.source].alive < input.rows);
            let source = origins.iter().position(|other| *other == origin).unwrap_or_else(|| {
                let alive = sources().map(|source| source.alive);
                origins.push(origin);
                output.add_source(if is_one_table {
                    overlaid(alive, population)
                } else {
                    alive.sum()
                })
            });
            let profile = merged(&branches, output.rows, output.sources[source].alive);
            let is_key = is_one_table && branches.iter().all(|(_, slot)| slot.is_key);
            output.slots.push(Slot { is_key, ..Slot::new(id, source, profile) });
        }
        output.set_rows(output.rows);
        output
    }
}

fn merged(branches: &[(&Estimate, &Slot)], rows: f64, basis: f64) -> Profile {
    let profiles = || branches.iter().map(|(_, slot)| &*slot.profile).filter(|it| it.nulls < 1.0);
    let mean = |of: &dyn Fn(&Profile) -> Option<f64>| {
        branches.iter().map(|(input, slot)| Some(of(&slot.profile)? * input.rows / rows)).sum()
    };
    let hull = profiles().map(|it| it.range).reduce(|a, b| Some(a?.hull(b?))).flatten();
    let largest = profiles().map(|profile| profile.domain).fold(1.0, f64::max);
    let sum = bounded(profiles().map(|profile| profile.domain).sum());
    // Branches draw on one domain, unless each is a constant or their ranges lie apart.
    let spans: f64 = profiles().filter_map(|it| it.range).map(|it| it.high - it.low).sum();
    let are_apart = largest == 1.0 || hull.is_some_and(|hull| spans < hull.high - hull.low);
    let domain = if are_apart { sum } else { largest };
    let counts = branches.iter().map(|(input, slot)| input.values(slot));
    let distinct = if are_apart { counts.sum::<f64>().min(sum) } else { overlaid(counts, domain) };

    let heaviest = |(input, slot): &(&Estimate, &Slot)| input.rows * slot.profile.top_share();
    let skewed = branches.iter().max_by(|a, b| heaviest(a).total_cmp(&heaviest(b)));
    let frequent = skewed.and_then(|(input, slot)| {
        let mut frequent = slot.profile.frequent.clone()?;
        frequent.scale *= input.rows / rows;
        Some(frequent)
    });
    let is_unknown = profiles().any(|profile| profile.shape == Shape::Unknown);
    let nulls: Option<f64> = mean(&|profile| Some(profile.nulls));
    Profile {
        universe: profiles().map(|profile| profile.universe).fold(domain, f64::max),
        domain,
        nulls: share(nulls.unwrap_or(0.0)),
        range: hull.and_then(|hull| Range::new(hull.low, hull.high, domain)),
        shape: if is_unknown { Shape::Unknown } else { Shape::Even },
        frequent,
        width: mean(&|profile| profile.width),
        ..Profile::even(distinct, basis)
    }
}

/// How many of `all` values are in at least one of some random sets of these sizes.
fn overlaid(sizes: impl Iterator<Item = f64>, all: f64) -> f64 {
    bounded(sizes.fold(0.0, |seen, size| seen + size.min(all) * (1.0 - seen / all)))
}
