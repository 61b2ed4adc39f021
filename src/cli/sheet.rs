//! Tables and numbers for people.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use crate::format::{figure, printable};

/// Columns of fixed widths, for lines that are printed before all are known.
pub(super) struct Grid {
    widths: Vec<usize>,
    right_aligned: Vec<bool>,
}

impl Grid {
    pub fn new(right_aligned: Vec<bool>) -> Self {
        Self { widths: vec![0; right_aligned.len()], right_aligned }
    }

    /// Widens the columns to hold these cells.
    pub fn fit(&mut self, cells: &[impl AsRef<str>]) {
        for (width, cell) in self.widths.iter_mut().zip(cells) {
            *width = printable(cell.as_ref()).width().max(*width);
        }
    }

    /// One line. A cell that is too wide pushes the others along, and loses nothing.
    pub fn line(&self, cells: &[impl AsRef<str>]) -> String {
        let mut line = String::new();
        for (position, cell) in cells.iter().enumerate() {
            let cell = printable(cell.as_ref());
            let padding = " ".repeat(self.widths[position].saturating_sub(cell.width()));
            if self.right_aligned[position] {
                line.extend([&padding, &cell, "  "]);
            } else {
                line.extend([&cell, &padding, "  "]);
            }
        }
        line.truncate(line.trim_end().len());
        line + "\n"
    }

    /// The names of the columns, underlined.
    pub fn heading(&self, names: &[impl AsRef<str>]) -> String {
        let dashes: Vec<_> = self.widths.iter().map(|width| "-".repeat(*width)).collect();
        self.line(names) + &self.line(&dashes)
    }
}

/// A whole table: some columns of names, then columns of figures.
pub(super) struct Sheet {
    pub header: Vec<String>,
    pub name_columns: usize,
    pub rows: Vec<Vec<String>>,
}

impl Sheet {
    pub fn new<'a>(names: &[&'a str], figures: impl IntoIterator<Item = &'a str>) -> Self {
        let header = names.iter().copied().chain(figures).map(str::to_owned).collect();
        Self { header, name_columns: names.len(), rows: Vec::new() }
    }

    pub fn grid(&self) -> Grid {
        let columns = 0..self.header.len();
        let mut grid = Grid::new(columns.map(|column| column >= self.name_columns).collect());
        self.rows.iter().chain([&self.header]).for_each(|cells| grid.fit(cells));
        grid
    }
}

impl fmt::Display for Sheet {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let grid = self.grid();
        out.write_str(&grid.heading(&self.header))?;
        self.rows.iter().try_for_each(|cells| out.write_str(&grid.line(cells)))
    }
}

pub(super) fn optional_figure(value: Option<f64>) -> String {
    value.map_or_else(|| "-".into(), figure)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_easy_to_read() {
        let values = [0.0, 0.256, 12.34, 100.4, 999.6, 123456.0, -1234567.0, 3e20];
        let expected = ["0", "0.26", "12.3", "100", "1,000", "123,456", "-1,234,567", "3.00e20"];
        assert_eq!(values.map(figure), expected);
    }

    #[test]
    fn wide_and_control_characters_keep_columns_in_line() {
        let mut sheet = Sheet::new(&["name"], ["n"]);
        sheet.rows = vec![vec!["東京都".into(), "1".into()], vec!["a\nb".into(), "22".into()]];
        assert_eq!(sheet.to_string(), "name     n\n------  --\n東京都   1\na\\nb    22\n");
    }
}
