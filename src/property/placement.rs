//! Placements by ranges, and on a grid.

use std::sync::Arc;

use crate::plan::{ColumnId, Literal, SortKey};

/// The values at which one range ends and the next starts. Each has a value for every key.
pub type Bounds = Arc<[Vec<Literal>]>;

/// A placement by ranges of an order.
///
/// A row's range is the number of bounds that it does not sort before. Of `n` ranges on `t` tasks,
/// task `r * t / n` has range `r`. So the tasks are in the order of the keys, whatever the bounds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Ranges {
    /// The order.
    pub keys: Vec<SortKey>,
    /// Where it is cut.
    pub bounds: Bounds,
}

impl Ranges {
    /// Which of so many tasks has this range.
    pub fn task_of(&self, range: usize, tasks: usize) -> usize {
        range * tasks / (self.bounds.len() + 1)
    }
}

/// A placement on a grid of tasks, as in a HyperCube join.
///
/// Cells are numbered with the last axis changing fastest, and task `i` has cell `i`. Further tasks
/// have no rows. Rows on grids with the same shares meet if they agree on the axes that both hash.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Grid {
    /// Its axes.
    pub axes: Vec<Axis>,
}

/// One axis of a [`Grid`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Axis {
    /// How many cells long it is.
    pub share: u32,
    /// The column whose hash gives a row's position on it. Without one, a row is at every position.
    pub key: Option<ColumnId>,
}

impl Grid {
    /// How many cells it has.
    pub fn cells(&self) -> u32 {
        self.axes.iter().fold(1, |cells, axis| cells.saturating_mul(axis.share))
    }

    /// The cells of a row, given its position on each axis that has a key.
    #[cfg(any(test, feature = "execute"))]
    pub(crate) fn cells_at(&self, mut position: impl FnMut(usize) -> u32) -> Vec<u32> {
        self.axes.iter().enumerate().fold(vec![0], |cells, (at, axis)| {
            let own = axis.key.map(|_| position(at)).map_or(0..axis.share, |own| own..own + 1);
            cells
                .iter()
                .flat_map(|cell| own.clone().map(move |it| cell * axis.share + it))
                .collect()
        })
    }
}
