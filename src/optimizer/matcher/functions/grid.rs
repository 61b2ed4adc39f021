//! Finds the cycles among joins, and the grids for them.

use crate::optimizer::groups::{GroupId, Handle, Keys, On, Route, Space, View};
use crate::plan::{ColumnId, JoinKind};
use crate::property::{Axis, Grid};

/// A grid can pay only if the joins below make this many times the rows of their largest table.
const LEAST_GROWTH: f64 = 2.0;
/// The inputs of a tree of joins are told apart by the bits of a word.
const MOST_INPUTS: usize = u64::BITS as usize;

impl Space<'_> {
    /// Whether a join has several keys, and on this side are joins that multiply rows.
    pub(super) fn closes_cycle(&self, on: Handle<On>, side: GroupId) -> bool {
        let rows = |group: GroupId| self[group].estimate.rows;
        let has_grown = || {
            let (inputs, _) = self.joined_inputs(side);
            rows(side) >= LEAST_GROWTH * inputs.into_iter().map(rows).fold(0.0, f64::max)
        };
        self.workers > 1
            && self.terms.keys.get(self.terms.joins[on].keys[0]).len() > 1
            && has_grown()
    }

    /// One column for each set of equal keys that is left of a tree of inner joins, once all that
    /// hangs off it is taken away. That is the GYO reduction, which leaves only cycles.
    pub(super) fn cycle_keys(&mut self, group: GroupId) -> Keys {
        if let Some(known) = self.cycles.get(&group) {
            return *known;
        }
        let (inputs, mut keys) = self.joined_inputs(group);
        keys.retain(|key| self.is_exact(*key) && inputs.len() <= MOST_INPUTS);
        keys.iter_mut().for_each(|key| *key = self[group].facts.representative(*key));
        keys.sort();
        keys.dedup();
        let holders = |key| -> u64 {
            let holding =
                (0..inputs.len()).filter(|at| self.equal_in(key, group, inputs[*at]).is_some());
            holding.map(|at| 1 << at).sum()
        };
        let mut keys: Vec<(ColumnId, u64)> =
            keys.into_iter().map(|key| (key, holders(key))).collect();
        loop {
            keys.retain(|(_, holders)| holders.count_ones() > 1);
            let is_ear = |input: &usize| {
                let own = keys.iter().map(|key| key.1).filter(|holders| holders & 1 << input != 0);
                own.reduce(|all, next| all & next).is_some_and(|all| all.count_ones() > 1)
            };
            let Some(ear) = (0..inputs.len().min(MOST_INPUTS)).find(is_ear) else { break };
            keys.iter_mut().for_each(|(_, holders)| *holders &= !(1 << ear));
        }
        let keys = self.terms.keys.collect(keys.into_iter().map(|(key, _)| key));
        self.cycles.insert(group, keys);
        keys
    }

    /// A grid on these keys, with the shares that send the fewest bytes to a cell. The axis that
    /// saves the most for the cells that it adds grows, until there is room for no more.
    pub(super) fn best_grid(&mut self, group: GroupId, keys: Keys) -> Option<Handle<Route>> {
        let mut keys = self.terms.keys.get(keys).to_vec();
        keys.retain(|key| self.is_exact(*key));
        let inputs = Vec::from_iter(self.joined_inputs(group).0.into_iter().map(|input| {
            let has =
                Vec::from_iter(keys.iter().map(|key| self.equal_in(*key, group, input).is_some()));
            (self[input].estimate.rows * self[input].width.max(1.0), has)
        }));
        let bytes_in_cell = |shares: &[u32]| -> f64 {
            let parts = |has: &[bool]| {
                shares
                    .iter()
                    .zip(has)
                    .filter(|it| *it.1)
                    .map(|it| f64::from(*it.0))
                    .product::<f64>()
            };
            inputs.iter().map(|(bytes, has)| bytes / parts(has)).sum()
        };
        let mut shares = vec![1; keys.len()];
        loop {
            let grown = (0..shares.len()).filter_map(|axis| {
                let mut grown = shares.clone();
                grown[axis] += (shares[axis] / 16).max(1);
                let growth = (f64::from(grown[axis]) / f64::from(shares[axis])).ln();
                let saving = (bytes_in_cell(&shares) - bytes_in_cell(&grown)) / growth;
                (grown.iter().product::<u32>() <= self.workers).then_some((saving, grown))
            });
            let Some((_, grown)) = grown.rev().max_by(|one, other| one.0.total_cmp(&other.0))
            else {
                break;
            };
            shares = grown;
        }
        let axes = keys.into_iter().zip(shares).filter(|(_, share)| *share > 1);
        let axes = Vec::from_iter(axes.map(|(key, share)| Axis { share, key: Some(key) }));
        (!axes.is_empty()).then(|| self.route_to(&Grid { axes }))
    }

    /// The same grid for one input of a join. It is copied along the axes whose keys it lacks.
    pub(super) fn grid_part(
        &mut self,
        grid: Handle<Route>,
        [join, input]: [GroupId; 2],
    ) -> Option<Handle<Route>> {
        let Route::Hash(hash) = self.terms.routes[grid] else { return None };
        let mut grid = self.terms.grid(hash)?;
        for axis in &mut grid.axes {
            axis.key = axis.key.and_then(|key| self.equal_in(key, join, input));
        }
        Some(self.route_to(&grid))
    }

    fn route_to(&mut self, grid: &Grid) -> Handle<Route> {
        let hash = self.terms.on_grid(grid);
        self.terms.routes.intern(Route::Hash(hash))
    }

    /// A column of `input` that equals `key` in the rows of `join`. Those that are read go first.
    fn equal_in(&self, key: ColumnId, join: GroupId, input: GroupId) -> Option<ColumnId> {
        let facts = &self[join].facts;
        let mut columns = self[input].required.iter().chain(self[input].columns.iter());
        columns.find(|own| facts.representative(*own) == facts.representative(key))
    }

    /// The inputs of the tree of inner joins on top of a group, and the left keys of those joins.
    fn joined_inputs(&self, group: GroupId) -> (Vec<GroupId>, Vec<ColumnId>) {
        let (mut inputs, mut keys, mut pending) = (Vec::new(), Vec::new(), vec![group]);
        while let Some(group) = pending.pop() {
            let origin = self[group].origin.node;
            if let View::Join(JoinKind::Inner, on) = origin.op.view() {
                keys.extend(self.terms.keys.get(self.terms.joins[on].keys[0]));
                pending.extend(origin.inputs);
            } else {
                inputs.push(group);
            }
        }
        (inputs, keys)
    }
}
