//! `exchequer bench`, with its report kept.

use super::{Additions, ENGINE_LEVELS};
use crate::Result;
use crate::cli::bench::Findings;
use crate::cli::command::bench::{Audience, Bench};
use crate::cli::input::parse_options;
use crate::cli::{output, render, usage};
use crate::stack::with_room_for;

#[derive(clap::Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Options {
    #[command(flatten)]
    bench: Bench,
}

/// A benchmark's report, in each format.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Benchmark {
    /// As the command prints it.
    pub text: String,
    /// As `--format json` does.
    pub json: String,
    /// As `--format html` does.
    pub html: String,
    /// Why the command would exit with 1: the queries that failed, or the threshold that was passed.
    pub failure: Option<String>,
}

impl Benchmark {
    /// Takes the arguments of `exchequer bench`, and the additions of the run and of each variant.
    pub fn measure(arguments: &[String], additions: &[Additions]) -> Result<Self> {
        let Options { mut bench } = parse_options(arguments).map_err(usage)?;
        additions.iter().zip(bench.plannings()).try_for_each(|(own, it)| own.add_to(it))?;
        let mut report = Self::default();
        match with_room_for(ENGINE_LEVELS, || bench.execute_for(&mut report)) {
            Err(error) if report.json.is_empty() => Err(error),
            verdict => Ok(Self { failure: verdict.err().map(|it| it.to_string()), ..report }),
        }
    }
}

impl Audience for Benchmark {
    fn read(&mut self, text: String) -> Result<bool> {
        self.text += &text;
        Ok(true)
    }

    fn conclude(&mut self, findings: &Findings) {
        (self.json, self.html) = (output::json(findings), render::benchmark_page(findings));
    }
}
