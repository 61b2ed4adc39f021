//! A name for each column that no other column of the plan has.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::plan::{
    Column, ColumnId, ColumnSet, Columns, DataType, DistributedPlan, Expr, Operator, Scan,
};

/// The names of a plan's columns, and with them the text of everything that names a column.
#[derive(Debug)]
pub(crate) struct Names(Vec<String>);

impl Names {
    /// Short names: qualified only where two columns share a name.
    pub fn new(columns: &Columns) -> Self {
        Self::short(columns, &columns.iter().map(|(id, _)| id).collect())
    }

    /// Short names, for which columns that the plan never uses do not compete.
    pub fn of(plan: &DistributedPlan) -> Self {
        Self::short(&plan.columns, &used_columns(plan))
    }

    /// Names that are qualified wherever there is a qualifier.
    pub(super) fn qualified(plan: &DistributedPlan) -> Self {
        Self::unique(&plan.columns, &used_columns(plan), |_| true)
    }

    /// The name of a column.
    pub fn column(&self, id: ColumnId) -> &str {
        self.0.get(id.index()).map_or("?", String::as_str)
    }

    /// Names, with commas between them.
    pub fn columns(&self, ids: &[ColumnId]) -> String {
        ids.iter().map(|id| self.column(*id)).collect::<Vec<_>>().join(", ")
    }

    fn short(columns: &Columns, used: &ColumnSet) -> Self {
        let mut bearers = FxHashMap::<&str, usize>::default();
        for (id, column) in columns.iter() {
            if used.contains(id) && column.data_type != DataType::State {
                *bearers.entry(&column.name).or_default() += 1;
            }
        }
        Self::unique(columns, used, |column| bearers.get(&*column.name) > Some(&1))
    }

    /// Numbers the repeats of a name in its qualifier, so that the last part is always the column's
    /// own name: `t.a`, `t#2.a`.
    fn unique(columns: &Columns, used: &ColumnSet, qualify: impl Fn(&Column) -> bool) -> Self {
        let mut names = vec![String::new(); columns.iter().len()];
        let mut taken = FxHashSet::default();
        let mut repeats = FxHashMap::<String, usize>::default();
        let with_use = |wanted| columns.iter().filter(move |(id, _)| used.contains(*id) == wanted);
        for (id, column) in with_use(true).chain(with_use(false)) {
            let own = match column.data_type {
                DataType::State => format!("{}:state", column.name),
                _ => column.name.to_string(),
            };
            let qualifier = column.qualifier.as_deref().filter(|_| qualify(column));
            let mut name = qualifier.map_or_else(|| own.clone(), |table| format!("{table}.{own}"));
            let repeat = repeats.entry(name.clone()).or_insert(1);
            while !taken.insert(name.clone()) {
                *repeat += 1;
                name = format!("{}#{repeat}.{own}", qualifier.unwrap_or(""));
            }
            names[id.index()] = name;
        }
        Self(names)
    }
}

fn used_columns(plan: &DistributedPlan) -> ColumnSet {
    let mut used = ColumnSet::default();
    for node in plan.nodes() {
        used.extend(node.columns.iter().copied());
        if let Operator::Scan(Scan { filter: Some(filter), .. }) = &node.operator {
            for part in filter.parts() {
                if let Expr::Column(id) = part {
                    used.insert(*id);
                }
            }
        }
    }
    used
}
