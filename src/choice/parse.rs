//! Reads a choice from its text.

use super::{Act, Choice, Tables};
use crate::Result;
use crate::error::did_you_mean;

const VERBS: [&str; 5] = ["broadcast", "hash", "split", "join", "rule"];
const FORMS: &str = "`broadcast TABLE`, `hash KEY, ...`, `split`, `join ((a b) c)` or `rule NAME`";

impl Choice {
    pub fn parse(text: &str, is_pinned: bool) -> Result<Self> {
        let mut choice = Self { text: text.trim().into(), is_pinned, acts: Vec::new() };
        let end = choice.text.find(|c: char| !c.is_alphabetic()).unwrap_or(choice.text.len());
        let (verb, rest) = (choice.text[..end].to_lowercase(), choice.text[end..].trim());
        let lower = rest.to_lowercase();
        let words = lower.split(|c: char| c.is_whitespace() || "(),".contains(c));
        let mut names: Vec<String> =
            words.filter(|word| !word.is_empty()).map(Into::into).collect();
        names.sort();
        let acts = match (verb.as_str(), names.len()) {
            ("broadcast", 1..) => vec![Act::Broadcast(names.into())],
            ("hash", 1..) => vec![Act::Hash(names)],
            ("split", 0) => vec![Act::Split],
            ("rule", 1) => vec![Act::Rule(rest.into())],
            ("join", 2..) => joins(&lower).ok_or_else(|| {
                choice.fault(
                    "each pair of brackets must hold two tables or trees, as in `join ((a b) c)`",
                )
            })?,
            _ if VERBS.contains(&verb.as_str()) => {
                return Err(choice.fault(&format!("expected {FORMS}")));
            }
            _ => {
                return Err(
                    choice.fault(&format!("expected {FORMS}{}", did_you_mean(&verb, VERBS)))
                );
            }
        };
        choice.acts = acts;
        Ok(choice)
    }
}

/// The joins of a tree. Its outermost brackets may be left out.
fn joins(tree: &str) -> Option<Vec<Act>> {
    let spaced = tree.replace('(', " ( ").replace(')', " ) ").replace(',', " ");
    let (mut acts, mut open, mut parts) = (Vec::new(), Vec::new(), Vec::<Tables>::new());
    let mut join = |parts: Vec<Tables>| {
        let sides: [Tables; 2] = parts.try_into().ok()?;
        let mut all = sides.concat();
        all.sort();
        acts.push(Act::Join(sides));
        Some(Tables::from(all))
    };
    for word in spaced.split_whitespace() {
        match word {
            "(" => open.push(std::mem::take(&mut parts)),
            ")" => {
                let joined = join(std::mem::replace(&mut parts, open.pop()?))?;
                parts.push(joined);
            }
            table => parts.push([table.to_string()].into()),
        }
    }
    if parts.len() != 1 {
        join(parts)?;
    }
    open.is_empty().then_some(acts)
}
