//! Views and WITH queries that must run only once.
//!
//! Each use of a definition is normally a copy of it, and the optimizer shares the copies if that
//! pays. But copies differ if the definition calls `random()`, has a limit, or adds floats. And a
//! large one is not copied, lest each link of a chain double the plan.

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::{LogicalPlan as Bound, SubqueryAlias};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Converter, Rows};
use crate::Result;
use crate::frontend::sql::sealed::Sealed;
use crate::frontend::sql::syntax::is_definition;
use crate::frontend::sql::{refused, unsupported};
use crate::plan::ColumnId;

#[derive(Default)]
pub(super) struct Definitions {
    uses: FxHashMap<String, usize>,
    /// For each that is stored, its position in the workspace, and its columns.
    stored: FxHashMap<String, (usize, Vec<ColumnId>)>,
}

impl Definitions {
    pub fn used_by(plan: &Bound) -> Result<Self> {
        let mut definitions = Self::default();
        let (mut pending, mut walked) = (vec![plan.clone()], FxHashSet::default());
        while let Some(plan) = pending.pop() {
            let count = |plan: &Bound| {
                // The uses within a sealed one count once: if they matter, it is stored as a whole.
                let used = match Sealed::of(plan) {
                    Some(sealed) if walked.insert(std::ptr::from_ref(sealed)) => {
                        pending.push(sealed.plan.clone());
                        None
                    }
                    Some(sealed) => view_name(sealed),
                    None => definition_name(plan),
                };
                used.inspect(|name| *definitions.uses.entry((*name).to_owned()).or_default() += 1);
                Ok(TreeNodeRecursion::Continue)
            };
            plan.apply_with_subqueries(count).map_err(refused)?;
        }
        Ok(definitions)
    }
}

fn definition_name(plan: &Bound) -> Option<&str> {
    let Bound::SubqueryAlias(SubqueryAlias { alias, .. }) = plan else { return None };
    Some(alias.table()).filter(|name| is_definition(name))
}

/// A view is sealed with its name inside. A WITH query has its name above the seal.
fn view_name(sealed: &Sealed) -> Option<&str> {
    let top = *sealed.plan.inputs().first()?;
    definition_name(top).filter(|_| top.inputs().into_iter().all(|it| Sealed::of(it).is_none()))
}

impl Converter<'_, '_> {
    pub(super) fn definition(&mut self, plan: &Bound, name: &str) -> Result<Rows> {
        if !self.definitions.stored.contains_key(name) {
            let rows = self.derived_table(plan)?;
            let may_copy = || {
                rows.node.is_repeatable(&self.workspace.columns)
                    && !rows.node.is_too_large_to_copy()
            };
            if self.definitions.uses[name] == 1 || may_copy() {
                return Ok(rows);
            }
            if !rows.node.free_columns().is_empty() {
                return match rows.node.is_volatile() {
                    true => Err(unsupported(
                        "a second use of a correlated WITH query that calls a volatile function",
                    )),
                    false => Ok(rows),
                };
            }
            let stored = (self.workspace.shared.len(), rows.columns);
            self.definitions.stored.insert(name.to_owned(), stored);
            self.workspace.shared.push(rows.node);
        }
        let (source, stored) = &self.definitions.stored[name];
        Ok(self.workspace.read_shared(*source, stored))
    }
}
