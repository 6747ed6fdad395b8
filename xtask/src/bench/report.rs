//! The figures, their targets and the table.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};

use super::Options;
use super::program::Program;
use super::run::Sample;
use super::workload::Workload;

const MAX_MEGABYTES: f64 = 35.0;

/// All that was measured of one program.
pub(super) struct Column {
    name: String,
    megabytes: f64,
    samples: Vec<(Workload, Sample)>,
}

#[derive(Clone, Copy)]
enum Measure {
    Step,
    Start,
    Memory,
}

impl Column {
    pub(super) fn new(program: &Program) -> Result<Self> {
        let mut bytes = 0;
        for file in program.executables() {
            bytes += fs::metadata(&file).with_context(|| format!("cannot find {}", file.display()))?.len();
        }
        Ok(Self { name: program.to_string(), megabytes: bytes as f64 / 1e6, samples: Vec::new() })
    }

    pub(super) fn add(&mut self, workload: Workload, sample: Sample) {
        self.samples.push((workload, sample));
    }

    fn figure(&self, measure: Measure, workload: Workload) -> Spread {
        let milliseconds = |time: &Duration| time.as_secs_f64() * 1e3;
        let samples = self.samples.iter().filter(|(its, _)| *its == workload);
        Spread::of(samples.map(|(_, sample)| match measure {
            Measure::Step => Spread::of(sample.steps.iter().map(milliseconds)).median,
            Measure::Start => milliseconds(&sample.start),
            Measure::Memory => f64::from(sample.peak_kib) / 1024.0,
        }))
    }
}

struct Spread {
    least: f64,
    median: f64,
    most: f64,
}

impl Spread {
    /// The options allow no fewer than one run of one step, so there is a value.
    fn of(values: impl Iterator<Item = f64>) -> Self {
        let mut values: Vec<_> = values.collect();
        values.sort_by(f64::total_cmp);
        let last = values.len() - 1;
        Self {
            least: values[0],
            median: values[last / 2].midpoint(values[last.div_ceil(2)]),
            most: values[last],
        }
    }

    fn cell(&self, unit: &str) -> String {
        format!("{} {unit} ({}–{})", rounded(self.median), rounded(self.least), rounded(self.most))
    }
}

/// Prints a Markdown table. Ours is the first column, and a second one is the peer's.
pub(super) fn print(options: &Options, columns: &[Column]) -> Result<()> {
    let deferred = Workload::Deferred(options.tools.get());
    let step = |workload, factor| (format!("Step {workload}"), Measure::Step, workload, "ms", factor);
    let rows = [
        step(Workload::Trivial, 20.0),
        step(Workload::Command, 5.0),
        step(deferred, 50.0),
        ("Start to first request".into(), Measure::Start, Workload::Trivial, "ms", 10.0),
        ("Peak memory".into(), Measure::Memory, Workload::Trivial, "MiB", 5.0),
        (format!("Peak memory {deferred}"), Measure::Memory, deferred, "MiB", 2.0),
    ];

    let mut heads = vec!["Measure"];
    heads.extend(columns.iter().map(|column| column.name.as_str()));
    if columns.len() > 1 {
        heads.extend(["Ratio", "Target", "Met"]);
    }
    println!("| {} |\n|{}", heads.join(" | "), "---|".repeat(heads.len()));
    for (label, measure, workload, unit, factor) in rows {
        let figures: Vec<_> = columns.iter().map(|column| column.figure(measure, workload)).collect();
        let mut cells: Vec<_> = figures.iter().map(|figure| figure.cell(unit)).collect();
        if let [ours, theirs] = &figures[..] {
            let ratio = theirs.median / ours.median;
            cells.extend(verdict(ratio, format!("{factor}×"), ratio >= factor));
        }
        println!("| {label} | {} |", cells.join(" | "));
    }
    let mut cells: Vec<_> =
        columns.iter().map(|column| format!("{} MB", rounded(column.megabytes))).collect();
    if let [ours, theirs] = columns {
        let met = ours.megabytes < MAX_MEGABYTES;
        cells.extend(verdict(theirs.megabytes / ours.megabytes, format!("under {MAX_MEGABYTES} MB"), met));
    }
    println!("| Executables, with code mode | {} |", cells.join(" | "));
    println!("\nMedian (least–most) of {} runs of {} steps. {}", options.runs, options.steps, machine()?);
    Ok(())
}

fn verdict(ratio: f64, target: String, met: bool) -> [String; 3] {
    [format!("{}×", rounded(ratio)), target, if met { "yes" } else { "NO" }.into()]
}

fn rounded(value: f64) -> String {
    let decimals = match value {
        ..10.0 => 2,
        ..100.0 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
}

fn machine() -> Result<String> {
    let (cpus, load) = (fs::read_to_string("/proc/cpuinfo")?, fs::read_to_string("/proc/loadavg")?);
    let name = cpus.lines().find_map(|line| Some(line.strip_prefix("model name")?.split_once(':')?.1.trim()));
    Ok(format!(
        "{} CPUs ({}), Linux, load average {}.",
        std::thread::available_parallelism()?,
        name.unwrap_or(std::env::consts::ARCH),
        load.split(' ').next().unwrap_or_default(),
    ))
}
