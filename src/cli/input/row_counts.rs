//! Row counts that take the place of estimates.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::cli::{output, usage};
use crate::optimizer::naming::{Reading, read_part, split_parts, without_number};
use crate::plan::{LogicalPlan, Scan};
use crate::{OptimizerBuilder, Result};

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RowCountFile {
    pub version: u32,
    pub counts: Vec<RowCount>,
}

/// The rows of a subplan, after its filters: a count, or a factor on the estimate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RowCount {
    /// The one query of a suite that it holds for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<String>,
    /// What it joins: tables, and operators such as `having(lineitem#2)`.
    pub tables: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub factor: Option<f64>,
    /// What the optimizer expected when the rows were counted. It marks a true count.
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

    pub fn save(&self, path: &Path) -> Result<()> {
        output::save(path, output::json(self))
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
        let tables: Vec<_> = split_parts(tables).into_iter().map(str::to_owned).collect();
        if tables.iter().any(String::is_empty) {
            return Err("a table's name is missing".into());
        }
        Ok(Self { tables, ..Self::default() })
    }

    pub fn apply(&self, builder: OptimizerBuilder) -> OptimizerBuilder {
        let is_of_tables = self.tables.iter().map(String::as_str).eq(self.aliases());
        match (self.rows, self.factor) {
            (Some(rows), _) if self.estimate.is_some() && !is_of_tables => {
                builder.true_rows(&self.tables, rows)
            }
            (Some(rows), _) => builder.set_rows(&self.tables, rows),
            (None, Some(factor)) => builder.scale_rows(&self.tables, factor),
            (None, None) => builder,
        }
    }

    /// The tables that it names, without their numbers.
    pub fn aliases(&self) -> impl Iterator<Item = &str> {
        self.tables.iter().flat_map(|part| read_part(part).1).map(without_number)
    }

    /// Whether a query reads all of its tables.
    pub fn fits(&self, scans: &[&Scan]) -> bool {
        self.aliases().all(|table| !aliases_of(table, scans).is_empty())
    }

    /// A sentence, if one of its names stands for several uses of a table.
    pub fn ambiguity(&self, scans: &[&Scan]) -> Option<String> {
        let readings = Reading::all(scans.to_vec());
        self.tables.iter().find_map(|table| {
            let aliases = aliases_of(table, scans);
            let meant = readings.iter().filter(|it| aliases.contains(&*it.scan.alias));
            let names = Vec::from_iter(meant.map(|it| &*it.name));
            let (is_ambiguous, names) = (names.len() > 1, names.join(", "));
            is_ambiguous.then(|| {
                format!("in {self}, `{table}` is each of {names}; name one to set it alone")
            })
        })
    }

    /// The same in a query's aliases. A table that it reads twice gives an entry for each reading.
    pub fn by_alias(&self, scans: &[&Scan]) -> Vec<Self> {
        let named = |tables: Vec<&str>| Self {
            tables: tables.into_iter().map(str::to_owned).collect(),
            ..self.clone()
        };
        if let [table] = &self.tables[..]
            && !aliases_of(table, scans).is_empty()
        {
            return aliases_of(table, scans).into_iter().map(|alias| named(vec![alias])).collect();
        }
        // In a join, a name that could mean several aliases stays, for the search to refuse.
        let tables = self.tables.iter().map(|table| {
            let aliases = aliases_of(table, scans);
            aliases.first().copied().filter(|_| aliases.len() == 1).unwrap_or(table)
        });
        vec![named(tables.collect())]
    }

    /// An entry for each table of a query, that multiplies its rows.
    pub fn scaling_all(plan: &LogicalPlan, factor: f64) -> impl Iterator<Item = Self> {
        let tables: BTreeSet<_> = plan.scans().iter().map(|scan| scan.alias.to_string()).collect();
        let factor = Some(factor);
        tables.into_iter().map(move |table| Self { tables: vec![table], factor, ..Self::default() })
    }
}

/// The alias of this name, or failing that the aliases of the table of this name.
fn aliases_of<'a>(name: &str, scans: &[&'a Scan]) -> BTreeSet<&'a str> {
    let matching = |own: fn(&Scan) -> &str| -> BTreeSet<_> {
        let found = scans.iter().copied().filter(|scan| own(scan).eq_ignore_ascii_case(name));
        found.map(|scan| &*scan.alias).collect()
    };
    let aliases = matching(|scan| &scan.alias);
    if aliases.is_empty() { matching(|scan| &scan.table.name) } else { aliases }
}

impl std::fmt::Display for RowCount {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "the row count for `{}`", self.tables.join(","))?;
        self.query.iter().try_for_each(|query| write!(out, " in `{query}`"))
    }
}
