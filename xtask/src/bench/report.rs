//! The figures and their tables.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};

use super::api::Api;
use super::crowd::Crowd;
use super::options::Options;
use super::program::Program;
use super::run::Sample;
use super::workload::Workload;

/// The steps of each run with no program in it.
#[derive(Default)]
pub(super) struct Floors {
    pub(super) ready_bytes: Vec<(Api, Vec<Duration>)>,
    pub(super) syncs: Vec<Vec<Duration>>,
}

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

    fn figure(&self, measure: Measure, workload: Workload) -> Option<Spread> {
        let samples = self.samples.iter().filter(|(its, _)| *its == workload);
        Spread::of(samples.filter_map(|(_, sample)| match measure {
            Measure::Step => median(&sample.steps),
            Measure::Start => Some(milliseconds(&sample.start)),
            Measure::Memory => Some(f64::from(sample.peak_kib) / 1024.0),
        }))
    }
}

fn milliseconds(time: &Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

fn median(times: &[Duration]) -> Option<f64> {
    Spread::of(times.iter().map(milliseconds)).map(|spread| spread.median)
}

struct Spread {
    least: f64,
    median: f64,
    most: f64,
}

impl Spread {
    fn of(values: impl Iterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<_> = values.collect();
        values.sort_by(f64::total_cmp);
        let last = values.len().checked_sub(1)?;
        let median = values[last / 2].midpoint(values[last.div_ceil(2)]);
        Some(Self { least: values[0], median, most: values[last] })
    }

    fn cell(&self, unit: &str) -> String {
        format!("{} {unit} ({}–{})", rounded(self.median), rounded(self.least), rounded(self.most))
    }
}

/// Prints Markdown tables. Ours is the first column, and a second one is the peer's.
pub(super) fn print(options: &Options, columns: &[Column], floors: &Floors, crowd: &Crowd) -> Result<()> {
    print_programs(options, columns);
    head(&["Step with a 3 MB history", "Toolyard", "Ready bytes", "Ratio"]);
    for api in Api::ALL {
        let ours = columns[0].figure(Measure::Step, Workload::Long(api));
        let runs = floors.ready_bytes.iter().filter(|(its, _)| *its == api);
        let floor = Spread::of(runs.filter_map(|(_, steps)| median(steps)));
        let (ours, floor) = ours.zip(floor).context("nothing was measured")?;
        println!(
            "| {api} | {} | {} | {}× |",
            ours.cell("ms"),
            floor.cell("ms"),
            rounded(ours.median / floor.median)
        );
    }
    let sync = Spread::of(floors.syncs.iter().filter_map(|run| median(run)));
    let answers = Spread::of(crowd.answers.iter().map(milliseconds));
    let (sync, answers) = sync.zip(answers).context("nothing was measured")?;
    head(&["Measure", "Toolyard"]);
    println!("| The sync before a command | {} |", sync.cell("ms"));
    let label = format!("{} threads in `serve`, each in a request", options.threads);
    println!("| Peak memory with {label} | {} MiB |", rounded(f64::from(crowd.peak_kib) / 1024.0));
    println!("| A `thread/start` beside them | {} |", answers.cell("ms"));
    println!("\nMedian (least–most) of {} runs of {} steps. {}", options.runs, options.steps, machine()?);
    Ok(())
}

fn print_programs(options: &Options, columns: &[Column]) {
    let deferred = Workload::Deferred(options.tools.get());
    let step = |workload| (format!("Step {workload}"), Measure::Step, workload, "ms");
    let rows = [
        step(Workload::Trivial),
        step(Workload::Long(Api::Responses)),
        step(Workload::Command),
        step(Workload::Confined),
        step(deferred),
        ("Start to first request".into(), Measure::Start, Workload::Trivial, "ms"),
        ("Start to first request, with the sandbox".into(), Measure::Start, Workload::Confined, "ms"),
        ("Peak memory".into(), Measure::Memory, Workload::Trivial, "MiB"),
        (format!("Peak memory {}", Workload::Confined), Measure::Memory, Workload::Confined, "MiB"),
        ("Peak memory with a 3 MB history".into(), Measure::Memory, Workload::Long(Api::Responses), "MiB"),
        (format!("Peak memory {deferred}"), Measure::Memory, deferred, "MiB"),
    ];
    let names = columns.iter().map(|column| column.name.as_str());
    head(&Vec::from_iter(["Measure"].into_iter().chain(names).chain((columns.len() > 1).then_some("Ratio"))));
    let row = |label: &str, cells: Vec<(String, f64)>| {
        let ratio = cells.get(1).map(|theirs| format!("{}×", rounded(theirs.1 / cells[0].1)));
        let cells = Vec::from_iter(cells.into_iter().map(|(cell, _)| cell).chain(ratio));
        println!("| {label} | {} |", cells.join(" | "));
    };
    for (label, measure, workload, unit) in rows {
        let figures = columns.iter().filter_map(|column| column.figure(measure, workload));
        row(&label, figures.map(|figure| (figure.cell(unit), figure.median)).collect());
    }
    let size = |column: &Column| (format!("{} MB", rounded(column.megabytes)), column.megabytes);
    row("Executables, with code mode", columns.iter().map(size).collect());
}

fn head(cells: &[&str]) {
    println!("\n| {} |\n|{}", cells.join(" | "), "---|".repeat(cells.len()));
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
