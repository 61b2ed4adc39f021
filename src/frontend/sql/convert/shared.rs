//! Views and WITH queries that must run only once.
//!
//! Each use of a definition is normally a copy of it, and the optimizer shares the copies if that
//! pays. But copies differ if the definition calls `random()`, has a limit, or adds floats.

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::{LogicalPlan as Bound, SubqueryAlias};
use rustc_hash::FxHashMap;

use super::{Converter, Rows};
use crate::Result;
use crate::frontend::sql::syntax::is_definition;
use crate::frontend::sql::{refused, unsupported};
use crate::optimizer::normalize::tree::{Node, Op};
use crate::plan::ColumnId;

#[derive(Default)]
pub(super) struct Definitions {
    uses: FxHashMap<String, usize>,
    /// For each that is stored, its position in the workspace, and its columns.
    stored: FxHashMap<String, (usize, Vec<ColumnId>)>,
}

impl Definitions {
    pub fn used_by(plan: &Bound) -> Result<Self> {
        let mut uses = FxHashMap::default();
        let count = |plan: &Bound| {
            if let Bound::SubqueryAlias(SubqueryAlias { alias, .. }) = plan
                && is_definition(alias.table())
            {
                let count = uses.entry(alias.table().to_owned()).or_default();
                *count += 1;
            }
            Ok(TreeNodeRecursion::Continue)
        };
        plan.apply_with_subqueries(count).map_err(refused)?;
        Ok(Self { uses, ..Self::default() })
    }
}

impl Converter<'_, '_> {
    pub(super) fn definition(&mut self, plan: &Bound, name: &str) -> Result<Rows> {
        if !self.definitions.stored.contains_key(name) {
            let rows = self.derived_table(plan)?;
            if self.definitions.uses[name] == 1 || rows.node.is_repeatable(&self.workspace.columns)
            {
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
        let own: Vec<_> = stored.iter().map(|column| self.workspace.copy_column(*column)).collect();
        let columns = own.iter().copied().zip(stored.iter().copied()).collect();
        Ok(Rows::unordered(Node::new(Op::Shared { source: *source, columns }, Vec::new()), own))
    }
}
