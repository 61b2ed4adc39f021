//! Plan diagrams: which plan wins at each point of a sweep.

use super::chart::{FONT, tick_label};
use super::markup::{self, Picture, escape, shortened, text};
use super::{BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, SKY};
use crate::cli::sheet::Sheet;
use crate::format::{counted, duration};

/// Each with the colour of text on it. Neighbours differ in lightness too, for print.
const FILLS: [(&str, &str); 12] = [
    (BLUE, "#fff"),
    (ORANGE, INK),
    (GREEN, "#fff"),
    ("#f0e442", INK),
    (RED, "#fff"),
    (SKY, INK),
    (PURPLE, INK),
    ("#332288", "#fff"),
    ("#d5d9dd", INK),
    ("#882255", "#fff"),
    ("#a6dba0", INK),
    (GREY, "#fff"),
];
const CELL: (f64, f64) = (40.0, 28.0);
const TOP: f64 = 30.0;

/// The points of one query.
pub(crate) struct Diagram<'a> {
    pub name: &'a str,
    /// The name and the values of the setting that grows to the right, and of any that grows upwards.
    pub across: (&'a str, &'a [f64]),
    pub upwards: Option<(&'a str, &'a [f64])>,
    /// Row by row from the bottom, each plan's number and cost, unless planning failed.
    pub cells: Vec<Option<(usize, f64)>>,
    /// How each plan but the first differs from the one that it follows.
    pub changes: String,
}

impl Diagram<'_> {
    fn plans(&self) -> usize {
        self.cells.iter().flatten().map(|(plan, _)| *plan).max().unwrap_or(0)
    }

    fn title(&self) -> String {
        format!("{}: {}", self.name, counted(self.plans(), "plan"))
    }

    /// The numbers of the plans as a table, laid out like the picture.
    pub fn text(&self) -> String {
        let (name, values) = self.upwards.unwrap_or(("", &[]));
        let (corner, columns) = (format!("{name} \\ {}", self.across.0), self.across.1);
        let headings = Vec::from_iter(columns.iter().map(f64::to_string));
        let mut sheet = Sheet::new(&[], [&corner].into_iter().chain(&headings).map(String::as_str));
        for (value, cells) in values.iter().zip(self.cells.chunks(columns.len())).rev() {
            let plans =
                cells.iter().map(|cell| cell.map_or("-".into(), |(plan, _)| plan.to_string()));
            sheet.rows.push([value.to_string()].into_iter().chain(plans).collect());
        }
        format!("{}\n{sheet}{}", self.title(), self.changes)
    }

    fn draw(&self) -> Picture {
        let (columns, left) =
            (self.across.1.len(), if self.upwards.is_some() { 70.0 } else { 12.0 });
        let (width, height) =
            (columns as f64 * CELL.0, (self.cells.len() / columns) as f64 * CELL.1);
        let (bottom, centred) = (TOP + height, r#"text-anchor="middle""#);
        let title = shortened(&self.title(), 60);
        let mut body = text(left, 14.0, r#"font-weight="bold""#, &title);
        for (at, cell) in self.cells.iter().enumerate() {
            let (x, y) = (
                left + (at % columns) as f64 * CELL.0,
                bottom - (at / columns + 1) as f64 * CELL.1,
            );
            let note = cell
                .map_or("failed".into(), |(plan, cost)| format!("plan {plan}: {}", duration(cost)));
            body += &swatch((x, y), CELL, cell.map(|(plan, _)| plan), &note);
        }
        for (at, value) in self.across.1.iter().enumerate() {
            body +=
                &text(left + (at as f64 + 0.5) * CELL.0, bottom + 12.0, centred, &label(*value));
        }
        body += &text(left + width / 2.0, bottom + 30.0, centred, &shortened(self.across.0, 28));
        if let Some((name, values)) = self.upwards {
            for (at, value) in values.iter().enumerate() {
                let y = bottom - (at as f64 + 0.5) * CELL.1;
                body += &text(left - 6.0, y, r#"text-anchor="end""#, &label(*value));
            }
            let middle = TOP + height / 2.0;
            let turned = format!(r#"{centred} transform="rotate(-90 12 {middle:.1})""#);
            body += &text(
                12.0,
                middle,
                &turned,
                &shortened(name, ((height + 2.0 * TOP) / 7.0) as usize),
            );
        }
        // The legend gives each plan's share of the points.
        let per_column = (((height + 36.0) / 20.0) as usize).max(1);
        let legend = left + width + 20.0;
        for plan in 1..=self.plans() {
            let (column, line) = ((plan - 1) / per_column, (plan - 1) % per_column);
            let (x, y) = (legend + column as f64 * 72.0, TOP + line as f64 * 20.0);
            let points = self.cells.iter().flatten().filter(|(own, _)| *own == plan).count();
            body += &swatch((x, y), (26.0, 17.0), Some(plan), &counted(points, "point"));
            let share = 100.0 * points as f64 / self.cells.len() as f64;
            body += &text(x + 31.0, y + 8.5, "", &format!("{share:.0}%"));
        }
        let right = legend + self.plans().div_ceil(per_column) as f64 * 72.0;
        Picture {
            width: right.max(left + 8.0 * title.chars().count() as f64),
            height: bottom + 44.0,
            body,
        }
    }
}

/// Short enough for a cell.
fn label(value: f64) -> String {
    let plain = value.to_string();
    if plain.len() <= 5 {
        plain
    } else {
        tick_label(format!("{value:.2e}").parse().unwrap_or(value))
    }
}

fn swatch(
    (x, y): (f64, f64),
    (width, height): (f64, f64),
    plan: Option<usize>,
    note: &str,
) -> String {
    let (fill, ink) = plan.map_or(("#fff", GREY), |plan| FILLS[(plan - 1) % FILLS.len()]);
    let style = format!(r#"text-anchor="middle" fill="{ink}""#);
    format!(
        "<g><title>{}</title><rect x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" \
         fill=\"{fill}\" stroke=\"#fff\"/>{}</g>\n",
        escape(note),
        text(
            x + width / 2.0,
            y + height / 2.0,
            &style,
            &plan.map_or("×".into(), |it| it.to_string())
        ),
    )
}

/// One below another.
pub(crate) fn diagrams_svg(diagrams: &[Diagram]) -> String {
    let mut all = Picture { width: 0.0, height: 0.0, body: String::new() };
    for picture in diagrams.iter().map(Diagram::draw) {
        all.body += &picture.at(0.0, all.height);
        (all.width, all.height) = (all.width.max(picture.width), all.height + picture.height);
    }
    markup::standalone(&all.svg(FONT))
}

pub(crate) fn diagrams_page(suite: &str, diagrams: &[Diagram]) -> String {
    let mut body = markup::paragraph(
        "Each cell has the number of the cheapest plan there, and the legend each plan's share of the cells.",
    );
    for diagram in diagrams {
        body += &format!("<figure>\n{}</figure>\n", diagram.draw().svg(FONT));
        if !diagram.changes.is_empty() {
            let changes = escape(diagram.changes.trim());
            body += &format!(
                "<details><summary>What changes</summary><pre>{changes}</pre></details>\n"
            );
        }
    }
    markup::page(&format!("Plan diagrams of {suite}"), "benchmark", &body)
}
