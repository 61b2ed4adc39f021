//! `exchequer sweep`.

use serde::Serialize;
use serde_json::json;

use crate::Result;
use crate::cli::bench::caught;
use crate::cli::input::{self, Planning, Query, RowCount, Source, Workload, weights};
use crate::cli::render::{self, Diagram};
use crate::cli::shape::{Shape, change_lines, estimated_rows_moved, exchanges};
use crate::cli::sheet::{Sheet, optional_figure};
use crate::cli::{failure, output, usage};
use crate::engine::storage::{Purpose, Suite};
use crate::error::did_you_mean;
use crate::format::counted;
use crate::plan::{DistributedPlan, Scope};

/// Plan at each value of one setting or two, and show where the plans flip
///
/// Nothing is run, and no data is needed.
#[derive(clap::Args, Debug)]
#[command(
    mut_arg("path", input::as_suite),
    after_help = "\
Examples:
  exchequer sweep tpch/q3 --data tpch:100 --over workers=1..4096
  exchequer sweep tpch --over scale=1,100,10000 --format csv
  exchequer sweep tpch/q9 --over network=0.1..400
  exchequer sweep tpch/q5 --over workers=2..256 --over scale=1..1000 --format svg > diagram.svg
  exchequer sweep tpch/q3 --over rows:customer=0.01..100"
)]
pub(crate) struct Sweep {
    #[command(flatten)]
    source: Source,
    /// workers, streams, scale, network (Gbit/s), any weight, or rows:TABLES (a factor), at a list
    /// of values or at FROM..TO, which doubles; twice for a plan diagram
    #[arg(long, value_name = "SETTING=VALUES", value_parser = Axis::parse, required = true)]
    over: Vec<Axis>,
    /// Only these queries
    #[arg(long, value_name = "NAME,NAME", value_delimiter = ',')]
    only: Vec<String>,
    /// How to print the points
    #[arg(long, default_value = "text")]
    format: SweepFormat,
    #[command(flatten)]
    planning: Planning,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum SweepFormat {
    Text,
    Json,
    Csv,
    Svg,
    Html,
}

#[derive(Clone, Debug)]
struct Axis {
    name: String,
    setting: Setting,
    values: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq)]
enum Setting {
    Workers,
    Streams,
    Scale,
    Weight(String),
    Rows(RowCount),
}

/// One query at one value.
#[derive(Default, Serialize)]
struct Point {
    name: String,
    value: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    second_value: Option<f64>,
    /// Equal plans of a query have equal numbers.
    plan: Option<usize>,
    fingerprint: Option<String>,
    cost: Option<f64>,
    remote_exchanges: Option<usize>,
    estimated_rows_moved: Option<f64>,
    flip: bool,
    error: Option<String>,
    /// The choices that differ from those at the value before, or at the start of a row below.
    removed: Vec<String>,
    added: Vec<String>,
}

impl Axis {
    fn parse(text: &str) -> Result<Self, String> {
        let (name, values) = text.rsplit_once('=').ok_or("it has no `=`")?;
        let weights = weights::names();
        let setting = match (name, name.strip_prefix("rows:")) {
            (_, Some(tables)) => Setting::Rows(RowCount::of(tables)?),
            ("workers", _) => Setting::Workers,
            ("streams", _) => Setting::Streams,
            ("scale", _) => Setting::Scale,
            ("network", _) => Setting::Weight("network_gbit_per_second".into()),
            _ if weights.iter().any(|weight| weight == name) => Setting::Weight(name.into()),
            _ => {
                let known = ["workers", "streams", "scale", "network"].into_iter();
                let hint = did_you_mean(name, known.chain(weights.iter().map(String::as_str)));
                return Err(format!("there is no setting `{name}`{hint}"));
            }
        };
        let values = values.split(',').map(Self::values).collect::<Result<Vec<_>, _>>()?.concat();
        let is_count = |value: &f64| value.fract() == 0.0 && *value <= u32::MAX.into();
        if matches!(setting, Setting::Workers | Setting::Streams) && !values.iter().all(is_count) {
            return Err(format!("{name} must be whole numbers of up to {}", u32::MAX));
        }
        Ok(Self { name: name.into(), setting, values })
    }

