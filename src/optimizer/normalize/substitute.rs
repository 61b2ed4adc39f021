//! Puts other operators in place of those that a host's engine lacks.
//!
//! It runs before the search, so that the joins that it makes are ordered like any others. What has
//! no substitute stays, for the search to name.

use std::mem::replace;

use rustc_hash::FxHashMap;

use super::NoFunctions;
use super::tree::scalar::{equal, is_null, not, null, only_if};
use super::tree::{Forest, Node, Workspace, only, sides};
use crate::host::Lacks;
use crate::plan::JoinKind::*;
use crate::plan::*;

/// The id that a copy has for each column.
type Ids = FxHashMap<ColumnId, ColumnId>;

pub(crate) fn substitute(plan: &LogicalPlan, lacks: Lacks) -> LogicalPlan {
    let Forest { columns, trees, main } = Forest::new(plan);
    let count = trees.len();
    let workspace = Workspace { columns, shared: trees, ..Workspace::new(&NoFunctions) };
    let mut substituter = Substituter { workspace, lacks };
    for at in 0..count {
        let tree = replace(&mut substituter.workspace.shared[at], Node::unit());
        substituter.workspace.shared[at] = substituter.node(tree);
    }
    let Workspace { columns, shared: trees, .. } = substituter.workspace;
    Forest { columns, trees, main }.into_plan()
}

struct Substituter<'a> {
    workspace: Workspace<'a>,
    lacks: Lacks,
}

