//! Turns the winning candidate into a finished plan, cut into stages at its remote exchanges.
//!
//! Each node is placed once more on the way, since the search forgets the haves that it has no use
//! for, and may have used other costs than the true ones.

mod prune;
mod sources;
mod stages;
mod widths;

use std::collections::BTreeSet;

use self::sources::Source;
pub(crate) use self::stages::gangs;
use self::widths::Step;
use crate::catalog::Layout;
use crate::host::Capability;
use crate::optimizer::groups::{GroupId, Hash};
use crate::optimizer::hints::Choice;
use crate::optimizer::physical::{Candidate, Inputs, Placer, Savings, Workers, settle_costs};
use crate::plan::*;
use crate::property::WorkerHave;
use crate::rule::{OpKind, RuleId, RuleIndex};
use crate::stack::descend;

struct Fragmenter<'p, 'a> {
    placer: &'p mut Placer<'a>,
    /// A fragment gets its number before those below it, and is filled in after them.
    fragments: Vec<Option<Fragment>>,
    nodes: usize,
    /// For each shared subplan that is read, the columns that are.
    shared_columns: Vec<Option<ColumnSet>>,
    /// The fragment of each shared subplan, and then of each source of a filter.
    stored: Vec<usize>,
    /// The sources that joins above offer to the filters in the node that is being cut.
    offered: Vec<Source<'a>>,
    /// The sources that lie at the top of that node.
    to_store: Vec<Source<'a>>,
    has_filters: bool,
    rewrites: BTreeSet<RuleId>,
    savings: Savings<'a>,
    /// The fragment that is being filled.
    current: usize,
    /// Each operator as it was placed again, after its inputs.
    steps: Vec<Step<'a>>,
}

/// The finished plan, in which each stage has its width and its workers.
pub(crate) fn finish<'a>(
    placer: &mut Placer<'a>,
    root: &'a Candidate<'a>,
    rules: &RuleIndex,
    choices: &[Choice],
    search: SearchReport,
) -> DistributedPlan {
    let (mut plan, steps) = cut(placer, root, rules, search);
    if let Some(fitted) = widths::fit(placer, &plan, &steps, choices) {
        (plan, _) = cut(placer, fitted, rules, plan.search);
        if plan.is_narrow() {
            stages::spread_over_cluster(&mut plan);
        }
    }
    plan.stated_version = plan.version();
    plan
}

fn cut<'a>(
    placer: &mut Placer<'a>,
    root: &'a Candidate<'a>,
    rules: &RuleIndex,
    mut search: SearchReport,
) -> (DistributedPlan, Vec<Step<'a>>) {
    let (shared, wanted) = (placer.shared.clone(), placer.space[root.group].columns.clone());
    let shared_columns = vec![None; shared.len()];
    let has_filters = placer.space.groups.iter().any(|group| group.has(OpKind::RuntimeFilter));
    let mut fragmenter = Fragmenter {
        placer,
        fragments: Vec::new(),
        nodes: 0,
        shared_columns,
        stored: vec![0; shared.len()],
        offered: Vec::new(),
        to_store: Vec::new(),
        has_filters,
        rewrites: BTreeSet::new(),
        savings: Savings::default(),
        current: 0,
        steps: Vec::new(),
    };
    fragmenter.fragment(root, &wanted, None);
    // A shared subplan reads only earlier ones, so in this order all its readers come before it.
    for (position, stored) in shared.into_iter().enumerate().rev() {
        if let Some(wanted) = fragmenter.shared_columns[position].take() {
            let mut readers = std::mem::take(&mut fragmenter.steps);
            fragmenter.stored[position] = fragmenter.fragment(stored, &wanted, None).0;
            fragmenter.steps.last_mut().into_iter().for_each(|top| top.stores = Some(position));
            fragmenter.steps.append(&mut readers);
        }
    }
    let Fragmenter { placer, fragments, stored, rewrites, savings, mut steps, .. } = fragmenter;
    let mut fragments: Vec<Fragment> = fragments.into_iter().flatten().collect();
    let (cluster, mut columns) = (placer.cluster, placer.space.columns.clone().into_owned());
    if !stored.is_empty() {
        let (mut next_id, mut builds_filter) = (fragmenter.nodes.., false);
        numbering::for_each_node(&mut fragments, |node| match &mut node.operator {
            Operator::SharedScan(scan) => {
                scan.source = stored[scan.source];
                if node.id == numbering::NO_ID {
                    node.id = next_id.next().unwrap_or(node.id);
                }
            }
            other => builds_filter |= matches!(other, Operator::BuildFilter(_)),
        });
        if builds_filter {
            columns.put_computed(placer.space.terms.filter_column, "filter", DataType::Filter);
        }
        if let Some(numbers) = numbering::order_fragments(&mut fragments) {
            steps.iter_mut().for_each(|step| step.fragment = numbers[&step.fragment]);
        }
    }
    search.rewrites = rewrites.into_iter().map(|rule| rules[rule].name.to_string()).collect();
    let waived = placer.waived.to_vec();
    let (cost, stated_version) = (Cost::default(), DistributedPlan::LATEST_VERSION);
    let mut plan =
        DistributedPlan { cluster, columns, fragments, cost, search, waived, stated_version };
    settle_costs(&mut plan, &savings.by_node(), placer.stage_wait());
    (plan, steps)
}