    fn values(text: &str) -> Result<Vec<f64>, String> {
        let (from, to) = text.split_once("..").unwrap_or((text, text));
        let (from, to) = (input::positive(from)?, input::positive(to)?);
        if from > to {
            return Err(format!("`{text}` runs backwards"));
        }
        let doubling = std::iter::successors(Some(from), |value| Some(value * 2.0));
        Ok(doubling.take_while(|value| *value < to).chain([to]).collect())
    }
}

impl Sweep {
    pub fn execute(self) -> Result<()> {
        let (first, second) = match &self.over[..] {
            [first] => (first, None),
            [first, second] if first.setting != second.setting => (first, Some(second)),
            _ => return Err(usage("--over takes one setting, or two that differ")),
        };
        let mut workload = Workload::open(&self.source, &self.planning, Purpose::Plan)?;
        workload.select(&self.only)?;
        let mut checked = workload.settings.clone();
        for axis in &self.over {
            if let Setting::Rows(count) = &axis.setting {
                checked.row_counts.push(RowCount { factor: Some(1.0), ..count.clone() });
            }
        }
        workload.check(&checked)?;
        let mut tracks: Vec<_> = workload.queries.iter().map(|_| Track::default()).collect();
        let data = workload.data.clone().unwrap_or_default();
        let family = Suite::parse(&data)?.map(|(family, _)| family.name());
        let rows =
            second.map_or(vec![None], |axis| axis.values.iter().copied().map(Some).collect());
        for second_value in rows {
            for &value in &first.values {
                let at =
                    Vec::from_iter([(first, value)].into_iter().chain(second.zip(second_value)));
                let scale = at.iter().find(|(axis, _)| axis.setting == Setting::Scale);
                let data =
                    family.zip(scale).map(|(family, (_, scale))| format!("{family}:{scale}"));
                if let Some(data) = data.filter(|data| workload.data.as_ref() != Some(data)) {
                    workload.switch_data(data)?;
                }
                for (query, track) in workload.queries.iter().zip(&mut tracks) {
                    let point =
                        Point { name: query.name.clone(), value, second_value, ..Point::default() };
                    let plan = caught(|| plan(&workload, query, &at, family.is_some()));
                    track.add(point, plan, first.values.len());
                }
            }
        }
        let points = || tracks.iter().flat_map(|track| &track.points);
        let diagrams = Vec::from_iter(tracks.iter().map(|track| track.diagram(first, second)));
        output::print(match self.format {
            SweepFormat::Text if second.is_some() => {
                diagrams.iter().map(Diagram::text).collect::<Vec<_>>().join("\n")
            }
            SweepFormat::Text => {
                tracks.iter().map(|track| track.text(&first.name)).collect::<Vec<_>>().join("\n")
            }
            SweepFormat::Json => {
                let mut report = json!({"version": input::FORMAT_VERSION, "over": first.name});
                second.inspect(|axis| report["second_over"] = json!(axis.name));
                report["points"] = json!(points().collect::<Vec<_>>());
                output::json(&report)
            }
            SweepFormat::Csv => {
                let lines = points().map(|point| output::csv_record(point, &[]));
                let blank = Point { second_value: second.map(|_| 0.0), ..Point::default() };
                output::csv_header(&blank, &[]) + &lines.collect::<String>()
            }
            SweepFormat::Svg => render::diagrams_svg(&diagrams),
            SweepFormat::Html => render::diagrams_page(&workload.name, &diagrams),
        })?;
        let failed: Vec<_> = points().filter_map(|p| Some((p, p.error.as_ref()?))).collect();
        let Some((point, error)) = failed.first() else { return Ok(()) };
        let (count, name, value) = (counted(failed.len(), "point"), &point.name, point.value);
        Err(failure(format!("{count} failed; first {name} at {value}: {error}")))
    }
}

