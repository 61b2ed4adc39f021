//! Row counts that take the place of estimates.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::cli::usage;
use crate::plan::{LogicalPlan, Operator};
use crate::{OptimizerBuilder, Result};

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RowCountFile {
    pub version: u32,
    pub counts: Vec<RowCount>,
}

/// The rows of the join of some tables, after their filters: a count, or a factor on the estimate.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RowCount {
    /// The one query of a suite that it holds for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<String>,
    pub tables: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub factor: Option<f64>,
    /// What the optimizer expected when the rows were counted. It is only for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<f64>,
}

impl RowCountFile {
    pub fn read(path: &Path) -> Result<Self> {
        let file: Self = super::parse_versioned(&super::read(path)?, path)?;
        for count in &file.counts {
            match (count.rows, count.factor) {
                (Some(number), None) | (None, Some(number))
                    if number >= 0.0 && !count.tables.is_empty() => {}
                _ => {
                    let cause = "needs tables, and either `rows` or `factor`, of 0 or more";
                    return Err(usage(format!("{count} {cause}")).at(path.display()));
                }
            }
        }
        Ok(file)
    }
}

impl RowCount {
    pub fn parse_rows(text: &str) -> Result<Self, String> {
        let (tables, rows) = super::assignment(text)?;
        Ok(Self { rows: Some(rows), ..Self::of(&tables)? })
    }

    pub fn parse_factor(text: &str) -> Result<Self, String> {
        let (tables, factor) = super::assignment(text)?;
        Ok(Self { factor: Some(factor), ..Self::of(&tables)? })
    }

    /// An entry for a list of tables such as `a,b`, as yet without a number.
    pub fn of(tables: &str) -> Result<Self, String> {
        let tables: Vec<_> = tables.split(',').map(|table| table.trim().to_owned()).collect();
        if tables.iter().any(String::is_empty) {
            return Err("a table's name is missing".into());
        }
        Ok(Self { tables, ..Self::default() })
    }

    pub fn apply(&self, builder: OptimizerBuilder) -> OptimizerBuilder {
        match (self.rows, self.factor) {
            (Some(rows), _) => builder.set_rows(&self.tables, rows),
            (None, Some(factor)) => builder.scale_rows(&self.tables, factor),
            (None, None) => builder,
        }
    }

    /// Whether a query reads all of its tables.
    pub fn fits(&self, plan: &LogicalPlan) -> bool {
        let is_read = |table: &String| aliases(plan).any(|alias| alias.eq_ignore_ascii_case(table));
        self.tables.iter().all(is_read)
    }

    /// An entry for each table of a query, that multiplies its rows.
    pub fn scaling_all(plan: &LogicalPlan, factor: f64) -> impl Iterator<Item = Self> {
        let tables: std::collections::BTreeSet<_> = aliases(plan).map(str::to_owned).collect();
        let factor = Some(factor);
        tables.into_iter().map(move |table| Self { tables: vec![table], factor, ..Self::default() })
    }
}

fn aliases(plan: &LogicalPlan) -> impl Iterator<Item = &str> {
    plan.nodes.iter().filter_map(|node| match &node.operator {
        Operator::Scan(scan) => Some(&*scan.alias),
        _ => None,
    })
}

impl std::fmt::Display for RowCount {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "the row count for `{}`", self.tables.join(","))?;
        self.query.iter().try_for_each(|query| write!(out, " in `{query}`"))
    }
}
