//! A plan's stages and the exchanges between them, without the operators inside.
//!
//! The picture is a tree with the root on top. A stored stage hangs below its last reader, and has
//! dashed lines to all of them.

use unicode_width::UnicodeWidthStr;

use super::layout::LETTER_WIDTH;
use super::markup::{Picture, shortened, text, wrapped};
use super::{GREY, HEAT, INK, PALE, movement, rows, scan_filter, share_of_cost, thickness};
use crate::cli::sheet::Sheet;
use crate::format::{Names, counted, duration, row_count};
use crate::plan::{DistributedPlan, Fragment, Operator, PlanNode};

const COLUMNS: usize = 30;
const LINE: f64 = 16.0;
const PADDING: f64 = 8.0;
const GAP: f64 = 16.0;
/// Between two levels: the edges, and below them what a stage sends.
const RISE: f64 = 44.0;
const LABEL: f64 = 2.0 * LINE + 6.0;

struct Stage<'a> {
    title: String,
    /// Each with whether it is a scan's filter.
    lines: Vec<(String, bool)>,
    /// How it sends its rows on, and how many.
    sends: Option<[String; 2]>,
    /// The nodes that read it, each after its fragment.
    readers: Vec<(usize, &'a PlanNode)>,
    cost: f64,
}

fn stages<'a>(plan: &'a DistributedPlan, names: &Names) -> Vec<Stage<'a>> {
    let stage = |(id, fragment): (usize, &'a Fragment)| {
        let readers = plan.fragments.iter().enumerate().flat_map(|(reader, other)| {
            let reading = other.root.descendants().filter(move |node| node.source() == Some(id));
            reading.map(move |node| (reader, node))
        });
        let readers = Vec::from_iter(readers);
        let sends = readers.first().map(|(_, node)| {
            let way = fragment.output.as_ref().map_or("stored".into(), |kind| names.movement(kind));
            [way, format!("{} rows", row_count(rows(node)))]
        });
        let mut lines = Vec::from_iter(work(fragment).map(|work| (work, false)));
        for node in fragment.root.descendants().filter(|node| node.operator.as_scan().is_some()) {
            lines.push((names.title(node), false));
            lines.extend(scan_filter(node, names).map(|filter| (filter, true)));
        }
        let cost = fragment.root.descendants().map(|node| node.cost.total()).sum();
        let title = format!("Stage {id}, {}", counted(fragment.tasks, "task"));
        Stage { title, lines, sends, readers, cost }
    };
    plan.fragments.iter().enumerate().map(stage).collect()
}

/// The kinds of operator in a stage that say what it is for: `2 joins, aggregate`.
fn work(fragment: &Fragment) -> Option<String> {
    use Operator::{Exchange, Filter, Project, Scan, SharedScan};
    let mut kinds = Vec::<(String, usize)>::new();
    for operator in fragment.root.descendants().map(|node| &node.operator) {
        let name = operator.name().replace('_', " ");
        match kinds.iter_mut().find(|(known, _)| *known == name) {
            _ if matches!(
                operator,
                Scan(_) | SharedScan(_) | Exchange(_) | Project(_) | Filter(_)
            ) => {}
            Some((_, count)) => *count += 1,
            None => kinds.push((name, 1)),
        }
    }
    let kinds =
        kinds.into_iter().map(|(name, n)| if n > 1 { format!("{name} ×{n}") } else { name });
    Some(kinds.collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty())
}

pub(crate) fn stages_text(plan: &DistributedPlan) -> String {
    let mut sheet = Sheet::new(&["stage", "does", "sends", "to"], ["tasks", "rows", "cost"]);
    for (stage, fragment) in stages(plan, &Names::of(plan)).into_iter().zip(&plan.fragments) {
        let does = stage.lines.iter().filter(|(_, is_filter)| !is_filter).map(|(line, _)| &**line);
        let readers = stage.readers.iter().map(|(reader, _)| reader.to_string());
        sheet.rows.push(vec![
            fragment.id.to_string(),
            does.collect::<Vec<_>>().join(", "),
            stage.sends.map(|[way, _]| way).unwrap_or_default(),
            readers.collect::<Vec<_>>().join(", "),
            fragment.tasks.to_string(),
            row_count(rows(stage.readers.first().map_or(&fragment.root, |(_, node)| node))),
            plan.cost_words(stage.cost),
        ]);
    }
    format!(
        "{sheet}\nCost {} on {}",
        duration(plan.cost.total()),
        counted(plan.cluster.workers, "worker")
    )
}

