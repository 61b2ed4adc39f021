//! Logical rules as egg's rewrites, and the rounds that apply them to a fixpoint.
//!
//! egg's `Runner` stops by the clock, and matches every class anew in each round. Here budgets are
//! counts, and a match needs a node that is new since the round before.

use std::sync::{Arc, LazyLock};

use egg::{Applier, Id, PatternAst, Rewrite, SearchMatches, Searcher, Subst, Symbol, Var};

use super::egraph::{self, EGraph, Properties, group_of};
use crate::optimizer::groups::{GroupId, Node, Space};
use crate::optimizer::matcher::{Bindings, Members, for_each_binding, run_clauses};
use crate::plan::ColumnSet;
use crate::rule::{OpKind, Pass, Rule, RuleId, RuleIndex, Term};

/// A rule that moves an operator down takes one round per step.
const MAX_ROUNDS: u16 = 48;
/// Each rule may add this many members, beside two for each that the search started with.
const SPARE_MEMBERS: usize = 2_000;
/// Once join orders have been cut short, each new group uses up this many more of them, since a
/// group takes far longer than a member.
const PRICE_OF_GROUP_IN_LARGE_QUERY: usize = 8;

/// How many more members each rule may add.
#[derive(Default)]
pub(super) struct Allowances {
    by_rule: Vec<usize>,
    price_of_group: usize,
}

/// Applies the logical rules of a pass until none changes the e-graph, or its budget is exceeded.
pub(super) fn saturate(
    egraph: &mut EGraph,
    rules: &RuleIndex,
    pass: Pass,
    budgets_met: &mut Vec<String>,
) {
    egraph.analysis.allowances = Allowances {
        by_rule: vec![SPARE_MEMBERS + 2 * egraph.nodes().len(); rules.count()],
        price_of_group: if budgets_met.is_empty() { 0 } else { PRICE_OF_GROUP_IN_LARGE_QUERY },
    };
    let mut rewrites = Vec::from_iter((0..rules.count()).map(|_| None));
    egraph.classes_mut().for_each(|class| class.data.lengths = [0, class.nodes.len()]);
    for round in 1..=MAX_ROUNDS {
        let before = egraph.analysis.allowances.by_rule.clone();
        for group in (0..egraph.analysis.space.groups.len() as u32).map(GroupId) {
            let Properties { space, .. } = &egraph.analysis;
            let is_open =
                egraph.analysis.is_open(group) && egraph::survivor(egraph, group) == group;
            if !is_open || space.hooks.must_stop() {
                continue;
            }
            let class = egraph.analysis.class(group);
            for id in rules.logical(pass, space[group].kinds) {
                let rewrite = rewrites[id.index()].get_or_insert_with(|| compile(rules, id));
                if let Some(matches) = rewrite.searcher.search_eclass(egraph, class) {
                    rewrite.apply(egraph, &[matches]);
                }
            }
        }
        // A rebuild merges classes by congruence, and reorders nodes, so all count as new.
        let is_rebuilt = egraph.analysis.needs_rebuild;
        if is_rebuilt {
            egraph.rebuild();
            egraph.analysis.needs_rebuild = false;
        }
        let left = &mut egraph.analysis.allowances.by_rule;
        if *left == before {
            break;
        }
        if round == MAX_ROUNDS {
            let active = left.iter_mut().zip(before).filter(|(now, then)| **now != *then);
            active.for_each(|(now, _)| *now = 0);
        }
        for class in egraph.classes_mut() {
            let old = if is_rebuilt { 0 } else { class.data.lengths[1] };
            class.data.lengths = [old, class.nodes.len()];
        }
    }
    let left = (0..).map(RuleId).zip(&egraph.analysis.allowances.by_rule);
    let mut stopped: Vec<_> = left.filter(|(_, left)| **left == 0).map(|(rule, _)| rule).collect();
    // An added rule that never stops keeps the built-in ones busy too.
    if stopped.iter().any(|rule| !rules.is_built_in(*rule)) {
        stopped.retain(|rule| !rules.is_built_in(*rule));
    }
    budgets_met.extend(stopped.into_iter().map(|rule| rules[rule].was_stopped()));
}

fn compile<'a>(rules: &RuleIndex, id: RuleId) -> Rewrite<Node<Id>, Properties<'a>> {
    // A symbol is never freed, so a user's name for a rule must not become one.
    static NAME: LazyLock<Symbol> = LazyLock::new(|| "rule".into());
    let half = || Logical { rule: rules.shared(id), id };
    Rewrite::new(*NAME, half(), half()).expect("the checker has bound every variable")
}

/// Both halves of a rewrite. The searcher matches the pattern. The applier runs the clauses, which
/// intern values, and adds the result. A substitution holds the handles of both plans and arguments.
struct Logical {
    rule: Arc<Rule>,
    id: RuleId,
}

