//! The commands, each with its options and examples.

mod advise;
mod analyze;
pub(super) mod bench;
mod compare;
mod count;
mod explain;
mod rules;
mod run;
mod sweep;
mod verify;
mod weights;
pub(super) mod why;
mod worker;

use clap::CommandFactory;

use super::output;
use crate::Result;

/// Turns a query into the cheapest correct distributed plan, and runs it
#[derive(clap::Parser, Debug)]
#[command(
    name = "exchequer",
    version,
    after_help = "\
Examples:
  exchequer bench tpch
  exchequer explain tpch/q3
  exchequer run --data tpch:0.01 -c 'select count(*) from lineitem'

Exit status: 0 on success; 1 if a plan fails verification, a run or a query of a suite fails, or a
threshold is passed; 2 on bad input."
)]
#[expect(clippy::large_enum_variant, reason = "a process has one")]
pub(super) enum Command {
    Explain(explain::Explain),
    Run(run::Run),
    Bench(bench::Bench),
    Why(why::Why),
    Verify(verify::Verify),
    Analyze(analyze::Analyze),
    Worker(worker::Worker),
    Rules(rules::Rules),
    Weights(weights::Weights),
    Count(count::Count),
    Sweep(sweep::Sweep),
    Advise(advise::Advise),
    Compare(compare::Compare),
    /// Print a script that completes commands and options in a shell
    #[command(after_help = "\
Examples:
  source <(exchequer completions bash)
  exchequer completions fish > ~/.config/fish/completions/exchequer.fish")]
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Command {
    pub fn execute(self) -> Result<()> {
        match self {
            Self::Explain(command) => command.execute(),
            Self::Run(command) => command.execute(),
            Self::Bench(command) => command.execute(),
            Self::Why(command) => command.execute(),
            Self::Verify(command) => command.execute(),
            Self::Analyze(command) => command.execute(),
            Self::Worker(command) => command.execute(),
            Self::Rules(command) => command.execute(),
            Self::Weights(command) => command.execute(),
            Self::Count(command) => command.execute(),
            Self::Sweep(command) => command.execute(),
            Self::Advise(command) => command.execute(),
            Self::Compare(command) => command.execute(),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "exchequer", &mut script);
                output::offer(script).map(drop)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[test]
    fn every_command_has_examples_that_parse() {
        let root = Command::command();
        for command in root.get_subcommands().chain([&root]) {
            let help = command.get_after_help().expect("examples").to_string();
            let examples: Vec<_> = help.lines().filter(|l| l.starts_with("  exchequer ")).collect();
            assert!(!examples.is_empty(), "{} has no example", command.get_name());
            for example in examples {
                let words = shlex::split(example).unwrap().into_iter();
                let parsed = Command::try_parse_from(words.take_while(|word| word != ">"));
                assert!(parsed.is_ok(), "{example}: {}", parsed.unwrap_err());
            }
        }
    }
}
