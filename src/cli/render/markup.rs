//! The pieces that HTML and SVG share.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::cli::sheet::Sheet;
use crate::format::printable;

/// Text that stays text between tags and in quoted attributes.
pub(super) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '"' => escaped += "&quot;",
            '\'' => escaped += "&#39;",
            '\n' | '\t' | '\r' => escaped.push(character),
            // XML has no way to write these.
            '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}' => escaped.push('\u{fffd}'),
            _ => escaped.push(character),
        }
    }
    escaped
}

/// Text on one line, cut to this many columns.
pub(super) fn shortened(text: &str, columns: usize) -> String {
    let text = printable(text);
    if text.width() <= columns {
        return text;
    }
    let mut used = 0;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used < columns
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// Text on up to `most` lines of this many columns, broken at spaces. The last is cut.
pub(super) fn wrapped(text: &str, columns: usize, most: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        let is_last = lines.len() == most;
        match lines.last_mut() {
            Some(line) if is_last || line.width() + word.width() < columns => {
                line.extend([" ", word])
            }
            _ => lines.push(word.into()),
        }
    }
    lines.iter().map(|line| shortened(line, columns)).collect()
}

/// A drawing that can be put beside others.
pub(super) struct Picture {
    pub width: f64,
    pub height: f64,
    pub body: String,
}

impl Picture {
    pub fn at(&self, x: f64, y: f64) -> String {
        format!("<g transform=\"translate({x:.0} {y:.0})\">\n{}</g>\n", self.body)
    }

    pub fn svg(&self, font: &str) -> String {
        svg(self.width, self.height, font, &self.body)
    }
}

/// An SVG `text` element, centred on `y`.
pub(super) fn text(x: f64, y: f64, attributes: &str, text: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" dy=".35em" {attributes}>{}</text>"#, escape(text))
}

/// A picture on white, to put in a page.
pub(super) fn svg(width: f64, height: f64, font: &str, body: &str) -> String {
    let (width, height, ink) = (width.ceil(), height.ceil(), super::INK);
    format!(
        "<svg width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
         font-family=\"{font}\" font-size=\"12\" fill=\"{ink}\">\n\
         <rect width=\"{width}\" height=\"{height}\" fill=\"#fff\"/>\n{body}</svg>\n"
    )
}

/// The same picture as a file of its own.
pub(super) fn standalone(svg: &str) -> String {
    svg.replacen("<svg ", "<svg xmlns=\"http://www.w3.org/2000/svg\" ", 1)
}

/// A whole page. Its policy forbids scripts and fetches, should any text ever get past [`escape`].
pub(super) fn page(title: &str, class: &str, body: &str) -> String {
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" \
         content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>{title}</title>\n<style>\n{style}</style>\n</head>\n\
         <body class=\"{class}\">\n<h1>{title}</h1>\n{body}</body>\n</html>\n",
        title = escape(title),
        style = include_str!("style.css"),
    )
}

pub(super) fn paragraph(text: &str) -> String {
    format!("<p>{}</p>\n", escape(text))
}

pub(super) fn table(sheet: &Sheet) -> String {
    let line = |tag: &str, cells: &[String]| {
        let cells = cells.iter().enumerate().map(|(column, cell)| {
            let class = if column < sheet.name_columns { " class=\"name\"" } else { "" };
            format!("<{tag}{class}>{}</{tag}>", escape(cell))
        });
        format!("<tr>{}</tr>\n", cells.collect::<String>())
    };
    let rows: String = sheet.rows.iter().map(|cells| line("td", cells)).collect();
    format!(
        "<table>\n<thead>{}</thead>\n<tbody>\n{rows}</tbody>\n</table>\n",
        line("th", &sheet.header)
    )
}
