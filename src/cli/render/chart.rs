//! Bar charts and scatter plots, each a picture that stands alone.

use super::markup::{self, escape, shortened, text};
use super::{BLUE, GREEN, GREY, INK, ORANGE, PALE, PURPLE, RED, SKY};
use crate::format::figure;

pub(super) const FONT: &str = "Helvetica, Arial, sans-serif";
/// The first three also differ in lightness, for print.
const COLOURS: [&str; 7] = [BLUE, ORANGE, "#d5d9dd", GREEN, PURPLE, RED, SKY];
const LEFT: f64 = 68.0;
const TOP: f64 = 32.0;
const LETTER_WIDTH: f64 = 7.0;
/// More bars than this in one strip would be too thin to read.
const BARS_PER_STRIP: usize = 100;

/// A named row of values, in the colour of its position among all series of the page.
pub(super) struct Trace<T> {
    pub label: String,
    pub colour: usize,
    pub values: Vec<T>,
}

impl<T> Trace<T> {
    fn colour(&self) -> &'static str {
        COLOURS[self.colour % COLOURS.len()]
    }
}

/// The height of a bar, and the least and the greatest of the samples behind it.
#[derive(Clone, Copy)]
pub(super) struct Bar {
    pub value: f64,
    pub range: Option<(f64, f64)>,
}

impl From<f64> for Bar {
    fn from(value: f64) -> Self {
        Self { value, range: None }
    }
}

/// Where bars start.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Base {
    Bottom,
    /// For ratios.
    One,
}

struct Axis {
    ticks: Vec<f64>,
    is_logarithmic: bool,
}

impl Axis {
    /// From zero, unless the small values would then vanish.
    fn fitting(values: &[f64]) -> Self {
        let (low, high) = bounds(values);
        if high > 40.0 * low {
            return Self::logarithmic(low / 1.5, high, 10.0);
        }
        let unit = 10_f64.powf((high / 5.0).log10().floor());
        let step = [1.0, 2.0, 5.0].map(|n| n * unit).into_iter().find(|step| high / step <= 6.0);
        let step = step.unwrap_or(10.0 * unit);
        let ticks = (0..=(high / step).ceil() as u32).map(|tick| f64::from(tick) * step);
        Self { ticks: ticks.collect(), is_logarithmic: false }
    }

    fn for_ratios(values: &[f64]) -> Self {
        let (low, high) = bounds(values);
        let (low, high) = (low.min(0.5), high.max(2.0));
        Self::logarithmic(low, high, if high / low > 100.0 { 10.0 } else { 2.0 })
    }

    fn logarithmic(low: f64, high: f64, base: f64) -> Self {
        let first = (low.log(base) + 1e-9).floor() as i32;
        let last = ((high.log(base) - 1e-9).ceil() as i32).max(first + 1);
        let step = (last - first + 9) / 10;
        let powers = (first..last + step).step_by(step as usize);
        Self { ticks: powers.map(|power| base.powi(power)).collect(), is_logarithmic: true }
    }

    /// How far along the axis a value lies, from 0 to 1.
    fn share(&self, value: f64) -> f64 {
        let scale = |value: f64| if self.is_logarithmic { value.ln() } else { value };
        let (low, high) = (scale(self.ticks[0]), scale(self.ticks[self.ticks.len() - 1]));
        ((scale(value) - low) / (high - low)).clamp(0.0, 1.0)
    }

