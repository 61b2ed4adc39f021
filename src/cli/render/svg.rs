//! Draws a plan.

use std::cmp::Ordering;

use super::layout::{
    COST_WIDTH, FIGURE_WIDTH, Frame, HEADER_HEIGHT, LETTER_WIDTH, LINE_HEIGHT, LOOP_ROOM, Layout,
    PADDING,
};
use super::markup::{self, Picture, escape, text};
use super::{
    GREY, HEAT, INK, PALE, RED, actual_rows, movement, rows, share_of_cost, stages, thickness,
};
use crate::cli::bench::q_error;
use crate::format::{Names, duration, row_count};
use crate::plan::{DistributedPlan, PlanNode};

pub(super) const FONT: &str = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace";
const LEGEND_HEIGHT: f64 = 30.0;
/// A measured count is marked if the estimate is off by this factor.
pub(super) const BAD_Q_ERROR: f64 = 10.0;

pub(crate) fn plan_svg(plan: &DistributedPlan, only_stages: bool) -> String {
    markup::standalone(&picture(plan, only_stages).svg(FONT))
}

pub(super) fn picture(plan: &DistributedPlan, only_stages: bool) -> Picture {
    if only_stages { stages::draw(plan) } else { draw(plan, &Names::of(plan), false) }
}

/// With `links`, each operator leads to the element `node-ID` of the page around it.
pub(super) fn draw(plan: &DistributedPlan, names: &Names, links: bool) -> Picture {
    let layout = Layout::new(plan, names, LEGEND_HEIGHT);
    let dearest =
        plan.nodes().map(|node| share_of_cost(node.cost.total(), plan)).fold(0.0, f64::max);
    let pen = Pen { plan, dearest, layout: &layout, names, thickness: &thickness(plan), links };
    let (mut body, legend_width) = legend(plan);
    // Edges go first: one from a shared fragment may pass behind other boxes.
    body.extend(layout.boxes.iter().map(|frame| pen.edges(frame)));
    body.extend(layout.boxes.iter().map(|frame| pen.frame(frame)));
    Picture { width: layout.width.max(legend_width), height: layout.height, body }
}

