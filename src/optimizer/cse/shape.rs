//! Finds subplans that look alike, by a hash that ignores column ids, filters and computed columns.
//!
//! A hash only proposes. Merging compares the operators themselves.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use super::Path;
use crate::cost::cardinality::table_rows;
use crate::optimizer::normalize::tree::{Forest, Node, opaque};
use crate::plan::{ColumnId, Expr, Operator};

/// Two or more subplans that may be merged.
pub(super) struct Copies {
    pub paths: Vec<Path>,
    pub hash: u64,
    pub has_aggregate: bool,
    /// The rows of the tables that one copy scans.
    pub rows_read: f64,
}

#[derive(Clone, Copy, Default)]
struct Shape {
    hash: u64,
    /// A hash of its filters, which the first ignores.
    filters: u64,
    /// Its operators, filters and projections aside.
    size: usize,
    has_aggregate: bool,
    has_join: bool,
    rows_read: f64,
    /// The number of its topmost node, but for projections above its last filter. Those are left
    /// to the readers.
    top: usize,
}

/// Each set of subplans of one shape, and each part of such a set that also has the same filters.
/// They are ordered by size, and a whole set comes after its parts.
pub(super) fn repeats(forest: &Forest) -> Vec<Copies> {
    let origins = Origins(vec![0; forest.columns.iter().len()]);
    let mut finder = Finder { origins, places: Vec::new(), shapes: Vec::new() };
    for (position, tree) in forest.trees.iter().enumerate() {
        let shape = finder.visit(tree, (None, position));
        finder.shapes.extend(shape);
    }
    let Finder { mut shapes, places, .. } = finder;
    shapes.retain(|shape| shape.has_aggregate || shape.has_join);
    let path = |shape: &Shape| {
        let steps = std::iter::successors(Some(places[shape.top]), |it| Some(places[it.0?]));
        let mut path: Path = steps.map(|(_, position)| position).collect();
        path.reverse();
        path
    };
    shapes.sort_unstable_by_key(|shape| (shape.size, shape.hash, shape.filters, shape.top));

    let mut repeats = Vec::new();
    for alike in shapes.chunk_by(|a, b| (a.size, a.hash) == (b.size, b.hash)) {
        let parts =
            alike.chunk_by(|a, b| a.filters == b.filters).filter(|it| it.len() < alike.len());
        for set in parts.chain([alike]).filter(|set| set.len() > 1) {
            let mut paths: Vec<Path> = set.iter().map(path).collect();
            paths.sort_unstable();
            let Shape { hash, has_aggregate, rows_read, .. } = set[0];
            repeats.push(Copies { paths, hash, has_aggregate, rows_read });
        }
    }
    repeats
}

pub(super) fn is_transparent(operator: &Operator) -> bool {
    matches!(operator, Operator::Filter(_) | Operator::Project(_))
}

/// The number of a node's parent, and its position below that or in the forest.
type Place = (Option<usize>, usize);

struct Finder {
    origins: Origins,
    /// For each node, in the order of the visits.
    places: Vec<Place>,
    shapes: Vec<Shape>,
}

impl Finder {
    /// Notes the shapes below a node, and gives its own.
    fn visit(&mut self, node: &Node, place: Place) -> Option<Shape> {
        let number = self.places.len();
        self.places.push(place);
        let inputs = node.inputs.iter().enumerate();
        let inputs: Vec<_> =
            inputs.map(|(at, input)| self.visit(input, (Some(number), at))).collect();
        self.origins.record(&node.op);
        let shape = shape_of(number, &node.op, &inputs, &self.origins);
        if !(is_transparent(&node.op) && shape.is_some()) {
            self.shapes.extend(inputs.into_iter().flatten());
        }
        shape
    }
}

/// Gives `None` for a subplan that must not be merged.
fn shape_of(
    position: usize,
    operator: &Operator,
    inputs: &[Option<Shape>],
    origins: &Origins,
) -> Option<Shape> {
    let (mut is_volatile, mut filters) = (false, 0);
    for expr in operator.expressions() {
        is_volatile |= expr.is_volatile();
        if !matches!(operator, Operator::Project(_)) {
            filters = hash((filters, origins.of_expr(expr)));
        }
    }
    let own = match operator {
        _ if is_volatile => return None,
        Operator::Project(_) => return inputs[0],
        Operator::Filter(_) => {
            let input = inputs[0]?;
            return Some(Shape { filters: hash((filters, input.filters)), top: position, ..input });
        }
        Operator::Scan(scan) => hash(&scan.table.name),
        Operator::Aggregate(aggregate) => {
            unordered(aggregate.keys.iter().map(|it| origins.of(*it)))
        }
        Operator::Join(join) => {
            let keys = join.keys.iter().map(|(a, b)| (origins.of(*a), origins.of(*b)));
            hash((join.kind, unordered(keys)))
        }
        Operator::Window(window) => {
            let order = window.order.iter().map(|key| (origins.of(key.column), key.descending));
            hash((unordered(window.partition.iter().map(|it| origins.of(*it))), unordered(order)))
        }
        Operator::TopN(limit) | Operator::Limit(limit) => hash((limit.offset, limit.count)),
        Operator::Values(_)
        | Operator::Expand(_)
        | Operator::Union(_)
        | Operator::SingleRow
        | Operator::Unnest(_) => 0,
        Operator::SharedScan(_) | opaque!() => return None,
    };
    let mut shape = Shape {
        hash: hash((std::mem::discriminant(operator), own)),
        filters,
        size: 1,
        has_aggregate: matches!(operator, Operator::Aggregate(_) | Operator::Window(_)),
        has_join: matches!(operator, Operator::Join(_)),
        rows_read: if let Operator::Scan(scan) = operator { table_rows(&scan.table) } else { 0.0 },
        top: position,
    };
    for input in inputs {
        let input = (*input)?;
        shape.hash = hash((shape.hash, input.hash));
        shape.filters = hash((shape.filters, input.filters));
        shape.size += input.size;
        shape.has_aggregate |= input.has_aggregate;
        shape.has_join |= input.has_join;
        shape.rows_read += input.rows_read;
    }
    Some(shape)
}

/// For each column, a hash of where its values come from.
struct Origins(Vec<u64>);

impl Origins {
    fn of(&self, column: ColumnId) -> u64 {
        self.0[column.index()]
    }

    fn of_expr(&self, expr: &Expr) -> u64 {
        let own = match expr {
            Expr::Column(column) => return self.of(*column),
            Expr::Literal(literal) => hash(literal),
            Expr::Compare(comparison, ..) => hash(comparison),
            Expr::Call { function, .. } => hash(function),
            other => hash(std::mem::discriminant(other)),
        };
        expr.operands().fold(own, |sum, operand| hash((sum, self.of_expr(operand))))
    }

    fn record(&mut self, operator: &Operator) {
        match operator {
            Operator::Scan(scan) => {
                let table = hash(&scan.table.name);
                scan.columns.iter().for_each(|(id, at)| self.0[id.index()] = hash((table, at)));
            }
            Operator::Project(computed) => {
                computed.iter().for_each(|(id, expr)| self.0[id.index()] = self.of_expr(expr));
            }
            Operator::Union(union) => {
                for (id, source) in union.columns.iter().zip(&union.sources[0]) {
                    self.0[id.index()] = self.of(*source);
                }
            }
            _ => operator.for_each_defined(&mut |id| self.0[id.index()] = hash(operator.name())),
        }
    }
}

fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

fn unordered(values: impl Iterator<Item = impl Hash>) -> u64 {
    values.map(hash).fold(0, u64::wrapping_add)
}
