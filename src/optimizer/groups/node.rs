//! Operators as the search holds them: small, `Copy`, and made of handles.

use super::intern::Handle;
use super::terms::{Branches, Calls, Condition, Details, Keys, On, Order, Range, Route};
use crate::plan::{FilterKind, JoinKind, ScanMode, Scope};
use crate::rule::{OpKind, Phase, scopes};

/// A set of logical plans that give the same rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct GroupId(pub u32);

/// An operator with the arguments that rules see, in the order of [`OpKind::parameters`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Op {
    pub kind: OpKind,
    pub arguments: [u32; 3],
}

/// An operator over groups, or in the e-graph over their classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Node<Input = GroupId> {
    pub op: Op,
    /// Those past the operator's count are zero.
    pub inputs: [Input; 2],
}

/// An [`Op`] with its arguments typed.
#[derive(Clone, Copy, Debug)]
pub(crate) enum View {
    Scan(ScanMode, Handle<Details>),
    Filter(Condition),
    Aggregate {
        phase: Phase,
        keys: Keys,
        calls: Calls,
        streaming: bool,
    },
    Join(JoinKind, Handle<On>),
    Sort(Order),
    TopN(Phase, Order, Handle<Range>),
    Limit(Phase, Order, Handle<Range>),
    Window(Keys, Order, Handle<Details>),
    PartitionTopN(Keys, Order, Handle<Range>),
    Union(Handle<Branches>),
    SingleRow,
    Output(Order, Handle<Details>),
    Exchange(Scope, Handle<Route>),
    /// A leaf. It reads the rows of a group that a join above it computes.
    BuildFilter(FilterKind, Keys, GroupId),
    RuntimeFilter(Keys),
    /// An operator that rules cannot take apart.
    Whole(Handle<Details>),
}

impl Op {
    /// Whether it does nothing, as a filter without a condition. It costs nothing, and the finished
    /// plan leaves it out. Its group still has a width of its own, for the columns read of it.
    pub fn is_identity(self) -> bool {
        matches!(self.view(), View::Filter(condition) if condition.is_empty())
    }

    #[inline]
    pub fn is_remote(self) -> bool {
        self.kind == OpKind::Exchange && self.arguments[0] != scopes::LOCAL
    }

    /// Whether it is an exchange into a stage that is to be narrow.
    pub fn is_narrowing(self) -> bool {
        self.kind == OpKind::Exchange && self.arguments[0] == scopes::NARROW
    }

    /// The tasks that an exchange asks for.
    #[inline]
    pub fn asked_width(self) -> Option<u32> {
        let is_asked = self.kind == OpKind::Exchange && self.arguments[0] > scopes::NARROW;
        is_asked.then(|| self.arguments[0] - scopes::NARROW)
    }

    pub fn new<const N: usize>(kind: OpKind, given: [u32; N]) -> Self {
        let mut arguments = [0; 3];
        arguments[..N].copy_from_slice(&given);
        Self { kind, arguments }
    }

    #[inline]
    pub fn view(self) -> View {
        let [first, second, third] = self.arguments;
        let phase = || Phase::ALL[first as usize];
        match self.kind {
            OpKind::Scan => {
                let mode = [ScanMode::Stored, ScanMode::OneCopy, ScanMode::Share][first as usize];
                View::Scan(mode, Handle::new(second))
            }
            OpKind::Filter => View::Filter(Handle::new(first)),
            OpKind::Aggregate | OpKind::StreamingAggregate => View::Aggregate {
                phase: phase(),
                keys: Handle::new(second),
                calls: Handle::new(third),
                streaming: self.kind == OpKind::StreamingAggregate,
            },
            OpKind::Join => View::Join(JoinKind::NAMES[first as usize].0, Handle::new(second)),
            OpKind::Sort => View::Sort(Handle::new(first)),
            OpKind::TopN => View::TopN(phase(), Handle::new(second), Handle::new(third)),
            OpKind::Limit => View::Limit(phase(), Handle::new(second), Handle::new(third)),
            OpKind::Window => {
                View::Window(Handle::new(first), Handle::new(second), Handle::new(third))
            }
            OpKind::PartitionTopN | OpKind::HashedPartitionTopN => {
                View::PartitionTopN(Handle::new(first), Handle::new(second), Handle::new(third))
            }
            OpKind::Union => View::Union(Handle::new(first)),
            OpKind::SingleRow => View::SingleRow,
            OpKind::BuildFilter => {
                let kind = FilterKind::NAMES[first as usize].0;
                View::BuildFilter(kind, Handle::new(second), GroupId(third))
            }
            OpKind::RuntimeFilter => View::RuntimeFilter(Handle::new(first)),
            OpKind::Output => View::Output(Handle::new(first), Handle::new(second)),
            OpKind::Exchange => {
                let scope = if first == scopes::LOCAL { Scope::Local } else { Scope::Remote };
                View::Exchange(scope, Handle::new(second))
            }
            OpKind::SharedScan
            | OpKind::Values
            | OpKind::Project
            | OpKind::Expand
            | OpKind::Unnest
            | OpKind::Write
            | OpKind::Commit
            | OpKind::LeafExtension
            | OpKind::Extension
            | OpKind::BinaryExtension => View::Whole(Handle::new(first)),
        }
    }

    /// How many of its inputs, from the first, it reads only as its own rows are asked for.
    pub fn streamed_inputs(self) -> usize {
        use JoinKind::{Full, Right, RightAnti, RightSemi};
        match (self.view(), self.kind) {
            (View::Join(Right | Full | RightSemi | RightAnti, _), _) => 0,
            (View::Join(..) | View::Filter(_) | View::RuntimeFilter(_) | View::Exchange(..), _) => {
                1
            }
            (_, OpKind::Project | OpKind::Unnest) => 1,
            (View::Union(_), _) => 2,
            _ => 0,
        }
    }

    /// Whether the columns of this input are among the operator's own.
    pub fn passes(self, input: usize) -> bool {
        match self.view() {
            View::Join(kind, _) => [kind.gives_left(), kind.gives_right()][input],
            View::Aggregate { .. } | View::Union(_) | View::Output(..) => false,
            _ => input == 0 && !matches!(self.kind, OpKind::Write | OpKind::Commit),
        }
    }
}

impl<Input: Copy + Default> Node<Input> {
    pub fn new(op: Op, given: &[Input]) -> Self {
        let mut inputs = [Input::default(); 2];
        inputs[..given.len()].copy_from_slice(given);
        Self { op, inputs }
    }

    pub fn inputs(&self) -> &[Input] {
        &self.inputs[..self.op.kind.inputs()]
    }

    #[inline]
    pub fn map<Other: Copy + Default>(self, map: impl Fn(Input) -> Other) -> Node<Other> {
        let mut mapped = Node::new(self.op, &[]);
        mapped.inputs.iter_mut().zip(self.inputs()).for_each(|(new, old)| *new = map(*old));
        mapped
    }
}

impl GroupId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}