/// The colours that the plan uses, and the width that they take.
fn legend(plan: &DistributedPlan) -> (String, f64) {
    let mut used: Vec<_> = plan.nodes().filter_map(movement).collect();
    used.sort_unstable();
    used.dedup();
    let (mut body, mut x) = (String::new(), LOOP_ROOM);
    for (name, colour) in used {
        body += &format!(r#"<path d="M{x} 13h18" stroke="{colour}" stroke-width="5"/>"#);
        body += &text(x + 23.0, 13.0, &format!(r#"fill="{GREY}""#), name);
        x += 41.0 + name.len() as f64 * LETTER_WIDTH;
    }
    const COST: &str = "share of the cost";
    body += &format!(r#"<path d="M{x} 13h18" stroke="{HEAT}" stroke-width="12"/>"#);
    body += &text(x + 23.0, 13.0, &format!(r#"fill="{GREY}""#), COST);
    (body + "\n", x + 29.0 + COST.len() as f64 * LETTER_WIDTH)
}

struct Pen<'a> {
    plan: &'a DistributedPlan,
    /// The greatest share of the cost that one node has.
    dearest: f64,
    layout: &'a Layout<'a>,
    names: &'a Names,
    thickness: &'a dyn Fn(&PlanNode) -> f64,
    links: bool,
}

impl Pen<'_> {
    fn flow(&self, node: &PlanNode, path: &str, colour: &str) -> String {
        let width = (self.thickness)(node);
        format!(r#"<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width:.1}"/>"#)
    }

    /// From each fragment that feeds this one.
    fn edges(&self, frame: &Frame) -> String {
        let edges = frame.sources().map(|(line, source)| {
            let (node, source) = (frame.lines[line].node, &self.layout.boxes[source]);
            let (from_y, to_y) = (source.line_y(0), frame.line_y(line));
            let (from_x, to_x) = match source.x.total_cmp(&frame.x) {
                Ordering::Greater => (source.x, frame.x + frame.width),
                Ordering::Equal => (source.x, frame.x),
                Ordering::Less => (source.x + source.width, frame.x),
            };
            let bend = match from_x == to_x {
                true => from_x - (16.0 + (from_y - to_y).abs() / 8.0).min(LOOP_ROOM).round(),
                false => (from_x + to_x) / 2.0,
            };
            let path = format!("M{from_x} {from_y}C{bend} {from_y} {bend} {to_y} {to_x} {to_y}");
            self.flow(node, &path, movement(node).map_or(GREY, |(_, colour)| colour)) + "\n"
        });
        edges.collect()
    }

    fn frame(&self, frame: &Frame) -> String {
        let (x, y, width, height) = (frame.x, frame.y, frame.width, frame.height());
        let mut body = format!(
            "<g class=\"fragment\">\n\
             <rect x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" rx=\"5\" \
             fill=\"#f8fafb\" stroke=\"{PALE}\"/>\
             <path d=\"M{x} {}h{width}\" stroke=\"{PALE}\"/>",
            y + HEADER_HEIGHT,
        );
        let middle = y + HEADER_HEIGHT / 2.0;
        body += &text(x + PADDING, middle, r#"font-weight="bold""#, &frame.title);
        body += &match self.layout.is_measured {
            true => self.figures(frame, middle, "est.", Some(("actual", GREY))),
            false => self.figures(frame, middle, "rows", None),
        };
        let grey = format!(r#"text-anchor="end" fill="{GREY}""#);
        body += &text(x + width - PADDING, middle, &grey, "cost");
        body.extend((0..frame.lines.len()).filter_map(|line| self.rail(frame, line)));
        body.extend((0..frame.lines.len()).map(|line| self.operator(frame, line)));
        body + "</g>\n"
    }

    /// The line on which an operator's rows go up to its parent.
    fn rail(&self, frame: &Frame, line: usize) -> Option<String> {
        let ((x, y), (to_x, to_y)) = (frame.dot(line), frame.dot(frame.lines[line].parent?));
        let above = y - LINE_HEIGHT;
        let path = match x == to_x {
            true => format!("M{x} {y}V{to_y}"),
            false => format!("M{x} {y}Q{to_x} {y} {to_x} {above}V{to_y}"),
        };
        Some(self.flow(frame.lines[line].node, &path, PALE))
    }

    fn operator(&self, frame: &Frame, line: usize) -> String {
        let (node, (x, y)) = (frame.lines[line].node, frame.dot(line));
        if frame.lines[line].is_note {
            let style = format!(r#"fill="{GREY}" font-style="italic""#);
            return text(x + 12.0, y - 4.0, &style, &frame.lines[line].title) + "\n";
        }
        let colour = movement(node).map_or(INK, |(_, colour)| colour);
        let is_remote = node.source().is_some();
        let fill = if is_remote { colour } else { "#fff" };
        let mut body = format!(
            "<title>{}</title>\
             <rect x=\"{}\" y=\"{}\" width=\"{}\" height=\"{LINE_HEIGHT}\" fill=\"none\" \
             pointer-events=\"all\"/>\
             <circle cx=\"{x}\" cy=\"{y}\" r=\"4\" fill=\"{fill}\" stroke=\"{colour}\" \
             stroke-width=\"1.5\"/>",
            escape(&self.names.title(node)),
            frame.x,
            y - LINE_HEIGHT / 2.0,
            frame.width,
        );
        let weight = if is_remote { r#"font-weight="bold""# } else { "" };
        body += &text(x + 12.0, y, weight, &frame.lines[line].title);
        let actual = actual_rows(node);
        let mark = if q_error(node.rows, rows(node)) >= BAD_Q_ERROR { RED } else { INK };
        body +=
            &self.figures(frame, y, &row_count(node.rows), actual.as_deref().map(|a| (a, mark)));
        body += &self.cost(frame, y, node.cost.total());
        match self.links {
            true => format!("<a href=\"#node-{}\">{body}</a>\n", node.id),
            false => format!("<g>{body}</g>\n"),
        }
    }

    /// A node's own cost, on a bar that is full for the dearest node.
    fn cost(&self, frame: &Frame, y: f64, cost: f64) -> String {
        let most = self.dearest.max(f64::MIN_POSITIVE);
        let (right, length) = (
            frame.x + frame.width - PADDING,
            (COST_WIDTH - 4.0) * share_of_cost(cost, self.plan) / most,
        );
        let colour = if share_of_cost(cost, self.plan) >= 0.01 { INK } else { GREY };
        format!(
            r#"<path d="M{} {y}h-{length:.1}" stroke="{HEAT}" stroke-width="16"/>"#,
            right + 3.0
        ) + &text(right, y, &format!(r#"text-anchor="end" fill="{colour}""#), &duration(cost))
    }

    /// The estimate, and to its right the measured figure in its colour.
    fn figures(
        &self,
        frame: &Frame,
        y: f64,
        estimate: &str,
        actual: Option<(&str, &str)>,
    ) -> String {
        let right = frame.x + frame.width - PADDING - COST_WIDTH;
        let at = |x: f64, figure: &str, colour: &str| {
            text(x, y, &format!(r#"text-anchor="end" fill="{colour}""#), figure)
        };
        let shift = if self.layout.is_measured { FIGURE_WIDTH } else { 0.0 };
        let actual = actual.map(|(figure, colour)| at(right, figure, colour));
        at(right - shift, estimate, GREY) + &actual.unwrap_or_default()
    }
}
