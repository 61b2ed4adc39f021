//! Places a plan's fragments on the page.
//!
//! A fragment is a box with a line per operator, its root on top. Of the fragments that feed it, the
//! one with the widest tree stands below it, and the others in the column to its right. So `n`
//! fragments take at most `log2(n) + 1` columns, and a plan grows downwards, like a page.

use unicode_width::UnicodeWidthStr;

use super::markup::{shortened, wrapped};
use super::scan_filter;
use crate::format::Names;
use crate::plan::{DistributedPlan, Fragment, Operator, PlanNode};

pub(super) const LINE_HEIGHT: f64 = 22.0;
pub(super) const HEADER_HEIGHT: f64 = 24.0;
pub(super) const PADDING: f64 = 10.0;
/// No common monospaced font is wider at 12 pixels.
pub(super) const LETTER_WIDTH: f64 = 7.25;
/// The room for one count of rows.
pub(super) const FIGURE_WIDTH: f64 = 54.0;
/// The room for a cost, and for the bar behind it.
pub(super) const COST_WIDTH: f64 = 70.0;
const LANE_WIDTH: f64 = 16.0;
const MARGIN: f64 = 6.0;
/// An edge between two boxes of one column loops out to their left by at most this much.
pub(super) const LOOP_ROOM: f64 = 36.0;
const COLUMN_GAP: f64 = 60.0;
const BOX_GAP: f64 = 14.0;
const TITLE_COLUMNS: usize = 48;

pub(super) struct Layout<'a> {
    /// One per fragment, in the plan's order.
    pub boxes: Vec<Frame<'a>>,
    pub width: f64,
    pub height: f64,
    pub is_measured: bool,
}

pub(super) struct Frame<'a> {
    pub title: String,
    pub lines: Vec<Line<'a>>,
    pub x: f64,
    pub y: f64,
    pub width: f64,
}

pub(super) struct Line<'a> {
    pub node: &'a PlanNode,
    pub title: String,
    /// How far it is indented. Only a branch is, so a left-deep join tree stays narrow.
    pub lane: usize,
    /// The line of the operator that takes its rows.
    pub parent: Option<usize>,
    /// Whether it only holds the filter of the scan above it.
    pub is_note: bool,
}

impl<'a> Layout<'a> {
    /// Lays out a verified plan below `top`.
    pub fn new(plan: &'a DistributedPlan, names: &Names, top: f64) -> Self {
        let is_measured = plan.nodes().any(|node| node.measured.is_some());
        let figures = COST_WIDTH + FIGURE_WIDTH * if is_measured { 2.0 } else { 1.0 };
        let mut boxes: Vec<_> =
            plan.fragments.iter().map(|f| Frame::new(f, names, figures)).collect();
        let columns = Stacker::new(&mut boxes, top).stack();
        let (mut x, count) = (LOOP_ROOM, columns.iter().max().map_or(0, |last| last + 1));
        for column in 0..count {
            let mut members: Vec<_> =
                boxes.iter_mut().zip(&columns).filter(|(_, own)| **own == column).collect();
            let width = members.iter().map(|(frame, _)| frame.width).fold(0.0, f64::max);
            members.iter_mut().for_each(|(frame, _)| (frame.x, frame.width) = (x, width));
            x += width + COLUMN_GAP;
        }
        let bottom = boxes.iter().map(|frame| frame.y + frame.height()).fold(top, f64::max);
        Self { boxes, width: x - COLUMN_GAP + MARGIN, height: bottom + MARGIN, is_measured }
    }
}

/// Gives each box its column and its height on the page.
struct Stacker<'s, 'a> {
    boxes: &'s mut [Frame<'a>],
    /// By fragment, the feeder that stands below it.
    below: Vec<Option<usize>>,
    /// By fragment, its other feeders, each after the line that reads it.
    beside: Vec<Vec<(usize, usize)>>,
    columns: Vec<usize>,
    /// By column, where the next box may start.
    free: Vec<f64>,
}

