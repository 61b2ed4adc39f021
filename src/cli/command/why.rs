//! `exchequer why`.

use std::path::PathBuf;

use serde_json::{Map, Value, json};

use crate::cli::input::{FORMAT_VERSION, Planning, Source, Subject};
use crate::cli::shape::{Shape, change_lines};
use crate::cli::{output, usage};
use crate::engine::storage::Purpose;
use crate::inspect::Verdict;
use crate::plan::{DistributedPlan, LogicalPlan};
use crate::{Optimizer, Result};

/// Show the alternatives that lost, and why
#[derive(clap::Args, Debug)]
#[command(
    mut_group("Source", |group| group.multiple(true)),
    after_help = "\
Examples:
  exchequer why tpch/q3
  exchequer why tpch/q3 'why not broadcast orders?'
  exchequer why --data tpch:10 --why-not split -c 'select o_orderkey, count(*) from orders group by 1'
  exchequer why tpch/q6 --trace"
)]
pub(crate) struct Why {
    #[command(flatten)]
    source: Source,
    /// A question such as "why not broadcast orders?"
    #[arg(conflicts_with_all = ["why_not", "trace", "sql"])]
    question: Option<String>,
    /// The same as a question about this choice: what it costs or saves, or why it is illegal
    #[arg(long, value_name = "CHOICE", conflicts_with = "trace")]
    why_not: Option<String>,
    /// Print each rule firing and goal of the search
    #[arg(long)]
    trace: bool,
    /// How to print the answer
    #[arg(long, default_value = "text")]
    format: WhyFormat,
    #[command(flatten)]
    planning: Planning,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum WhyFormat {
    Text,
    Json,
}

impl Why {
    pub fn execute(mut self) -> Result<()> {
        // After `-c SQL`, the first free argument is the question.
        let free = self.source.path.take_if(|_| self.source.sql.is_some());
        let free =
            free.map(PathBuf::into_os_string).map(|text| text.to_string_lossy().into_owned());
        let question = self.why_not.or(self.question).or(free);
        let subject = Subject::open(&self.source, &self.planning, Purpose::Plan)?;
        let workload = subject.workload()?;
        let (optimizer, logical) = workload.prepare(workload.query())?;
        if self.trace && question.is_none() {
            return match self.format {
                WhyFormat::Text => output::print(optimizer.trace(&logical)?),
                WhyFormat::Json => Err(usage("a trace is printed only as text")),
            };
        }
        let answer = Answer::new(&optimizer, &logical, question.as_deref())?;
        output::print(if self.format == WhyFormat::Json { answer.json } else { answer.text })
    }
}

/// What `why` says, for people and for programs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Answer {
    /// For people.
    pub text: String,
    /// For programs.
    pub json: String,
}

impl Answer {
    pub(crate) fn new(
        optimizer: &Optimizer,
        query: &LogicalPlan,
        question: Option<&str>,
    ) -> Result<Self> {
        let mut fields = Map::from_iter([("version".into(), FORMAT_VERSION.into())]);
        let text = match question.map(choice_in) {
            None => {
                let explanation = optimizer.why(query)?;
                fields.extend(output::fields(&explanation));
                explanation.to_string()
            }
            Some(choice) => {
                let verdict = optimizer.weigh(query, choice)?;
                fields.extend(output::fields(&as_json(choice, &verdict)));
                let changes = verdict.plans.map(|[best, other]| changes(&best, &other));
                verdict.sentence + &changes.unwrap_or_default()
            }
        };
        Ok(Self { text, json: output::json(&fields) })
    }
}

fn as_json(choice: &str, verdict: &Verdict) -> Value {
    let plans = verdict.plans.as_ref();
    let (removed, added) =
        plans.map(|[best, other]| Shape::changes(best, other)).unwrap_or_default();
    json!({
        "choice": choice,
        "sentence": verdict.sentence,
        "cost": plans.map(|[best, _]| best.cost.total()),
        "other_cost": plans.map(|[_, other]| other.cost.total()),
        "removed": removed,
        "added": added,
        "other_plan": plans.and_then(|[_, other]| other.to_json().parse::<Value>().ok()),
    })
}

fn changes(best: &DistributedPlan, other: &DistributedPlan) -> String {
    let (removed, added) = Shape::changes(best, other);
    format!("\n\nWhat changes:\n{}\n{other:#}", change_lines(&removed, &added))
}

/// The choice that a question asks about.
fn choice_in(question: &str) -> &str {
    let mut rest = question.trim().trim_end_matches('?').trim_end();
    for filler in ["why", "not"] {
        if let Some((word, after)) = rest.split_once(char::is_whitespace)
            && word.eq_ignore_ascii_case(filler)
        {
            rest = after.trim_start();
        }
    }
    rest
}
