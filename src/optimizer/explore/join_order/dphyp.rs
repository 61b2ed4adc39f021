//! Lists each pair of connected sets of a hypergraph that an edge joins, once.
//!
//! This is DPhyp (Moerkotte and Neumann, "Dynamic Programming Strikes Back", 2008).

use rustc_hash::FxHashSet;

/// A set of nodes, one bit each.
pub(super) type Set = u64;

/// Sets are visited that turn out not to be connected. This many may be, per pair of the budget.
const STEPS_PER_PAIR: usize = 16;

pub(super) struct Hypergraph {
    /// By node, those that a simple edge leads to.
    adjacent: Vec<Set>,
    /// The other edges, each in both directions.
    edges: Vec<(Set, Set)>,
    /// By node, what it must be attached to before any other edge of it counts. Mostly nothing.
    anchors: Vec<Set>,
}

struct Enumeration<'g> {
    graph: &'g Hypergraph,
    connected: FxHashSet<Set>,
    pairs: Vec<(Set, Set)>,
    budget: usize,
    steps_left: usize,
}

impl Hypergraph {
    pub fn new(nodes: usize) -> Self {
        Self { adjacent: vec![0; nodes], edges: Vec::new(), anchors: vec![0; nodes] }
    }

    pub fn connect(&mut self, one: Set, other: Set) {
        if one.is_power_of_two() && other.is_power_of_two() {
            self.adjacent[one.trailing_zeros() as usize] |= other;
            self.adjacent[other.trailing_zeros() as usize] |= one;
        } else {
            self.edges.extend([(one, other), (other, one)]);
        }
    }

    pub fn attach(&mut self, node: usize, anchor: Set) {
        self.anchors[node] = anchor;
        self.connect(anchor, 1 << node);
    }

    /// Chains the components that simple edges form, so that they can meet in cross products.
    pub fn connect_components(&mut self) {
        let free = self.anchors.iter().enumerate().filter(|(_, anchor)| **anchor == 0);
        let mut rest: Set = free.map(|(node, _)| 1 << node).sum();
        let mut previous = None;
        while rest != 0 {
            let mut component = lowest(rest);
            while let added @ 1.. = self.adjacent_to(component) & rest & !component {
                component |= added;
            }
            rest &= !component;
            if let Some(previous) = previous.replace(component) {
                self.connect(previous, component);
            }
        }
    }

    /// The pairs, each after those that make its sets. `None` if there are more than `budget`, or if
    /// none makes the whole.
    pub fn pairs(&self, budget: usize) -> Option<Vec<(Set, Set)>> {
        let all = Set::MAX >> (Set::BITS as usize - self.adjacent.len());
        let mut run = Enumeration {
            graph: self,
            connected: nodes(all).collect(),
            pairs: Vec::new(),
            budget,
            steps_left: budget * STEPS_PER_PAIR,
        };
        for node in (0..self.adjacent.len()).rev().map(|node| 1 << node) {
            run.find_complements(node)?;
            run.grow(node, up_to(node), None)?;
        }
        run.connected.contains(&all).then_some(run.pairs)
    }

    fn adjacent_to(&self, set: Set) -> Set {
        nodes(set).fold(0, |all, node| all | self.adjacent[node.trailing_zeros() as usize])
    }

    /// One node of each set that an edge leads to from `set`, and that has nothing of `excluded`.
    fn neighbours(&self, set: Set, excluded: Set) -> Set {
        let excluded = excluded | set;
        let simple = self.adjacent_to(set) & !excluded;
        let leads_out =
            |(from, to): &&(Set, Set)| from & !set == 0 && to & (excluded | simple) == 0;
        self.edges.iter().filter(leads_out).fold(simple, |all, (_, to)| all | lowest(*to))
    }

