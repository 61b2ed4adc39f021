use crate::catalog::Catalog;
use crate::plan::{LogicalPlan, PlanBuilder, SearchReport};
use crate::rule::RuleSet;
use crate::{Optimizer, Result};

/// Gives the limit a twin, whose input is the scan under a filter that keeps every row.
const WRAP: &str = "(rule wrap (aggregate ?keys ?calls (limit ?order ?range (scan ?table)))
    => (aggregate ?keys ?calls (limit ?order ?range (filter none (scan ?table)))))";
const UNWRAP: &str = "(rule unwrap (filter none ?input) => ?input)";

fn query() -> Result<LogicalPlan> {
    let (catalog, mut builder) = (Catalog::tpch(1.0)?, PlanBuilder::new());
    let (scan, columns) = builder.scan_columns(catalog.table("nation").unwrap(), "n", &[0])?;
    let limited = builder.limit(scan, 0, Some(1))?;
    let grouped = builder.aggregate(limited, &columns, Vec::new())?;
    builder.output(grouped, [("key", columns[0])])
}

fn search(added: &[&str]) -> Result<SearchReport> {
    let mut rules = RuleSet::built_in();
    added.iter().try_for_each(|text| rules.add("added.rules", text))?;
    let optimizer = Optimizer::builder().rules(rules).build()?;
    let (plan, arena) = (query()?, bumpalo::Bump::new());
    let space = super::Space::new(&arena, &plan.columns, 4);
    let groups = super::explore(space, &optimizer.rules, (&[], &plan), None)?.space.groups;
    let members = groups.iter().map(|group| group.members.len()).filter(|count| *count > 0);
    let (groups, expressions) = (members.clone().count(), members.sum());
    Ok(SearchReport { groups, expressions, ..optimizer.optimize(&plan)?.search })
}

#[test]
fn a_rule_that_merges_two_classes_merges_their_parents_by_congruence() -> Result<()> {
    let sizes = |added| search(added).map(|it| (it.groups, it.expressions, it.is_complete()));
    assert_eq!(sizes(&[])?, (4, 4, true));
    // The filter and the second limit have classes of their own, and the grouping two members.
    assert_eq!(sizes(&[WRAP])?, (6, 7, true));
    // No rule says that the two limits are equal. Only the filter is left over, in the scan's class.
    assert_eq!(sizes(&[WRAP, UNWRAP])?, (4, 5, true));
    Ok(())
}
