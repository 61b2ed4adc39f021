//! Reads a choice from its text.

use super::{Act, Choice, Tables};
use crate::Result;
use crate::error::did_you_mean;

const VERBS: [&str; 7] = ["broadcast", "hash", "split", "join", "filter", "width", "rule"];
const NEGATIONS: [&str; 3] = ["do not ", "not ", "no "];
const FORMS: &str = "`broadcast TABLE`, `hash KEY, ...`, `split`, `join ((a b) c)`, `filter TABLE`, \
     `width N TABLE` or `rule NAME`";

impl Choice {
    pub fn parse(text: &str, is_pinned: bool) -> Result<Self> {
        let negated = NEGATIONS.iter().find_map(|words| text.trim().strip_prefix(words));
        let (text, is_pinned) = negated.map_or((text, is_pinned), |rest| (rest, !is_pinned));
        let mut choice = Self { text: text.trim().into(), is_pinned, acts: Vec::new() };
        let end = choice.text.find(|c: char| !c.is_alphabetic()).unwrap_or(choice.text.len());
        let (verb, rest) = (choice.text[..end].to_lowercase(), choice.text[end..].trim());
        let lower = rest.to_lowercase();
        let words = lower.split(|c: char| c.is_whitespace() || "(),".contains(c));
        let mut names: Vec<String> =
            words.filter(|word| !word.is_empty()).map(Into::into).collect();
        if verb == "hash" && names.len() > 1 && matches!(&*names[0], "on" | "by") {
            names.remove(0);
        }
        let acts = match (verb.as_str(), names.len()) {
            ("broadcast", _) => vec![Act::Broadcast(names.into())],
            ("filter", _) => vec![Act::Filter(names.into())],
            ("hash", _) => vec![Act::Hash(names)],
            ("split", 0) => vec![Act::Split],
            ("width", _) if !is_pinned => return Err(choice.fault("a width can only be pinned")),
            ("width", 1..) if let Ok(tasks @ 1..) = names[0].parse() => {
                vec![Act::Width(tasks, names[1..].into())]
            }
            ("rule", 1) => vec![Act::Rule(rest.into())],
            ("join", 2..) => joins(&lower).ok_or_else(|| {
                choice.fault(
                    "each pair of brackets must hold two tables or trees, as in `join ((a b) c)`",
                )
            })?,
            _ => {
                let is_known = VERBS.contains(&verb.as_str());
                let hint = if is_known { String::new() } else { did_you_mean(&verb, VERBS) };
                return Err(choice.fault(&format!("expected {FORMS}{hint}")));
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
        let all = sides.concat();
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