impl<'a> Fragmenter<'_, 'a> {
    /// Gives the new fragment's id, and its plan as placed again.
    fn fragment(
        &mut self,
        top: &'a Candidate<'a>,
        wanted: &ColumnSet,
        output: Option<ExchangeKind>,
    ) -> (usize, &'a Candidate<'a>) {
        let id = self.next_fragment();
        (id, self.fill(id, top, wanted, output))
    }

    fn next_fragment(&mut self) -> usize {
        self.fragments.push(None);
        self.fragments.len() - 1
    }

    fn fill(
        &mut self,
        id: usize,
        top: &'a Candidate<'a>,
        wanted: &ColumnSet,
        output: Option<ExchangeKind>,
    ) -> &'a Candidate<'a> {
        let reader = std::mem::replace(&mut self.current, id);
        let (root, placed) = self.node(top, wanted);
        self.current = reader;
        let partitioning = match placed.tasks {
            1 => WorkerHave::Single,
            _ => self.placer.export_have(placed, &root.columns).workers,
        };
        let (tasks, first_worker, progress) = (placed.tasks, 0, Progress::Pending);
        self.fragments[id] =
            Some(Fragment { id, tasks, first_worker, partitioning, output, root, progress });
        placed
    }

    fn node(
        &mut self,
        chosen: &'a Candidate<'a>,
        wanted: &ColumnSet,
    ) -> (PlanNode, &'a Candidate<'a>) {
        if let Some(source) = self.to_store.pop_if(|source| std::ptr::eq(source.plan, chosen)) {
            let placed = self.fill(source.fragment, chosen, wanted, None);
            return (self.shared_scan(source, placed, wanted), placed);
        }
        let space = &self.placer.space;
        let source = self.offer_of(sources::source_of(space, chosen));
        if chosen.op.kind == OpKind::RuntimeFilter && source.is_none() {
            // A host's rule has taken the source away. The plan is right without the filter.
            return self.node(chosen.inputs[0].unwrap_or(chosen), wanted);
        }
        let built = self.offer_of(space.built_filter(chosen.group).map(|(.., source)| source));
        if let (Some(source), Some(input)) = (built, chosen.inputs[0])
            && source.plan.have.workers == Workers::Replicated
        {
            // Each worker builds the whole filter from its own copy.
            self.nodes += 1;
            return self.node(input, wanted);
        }
        if let Some(input) = chosen.inputs[0].filter(|_| chosen.op.is_identity()) {
            let (node, below) = self.node(input, wanted);
            return (node, self.placed_again(chosen, [Some(below), None], None));
        }
        let id = self.nodes;
        self.nodes += 1;
        let space = &self.placer.space;
        self.rewrites
            .extend(chosen.origin.rewrite.into_iter().chain(space[chosen.group].origin.rule));
        let mut operator = space.terms.operator(chosen.op).into_owned();
        let label = space[chosen.group].label.filter(|_| !chosen.op.kind.is_enforcer());
        prune::operator(&mut operator, wanted);
        if let Operator::Scan(scan) = &mut operator
            && scan.table.layout == Layout::Spread
        {
            // Its tasks share out all of it, even if there is only one.
            scan.mode = ScanMode::Stored;
        }
        if let Operator::Union(union) = &mut operator {
            union.concatenates = self.placer.lacks.contains(Capability::LocalExchanges);
        }
        if let Operator::Exchange(Exchange { kind: ExchangeKind::Range(ranges), .. }) =
            &mut operator
            && !chosen.have.workers.hash().is_some_and(Hash::can_be_followed)
        {
            ranges.bounds = space.bounds(chosen.group, &ranges.keys, chosen.tasks).into();
        }
        if let Operator::SharedScan(scan) = &operator {
            let read = self.shared_columns[scan.source].get_or_insert_default();
            read.extend(scan.columns.iter().map(|(_, stored)| *stored));
        }
        let (mut inputs, mut placed_inputs, mut given) = (Vec::new(), [None; 2], Vec::new());
        match (&mut operator, source.or(built)) {
            (Operator::RuntimeFilter(filter), Some(source)) => {
                filter.may_stop = !source.is_across_groups;
            }
            (Operator::BuildFilter(filter), Some(source)) => {
                let keys = filter.keys.iter().copied().collect();
                inputs.push(self.shared_scan(source, source.plan, &keys));
            }
            _ => {}
        }
        let (above, own) = (self.offered.clone(), self.sources_of(chosen));
        let is_grouping = matches!(operator, Operator::Aggregate(_) | Operator::Window(_));
        for (side, input) in chosen.inputs().enumerate() {
            self.offered.iter_mut().for_each(|source| source.is_across_groups |= is_grouping);
            self.offered.extend(&own[1 - side]);
            self.to_store.extend(own[side].iter().rev());
            let below = prune::wanted_of(&self.placer.space, chosen, &operator, side, wanted);
            placed_inputs[side] = Some(descend(|| match &mut operator {
                Operator::Exchange(Exchange { scope: Scope::Remote, kind, source }) => {
                    let (fragment, placed) = self.fragment(input, &below, Some(kind.clone()));
                    *source = Some(fragment);
                    placed
                }
                _ => {
                    let (node, placed) = self.node(input, &below);
                    inputs.push(node);
                    placed
                }
            }));
            self.offered.clone_from(&above);
            if chosen.op.kind.is_enforcer() {
                given.extend(below.iter());
            }
        }
        let source = built.filter(|_| chosen.op.kind == OpKind::BuildFilter);
        let placed = self.placed_again(chosen, placed_inputs, source);
        if let Operator::Join(join) = &mut operator {
            join.filters_probe = self.placer.weights.filters_probe(&self.placer.work(placed));
        }
        if self.placer.space.has_early_stop {
            self.savings.note(self.placer, id, placed);
        }
        let enforcement = placed.inputs[0].filter(|_| chosen.op.kind.is_enforcer()).map(|input| {
            let need = self.placer.export_need(chosen.origin.need);
            Box::new(Enforcement { need, have: self.placer.export_have(input, &given) })
        });
        let columns: Vec<ColumnId> = wanted.iter().collect();
        let (rows, bytes) = self.placer.volume(placed, &columns);
        let (cost, rule) = (self.placer.own_cost(placed), Some(chosen.origin.rule.into()));
        let measured = None;
        let mut node = PlanNode {
            id,
            operator,
            inputs,
            columns,
            rows,
            bytes,
            cost,
            rule,
            label,
            enforcement,
            measured,
        };
        flatten_union(&mut node);
        flatten_extension(&mut node);
        (node, placed)
    }

    /// The nearest join's offer of this group.
    fn offer_of(&self, group: Option<GroupId>) -> Option<Source<'a>> {
        self.offered.iter().rfind(|source| Some(source.plan.group) == group).copied()
    }

    /// What each input of a join must store for the filters in the other, topmost first.
    fn sources_of(&mut self, join: &'a Candidate<'a>) -> [Vec<Source<'a>>; 2] {
        let (true, OpKind::Join, [Some(left), Some(right)]) =
            (self.has_filters, join.op.kind, join.inputs)
        else {
            return Default::default();
        };
        [[left, right], [right, left]].map(|[input, other]| {
            let found = sources::find(&self.placer.space, input, other).into_iter();
            let source = |plan| {
                let (position, fragment) = (self.stored.len(), self.next_fragment());
                self.stored.push(fragment);
                Source { plan, position, fragment, is_across_groups: false }
            };
            found.map(source).collect()
        })
    }

    /// A reading of a filter's source. It stands for no candidate, so it is numbered last.
    fn shared_scan(&self, source: Source, placed: &Candidate, wanted: &ColumnSet) -> PlanNode {
        let columns: Vec<ColumnId> = wanted.iter().collect();
        let (rows, bytes) = self.placer.volume(placed, &columns);
        let pairs = columns.iter().map(|column| (*column, *column)).collect();
        PlanNode {
            id: numbering::NO_ID,
            operator: Operator::SharedScan(SharedScan { source: source.position, columns: pairs }),
            inputs: Vec::new(),
            columns,
            rows,
            bytes,
            cost: Cost::default(),
            rule: None,
            label: None,
            enforcement: None,
            measured: None,
        }
    }

    /// The building of a filter goes beside its `source`.
    fn placed_again(
        &mut self,
        chosen: &'a Candidate<'a>,
        inputs: Inputs<'a>,
        source: Option<Source<'a>>,
    ) -> &'a Candidate<'a> {
        let placed = match source {
            Some(source) => self.placer.beside(chosen, source.plan),
            None => self.placer.again(chosen, chosen.tasks, inputs),
        };
        self.steps.push(Step { placed, fragment: self.current, stores: None });
        placed
    }
}

