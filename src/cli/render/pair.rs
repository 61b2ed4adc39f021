//! Two plans side by side.

use super::layout::LETTER_WIDTH;
use super::markup::{self, Picture, escape, shortened, text};
use super::svg::{FONT, picture};
use super::{GREY, PALE};
use crate::cli::shape::estimated_rows_moved;
use crate::format::{counted, duration, row_count};
use crate::plan::DistributedPlan;

/// Each with its title.
type Pair<'a> = [(&'a str, &'a DistributedPlan); 2];

const HEADING: f64 = 50.0;
const MARGIN: f64 = 16.0;

pub(crate) fn pair_svg(pair: Pair, only_stages: bool) -> String {
    markup::standalone(&draw(pair, only_stages).svg(FONT))
}

pub(crate) fn pair_page(pair: Pair, only_stages: bool, changes: &str) -> String {
    let body = format!(
        "<input type=\"checkbox\" id=\"fit\" checked> <label for=\"fit\">Fit to the window</label>\n\
         {}<pre>{}</pre>\n",
        draw(pair, only_stages).svg(FONT),
        escape(changes),
    );
    markup::page(&format!("Plan of {} versus {}", pair[0].0, pair[1].0), "plan", &body)
}

fn draw(pair: Pair, only_stages: bool) -> Picture {
    let pictures = pair.map(|(_, plan)| picture(plan, only_stages));
    let height = HEADING + pictures[0].height.max(pictures[1].height);
    let (mut body, mut x) = (String::new(), 0.0);
    for ((title, plan), picture) in pair.into_iter().zip(&pictures) {
        let facts = format!(
            "cost {}, {} rows moved, {}",
            duration(plan.cost.total()),
            row_count(estimated_rows_moved(plan)),
            counted(plan.cluster.workers, "worker"),
        );
        let width = picture.width.max(MARGIN + facts.len() as f64 * LETTER_WIDTH) + MARGIN;
        if x > 0.0 {
            body += &format!(r#"<path d="M{x:.0} 6V{:.0}" stroke="{PALE}"/>"#, height - 6.0);
        }
        let title = shortened(title, ((width - 2.0 * MARGIN) / LETTER_WIDTH) as usize);
        body += &text(x + MARGIN, 16.0, r#"font-weight="bold""#, &title);
        body += &text(x + MARGIN, 34.0, &format!(r#"fill="{GREY}""#), &facts);
        body += &picture.at(x, HEADING);
        x += width;
    }
    Picture { width: x, height, body }
}