impl<'s, 'a> Stacker<'s, 'a> {
    fn new(boxes: &'s mut [Frame<'a>], top: f64) -> Self {
        let count = boxes.len();
        let (mut below, mut beside) = (vec![None; count], vec![Vec::new(); count]);
        // The columns and the boxes that each fragment's tree takes. A shared one goes with its
        // last reader.
        let (mut sizes, mut is_taken) = (vec![(1, 1); count], vec![false; count]);
        for (reader, frame) in boxes.iter().enumerate().rev() {
            let mut feeders: Vec<_> = frame.sources().collect();
            feeders.retain(|(_, source)| !std::mem::replace(&mut is_taken[*source], true));
            let largest = (0..feeders.len()).max_by_key(|position| sizes[feeders[*position].1]);
            if let Some((_, source)) = largest.map(|position| feeders.remove(position)) {
                below[reader] = Some(source);
                let start = (sizes[source].0, sizes[source].1 + 1);
                sizes[reader] = feeders.iter().fold(start, |(width, boxes), (_, other)| {
                    (width.max(sizes[*other].0 + 1), boxes + sizes[*other].1)
                });
            }
            beside[reader] = feeders;
        }
        Self { boxes, below, beside, columns: vec![0; count], free: vec![top; count + 1] }
    }

    fn stack(mut self) -> Vec<usize> {
        self.stack_from(0, 0, 0.0);
        self.columns
    }

    /// Places a fragment no higher than `y`, and then its whole tree.
    fn stack_from(&mut self, first: usize, column: usize, y: f64) {
        let mut next = Some(first);
        while let Some(fragment) = next {
            let beside = std::mem::take(&mut self.beside[fragment]);
            // It waits for room at its side, so that its first edge from there is level.
            let level = beside.first().map(|(line, _)| *line as f64 * LINE_HEIGHT);
            let room = level.map_or(0.0, |level| self.free[column + 1] - level);
            let frame = &mut self.boxes[fragment];
            frame.y = y.max(self.free[column]).max(room);
            (self.columns[fragment], self.free[column]) =
                (column, frame.y + frame.height() + BOX_GAP);
            let top = frame.y;
            for (line, source) in beside {
                self.stack_from(source, column + 1, top + line as f64 * LINE_HEIGHT);
            }
            next = self.below[fragment];
        }
    }
}

impl<'a> Frame<'a> {
    fn new(fragment: &'a Fragment, names: &Names, figures: f64) -> Self {
        let (mut lines, mut pending) = (Vec::new(), vec![(&fragment.root, 0, None)]);
        while let Some((node, lane, parent)) = pending.pop() {
            let mut inputs: Vec<_> = node.inputs.iter().collect();
            // The last input shown goes on in its parent's lane. For a join that is the probe side.
            if !matches!(node.operator, Operator::Join(_) | Operator::RuntimeFilter(_)) {
                inputs.reverse();
            }
            let lanes = (0..).map(|from_last| lane + usize::from(from_last > 0));
            pending.extend(inputs.into_iter().zip(lanes).map(|(n, l)| (n, l, Some(lines.len()))));
            let title = shortened(&short_title(node, names), TITLE_COLUMNS);
            lines.push(Line { node, title, lane, parent, is_note: false });
            let notes =
                scan_filter(node, names).into_iter().flat_map(|it| wrapped(&it, TITLE_COLUMNS, 2));
            lines.extend(notes.map(|title| Line {
                node,
                title,
                lane,
                parent: None,
                is_note: true,
            }));
        }
        let tasks = crate::format::counted(fragment.tasks, "task");
        let title = format!("Fragment {}, {tasks}", fragment.id);
        let span = |text: &str| text.width() as f64 * LETTER_WIDTH;
        let spans =
            lines.iter().map(|line| (line.lane + 1) as f64 * LANE_WIDTH + span(&line.title));
        let width = (spans.fold(span(&title), f64::max) + figures + 2.0 * PADDING).ceil();
        Self { title, lines, x: 0.0, y: 0.0, width }
    }

    pub fn height(&self) -> f64 {
        HEADER_HEIGHT + self.lines.len() as f64 * LINE_HEIGHT + 4.0
    }

    /// The middle of a line.
    pub fn line_y(&self, line: usize) -> f64 {
        self.y + HEADER_HEIGHT + 2.0 + (line as f64 + 0.5) * LINE_HEIGHT
    }

    /// The middle of a line's dot.
    pub fn dot(&self, line: usize) -> (f64, f64) {
        (self.x + PADDING + 3.0 + self.lines[line].lane as f64 * LANE_WIDTH, self.line_y(line))
    }

    /// Each line that reads another fragment, with that fragment.
    pub fn sources(&self) -> impl Iterator<Item = (usize, usize)> {
        let lines = self.lines.iter().enumerate();
        lines.filter_map(|(position, line)| Some((position, line.node.source()?)))
    }
}

/// A node's title, less the source of an exchange, which its edge shows.
fn short_title(node: &PlanNode, names: &Names) -> String {
    match &node.operator {
        Operator::Exchange(exchange) if exchange.source.is_some() => {
            format!("remote {}", names.movement(&exchange.kind))
        }
        _ => names.title(node),
    }
}
