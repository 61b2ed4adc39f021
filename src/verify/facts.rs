//! What is known about the values in a set of rows.
//!
//! Facts are about variables, not columns. A variable keeps its meaning after its column is pruned,
//! and some never were columns: a row's identity, its worker and its stream are variables too. So
//! "`a` is unique" is "`a` determines the row", and "clustered on `a`" is "`a` determines the
//! worker". Throughout, NULL agrees with NULL.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::plan::Literal;

/// Something that has a value in every row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Var(usize);

impl Var {
    /// The same variable, after [`Facts::absorb`] has given `offset` for its facts.
    pub fn shifted(self, offset: usize) -> Self {
        Self(self.0 + offset)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Facts {
    /// A union-find forest of the variables that agree in every row.
    parents: Vec<usize>,
    /// By root, whether a variable is never NULL.
    not_null: Vec<bool>,
    /// Rows that agree on the first variables agree on the second.
    dependencies: Vec<(Vec<Var>, Vec<Var>)>,
    literals: FxHashMap<Literal, Var>,
    paddings: Vec<Padding>,
}

/// One side of an outer join, whose variables are all NULL in some rows.
#[derive(Clone, Debug)]
struct Padding {
    /// NULL in the padded rows, and a constant in the others.
    present: Var,
    vars: Range<usize>,
    /// Pairs that agree in the rows that are not padded.
    equal_if_present: Vec<(Var, Var)>,
}

impl Facts {
    pub fn len(&self) -> usize {
        self.parents.len()
    }

    pub fn fresh(&mut self) -> Var {
        self.parents.push(self.len());
        self.not_null.push(false);
        Var(self.len() - 1)
    }

    /// A new variable that is never NULL.
    pub fn fresh_identity(&mut self) -> Var {
        let var = self.fresh();
        self.not_null[var.0] = true;
        var
    }

    /// The variable that has this value in every row.
    pub fn literal(&mut self, literal: &Literal) -> Var {
        if let Some(var) = self.literals.get(literal) {
            return *var;
        }
        let var = if literal.is_null() { self.fresh() } else { self.fresh_identity() };
        self.determine([], [var]);
        self.literals.insert(literal.clone(), var);
        var
    }

    pub fn value_of(&self, var: Var) -> Option<&Literal> {
        self.literals.iter().find(|(_, known)| self.same(var, **known)).map(|(literal, _)| literal)
    }

    /// The variable that stands for all that agree with this one.
    pub fn class(&self, mut var: Var) -> Var {
        while self.parents[var.0] != var.0 {
            var = Var(self.parents[var.0]);
        }
        var
    }

    pub fn same(&self, first: Var, second: Var) -> bool {
        self.class(first) == self.class(second)
    }

    pub fn equate(&mut self, first: Var, second: Var) {
        let (first, second) = (self.class(first).0, self.class(second).0);
        let (root, child) = (first.min(second), first.max(second));
        self.parents[child] = root;
        self.not_null[root] |= self.not_null[child];
    }

    pub fn determine(
        &mut self,
        from: impl IntoIterator<Item = Var>,
        to: impl IntoIterator<Item = Var>,
    ) {
        self.dependencies.push((from.into_iter().collect(), to.into_iter().collect()));
    }

    pub fn is_not_null(&self, var: Var) -> bool {
        self.not_null[self.class(var).0]
    }

    /// Records that the rows where `var` is NULL are gone. Any that padded it went with them.
    pub fn reject_null(&mut self, var: Var) {
        let undone: Vec<Padding> =
            self.paddings.extract_if(.., |padding| padding.vars.contains(&var.0)).collect();
        for var in undone.iter().map(|padding| padding.present).chain([var]) {
            let root = self.class(var);
            self.not_null[root.0] = true;
        }
        for padding in undone {
            self.determine([], [padding.present]);
            padding.equal_if_present.into_iter().for_each(|(a, b)| self.equate(a, b));
        }
    }

    /// Adds rows in which every variable is NULL. Gives a variable that tells them from the rest.
    pub fn pad(&mut self) -> Var {
        let present = self.fresh();
        self.dependencies.iter_mut().for_each(|(from, _)| from.push(present));
        for var in 0..self.len() {
            if std::mem::take(&mut self.not_null[var]) {
                self.determine([Var(var)], [present]);
            }
        }
        self.literals.clear();
        self.paddings.push(Padding { present, vars: 0..self.len(), equal_if_present: Vec::new() });
        present
    }

    pub fn equate_if_present(&mut self, present: Var, pairs: Vec<(Var, Var)>) {
        if let Some(padding) = self.paddings.iter_mut().find(|padding| padding.present == present) {
            padding.equal_if_present = pairs;
        }
    }

    /// Whether `var` is NULL in the rows where `present` is.
    pub fn is_padded_with(&self, var: Var, present: Var) -> bool {
        self.paddings
            .iter()
            .any(|padding| padding.present == present && padding.vars.contains(&var.0))
    }

    /// Takes in the facts of a join's other input, and gives the offset of its variables.
    pub fn absorb(&mut self, other: Self) -> usize {
        let offset = self.len();
        let shift = |vars: Vec<Var>| vars.into_iter().map(|var| var.shifted(offset)).collect();
        self.parents.extend(other.parents.iter().map(|parent| parent + offset));
        self.not_null.extend(other.not_null);
        self.dependencies.extend(other.dependencies.into_iter().map(|(a, b)| (shift(a), shift(b))));
        for (literal, var) in other.literals {
            let known = *self.literals.entry(literal).or_insert(var.shifted(offset));
            self.equate(known, var.shifted(offset));
        }
        self.paddings.extend(other.paddings.into_iter().map(|padding| {
            Padding {
                present: padding.present.shifted(offset),
                vars: padding.vars.start + offset..padding.vars.end + offset,
                equal_if_present: (padding.equal_if_present.into_iter())
                    .map(|(a, b)| (a.shifted(offset), b.shifted(offset)))
                    .collect(),
            }
        }));
        offset
    }

    /// A copy that knows only which variables agree.
    pub fn equalities(&self) -> Self {
        let (parents, not_null) = (self.parents.clone(), self.not_null.clone());
        Self { parents, not_null, literals: self.literals.clone(), ..Self::default() }
    }

    /// All that `from` determines.
    pub fn closure(&self, from: impl IntoIterator<Item = Var>) -> Closure<'_> {
        let mut closure = Closure {
            facts: self,
            known: vec![false; self.len()],
            unmet: self.dependencies.iter().map(|(from, _)| from.len()).collect(),
            waiting: vec![Vec::new(); self.len()],
        };
        for (dependency, (from, _)) in self.dependencies.iter().enumerate() {
            from.iter().for_each(|var| closure.waiting[self.class(*var).0].push(dependency));
        }
        let constants = self.dependencies.iter().filter(|(from, _)| from.is_empty());
        closure.add(constants.flat_map(|(_, to)| to).copied().chain(from));
        closure
    }
}

/// The variables on which two rows must agree, given that they agree on some.
pub(super) struct Closure<'a> {
    facts: &'a Facts,
    known: Vec<bool>,
    /// For each dependency, how many of its first variables are not yet known.
    unmet: Vec<usize>,
    /// For each class, the dependencies that it is among the first variables of.
    waiting: Vec<Vec<usize>>,
}

impl Closure<'_> {
    pub fn contains(&self, var: Var) -> bool {
        self.known[self.facts.class(var).0]
    }

    pub fn add(&mut self, vars: impl IntoIterator<Item = Var>) {
        let mut pending: Vec<Var> = vars.into_iter().collect();
        while let Some(var) = pending.pop() {
            let class = self.facts.class(var).0;
            self.known[class] = true;
            for dependency in std::mem::take(&mut self.waiting[class]) {
                self.unmet[dependency] -= 1;
                if self.unmet[dependency] == 0 {
                    pending.extend(&self.facts.dependencies[dependency].1);
                }
            }
        }
    }
}