impl Substituter<'_> {
    fn node(&mut self, Node { op, inputs, label, .. }: Node) -> Node {
        let inputs = inputs.into_iter().map(|input| self.node(input)).collect();
        let is_lacking = op.kind().is_some_and(|kind| self.lacks.operator(kind));
        let node = match op {
            Operator::Join(join) => self.join(join, sides(inputs)),
            Operator::TopN(limit) if is_lacking => Node::new(Operator::Limit(limit), inputs),
            Operator::Expand(expand) if is_lacking => self.expand(&expand, only(inputs)),
            other => Node::new(other, inputs),
        };
        node.labelled(label)
    }

    /// Whether the engine has this kind of join, if need be with its sides swapped.
    fn runs(&self, kind: JoinKind) -> bool {
        [kind].into_iter().chain(kind.mirrored()).any(|it| !self.lacks.join(it))
    }

    fn join(&mut self, mut join: Join, (mut left, mut right): (Node, Node)) -> Node {
        let is_stable = !join.filter.as_ref().is_some_and(Expr::is_volatile);
        match join.kind {
            kind if self.runs(kind) => {}
            kind if let Some(mirrored) = kind.mirrored().filter(|_| kind.is_right()) => {
                return self.join(join.swapped(mirrored), (right, left));
            }
            NullAwareAnti | NullAwareMark => return self.nulls_apart(join, left, right),
            Semi => {
                let (join, matched) = self.matched(join, &mut left, right);
                return self.join(Join { kind: Inner, ..join }, (left, matched));
            }
            Anti if self.runs(Mark) => {
                let mark = self.workspace.new_column("matched", DataType::Boolean);
                let marked =
                    self.join(Join { kind: Mark, mark: Some(mark), ..join }, (left, right));
                return marked.filter(vec![not(mark.into())]);
            }
            Anti | Mark if self.runs(Left) => {
                let mark = join.mark.take();
                let (join, matched) = self.matched(join, &mut left, right);
                let (matched, flag) = self.workspace.compute_one(matched, true.into());
                let padded = self.join(Join { kind: Left, ..join }, (left, matched));
                return match mark {
                    Some(mark) => padded.project(vec![(mark, not(is_null(flag)))]),
                    None => padded.filter(vec![is_null(flag)]),
                };
            }
            Mark if is_stable && self.runs(Anti) => return self.marked_apart(join, [left, right]),
            Full if is_stable => return self.padded(Join { kind: Left, ..join }, [left, right], 1),
            Left if is_stable && (self.runs(Anti) || self.runs(Mark)) => {
                return self.padded(Join { kind: Inner, ..join }, [left, right], 0);
            }
            _ => {}
        }
        if join.keys.is_empty() && self.lacks.operator(OperatorKind::LoopJoin) {
            // On a constant key, every pair of rows is a match.
            let [own, other] = [left, right].map(|it| self.workspace.compute_one(it, 0.into()));
            join.keys.push((own.1, other.1));
            (left, right) = (own.0, other.0);
        }
        Node::new(Operator::Join(join), vec![left, right])
    }

    /// A join and a right side in which a left row has one match if it had any, and else none.
    fn matched(&mut self, join: Join, left: &mut Node, right: Node) -> (Join, Node) {
        let mut read = ColumnSet::default();
        Operator::Join(join.clone()).for_each_read(&mut |column| _ = read.insert(column));
        let [own, other] = [&*left, &right]
            .map(|side| Vec::from_iter(read.iter().filter(|it| side.columns.contains(*it))));
        if own.is_empty() {
            let one = Limit { step: Step::Single, order: Vec::new(), offset: 0, count: Some(1) };
            let any = right.filter(Vec::from_iter(join.filter)).then(Operator::Limit(one));
            return (Join::new(Inner, Vec::new()), any);
        }
        if join.filter.is_none() {
            return (join, right.aggregate(other, Vec::new()));
        }
        // Whether a left row has a match depends only on the values that the condition reads of it.
        let (copy, ids) = self.again(left);
        let pairs = self.join(renamed(Join { kind: Inner, ..join }, &ids), (copy, right));
        let keys = Vec::from_iter(own.iter().map(|column| (*column, ids[column])));
        let values = pairs.aggregate(keys.iter().map(|pair| pair.1).collect(), Vec::new());
        (Join { nulls_equal: true, ..Join::new(Inner, keys) }, values)
    }

    /// `IN` is true if some row is equal, and else NULL if some row may be.
    fn nulls_apart(&mut self, join: Join, left: Node, mut right: Node) -> Node {
        let nulls = join.keys.iter().flat_map(|&(own, other)| [is_null(own), is_null(other)]);
        let mut conditions = vec![Expr::Or(nulls.collect())];
        for &(own, other) in join.keys.iter().filter(|_| join.keys.len() > 1) {
            conditions.push(Expr::Or(vec![equal(own, other), is_null(own), is_null(other)]));
        }
        let kind = if join.mark.is_some() { Mark } else { Anti };
        let [known, unknown] = [(); 2].map(|()| Some(self.workspace.copy_column(join.mark?)));
        let guarded = |it| only_if(Expr::all(conditions.clone()), it, &self.workspace.columns);
        let own = join.filter.clone().map(guarded);
        let filter = Expr::all(conditions.into_iter().chain(own));
        let (copy, ids) = self.again(&mut right);
        let maybe = renamed(Join { filter, mark: unknown, ..Join::new(kind, Vec::new()) }, &ids);
        let (mark, rest) = (join.mark, self.join(maybe, (left, copy)));
        let rows = self.join(Join { kind, mark: known, ..join }, (rest, right));
        let (Some(mark), Some(known), Some(unknown)) = (mark, known, unknown) else { return rows };
        let unknown = Expr::And(vec![unknown.into(), null(DataType::Boolean)]);
        rows.project(vec![(mark, Expr::Or(vec![known.into(), unknown]))])
    }

    /// The rows of `join`, and the unmatched rows of one side with NULL for the other.
    fn padded(&mut self, join: Join, mut sides: [Node; 2], kept: usize) -> Node {
        let columns = Vec::from_iter(sides.iter().flat_map(|side| side.columns.iter()));
        let (matching, both, first_ids) = self.on_copies(&join, &mut sides);
        let (anti, again, mut ids) = self.on_copies(&join, &mut sides);
        let mut padding = Vec::new();
        for column in sides[1 - kept].columns.iter() {
            let own = self.workspace.copy_column(column);
            ids.insert(column, own);
            padding.push((own, null(self.workspace.type_of(column))));
        }
        let unmatched = self.join(Join { kind: [Anti, RightAnti][kept], ..anti }, again);
        let branches = vec![self.join(matching, both), unmatched.project(padding)];
        let sources = [first_ids, ids].map(|ids| columns.iter().map(|it| ids[it]).collect());
        Node::union(columns, sources.into(), branches)
    }

    /// The left rows that have a match, marked true, and those that have none.
    fn marked_apart(&mut self, mut join: Join, mut sides: [Node; 2]) -> Node {
        let (own, mark) = (Vec::from_iter(sides[0].columns.iter()), join.mark.take());
        let branches = [Semi, Anti].map(|kind| {
            let (join, both, ids) = self.on_copies(&join, &mut sides);
            let rows = self.join(Join { kind, ..join }, both);
            let values = own.iter().map(|column| ids[column].into());
            self.workspace.compute(rows, values.chain([(kind == Semi).into()]).collect())
        });
        let (branches, sources) = branches.into_iter().unzip();
        Node::union(own.into_iter().chain(mark).collect(), sources, branches)
    }

    /// The same join on another reading of each side.
    fn on_copies(&mut self, join: &Join, sides: &mut [Node; 2]) -> (Join, (Node, Node), Ids) {
        let [(left, mut ids), (right, more)] = sides.each_mut().map(|side| self.again(side));
        ids.extend(more);
        (renamed(join.clone(), &ids), (left, right), ids)
    }

    /// A union with a branch for each set, and one for the placeholder rows.
    fn expand(&mut self, expand: &Expand, mut input: Node) -> Node {
        let Expand { copies, sets, set_id, present } = expand;
        let added = copies.iter().map(|pair| pair.0).chain([*set_id]).chain(*present);
        let columns = Vec::from_iter(input.columns.iter().chain(added));
        let nulls = Vec::from_iter(columns.iter().map(|it| null(self.workspace.type_of(*it))));
        let (mut branches, mut sources, mut placeholders) = (Vec::new(), Vec::new(), Vec::new());
        for (number, set) in (0i32..).zip(sets) {
            let (rows, ids) = self.again(&mut input);
            let mut values = Vec::from_iter(input.columns.iter().map(|it| Expr::from(ids[&it])));
            for ((_, key), is_held) in copies.iter().zip(set) {
                values.push(if *is_held { ids[key].into() } else { nulls[values.len()].clone() });
            }
            if present.is_some() && !set.contains(&true) {
                placeholders
                    .push([&nulls[..values.len()], &[number.into(), false.into()]].concat());
            }
            values.extend([number.into()].into_iter().chain(present.map(|_| true.into())));
            let (rows, own) = self.workspace.compute(rows, values);
            branches.push(rows);
            sources.push(own);
        }
        // With this branch, even one set makes a union.
        let own = Vec::from_iter(columns.iter().map(|it| self.workspace.copy_column(*it)));
        branches.push(Node::values(own.clone(), placeholders));
        sources.push(own);
        Node::union(columns, sources, branches)
    }

    /// Another reading of a subtree's rows. It is stored first, if a copy might give other rows.
    fn again(&mut self, node: &mut Node) -> (Node, Ids) {
        let may_copy = node.is_repeatable(&self.workspace.columns) && !node.is_too_large_to_copy();
        if !may_copy && !matches!(node.op, Operator::SharedScan(_)) {
            *node = self.workspace.store(node);
        }
        self.workspace.copy(node)
    }
}

fn renamed(mut join: Join, ids: &Ids) -> Join {
    let mut new = |column| ids.get(&column).copied().unwrap_or(column);
    join.keys.iter_mut().for_each(|pair| *pair = (new(pair.0), new(pair.1)));
    join.filter.iter_mut().for_each(|filter| filter.rename(&mut new));
    join
}
