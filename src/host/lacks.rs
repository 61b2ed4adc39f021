//! What an engine cannot do, as bit sets.

use super::Capability;
use crate::plan::{JoinKind, OperatorKind, Promise};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Lacks {
    capabilities: u32,
    joins: u32,
    operators: u32,
    /// By promise, the operators that do not make it.
    promises: [u32; 2],
}

impl Lacks {
    pub fn add(&mut self, capability: Capability) {
        self.capabilities |= 1 << capability as u8;
    }

    pub fn add_join(&mut self, kind: JoinKind) {
        self.joins |= 1 << kind as u8;
    }

    pub fn add_operator(&mut self, kind: OperatorKind) {
        self.operators |= 1 << kind as u8;
    }

    pub fn add_promise(&mut self, kind: OperatorKind, promise: Promise) {
        self.promises[promise as usize] |= 1 << kind as u8;
    }

    #[inline]
    pub fn contains(self, capability: Capability) -> bool {
        self.capabilities & 1 << capability as u8 != 0
    }

    pub fn join(self, kind: JoinKind) -> bool {
        self.joins & 1 << kind as u8 != 0
    }

    pub fn operator(self, kind: OperatorKind) -> bool {
        self.operators & 1 << kind as u8 != 0
    }

    pub fn promise(self, kind: OperatorKind, promise: Promise) -> bool {
        self.promises[promise as usize] & 1 << kind as u8 != 0
    }

    /// Whether some operator or kind of join is missing.
    #[inline]
    pub fn any_operator(self) -> bool {
        self.joins | self.operators != 0
    }

    #[inline]
    pub fn any_promise(self) -> bool {
        self.promises != [0; 2]
    }
}