fn plan(
    workload: &Workload,
    query: &Query,
    at: &[(&Axis, f64)],
    is_built_in: bool,
) -> Result<DistributedPlan> {
    let (mut settings, logical) = (workload.settings.clone(), workload.logical(query)?);
    for &(axis, value) in at {
        match &axis.setting {
            Setting::Workers => settings.workers = value as u32,
            Setting::Streams => settings.streams = value as u32,
            Setting::Scale if is_built_in => {}
            Setting::Scale => settings.row_counts.extend(RowCount::scaling_all(&logical, value)),
            Setting::Weight(name) => {
                settings.weights = weights::with(&settings.weights, name, value)?
            }
            Setting::Rows(count) => {
                settings.row_counts.push(RowCount { factor: Some(value), ..count.clone() });
            }
        }
    }
    workload.optimizer(&settings, query, &logical)?.optimize(&logical)
}

/// The points of one query, and the different plans among them.
#[derive(Default)]
struct Track {
    points: Vec<Point>,
    shapes: Vec<Shape>,
}

impl Track {
    fn add(&mut self, point: Point, plan: Result<DistributedPlan>, per_row: usize) {
        let plan = match plan {
            Ok(plan) => plan,
            Err(error) => {
                return self.points.push(Point { error: Some(error.to_string()), ..point });
            }
        };
        let shape = Shape::of(&plan);
        if !self.shapes.contains(&shape) {
            self.shapes.push(shape.clone());
        }
        let count = self.points.len();
        let below = count.checked_sub(per_row).filter(|_| count.is_multiple_of(per_row));
        let before = below.and_then(|below| self.points[below].plan);
        let before = before.or_else(|| self.points.iter().rev().find_map(|point| point.plan));
        let before = before.map_or(&shape, |number| &self.shapes[number - 1]);
        self.points.push(Point {
            plan: self.shapes.iter().position(|known| *known == shape).map(|index| index + 1),
            fingerprint: Some(shape.fingerprint()),
            cost: Some(plan.cost.total()),
            remote_exchanges: Some(exchanges(&plan, Scope::Remote).count()),
            estimated_rows_moved: Some(estimated_rows_moved(&plan)),
            flip: *before != shape,
            removed: before.without(&shape),
            added: shape.without(before),
            ..point
        });
    }

    fn diagram<'a>(&'a self, first: &'a Axis, second: Option<&'a Axis>) -> Diagram<'a> {
        let mut changes = String::new();
        for plan in 2..=self.shapes.len() {
            let Some(point) = self.points.iter().find(|it| it.plan == Some(plan)) else { continue };
            let also =
                second.zip(point.second_value).map(|(it, at)| format!(", {} = {at}", it.name));
            let (name, value, also) = (&first.name, point.value, also.unwrap_or_default());
            changes += &format!("\nPlan {plan}, from {name} = {value}{also}:\n");
            changes += &change_lines(&point.removed, &point.added);
        }
        Diagram {
            name: &self.points[0].name,
            across: (&first.name, &first.values),
            upwards: second.map(|axis| (&*axis.name, &*axis.values)),
            cells: self.points.iter().map(|point| point.plan.zip(point.cost)).collect(),
            changes,
        }
    }

    fn text(&self, axis: &str) -> String {
        let mut sheet =
            Sheet::new(&[], [axis, "plan", "cost", "remote exch.", "est. rows moved", ""]);
        let mut flips = String::new();
        for point in &self.points {
            let count = |count: Option<usize>| count.map(|count| count as f64);
            let (plan, remote) = (count(point.plan), count(point.remote_exchanges));
            let figures =
                [plan, point.cost, remote, point.estimated_rows_moved].map(optional_figure);
            let mark = if point.error.is_some() {
                "failed"
            } else if point.flip {
                "flip"
            } else {
                ""
            };
            sheet.rows.push([&[point.value.to_string()][..], &figures, &[mark.into()]].concat());
            if point.flip {
                flips += &format!("\nAt {axis} = {}:\n", point.value);
                flips += &change_lines(&point.removed, &point.added);
            }
        }
        format!("{}: {}\n{sheet}{flips}", self.points[0].name, counted(self.shapes.len(), "plan"))
    }
}