impl<'a> Searcher<Node<Id>, Properties<'a>> for Logical {
    fn search_eclass_with_limit(
        &self,
        mut egraph: &EGraph<'a>,
        eclass: Id,
        limit: usize,
    ) -> Option<SearchMatches<'_, Node<Id>>> {
        let (rule, class, mut substs) = (&*self.rule, &egraph[eclass], Vec::new());
        if egraph.analysis.allowances.by_rule[self.id.index()] == 0 {
            return None;
        }
        let (old, kind) = (class.data.lengths[0], rule.root.as_ref()?.kind);
        let analysis = &egraph.analysis;
        let is_traced = analysis.space.hooks.trace.is_some();
        let mut bindings = Bindings::of(class.data.group);
        let nodes = class.iter().enumerate().skip(if rule.nested.is_empty() { old } else { 0 });
        for (position, node) in nodes.filter(|(_, node)| node.op.kind == kind) {
            let top = (node.map(|input| group_of(egraph, input)), position >= old);
            for_each_binding(&mut egraph, rule, top, &mut bindings, &mut |_, bound| {
                let is_open = |slot| analysis.is_open(bound.plan(slot));
                if substs.len() < limit
                    && (is_traced || bound.may_pass(rule))
                    && (analysis.is_promising.is_empty() || rule.input_slots().all(is_open))
                {
                    let mut subst = Subst::with_capacity(8);
                    for slot in rule.pattern_slots() {
                        subst.insert(Var::from_u32(slot.into()), bound.plan(slot).index().into());
                    }
                    substs.push(subst);
                }
            });
        }
        (!substs.is_empty()).then_some(SearchMatches { eclass, substs, ast: None })
    }

    fn vars(&self) -> Vec<Var> {
        self.rule.pattern_slots().map(|slot| Var::from_u32(slot.into())).collect()
    }
}

impl<'a> Applier<Node<Id>, Properties<'a>> for Logical {
    fn apply_one(
        &self,
        egraph: &mut EGraph<'a>,
        eclass: Id,
        subst: &Subst,
        _: Option<&PatternAst<Node<Id>>>,
        _: Symbol,
    ) -> Vec<Id> {
        let group = group_of(egraph, eclass);
        let (mut bindings, mut has_changed) = (Bindings::of(group), false);
        for slot in self.rule.pattern_slots() {
            bindings.0[usize::from(slot)] = usize::from(subst[Var::from_u32(slot.into())]) as u32;
        }
        egraph.analysis.rule = Some(self.id);
        run_clauses(&mut Adding(egraph), (&self.rule, 0), &mut bindings, &mut |adding, bound| {
            let groups = adding.as_mut().groups.len();
            if adding.0.analysis.allowances.by_rule[self.id.index()] > 0
                && adding.add_result(&self.rule.result, bound, group) == Some(true)
            {
                let made = adding.as_mut().groups.len() - groups;
                let Allowances { by_rule, price_of_group } = &mut adding.0.analysis.allowances;
                let left = &mut by_rule[self.id.index()];
                *left = left.saturating_sub(1 + made * *price_of_group);
                has_changed = true;
            }
        });
        Vec::from_iter(has_changed.then_some(eclass))
    }
}

impl Members for &EGraph<'_> {
    #[inline]
    fn count(&self, group: GroupId, kind: OpKind) -> usize {
        if self.analysis.space[group].has(kind) {
            self[self.analysis.class(group)].len()
        } else {
            0
        }
    }

    #[inline]
    fn old(&self, group: GroupId) -> usize {
        self[self.analysis.class(group)].data.lengths[0]
    }

    #[inline]
    fn member(&self, group: GroupId, position: usize) -> Node {
        self[self.analysis.class(group)].nodes[position].map(|input| group_of(self, input))
    }
}

/// An e-graph to which a rule adds its result.
struct Adding<'e, 'a>(&'e mut EGraph<'a>);

impl<'a> AsMut<Space<'a>> for Adding<'_, 'a> {
    fn as_mut(&mut self) -> &mut Space<'a> {
        &mut self.0.analysis.space
    }
}

impl Adding<'_, '_> {
    /// Returns true if the e-graph changed.
    fn add_result(&mut self, result: &Term, bound: &Bindings, group: GroupId) -> Option<bool> {
        if let Term::Plan(slot) = result {
            let [one, other] = [group, bound.plan(*slot)].map(|it| self.0.analysis.class(it));
            return Some(self.0.union(one, other));
        }
        let wanted = self.as_mut()[group].required.clone();
        let node = self.instantiate(result, bound, &wanted)?;
        Some(egraph::add_to(self.0, group, node))
    }

    fn instantiate(&mut self, term: &Term, bound: &Bindings, wanted: &ColumnSet) -> Option<Node> {
        let Term::Operator { kind, arguments, inputs } = term else { return None };
        let mut node = Node::new(self.as_mut().evaluate_op(*kind, arguments, bound)?, &[]);
        for (position, input) in inputs.iter().enumerate() {
            node.inputs[position] = match input {
                Term::Plan(slot) => bound.plan(*slot),
                _ => {
                    let below = self.as_mut().wanted_below(node.op, wanted);
                    let mut made = self.instantiate(input, bound, &below)?;
                    if made.op.is_identity() {
                        made.op =
                            self.as_mut().reading(made.inputs[0], (node.op, position), wanted);
                    }
                    match self.as_mut().terms.computes_nothing(made.op) {
                        true => made.inputs[0],
                        false => egraph::add(self.0, made, &below),
                    }
                }
            };
        }
        Some(node)
    }
}