/// Takes in the link that holds the earlier inputs of an extension with over two.
fn flatten_extension(node: &mut PlanNode) {
    if matches!(&node.operator, Operator::Extension(it) if it.needs.len() > node.inputs.len()) {
        let link = node.inputs.remove(0);
        node.cost = node.cost + link.cost;
        node.inputs.splice(..0, link.inputs);
    }
}

/// Makes one union of a tree of them.
fn flatten_union(node: &mut PlanNode) {
    let Operator::Union(union) = &mut node.operator else { return };
    let branches =
        std::mem::take(&mut node.inputs).into_iter().zip(std::mem::take(&mut union.sources));
    for (input, sources) in branches {
        let inner = match &input.operator {
            Operator::Union(inner) => {
                let position = |source| inner.columns.iter().position(|column| column == source);
                sources.iter().map(position).collect::<Option<Vec<_>>>().map(|at| (inner, at))
            }
            _ => None,
        };
        let Some((inner, positions)) = inner else {
            union.sources.push(sources);
            node.inputs.push(input);
            continue;
        };
        union
            .sources
            .extend(inner.sources.iter().map(|own| positions.iter().map(|at| own[*at]).collect()));
        node.cost = node.cost + input.cost;
        node.inputs.extend(input.inputs);
    }
}
