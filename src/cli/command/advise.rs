//! `exchequer advise`.

use crate::Result;
use crate::catalog::{Layout, Table};
use crate::cli::bench::caught;
use crate::cli::input::{self, Planning, Source, Workload};
use crate::cli::sheet::Sheet;
use crate::cli::{failure, output};
use crate::engine::storage::Purpose;
use crate::format::{byte_size, counted, duration, figure};
use crate::inspect::{Advice, advise};
use crate::notice::{note, warn};

/// Print a catalog with the layouts under which a suite costs least
///
/// Each table may be hashed, cut into ranges or replicated. What each choice saves goes to standard
/// error. Nothing is run.
#[derive(clap::Args, Debug)]
#[command(
    mut_arg("path", input::as_suite),
    after_help = "\
Examples:
  exchequer advise tpch --data tpch:100 --workers 16 > laid-out.json
  exchequer advise queries/ --data sales/ --max-copies 1.2 > laid-out.json
  exchequer bench tpch --data tpch:100 --workers 16 --variant 'advised=--data laid-out.json'"
)]
pub(crate) struct Advise {
    #[command(flatten)]
    source: Source,
    /// Only these queries
    #[arg(long, value_name = "NAME,NAME", value_delimiter = ',')]
    only: Vec<String>,
    /// Store at most so many times the bytes of one copy of all tables; 1 allows no replica
    #[arg(long, value_name = "N", default_value_t = 2.0, value_parser = input::positive)]
    max_copies: f64,
    #[command(flatten)]
    planning: Planning,
}

impl Advise {
    pub fn execute(self) -> Result<()> {
        let mut workload = Workload::open(&self.source, &self.planning, Purpose::Plan)?;
        workload.select(&self.only)?;
        workload.check(&workload.settings)?;
        workload.warn_of_statistics();
        let (mut queries, mut failed) = (Vec::new(), Vec::new());
        for query in &workload.queries {
            let prepared = caught(|| {
                let logical = workload.logical(query)?;
                let optimizer = workload.optimizer(&workload.settings, query, &logical)?;
                optimizer.optimize(&logical).map(|_| (optimizer, logical))
            });
            match prepared {
                Ok(prepared) => queries.push(prepared),
                Err(error) if workload.queries.len() == 1 => return Err(error),
                Err(error) => {
                    note(error.at(&query.name));
                    failed.push(&*query.name);
                }
            }
        }
        if !queries.is_empty() {
            let advice = advise(&workload.catalog, &queries, self.max_copies)?;
            output::print(advice.catalog.to_json())?;
            note(self.account(&advice, queries.len()));
            if !advice.is_complete {
                warn("the search for layouts was cut short, so better ones may exist");
            }
        }
        match failed.len() {
            0 => Ok(()),
            count => {
                Err(failure(format!("{} failed: {}", counted(count, "query"), failed.join(", "))))
            }
        }
    }

    fn account(&self, advice: &Advice, queries: usize) -> String {
        let Advice { before, after, .. } = advice;
        let mut sheet =
            Sheet::new(&["table", "layout"], ["saves", "rows not moved", "extra bytes"]);
        for choice in &advice.choices {
            let sign = if choice.saves.cost < 0.0 { "-" } else { "" };
            sheet.rows.push(vec![
                choice.table.name.to_string(),
                layout(&choice.table),
                format!("{sign}{}", duration(choice.saves.cost.abs())),
                figure(choice.saves.rows_moved.round()),
                byte_size(choice.extra_bytes),
            ]);
        }
        let choices = match advice.choices.is_empty() {
            true => "No other layout saves anything.".into(),
            false => format!("{sheet}\nA choice saves what it would cost to undo it alone."),
        };
        let ratio = |after: f64, before: f64| if before > 0.0 { after / before } else { 1.0 };
        format!(
            "{choices}\n\
             Cost: {} before, {} after, a ratio of {:.3}.\n\
             Estimated rows moved: {} before, {} after, a ratio of {:.3}.\n\
             The tables take {:.2} copies, of at most {}. The search made {} for {}.",
            duration(before.cost),
            duration(after.cost),
            ratio(after.cost, before.cost),
            figure(before.rows_moved.round()),
            figure(after.rows_moved.round()),
            ratio(after.rows_moved, before.rows_moved),
            advice.copies,
            self.max_copies,
            counted(advice.plannings, "plan"),
            counted(queries, "query"),
        )
    }
}

fn layout(table: &Table) -> String {
    let keys = Vec::from_iter(table.layout.keys().iter().map(|key| &*table.columns[*key].name));
    match table.layout {
        Layout::Hash(..) => format!("hash({})", keys.join(", ")),
        Layout::Range(..) => format!("range({})", keys.join(", ")),
        Layout::Replicated => "replicated".into(),
        Layout::Single => "single".into(),
        Layout::Spread => "spread".into(),
    }
}
