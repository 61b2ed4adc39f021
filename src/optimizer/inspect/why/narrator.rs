//! Words for the groups and candidates of a search.

use rustc_hash::FxHashMap;

use crate::format::{Names, figure, printable};
use crate::optimizer::groups::{GroupId, Op, View};
use crate::optimizer::physical::{Candidate, Need, Placer};
use crate::optimizer::search::Search;
use crate::plan::{Cost, Scope};
use crate::rule::OpKind;
use crate::stack::descend;

const MOST_TABLES: usize = 4;

pub(super) struct Narrator<'s, 'a> {
    pub search: &'s Search<'a>,
    pub placer: &'s Placer<'a>,
    names: Names,
    /// By goal, every candidate that met it, cheapest first.
    offers: FxHashMap<(GroupId, Need), Vec<&'s Candidate<'a>>>,
}

impl<'s, 'a> Narrator<'s, 'a> {
    pub fn new(search: &'s Search<'a>) -> Self {
        let mut offers = FxHashMap::<_, Vec<_>>::default();
        for plan in search.memo.log.iter().flat_map(|log| &log.candidates) {
            offers.entry((plan.group, *plan.origin.need)).or_default().push(plan);
        }
        offers.values_mut().for_each(|plans| plans.sort_by(|a, b| a.cost.total_cmp(&b.cost)));
        let placer = &search.memo.placer;
        Self { search, placer, names: Names::new(&placer.space.columns), offers }
    }

    pub fn offers(&self, group: GroupId, need: Need) -> &[&'s Candidate<'a>] {
        self.offers.get(&(group, need)).map_or(&[], Vec::as_slice)
    }

    /// An operator, and how each input comes to it.
    pub fn sketch(&self, plan: &Candidate) -> String {
        let inputs: Vec<String> = plan.inputs().map(|input| self.arrival(input)).collect();
        match plan.op.view() {
            View::Join(kind, _) => {
                let own = self.placer.space.terms.algorithm_of(plan.op);
                let method = own.map_or(String::new(), |it| printable(&format!(" {}", it.name)));
                format!("{}{method} join ({})", kind.name().replace('_', " "), inputs.join(" | "))
            }
            _ if inputs.is_empty() => self.title(plan.op),
            View::Exchange(..) => format!("{} <- {}", self.title(plan.op), inputs[0]),
            _ => format!("{} <- {}", self.brief(plan.op), inputs.join(" and ")),
        }
    }

    /// The exchanges, sorts, runtime filters and partial steps on top of a plan, and the tables below them.
    fn arrival(&self, mut plan: &Candidate) -> String {
        let mut steps = Vec::new();
        while let [Some(input), second] = plan.inputs
            && match second {
                None => {
                    plan.op.kind.is_enforcer() || self.placer.space[plan.group].traits.is_partial
                }
                Some(_) => plan.op.kind == OpKind::RuntimeFilter,
            }
        {
            steps.push(self.brief(plan.op));
            plan = input;
        }
        let filters = self.filters_within(plan);
        steps.push(self.tables(plan.group) + &filters);
        steps.join(" <- ")
    }

    /// Plans that differ only in where their filters have sunk to must read differently.
    fn filters_within(&self, plan: &Candidate) -> String {
        let space = &self.placer.space;
        let sources = space.unfiltered(plan.group).filter_map(|group| space.filter_source(group));
        sources.map(|source| format!(" filtered by {}", self.tables(source))).collect()
    }

    /// A title without its keys, unless they decide where rows go across workers.
    fn brief(&self, op: Op) -> String {
        let mut title = self.title(op);
        let end = match op.view() {
            View::Exchange(Scope::Remote, _) => None,
            _ if op.kind == OpKind::Exchange => title.find('('),
            _ => [" partition by ", " order by ", " by "].iter().find_map(|it| title.find(it)),
        };
        title.truncate(end.unwrap_or(title.len()));
        title
    }

    pub fn title(&self, op: Op) -> String {
        printable(&self.names.operator(&self.placer.space.terms.operator(op)))
    }

    pub fn tables(&self, group: GroupId) -> String {
        let space = &self.placer.space;
        if let Some((kind, _, source)) = space.built_filter(group) {
            return format!("a {} filter of {}", kind.name(), self.tables(source));
        }
        let tables = space.tables(group);
        let more = tables.len().saturating_sub(MOST_TABLES);
        let shown = printable(&tables[..tables.len() - more].join(", "));
        if more > 0 { format!("[{shown} and {more} more]") } else { format!("[{shown}]") }
    }

    pub fn need(&self, need: &Need) -> String {
        printable(&self.names.need(&self.placer.export_need(need)))
    }

    pub fn have(&self, plan: &Candidate) -> String {
        let given: Vec<_> = self.placer.space[plan.group].required.iter().collect();
        printable(&self.names.have(&self.placer.export_have(plan, &given)))
    }

    /// A plan's cost by part. Waits that overlap, and work that a limit saves, are no part of it.
    pub fn parts(&self, plan: &Candidate) -> Cost {
        let own = self.placer.own_cost(plan);
        let mut sum = plan.inputs().fold(own, |sum, input| sum + descend(|| self.parts(input)));
        // A remote exchange has its wait in its own price.
        if !plan.op.is_remote() {
            sum.fixed += plan.waits - plan.inputs().map(|input| input.waits).sum::<f64>();
        }
        let (work, saved) = (sum.cpu + sum.network, sum.total() - plan.cost);
        let done = if work > 0.0 { 1.0 - saved / work } else { 1.0 };
        Cost { cpu: sum.cpu * done, network: sum.network * done, ..sum }
    }
}

/// How much dearer one cost is than another, and the part that accounts for most of it.
pub(super) fn difference(dearer: Cost, cheaper: Cost) -> String {
    let parts = |cost: Cost| [cost.cpu, cost.network, cost.memory, cost.fixed];
    let causes = [
        "work on the busiest stream",
        "network transfer",
        "memory",
        "starting stages and exchanges",
    ];
    let gaps = parts(dearer).into_iter().zip(parts(cheaper)).map(|(own, other)| own - other);
    let gap = dearer.total() - cheaper.total();
    match gaps.zip(causes).max_by(|one, other| one.0.total_cmp(&other.0)) {
        Some((part, cause)) if dearer.total() > cheaper.total() * Cost::ROUNDING => {
            let percent = 100.0 * gap / cheaper.total().max(f64::MIN_POSITIVE);
            let (gap, percent, part) = (figure(gap), figure(percent), figure(part));
            format!("dearer by {gap} ({percent}%); {cause} adds {part}")
        }
        _ => "no dearer, and a tie goes to the plan found first".into(),
    }
}
