//! `exchequer rules`.

use serde_json::json;

use crate::Result;
use crate::cli::input::{FORMAT_VERSION, RuleOptions, Settings};
use crate::cli::sheet::Sheet;
use crate::cli::{output, usage};
use crate::error::did_you_mean;
use crate::format::counted;
use crate::rule::RuleListing;

/// Check the rules and list them, or print some in full
#[derive(clap::Args, Debug)]
#[command(after_help = "\
Examples:
  exchequer rules
  exchequer rules split-aggregate > my-rules/split.rules
  exchequer rules --rules my-rules/")]
pub(crate) struct Rules {
    /// Print these rules as they are written
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// How to print them
    #[arg(long, default_value = "text")]
    format: RuleFormat,
    #[command(flatten)]
    rules: RuleOptions,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum RuleFormat {
    Text,
    Json,
}

impl Rules {
    pub fn execute(self) -> Result<()> {
        let rules = Settings::default().with_rules(&self.rules)?.rule_set()?;
        let all = rules.listing();
        let find = |name: &String| {
            all.iter().find(|rule| rule.name == name).cloned().ok_or_else(|| {
                let hint = did_you_mean(name, all.iter().map(|rule| rule.name));
                usage(format!("there is no rule `{name}`{hint}"))
            })
        };
        let named = self.names.iter().map(find).collect::<Result<Vec<_>>>()?;
        output::print(match (self.format, named.is_empty()) {
            (RuleFormat::Text, true) => list(&all),
            (RuleFormat::Text, false) => named.iter().map(in_full).collect::<Vec<_>>().join("\n"),
            (RuleFormat::Json, true) => as_json(&all),
            (RuleFormat::Json, false) => as_json(&named),
        })
    }
}

fn list(rules: &[RuleListing]) -> String {
    let mut sheet = Sheet::new(&["rule", "kind", "place", "comment"], []);
    for rule in rules {
        let name = format!("{}{}", rule.name, if rule.enabled { "" } else { " (disabled)" });
        let words = rule.comment.split_whitespace().collect::<Vec<_>>().join(" ");
        let sentence = words.split_inclusive(". ").next().unwrap_or_default().trim_end().to_owned();
        let place = format!("{}:{}", rule.file, rule.line);
        sheet.rows.push(vec![name, rule.kind.into(), place, sentence]);
    }
    format!("{sheet}\n{} checked.", counted(rules.len(), "rule"))
}

fn in_full(rule: &RuleListing) -> String {
    let lines = rule.comment.lines().map(|line| format!(";; {line}").trim_end().to_owned() + "\n");
    format!("{}{}\n", lines.collect::<String>(), rule.text.trim_end())
}

fn as_json(rules: &[RuleListing]) -> String {
    let rules = rules.iter().map(|rule| {
        json!({
            "name": rule.name, "kind": rule.kind, "enabled": rule.enabled, "file": rule.file,
            "line": rule.line, "comment": rule.comment, "text": rule.text,
        })
    });
    output::json(&json!({"version": FORMAT_VERSION, "rules": rules.collect::<Vec<_>>()}))
}