    /// Draws it upright beside a plot, with a rule across the plot at each tick.
    fn upright(&self, name: &str, bottom: f64, width: f64, height: f64) -> String {
        let mut body = String::new();
        for &tick in &self.ticks {
            let y = bottom - height * self.share(tick);
            body += &rule((LEFT - 4.0, y), (LEFT + width, y), "#e3e7ea");
            body += &text(LEFT - 7.0, y, r#"text-anchor="end""#, &tick_label(tick));
        }
        let middle = bottom - height / 2.0;
        let turned = format!(r#"text-anchor="middle" transform="rotate(-90 10 {middle:.1})""#);
        let name = if self.is_logarithmic { format!("{name}, log scale") } else { name.into() };
        body + &text(10.0, middle, &turned, &name)
            + &rule((LEFT, bottom), (LEFT, bottom - height), INK)
    }
}

/// The least and the greatest of the values above zero.
fn bounds(values: &[f64]) -> (f64, f64) {
    let shown = || values.iter().copied().filter(|value| value.is_finite() && *value > 0.0);
    (shown().reduce(f64::min).unwrap_or(1.0), shown().reduce(f64::max).unwrap_or(1.0))
}

pub(super) fn tick_label(value: f64) -> String {
    let units = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (unit, suffix) = units.into_iter().find(|(unit, _)| value >= *unit).unwrap_or((1.0, ""));
    if value < 0.25 && value.log2().fract() == 0.0 {
        return format!("1/{}", value.recip());
    }
    if value >= 1e15 || (value > 0.0 && value < 1e-3) {
        return format!("{value:.0e}");
    }
    format!(
        "{}{suffix}",
        format!("{:.3}", value / unit).trim_end_matches('0').trim_end_matches('.')
    )
}

fn rule(from: (f64, f64), to: (f64, f64), colour: &str) -> String {
    format!(r#"<path d="M{:.1} {:.1}L{:.1} {:.1}" stroke="{colour}"/>"#, from.0, from.1, to.0, to.1)
}

/// The traces' names along the top, and the width that they take.
fn legend<T>(traces: &[Trace<T>]) -> (String, f64) {
    let (mut body, mut x) = (String::new(), LEFT);
    for trace in traces {
        let (label, colour) = (shortened(&trace.label, 28), trace.colour());
        body += &format!(
            r#"<rect x="{x}" y="6" width="11" height="11" fill="{colour}" stroke="{INK}" stroke-width=".5"/>"#
        );
        body += &text(x + 16.0, 12.0, "", &label);
        x += 34.0 + label.chars().count() as f64 * LETTER_WIDTH;
    }
    (body, x)
}

/// A group of bars per name, the last set apart. A long suite is cut into strips that share their axis.
pub(super) fn bars(
    names: &[&str],
    traces: &[Trace<Option<Bar>>],
    axis_name: &str,
    base: Base,
) -> String {
    const HEIGHT: f64 = 190.0;
    let all = traces.iter().flat_map(|trace| &trace.values).flatten();
    let values: Vec<_> =
        all.flat_map(|bar| [bar.value, bar.range.map_or(bar.value, |(_, most)| most)]).collect();
    let axis = if base == Base::One { Axis::for_ratios(&values) } else { Axis::fitting(&values) };
    let strips = (names.len() * (traces.len() + 1)).div_ceil(BARS_PER_STRIP);
    let per_strip = names.len().div_ceil(strips);
    let slot = (820.0 / per_strip as f64).min(90.0);
    let bar = slot * 0.8 / traces.len().max(2) as f64;
    let labels: Vec<_> = names.iter().map(|name| shortened(name, 16)).collect();
    let span = |label: &String| label.chars().count() as f64 * LETTER_WIDTH;
    let longest = labels.iter().map(span).fold(0.0, f64::max);
    // A single long label, such as that of the mean, may reach under its neighbours' margins.
    let is_slanted = labels.windows(2).any(|pair| span(&pair[0]) + span(&pair[1]) > 2.0 * slot);
    let strip_height = HEIGHT + 34.0 + if is_slanted { longest * 0.6 } else { 0.0 };
    let (mut body, legend_width) = legend(traces);
    for (position, label) in labels.iter().enumerate() {
        let bottom = TOP + HEIGHT + (position / per_strip) as f64 * strip_height;
        let y = |value: f64| bottom - HEIGHT * axis.share(value);
        let start = if base == Base::One { y(1.0) } else { bottom };
        if position % per_strip == 0 {
            let width = slot * per_strip.min(names.len() - position) as f64;
            body += &axis.upright(axis_name, bottom, width, HEIGHT);
            body += &rule((LEFT, start), (LEFT + width, start), INK);
        }
        let middle = LEFT + slot * ((position % per_strip) as f64 + 0.5);
        if position + 1 == labels.len() {
            let x = middle - slot / 2.0;
            body += &rule((x, bottom), (x, bottom - HEIGHT), PALE);
        }
        for (number, trace) in traces.iter().enumerate() {
            let Some(Bar { value, range }) = trace.values[position] else { continue };
            let x = middle + bar * (number as f64 - traces.len() as f64 / 2.0);
            body += &format!(
                "<rect x=\"{x:.1}\" y=\"{:.1}\" width=\"{bar:.1}\" height=\"{:.1}\" fill=\"{}\" \
                 stroke=\"{INK}\" stroke-width=\".5\"><title>{}</title></rect>\n",
                y(value).min(start),
                (y(value) - start).abs().max(0.5),
                trace.colour(),
                escape(&format!("{}, {}: {}", names[position], trace.label, figure(value))),
            );
            let centre = x + bar / 2.0;
            body.extend(range.map(|(low, high)| rule((centre, y(low)), (centre, y(high)), INK)));
            if value == 0.0 {
                body += &text(centre, bottom - 7.0, r#"text-anchor="middle" font-size="9""#, "0");
            }
        }
        let below = bottom + 11.0;
        let slanted =
            format!(r#"text-anchor="end" transform="rotate(-45 {middle:.1} {below:.1})""#);
        body += &text(
            middle,
            below,
            if is_slanted { &slanted } else { r#"text-anchor="middle""# },
            label,
        );
    }
    let width = (LEFT + slot * per_strip as f64 + 12.0).max(legend_width);
    let height = TOP + names.len().div_ceil(per_strip) as f64 * strip_height - 6.0;
    markup::svg(width, height, FONT, &body)
}

/// A place in a scatter plot, and what it stands for.
pub(super) struct Point {
    pub x: f64,
    pub y: f64,
    pub note: String,
}

/// Points on equal logarithmic axes, with the line on which x equals y.
pub(super) fn scatter(traces: &[Trace<Point>], x_name: &str, y_name: &str) -> String {
    const SIDE: f64 = 340.0;
    let points = traces.iter().flat_map(|trace| &trace.values);
    let (low, high) = bounds(&points.flat_map(|point| [point.x, point.y]).collect::<Vec<_>>());
    let (axis, bottom) = (Axis::logarithmic(low, high, 10.0), TOP + SIDE);
    let (mut body, legend_width) = legend(traces);
    body += &axis.upright(y_name, bottom, SIDE, SIDE);
    let centred = r#"text-anchor="middle""#;
    for &tick in &axis.ticks {
        let x = LEFT + SIDE * axis.share(tick);
        body += &rule((x, bottom), (x, bottom + 4.0), INK);
        body += &text(x, bottom + 13.0, centred, &tick_label(tick));
    }
    body += &text(LEFT + SIDE / 2.0, bottom + 32.0, centred, &format!("{x_name}, log scale"));
    body += &(rule((LEFT, bottom), (LEFT + SIDE, bottom), INK)
        + &rule((LEFT, bottom), (LEFT + SIDE, TOP), PALE));
    for trace in traces.iter().rev() {
        body.extend(trace.values.iter().map(|point| {
            format!(
                "<circle cx=\"{:.1}\" cy=\"{:.1}\" r=\"3\" fill=\"{}\" fill-opacity=\".75\" \
                 stroke=\"{GREY}\" stroke-width=\".5\"><title>{}</title></circle>\n",
                LEFT + SIDE * axis.share(point.x),
                bottom - SIDE * axis.share(point.y),
                trace.colour(),
                escape(&point.note),
            )
        }));
    }
    markup::svg((LEFT + SIDE + 24.0).max(legend_width), bottom + 44.0, FONT, &body)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: &Axis) -> String {
        axis.ticks.iter().map(|tick| tick_label(*tick)).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn axes_have_round_ticks_that_cover_their_values() {
        assert_eq!(labels(&Axis::fitting(&[120.0, 2300.0])), "0 500 1k 1.5k 2k 2.5k");
        assert_eq!(labels(&Axis::fitting(&[0.0, 40.0, 2e5])), "10 100 1k 10k 100k 1M");
        assert_eq!(labels(&Axis::for_ratios(&[0.2, 1.0])), "1/8 0.25 0.5 1 2");
        assert_eq!(labels(&Axis::fitting(&[0.0])), "0 0.2 0.4 0.6 0.8 1");
        assert!(Axis::fitting(&[1.0, 1e200]).ticks.len() <= 12);
    }
}
