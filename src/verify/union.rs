//! Unions, which keep only what all their branches agree on.

use rustc_hash::FxHashMap;

use super::facts::Var;
use super::node::Check;
use super::rows::{Hash, OrderKey, Reach, Rows, Streams};
use super::unfinished::{Owed, Unfinished};
use crate::Result;
use crate::plan::{DataType, Union};

/// An input, and its variable for each of the union's columns.
struct Branch<'a> {
    rows: Rows<'a>,
    sources: Vec<Var>,
}

impl<'a> Check<'a> {
    pub fn union(&self, union: &Union, inputs: Vec<Rows<'a>>) -> Result<Rows<'a>> {
        let branches = self.branches(union, inputs)?;
        let Some(first) = branches.first() else { return Err(self.refuse("it has no branch")) };
        let streams = match branches.len() {
            _ if union.concatenates => Streams::One,
            1 => first.rows.streams,
            _ => Streams::Multiple,
        };
        let mut rows = Rows::new(first.rows.reach, streams);
        let vars: Vec<Var> = union.columns.iter().map(|column| rows.add_column(*column)).collect();
        share_values(&branches, &vars, &mut rows);
        for hash in first.rows.worker.exact(&first.rows.facts) {
            if let Some(positions) = shared_hash(hash, first, &branches) {
                let keys = positions.into_iter().map(|position| vars[position]).collect();
                rows.worker.hash(&mut rows.facts, &hash.function, keys);
            }
        }
        self.check_states(union, &branches)?;
        for branch in &branches {
            let carried = branch.rows.unfinished.iter().map(|step| branch.carry(step, &vars));
            rows.unfinished.extend(carried);
        }
        Ok(rows)
    }

    fn branches(&self, union: &Union, inputs: Vec<Rows<'a>>) -> Result<Vec<Branch<'a>>> {
        let is_replicated = |rows: &Rows| rows.reach == Reach::Replicated;
        if let Some(position) = inputs.iter().position(is_replicated)
            && !inputs.iter().all(is_replicated)
        {
            return Err(self.refuse(format!(
                "only some of its branches are replicated, so their rows would count once per \
                 worker\n  need: any\n  have: {}",
                self.have_of(position, &inputs[position])
            )));
        }
        let branch = |(rows, columns): (Rows<'a>, &Vec<_>)| {
            self.admit(&rows, |owed| matches!(owed, Owed::Merge { .. } | Owed::Limit { .. }))?;
            if columns.len() != union.columns.len() {
                return Err(
                    self.refuse(format!("each branch needs {} columns", union.columns.len()))
                );
            }
            let sources = columns.iter().zip(&union.columns).map(|(&source, &column)| {
                self.expect_type(source, self.data_type(column)?)?;
                self.carried(&rows, source)
            });
            Ok(Branch { sources: sources.collect::<Result<_>>()?, rows })
        };
        inputs.into_iter().zip(&union.sources).map(branch).collect()
    }

    /// A column of states must hold the same kind of state in every branch.
    fn check_states(&self, union: &Union, branches: &[Branch]) -> Result<()> {
        for (position, &column) in union.columns.iter().enumerate() {
            if *self.data_type(column)? != DataType::State {
                continue;
            }
            let mut calls =
                branches.iter().map(|branch| branch.rows.state(branch.sources[position]));
            let first = calls.next().flatten();
            if !calls.all(|call| call.zip(first).is_some_and(|(a, b)| self.states_merge(a, b))) {
                let name = self.name(column);
                return Err(self.refuse(format!("its branches put different states in `{name}`")));
            }
        }
        Ok(())
    }
}

impl<'a> Branch<'a> {
    /// The union's columns that hold a variable of this branch.
    fn positions(&self, var: Var) -> impl Iterator<Item = usize> {
        (0..self.sources.len())
            .filter(move |position| self.rows.facts.same(self.sources[*position], var))
    }

    /// A partial step of this branch, in terms of the union's variables.
    fn carry(&self, step: &Unfinished<'a>, vars: &[Var]) -> Unfinished<'a> {
        let holders = |var| self.positions(var).map(|position| vars[position]);
        let owed = match &step.owed {
            Owed::Merge { states, has_defaults } => {
                let states =
                    states.iter().flat_map(|&(var, call)| holders(var).map(move |var| (var, call)));
                Owed::Merge { states: states.collect(), has_defaults: *has_defaults }
            }
            Owed::Limit { order, count } => {
                let order = order.iter().map(|keys| -> Vec<_> {
                    keys.iter()
                        .flat_map(|key| holders(key.var).map(|var| OrderKey { var, ..*key }))
                        .collect()
                });
                Owed::Limit {
                    order: order.take_while(|keys| !keys.is_empty()).collect(),
                    count: *count,
                }
            }
            other => other.clone(),
        };
        Unfinished { node: step.node, owed }
    }
}

/// Records the constants, equalities and absent NULLs that hold in every branch.
fn share_values(branches: &[Branch], vars: &[Var], rows: &mut Rows) {
    let mut by_sources = FxHashMap::default();
    for (position, &var) in vars.iter().enumerate() {
        let sources =
            || branches.iter().map(|branch| (&branch.rows.facts, branch.sources[position]));
        let classes: Vec<Var> = sources().map(|(facts, source)| facts.class(source)).collect();
        rows.facts.equate(var, *by_sources.entry(classes).or_insert(var));
        if sources().all(|(facts, source)| facts.is_not_null(source)) {
            rows.facts.reject_null(var);
        }
        let mut values = sources().map(|(facts, source)| facts.value_of(source));
        if let Some(Some(literal)) = values.next()
            && values.all(|value| value == Some(literal))
        {
            let constant = rows.facts.literal(literal);
            rows.facts.equate(var, constant);
        }
    }
}

/// The columns of the union on which every branch has the first branch's `hash`.
fn shared_hash(hash: &Hash, first: &Branch, branches: &[Branch]) -> Option<Vec<usize>> {
    let mut candidates: Vec<Vec<usize>> =
        hash.keys.iter().map(|key| first.positions(*key).collect()).collect();
    for branch in branches {
        let narrow = |own: &Hash| {
            let narrowed = candidates.iter().zip(&own.keys).map(|(positions, key)| {
                let shared: Vec<_> =
                    branch.positions(*key).filter(|at| positions.contains(at)).collect();
                (!shared.is_empty()).then_some(shared)
            });
            narrowed.collect::<Option<Vec<_>>>()
        };
        let hashes = branch.rows.worker.exact(&branch.rows.facts);
        let mut alike =
            hashes.filter(|own| own.function == hash.function && own.keys.len() == hash.keys.len());
        candidates = alike.find_map(narrow)?;
    }
    candidates.into_iter().map(|positions| positions.first().copied()).collect()
}
