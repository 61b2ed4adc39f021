//! The shape of a random query. Each step draws its details from a seed of its own, so any step
//! can be left out or repeated and the rest is still a query.

use fastrand::Rng;

use super::{Dice, tables};

#[derive(Clone)]
pub(super) struct Recipe {
    pub kind: Kind,
    pub seed: u64,
    pub inputs: Vec<Recipe>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Scan(usize),
    Values,
    Filter,
    Project,
    Aggregate,
    GroupingSets,
    Limit,
    Window,
    Unnest,
    Join,
    Subquery,
    Union,
    Extension,
    BinaryExtension,
    Output,
}

/// Each operator, with its count of inputs and its weight in a draw.
const OPERATORS: [(Kind, usize, usize); 12] = [
    (Kind::Filter, 1, 6),
    (Kind::Project, 1, 6),
    (Kind::Aggregate, 1, 16),
    (Kind::GroupingSets, 1, 3),
    (Kind::Limit, 1, 6),
    (Kind::Window, 1, 6),
    (Kind::Unnest, 1, 1),
    (Kind::Extension, 1, 1),
    (Kind::Join, 2, 24),
    (Kind::Subquery, 2, 2),
    (Kind::Union, 2, 6),
    (Kind::BinaryExtension, 2, 1),
];

impl Recipe {
    pub fn query(operators: usize, random: &mut Rng) -> Self {
        Self::step(Kind::Output, vec![Self::random(operators, random)], random)
    }

    fn step(kind: Kind, inputs: Vec<Self>, random: &mut Rng) -> Self {
        Self { kind, seed: random.u64(..), inputs }
    }

    fn random(operators: usize, random: &mut Rng) -> Self {
        let Some(below) = operators.checked_sub(1) else {
            let table = random.usize(..tables::NAMES.len());
            let kind = if random.chance(0.05) { Kind::Values } else { Kind::Scan(table) };
            return Self::step(kind, Vec::new(), random);
        };
        let lots =
            OPERATORS.iter().flat_map(|&(kind, inputs, weight)| vec![(kind, inputs); weight]);
        let (kind, inputs) = random.one_of(&Vec::from_iter(lots));
        let inputs = if inputs == 1 {
            vec![Self::random(below, random)]
        } else if below >= 2 && random.chance(0.2) {
            Self::twins(below / 2, random)
        } else {
            let left = random.usize(..=below);
            vec![Self::random(left, random), Self::random(below - left, random)]
        };
        Self::step(kind, inputs, random)
    }

    /// Two subplans that are alike, or differ in one filter, so that they may be computed once.
    fn twins(operators: usize, random: &mut Rng) -> Vec<Self> {
        let first = match random.bool() {
            true => Self::step(Kind::Aggregate, vec![Self::random(operators - 1, random)], random),
            false => Self::random(operators, random),
        };
        let mut second = first.clone();
        if random.bool() {
            let mut leaf = &mut second;
            while !leaf.inputs.is_empty() {
                leaf = &mut leaf.inputs[0];
            }
            leaf.seed = random.u64(..);
        }
        vec![first, second]
    }

    /// Each recipe in which one step has given way to one of its inputs.
    pub fn smaller(&self) -> Vec<Self> {
        let mut smaller = Vec::new();
        for (position, input) in self.inputs.iter().enumerate() {
            for replacement in input.inputs.iter().cloned().chain(input.smaller()) {
                let mut recipe = self.clone();
                recipe.inputs[position] = replacement;
                smaller.push(recipe);
            }
        }
        smaller
    }
}