    fn joins(&self, one: Set, other: Set) -> bool {
        let anchor = |set: Set| {
            if set.is_power_of_two() { self.anchors[set.trailing_zeros() as usize] } else { 0 }
        };
        match (anchor(one), anchor(other)) {
            (0, 0) => {
                self.adjacent_to(one) & other != 0
                    || self.edges.iter().any(|(from, to)| from & !one == 0 && to & !other == 0)
            }
            (anchor, 0) => anchor & !other == 0,
            (0, anchor) => anchor & !one == 0,
            _ => false,
        }
    }
}

impl Enumeration<'_> {
    /// Visits the connected supersets of `set`: as complements of `partner`, or else as first sets.
    fn grow(&mut self, set: Set, excluded: Set, partner: Option<Set>) -> Option<()> {
        let neighbours = self.graph.neighbours(set, excluded);
        for grown in subsets(neighbours).map(|added| set | added) {
            self.steps_left = self.steps_left.checked_sub(1)?;
            match partner {
                _ if !self.connected.contains(&grown) => {}
                Some(partner) => self.emit(partner, grown)?,
                None => self.find_complements(grown)?,
            }
        }
        subsets(neighbours)
            .try_for_each(|added| self.grow(set | added, excluded | neighbours, partner))
    }

    fn find_complements(&mut self, set: Set) -> Option<()> {
        let excluded = set | up_to(lowest(set));
        let neighbours = self.graph.neighbours(set, excluded);
        let mut rest = neighbours;
        while rest != 0 {
            let node = 1 << rest.ilog2();
            self.emit(set, node)?;
            self.grow(node, excluded | rest, Some(set))?;
            rest &= !node;
        }
        Some(())
    }

    fn emit(&mut self, one: Set, other: Set) -> Option<()> {
        if self.graph.joins(one, other) {
            self.pairs.push((one, other));
            self.connected.insert(one | other);
        }
        (self.pairs.len() <= self.budget).then_some(())
    }
}

fn lowest(set: Set) -> Set {
    set & set.wrapping_neg()
}

fn up_to(node: Set) -> Set {
    node | (node - 1)
}

fn nodes(mut set: Set) -> impl Iterator<Item = Set> {
    std::iter::from_fn(move || {
        let node = (set != 0).then(|| lowest(set))?;
        set &= !node;
        Some(node)
    })
}

/// The subsets that are not empty, each after its own.
fn subsets(set: Set) -> impl Iterator<Item = Set> {
    let next = move |subset: &Set| Some(subset.wrapping_sub(set) & set).filter(|next| *next != 0);
    std::iter::successors(next(&0), next)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(nodes: usize, is_edge: impl Fn(usize, usize) -> bool) -> Option<usize> {
        let mut graph = Hypergraph::new(nodes);
        for (one, other) in (0..nodes).flat_map(|one| (0..one).map(move |other| (other, one))) {
            if is_edge(one, other) {
                graph.connect(1 << one, 1 << other);
            }
        }
        graph.connect_components();
        graph.pairs(10_000).map(|pairs| pairs.len())
    }

    #[test]
    fn the_pairs_number_what_the_closed_forms_say() {
        assert_eq!(count(10, |one, other| one + 1 == other), Some((1000 - 10) / 6));
        assert_eq!(count(10, |one, _| one == 0), Some(9 << 8));
        assert_eq!(count(8, |_, _| true), Some(6562 / 2 - 256));
    }

    #[test]
    fn too_many_pairs_end_the_enumeration() {
        assert_eq!(count(64, |_, _| true), None);
    }

    #[test]
    fn a_cross_product_joins_only_whole_components() {
        assert_eq!(count(4, |one, other| one / 2 == other / 2), Some(3));
    }

    #[test]
    fn an_attached_node_joins_nothing_before_its_anchor() {
        let mut graph = Hypergraph::new(3);
        graph.connect(0b001, 0b010);
        graph.connect(0b010, 0b100);
        graph.attach(2, 0b001);
        let mut pairs = graph.pairs(100).unwrap();
        pairs.sort_unstable();
        assert_eq!(pairs, [(0b001, 0b010), (0b001, 0b100), (0b011, 0b100), (0b101, 0b010)]);
    }
}
