//! The names by which row counts know the subplans of a query.
//!
//! A name lists what is joined, in any order: `orders,semi(lineitem#2)`. It says nothing of how, so
//! it also finds its rows in a finished plan.

use super::{Condition, GroupId, Space, View};
use crate::plan::{ColumnId, Operator, Scan, Step};

#[derive(Default)]
pub(crate) struct Naming {
    readings: Vec<Reading>,
    /// By group, as far as they have been asked for.
    names: Vec<Name>,
}

/// One use of a table in a query.
#[derive(Clone, Debug)]
pub(crate) struct Reading {
    /// Its alias, with a number if other uses share that: `lineitem#2`.
    pub name: String,
    pub scan: Scan,
}

#[derive(Clone, Default)]
pub(crate) struct Name {
    /// Tables, and other operators with the tables below them.
    pub parts: Vec<String>,
    /// All of those tables.
    pub tables: Vec<String>,
    /// Tables that runtime filters have tested its rows against, and that it has yet to join.
    owed: Vec<String>,
    /// Whether it only hands on the rows of an input, or gives some stage of a whole.
    is_borrowed: bool,
}

impl Reading {
    /// The uses of an alias are numbered as `explain` numbers their columns.
    pub fn all(mut scans: Vec<&Scan>) -> Vec<Self> {
        let first = |scan: &Scan| scan.columns.iter().map(|(id, _)| id.index()).min();
        scans.sort_by_key(|scan| first(scan).unwrap_or(usize::MAX));
        let readings = scans.iter().enumerate().map(|(at, &scan)| {
            let uses = |scans: &[&Scan]| scans.iter().filter(|it| it.alias == scan.alias).count();
            let name = match uses(&scans) {
                1 => scan.alias.to_string(),
                _ => format!("{}#{}", scan.alias, uses(&scans[..=at])),
            };
            Self { name, scan: scan.clone() }
        });
        readings.collect()
    }

    fn gives(&self, column: ColumnId) -> bool {
        self.scan.columns.iter().any(|(own, _)| *own == column)
    }

    /// A scan that serves several uses has a wider filter than any.
    fn is(&self, scan: &Scan) -> bool {
        let shares_column = || scan.columns.iter().any(|(id, _)| self.gives(*id));
        self.scan.alias == scan.alias && self.scan.filter == scan.filter && shares_column()
    }
}

impl Naming {
    pub fn new(readings: Vec<Reading>) -> Self {
        Self { readings, names: Vec::new() }
    }

    pub fn readings(&self) -> impl Iterator<Item = &str> {
        self.readings.iter().map(|reading| &*reading.name)
    }

    pub(super) fn of(&self, group: GroupId) -> Option<&Name> {
        self.names.get(group.index())
    }
}

impl Name {
    fn of_table(name: String) -> Self {
        Self { parts: vec![name.clone()], tables: vec![name], ..Self::default() }
    }

    pub(super) fn has_owed(&self) -> bool {
        !self.owed.is_empty()
    }

    /// Its tables as the one part that is `kind` of them.
    pub(super) fn within(&self, kind: &str, keys: &str) -> String {
        format!("{kind}({}{keys})", self.tables.join(","))
    }

    fn borrowed(self) -> Self {
        Self { is_borrowed: true, ..self }
    }
}