pub(super) fn draw(plan: &DistributedPlan) -> Picture {
    let mut stages = stages(plan, &Names::of(plan));
    for stage in &mut stages {
        let lines = std::mem::take(&mut stage.lines).into_iter();
        let wrap = |(line, is_filter): (String, bool)| {
            wrapped(&line, COLUMNS, 2).into_iter().map(move |part| (part, is_filter))
        };
        stage.lines = lines.flat_map(wrap).collect();
        stage.sends.iter_mut().flatten().for_each(|line| *line = shortened(line, COLUMNS));
    }
    let widths = Vec::from_iter(stages.iter().map(|stage| {
        let cost = plan.cost_words(stage.cost);
        let texts = stage.lines.iter().map(|(line, _)| line).chain(stage.sends.iter().flatten());
        let columns = texts.chain([&stage.title, &cost]).map(|text| text.width()).max();
        (columns.unwrap_or(0) as f64 * LETTER_WIDTH + 2.0 * PADDING).ceil()
    }));
    let height = |stage: &Stage| (stage.lines.len() + 2) as f64 * LINE + PADDING + 4.0;

    // Readers come first, so one pass each way gives levels, and the widths of subtrees.
    let (count, mut levels, mut parents) = (stages.len(), Vec::<usize>::new(), Vec::new());
    for stage in &stages {
        let parent = stage.readers.iter().map(|(reader, _)| *reader).max_by_key(|it| levels[*it]);
        levels.push(parent.map_or(0, |parent| levels[parent] + 1));
        parents.push(parent);
    }
    let (mut below, mut spans) = (vec![0.0; count], vec![0.0; count]);
    for at in (0..count).rev() {
        spans[at] = f64::max(below[at], widths[at] + GAP);
        parents[at].iter().for_each(|parent| below[*parent] += spans[at]);
    }
    let (mut free, mut middles) = (vec![0.0; count], vec![0.0; count]);
    for at in 0..count {
        let left = parents[at].map_or(GAP / 2.0, |parent| free[parent]);
        parents[at].iter().for_each(|parent| free[*parent] += spans[at]);
        (middles[at], free[at]) = (left + spans[at] / 2.0, left + (spans[at] - below[at]) / 2.0);
    }
    let mut tops = vec![PADDING];
    for level in 0..=levels.iter().copied().max().unwrap_or(0) {
        let own = stages.iter().zip(&levels).filter(|(_, own)| **own == level);
        tops.push(tops[level] + own.map(|(it, _)| height(it)).fold(0.0, f64::max) + RISE + LABEL);
    }

    let (thickness, mut edges, mut boxes) = (thickness(plan), String::new(), String::new());
    let mut lanes = 0.0;
    for (at, stage) in stages.iter().enumerate() {
        let (x, top, width) = (middles[at], tops[levels[at]], widths[at]);
        let mut colour = GREY;
        for &(reader, node) in &stage.readers {
            colour = movement(node).map_or(GREY, |(_, colour)| colour);
            let (to_y, from_y) = (tops[levels[reader]] + height(&stages[reader]), top - LABEL);
            // An edge that skips levels goes round the boxes between, in a lane of its own.
            if levels[at] > levels[reader] + 1 {
                let lane = spans[0] + GAP * (1.0 + lanes);
                let (from_x, to_x) = (x + width / 2.0, middles[reader] + widths[reader] / 2.0);
                let (from_y, to_y) = (from_y + LINE, to_y - LINE);
                edges += &format!(
                    "<path d=\"M{from_x:.1} {from_y}H{lane:.1}V{to_y}H{to_x:.1}\" fill=\"none\" \
                     stroke=\"{colour}\" stroke-width=\"{:.1}\" stroke-dasharray=\"6 4\"/>\n",
                    thickness(node),
                );
                lanes += 1.0;
                continue;
            }
            let reach = widths[reader] / 2.0 - 2.0 * PADDING;
            let to_x = middles[reader] + ((x - middles[reader]) / 3.0).clamp(-reach, reach);
            let (bend, is_stored) = (from_y - RISE / 2.0, plan.fragments[at].output.is_none());
            edges += &format!(
                "<path d=\"M{x:.1} {from_y}C{x:.1} {bend} {to_x:.1} {bend} {to_x:.1} {:.1}V{to_y}\" \
                 fill=\"none\" stroke=\"{colour}\" stroke-width=\"{:.1}\"{}/>\n",
                from_y - RISE,
                thickness(node),
                if is_stored { r#" stroke-dasharray="6 4""# } else { "" },
            );
        }
        let (left, bottom) = (x - width / 2.0, top + height(stage));
        boxes += "<g class=\"fragment\">";
        if let Some([way, rows]) = &stage.sends {
            let y = top - LABEL;
            boxes += &format!(
                "<rect x=\"{left:.1}\" y=\"{y}\" width=\"{width}\" height=\"{}\" rx=\"5\" \
                 fill=\"#fff\" stroke=\"{colour}\" stroke-width=\"1.5\"/>",
                LABEL + 8.0,
            );
            boxes += &text(x, y + 11.0, r#"text-anchor="middle" font-weight="bold""#, way);
            boxes +=
                &text(x, y + 11.0 + LINE, &format!(r#"text-anchor="middle" fill="{GREY}""#), rows);
        }
        boxes += &format!(
            "<rect x=\"{left:.1}\" y=\"{top}\" width=\"{width}\" height=\"{}\" rx=\"5\" \
             fill=\"#f8fafb\" stroke=\"{PALE}\"/>\
             <path d=\"M{:.1} {}h{:.1}\" stroke=\"{HEAT}\" stroke-width=\"{LINE}\"/>",
            height(stage),
            left + 4.0,
            bottom - 12.0,
            (width - 8.0) * share_of_cost(stage.cost, plan),
        );
        boxes += &text(left + PADDING, top + 12.0, r#"font-weight="bold""#, &stage.title);
        for (number, (line, is_filter)) in (1..).zip(&stage.lines) {
            let style = if *is_filter {
                format!(r#"fill="{GREY}" font-style="italic""#)
            } else {
                String::new()
            };
            boxes += &text(left + PADDING, top + 12.0 + f64::from(number) * LINE, &style, line);
        }
        boxes += &text(
            left + PADDING,
            bottom - 12.0,
            &format!(r#"fill="{INK}""#),
            &plan.cost_words(stage.cost),
        );
        boxes += "</g>\n";
    }
    let height = tops[tops.len() - 1] - RISE - LABEL + PADDING;
    Picture { width: spans[0] + GAP * (1.0 + lanes), height, body: edges + &boxes }
}
