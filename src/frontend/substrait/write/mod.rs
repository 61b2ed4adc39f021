//! A distributed plan as Substrait, in the JSON form.
//!
//! Fragments are put back together at their exchanges. A shared one is a relation of its own.

mod aggregate;
mod expr;
mod extensions;
mod join;
mod operator;
mod value;
mod window;

use rustc_hash::FxHashMap;
use serde_json::{Value as Json, json};

use self::extensions::Extensions;
use super::malformed;
use crate::Result;
use crate::plan::{ColumnId, DistributedPlan, Operator, PlanNode, SortKey};
use crate::stack::descend;

/// Decoders stop at 100 levels of messages, and at 128 of JSON. A subtree that comes near either
/// becomes a relation of its own.
const DEEPEST: (usize, usize) = (85, 110);

pub(super) fn write(plan: &DistributedPlan) -> Result<Json> {
    let mut writer = Writer {
        plan,
        extensions: Extensions::default(),
        relations: vec![Json::Null],
        shared: FxHashMap::default(),
        states: FxHashMap::default(),
    };
    let root = &plan.fragments.first().ok_or_else(|| malformed("the plan has no fragment"))?.root;
    let Operator::Output(output) = &root.operator else {
        return Err(malformed("the plan does not end in an output"));
    };
    let input = writer.node(root)?.rel;
    let names: Vec<_> = output.columns.iter().map(|(name, _)| name).collect();
    writer.relations[0] = json!({"root": {"input": input, "names": names}});
    let (urns, extensions) = writer.extensions.declarations();
    Ok(json!({
        "version": ::substrait::version::version_with_producer("exchequer"),
        "extensionUrns": urns,
        "extensions": extensions,
        "relations": writer.relations,
    }))
}

struct Writer<'a> {
    plan: &'a DistributedPlan,
    extensions: Extensions,
    /// The root comes first.
    relations: Vec<Json>,
    /// The relation of each shared fragment.
    shared: FxHashMap<usize, usize>,
    /// The type of each column that holds the state of an aggregate.
    states: FxHashMap<ColumnId, Json>,
}

/// A relation, and the column in each of its positions.
struct Written {
    rel: Json,
    columns: Vec<ColumnId>,
    /// The order that Substrait knows it to have.
    order: Vec<SortKey>,
}

impl Written {
    fn new(kind: &str, fields: Json, columns: Vec<ColumnId>) -> Self {
        Self { rel: Json::from_iter([(kind, fields)]), columns, order: Vec::new() }
    }

    /// A relation over this one that gives its columns, and then `added`.
    fn then(
        mut self,
        kind: &str,
        mut fields: Json,
        added: impl IntoIterator<Item = ColumnId>,
    ) -> Self {
        fields["input"] = self.rel;
        self.columns.extend(added);
        let keeps_order = matches!(kind, "filter" | "project" | "fetch");
        Self {
            order: if keeps_order { self.order } else { Vec::new() },
            ..Self::new(kind, fields, self.columns)
        }
    }

    /// The fields that every relation has, but for a reference.
    fn common(&mut self) -> &mut Json {
        let kind = self.rel.as_object_mut().and_then(|rel| rel.values_mut().next());
        &mut kind.expect("a relation has a kind")["common"]
    }

    fn emit(mut self, wanted: &[ColumnId]) -> Result<Self> {
        if self.columns != wanted {
            if self.common().get("emit").is_some() {
                self = self.then("project", json!({}), []);
            }
            let positions = wanted.iter().map(|column| position(&self.columns, *column));
            self.common()["emit"] =
                json!({"outputMapping": positions.collect::<Result<Vec<_>>>()?});
            self.columns = wanted.to_vec();
        }
        Ok(self)
    }
}

impl<'a> Writer<'a> {
    fn node(&mut self, node: &PlanNode) -> Result<Written> {
        let remote = match &node.operator {
            Operator::Exchange(exchange) => {
                exchange.source.map(|it| self.root_of(it)).transpose()?
            }
            _ => None,
        };
        let mut inputs = Vec::new();
        for input in node.inputs.iter().chain(remote) {
            let input = descend(|| self.node(input))?;
            inputs.push(self.shallow(input));
        }
        let place = |error: crate::Error| {
            error.at(format_args!("node {} ({})", node.id, node.operator.name()))
        };
        let mut written = self.operator(node, inputs).map_err(place)?;
        if let Operator::Output(output) = &node.operator {
            return written
                .emit(&output.columns.iter().map(|(_, it)| *it).collect::<Vec<_>>())
                .map_err(place);
        }
        let width = if node.rows > 0.0 { node.bytes / node.rows } else { 0.0 };
        written = written.emit(&node.columns).map_err(place)?;
        written.common()["hint"]["stats"] = json!({"rowCount": node.rows, "recordSize": width});
        Ok(written)
    }

    fn shallow(&mut self, written: Written) -> Written {
        fn depth(json: &Json) -> (usize, usize) {
            let (inner, messages): (Vec<_>, _) = match json {
                Json::Object(fields) => (fields.values().collect(), 1),
                Json::Array(items) => (items.iter().collect(), 0),
                _ => return (0, 0),
            };
            let inner =
                inner.into_iter().map(depth).fold((0, 0), |a, b| (a.0.max(b.0), a.1.max(b.1)));
            (inner.0 + messages, inner.1 + 1)
        }
        let (messages, levels) = depth(&written.rel);
        if messages < DEEPEST.0 && levels < DEEPEST.1 {
            return written;
        }
        let ordinal = self.set_aside(written.rel);
        reference(ordinal, written.columns)
    }

    fn set_aside(&mut self, rel: Json) -> usize {
        self.relations.push(Json::from_iter([("rel", rel)]));
        self.relations.len() - 1
    }

    /// Gives the state in `copy` the type of that in `source`, if that is one.
    fn copy_state(&mut self, copy: ColumnId, source: ColumnId) {
        self.states.extend(self.states.get(&source).cloned().map(|state| (copy, state)));
    }

    fn root_of(&self, fragment: usize) -> Result<&'a PlanNode> {
        let found = self.plan.fragments.get(fragment).map(|fragment| &fragment.root);
        found.ok_or_else(|| malformed(format!("there is no fragment {fragment}")))
    }
}

/// A reference has no common fields, so an empty projection holds them.
fn reference(ordinal: usize, columns: Vec<ColumnId>) -> Written {
    Written::new("reference", json!({"subtreeOrdinal": ordinal}), columns).then(
        "project",
        json!({}),
        [],
    )
}

fn position(columns: &[ColumnId], column: ColumnId) -> Result<usize> {
    let position = columns.iter().position(|other| *other == column);
    position.ok_or_else(|| malformed(format!("column {} is not in the input", column.index())))
}
