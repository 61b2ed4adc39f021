//! Places a plan's fragments on the page.
//!
//! A fragment is a box with a line per operator, its root on top. The fragments that feed it stand
//! in the column to its right. A plan thus grows downwards, and only slowly sideways.

use unicode_width::UnicodeWidthStr;

use super::markup::shortened;
use crate::cli::shape::source_of;
use crate::format::Names;
use crate::plan::{DistributedPlan, Fragment, Operator, PlanNode};

pub(super) const LINE_HEIGHT: f64 = 22.0;
pub(super) const HEADER_HEIGHT: f64 = 24.0;
pub(super) const PADDING: f64 = 10.0;
/// No common monospaced font is wider at 12 pixels.
pub(super) const LETTER_WIDTH: f64 = 7.25;
/// The room for one count of rows.
pub(super) const FIGURE_WIDTH: f64 = 54.0;
const LANE_WIDTH: f64 = 16.0;
const MARGIN: f64 = 6.0;
const COLUMN_GAP: f64 = 48.0;
const BOX_GAP: f64 = 14.0;
const TITLE_COLUMNS: usize = 42;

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
}

impl<'a> Layout<'a> {
    /// Lays out a verified plan below `top`.
    pub fn new(plan: &'a DistributedPlan, names: &Names, top: f64) -> Self {
        let is_measured = plan.nodes().any(|node| node.measured.is_some());
        let figures = FIGURE_WIDTH * if is_measured { 2.0 } else { 1.0 };
        let mut boxes: Vec<_> =
            plan.fragments.iter().map(|f| Frame::new(f, names, figures)).collect();
        // For each fragment, its column, and its reader in the column before.
        let mut places = vec![(0, None); boxes.len()];
        for (reader, frame) in boxes.iter().enumerate() {
            let column = places[reader].0 + 1;
            for (line, source) in frame.sources().filter(|(_, source)| *source > reader) {
                if column > places[source].0 {
                    places[source] = (column, Some((reader, line)));
                }
            }
        }
        let (mut x, mut height) = (MARGIN, top);
        for column in 0..=places.iter().map(|place| place.0).max().unwrap_or(0) {
            let members = (0..boxes.len()).filter(|member| places[*member].0 == column);
            let reader_y =
                |member: usize| places[member].1.map_or(top, |(r, l)| boxes[r].line_y(l));
            let mut members: Vec<_> = members.map(|member| (reader_y(member), member)).collect();
            // In the order of their readers, edges do not cross.
            members.sort_by(|a, b| a.0.total_cmp(&b.0));
            let width = members.iter().map(|(_, member)| boxes[*member].width).fold(0.0, f64::max);
            let mut free = top;
            for (reader_y, member) in members {
                let frame = &mut boxes[member];
                (frame.x, frame.width) = (x, width);
                frame.y = free.max(reader_y - frame.height() + LINE_HEIGHT).round();
                free = frame.y + frame.height() + BOX_GAP;
            }
            (x, height) = (x + width + COLUMN_GAP, height.max(free));
        }
        Self {
            boxes,
            width: x - COLUMN_GAP + MARGIN,
            height: height - BOX_GAP + MARGIN,
            is_measured,
        }
    }
}

impl<'a> Frame<'a> {
    fn new(fragment: &'a Fragment, names: &Names, figures: f64) -> Self {
        let (mut lines, mut pending) = (Vec::new(), vec![(&fragment.root, 0, None)]);
        while let Some((node, lane, parent)) = pending.pop() {
            let mut inputs: Vec<_> = node.inputs.iter().collect();
            // The last input shown goes on in its parent's lane. For a join that is the probe side.
            if !matches!(node.operator, Operator::Join(_)) {
                inputs.reverse();
            }
            let lanes = (0..).map(|from_last| lane + usize::from(from_last > 0));
            pending.extend(inputs.into_iter().zip(lanes).map(|(n, l)| (n, l, Some(lines.len()))));
            let title = shortened(&short_title(node, names), TITLE_COLUMNS);
            lines.push(Line { node, title, lane, parent });
        }
        let tasks = crate::cli::sheet::counted(fragment.tasks as usize, "task");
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
        lines.filter_map(|(position, line)| Some((position, source_of(line.node)?)))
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