impl Space<'_> {
    /// The name of a group, unless its rows are another's, or are thinned by a runtime filter.
    pub fn name(&mut self, group: GroupId) -> Option<&Name> {
        // A group's inputs are older than it is.
        while self.naming.names.len() <= group.index() {
            let name = self.derive_name(GroupId(self.naming.names.len() as u32));
            self.naming.names.push(name);
        }
        self.naming.of(group).filter(|name| !name.is_borrowed && !name.has_owed())
    }

    /// Whether merging has taken some use of a table out of this form of the query.
    pub(super) fn lacks_reading(&self) -> bool {
        self.naming.readings.iter().any(|reading| !self.scans().any(|scan| reading.is(scan)))
    }

    fn derive_name(&self, group: GroupId) -> Name {
        let (node, readings) = (self[group].origin.node, &self.naming.readings);
        let known = |group| self.naming.of(group).cloned().unwrap_or_default();
        let inputs = Vec::from_iter(node.inputs().iter().map(|input| known(*input)));
        let mut all = Name::default();
        for input in &inputs {
            all.parts.extend_from_slice(&input.parts);
            all.tables.extend_from_slice(&input.tables);
            all.owed.extend_from_slice(&input.owed);
        }
        all.parts.sort_by_key(|part| part.to_lowercase());
        all.tables.sort_by_key(|table| table.to_lowercase());
        all.tables.dedup();
        all.owed.retain(|table| !all.tables.contains(table));
        all.owed.sort();
        all.owed.dedup();
        let within = |kind, keys: &str| Name { parts: vec![all.within(kind, keys)], ..all.clone() };
        match node.op.view() {
            View::BuildFilter(.., source) => return known(source).borrowed(),
            View::RuntimeFilter(_) => {
                let owed = [&all.owed[..], &inputs[0].owed, &inputs[1].tables].concat();
                return Name { owed, ..inputs[0].clone() }.borrowed();
            }
            View::Join(kind, _) if kind.gives_left() && kind.gives_right() => return all,
            View::Join(kind, _) => {
                let kept = usize::from(!kind.gives_left());
                let word = ["anti", "mark"].into_iter().find(|word| kind.name().contains(word));
                let other = inputs[1 - kept].within(word.unwrap_or("semi"), "");
                return Name { parts: [&inputs[kept].parts[..], &[other]].concat(), ..all };
            }
            View::Filter(condition) if condition == Condition::NONE => return all.borrowed(),
            View::Filter(_) => {
                let groups = all.parts.first().and_then(|part| part.strip_prefix("group("));
                return match groups.filter(|_| all.parts.len() == 1) {
                    Some(rest) => Name { parts: vec![format!("having({rest}")], ..all.clone() },
                    None => within("filter", ""),
                };
            }
            _ => {}
        }
        let is_whole = |step| matches!(step, Step::Single | Step::Final);
        match &*self.terms.operator(node.op) {
            Operator::Scan(scan) => {
                let reading = readings.iter().find(|reading| reading.is(scan));
                Name::of_table(reading.map_or_else(|| scan.alias.to_string(), |it| it.name.clone()))
            }
            Operator::SharedScan(scan) => {
                let body = known(self.shared[scan.source]);
                let gives = |it: &&Reading| scan.columns.iter().any(|(own, _)| it.gives(*own));
                let is_table = body.parts.len() == 1 && body.parts == body.tables;
                match readings.iter().find(gives).filter(|_| is_table) {
                    Some(it) => Name { owed: body.owed, ..Name::of_table(it.name.clone()) },
                    None => body,
                }
                .borrowed()
            }
            Operator::Aggregate(aggregate) if is_whole(aggregate.step) => {
                let mut keys =
                    Vec::from_iter(aggregate.keys.iter().map(|key| &*self.columns[*key].name));
                keys.sort_unstable();
                let by = if keys.is_empty() { "" } else { " by " };
                within("group", &format!("{by}{}", keys.join(",")))
            }
            Operator::Limit(limit) | Operator::TopN(limit) if is_whole(limit.step) => {
                within("limit", "")
            }
            Operator::Aggregate(_)
            | Operator::Limit(_)
            | Operator::TopN(_)
            | Operator::PartitionTopN(_) => within("partial", "").borrowed(),
            operator @ (Operator::Union(_)
            | Operator::Unnest(_)
            | Operator::Expand(_)
            | Operator::Extension(_)) => within(operator.name(), ""),
            Operator::Values(_) => within("values", "").borrowed(),
            _ => all.borrowed(),
        }
    }
}

/// Cuts a list at the commas that stand outside all brackets.
#[cfg(feature = "cli")]
pub(crate) fn split_parts(name: &str) -> Vec<&str> {
    let mut depth = 0;
    let parts = name.split(move |letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        letter == ',' && depth == 0
    });
    parts.map(str::trim).collect()
}

/// The operator, the tables and the keys of one part. A table has only the second.
pub(crate) fn read_part(part: &str) -> (&str, Vec<&str>, &str) {
    let Some((kind, inner)) = part.strip_suffix(')').and_then(|rest| rest.split_once('(')) else {
        return ("", vec![part], "");
    };
    let (tables, keys) = inner.split_once(" by ").unwrap_or((inner, ""));
    (kind.trim(), tables.split(',').map(str::trim).filter(|it| !it.is_empty()).collect(), keys)
}

/// The alias in the name of a use of a table.
pub(crate) fn without_number(table: &str) -> &str {
    let numbered = table.rsplit_once('#').filter(|(_, number)| number.parse::<u32>().is_ok());
    numbered.map_or(table, |(alias, _)| alias)
}

/// One spelling for all ways to write a name, perhaps without its numbers or its keys.
pub(super) fn spelling(parts: &[String], has_numbers: bool, has_keys: bool) -> String {
    fn sorted(words: impl Iterator<Item = String>) -> String {
        let mut words = Vec::from_iter(words);
        words.sort();
        words.join(",")
    }
    sorted(parts.iter().map(|part| {
        let (kind, tables, keys) = read_part(part);
        let tables = tables.into_iter().map(|it| if has_numbers { it } else { without_number(it) });
        let keys = if has_keys { keys } else { "" }.split(',').map(|key| key.trim().to_lowercase());
        format!(
            "{}({};{})",
            kind.to_lowercase(),
            sorted(tables.map(str::to_lowercase)),
            sorted(keys)
        )
    }))
}
