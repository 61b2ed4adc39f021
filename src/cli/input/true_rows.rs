//! The rows that a run has measured, as row counts for the next plan of its query.

use std::collections::{BTreeMap, HashSet};

use super::{FORMAT_VERSION, RowCount, RowCountFile, Workload};
use crate::Result;
use crate::catalog::Layout;
use crate::plan::*;
use crate::stack::descend;

/// Finds the nodes that give the join of some tables.
struct Reader<'a> {
    plan: &'a DistributedPlan,
    exhausted: &'a HashSet<usize>,
    /// By sorted aliases, each such node's rows, and whether those are all that the join has.
    found: BTreeMap<Vec<String>, Vec<(u64, bool)>>,
    /// By fragment.
    sources: BTreeMap<usize, Option<Joined>>,
}

/// The aliases of the tables that a node joins, and of those whose filters it has yet to join.
#[derive(Clone)]
struct Joined {
    tables: Vec<String>,
    owed: Vec<Option<Vec<String>>>,
}

impl RowCountFile {
    /// Filters, limits and skipped row groups leave some counts too low. Such a one is kept only if
    /// it still exceeds the estimate.
    pub fn measured(
        workload: &Workload,
        plan: &DistributedPlan,
        exhausted: &HashSet<usize>,
    ) -> Result<Self> {
        let (optimizer, logical) = workload.prepare(workload.query())?;
        let mut reader =
            Reader { plan, exhausted, found: BTreeMap::new(), sources: BTreeMap::new() };
        reader.read(&plan.fragments[0].root, false);
        let believed = optimizer.join_estimates(&logical)?;
        let counts = believed.into_iter().filter_map(|(tables, estimate)| {
            let nodes = reader.found.get(&tables)?.iter();
            let (rows, is_whole) = nodes.max().map(|&(rows, is_whole)| (rows as f64, is_whole))?;
            let count = RowCount {
                tables,
                rows: Some(rows),
                estimate: Some(estimate.round()),
                ..RowCount::default()
            };
            (is_whole || rows > estimate).then_some(count)
        });
        Ok(Self { version: FORMAT_VERSION, counts: counts.collect() })
    }
}

impl Reader<'_> {
    /// `is_cut` says that an operator above may have kept rows of the join from this node.
    fn read(&mut self, node: &PlanNode, is_cut: bool) -> Option<Joined> {
        let source = node.source().map(|source| &self.plan.fragments[source]);
        let prunes = match &node.operator {
            Operator::Join(join) => join.filters_probe,
            other => matches!(other, Operator::RuntimeFilter(_)),
        };
        // A rule may give each branch of a union a part of one join.
        let splits =
            matches!(&node.operator, Operator::Union(it) if it.sources.contains(&it.columns));
        let mut inputs = Vec::new();
        for (side, input) in node.inputs.iter().enumerate() {
            let is_cut = splits || side == 0 && (is_cut || prunes);
            inputs.push(descend(|| self.read(input, is_cut)));
        }
        if let Some(Fragment { id, root, .. }) = source {
            if !self.sources.contains_key(id) {
                let joined = descend(|| self.read(root, false));
                self.sources.insert(*id, joined);
            }
            inputs.push(self.sources[id].clone());
        }
        let mut inputs = inputs.into_iter();
        let joined = match &node.operator {
            // Its count has every copy.
            Operator::Scan(scan) if scan.table.layout == Layout::Replicated => return None,
            Operator::Exchange(Exchange { kind: ExchangeKind::Grid(_), .. }) => return None,
            Operator::Scan(scan) => {
                Joined { tables: vec![scan.alias.to_string()], owed: Vec::new() }
            }
            Operator::Join(join) if join.kind.gives_left() && join.kind.gives_right() => {
                let (mut joined, other) = (inputs.next()??, inputs.next()??);
                joined.tables.extend(other.tables);
                joined.tables.sort_by_key(|table| table.to_lowercase());
                joined.owed.extend(other.owed);
                joined
            }
            Operator::RuntimeFilter(_) => {
                let (mut joined, source) = (inputs.next()??, inputs.next()?);
                joined.owed.push(source.map(|it| it.tables));
                return Some(joined);
            }
            Operator::SharedScan(scan) if scan.columns.iter().any(|(own, it)| own != it) => {
                return None;
            }
            Operator::Exchange(_)
            | Operator::SharedScan(_)
            | Operator::Sort(_)
            | Operator::Project(_)
            | Operator::BuildFilter(_) => return inputs.next()?,
            _ => return None,
        };
        let is_paid = |owed: &Option<Vec<String>>| {
            owed.as_ref().is_some_and(|source| source.iter().all(|it| joined.tables.contains(it)))
        };
        let is_whole =
            !is_cut && self.exhausted.contains(&node.id) && joined.owed.iter().all(is_paid);
        let rows = node.measured.as_ref()?.rows;
        self.found.entry(joined.tables.clone()).or_default().push((rows, is_whole));
        Some(joined)
    }
}
