//! Matches the names in files with those in a schema.

use rustc_hash::FxHashMap;

/// A name without its letter case, and with `_` for spaces and hyphens.
pub(super) fn loose(name: &str) -> String {
    let words = name.split(|c: char| c.is_whitespace() || c == '-').filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

/// Finds columns by name: exactly if possible, and otherwise by their [`loose`] names.
pub(super) struct Names(FxHashMap<String, usize>);

impl Names {
    pub fn new<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Self {
        let exact = names.clone().map(str::to_owned).zip(0..);
        let mut positions = FxHashMap::default();
        for (name, position) in exact.chain(names.map(loose).zip(0..)) {
            positions.entry(name).or_insert(position);
        }
        Self(positions)
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.0.get(name).or_else(|| self.0.get(&loose(name))).copied()
    }
}
