//! The Python collector, and what it has decoded.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Stdio};
use std::thread::JoinHandle;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::python::Python;

pub(super) const PACKAGE: &str = "opentelemetry-proto==1.46.2";

pub(super) struct Collector {
    pub(super) url: String,
    child: Child,
    lines: JoinHandle<std::io::Result<Vec<String>>>,
}

impl Collector {
    /// With a `certificate` it speaks TLS. Dropping it closes its input, which ends it.
    pub(super) fn start(python: &Python, certificate: Option<&Path>) -> Result<Self> {
        let mut child = python
            .script(include_str!("collector.py"))
            .args(certificate)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot run python3")?;
        let mut lines = BufReader::new(child.stdout.take().context("the collector has no output")?).lines();
        let port = lines.next().context("the collector did not start")??;
        let url = format!("{}://127.0.0.1:{port}", if certificate.is_some() { "https" } else { "http" });
        Ok(Self { url, child, lines: std::thread::spawn(|| lines.collect()) })
    }

    pub(super) fn finish(mut self) -> Result<Export> {
        let status = self.child.wait()?;
        ensure!(status.success(), "the collector ended with {status}");
        let lines = self.lines.join().map_err(|_| anyhow!("the collector's reader panicked"))??;
        let requests =
            lines.iter().map(|line| serde_json::from_str(line)).collect::<Result<Vec<Request>, _>>()?;
        if let Some(fault) = requests.iter().find_map(|request| request.fault.as_ref()) {
            bail!("{PACKAGE} cannot decode an export: {fault}");
        }
        Ok(Export { requests })
    }
}

#[derive(Deserialize)]
pub(super) struct Request {
    pub(super) path: String,
    pub(super) authorization: String,
    /// Its bytes, in which any string can be found.
    text: String,
    fault: Option<String>,
    #[serde(default)]
    spans: Vec<Span>,
    #[serde(default)]
    points: Vec<Point>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Span {
    pub(super) service: String,
    pub(super) name: String,
    pub(super) kind: String,
    pub(super) trace: String,
    pub(super) id: String,
    pub(super) parent: String,
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) failed: bool,
    pub(super) message: String,
    pub(super) attributes: Value,
}

impl Span {
    /// Checks that it has these attributes, with their types.
    pub(super) fn has(&self, expected: Value) -> Result<()> {
        ensure!(
            includes(&self.attributes, &expected),
            "`{}` lacks {expected}: {}",
            self.name,
            self.attributes
        );
        Ok(())
    }

    pub(super) fn traceparent(&self) -> String {
        format!("00-{}-{}-01", self.trace, self.id)
    }
}

#[derive(Deserialize)]
struct Point {
    metric: String,
    unit: String,
    /// A counter's value, or how many measurements a histogram has.
    total: u64,
    attributes: Value,
}

fn includes(all: &Value, some: &Value) -> bool {
    some.as_object().into_iter().flatten().all(|(key, value)| all[key] == *value)
}

pub(super) struct Export {
    pub(super) requests: Vec<Request>,
}

impl Export {
    pub(super) fn spans(&self) -> impl Iterator<Item = &Span> {
        self.requests.iter().flat_map(|request| &request.spans)
    }

    /// The first to start of the spans with this name.
    pub(super) fn span(&self, name: &str) -> Result<&Span> {
        let named = self.spans().filter(|span| span.name == name);
        named.min_by_key(|span| span.start).with_context(|| format!("no span is named `{name}`"))
    }

    /// The spans under `parent`, one on a line and in the order of their starts. A `!` marks a failure.
    pub(super) fn tree(&self, parent: &str) -> Vec<String> {
        let mut children: Vec<_> = self.spans().filter(|span| span.parent == parent).collect();
        children.sort_by_key(|span| span.start);
        let lines = |span: &Span| {
            let below = self.tree(&span.id).into_iter().map(|line| format!("  {line}"));
            [format!("{}{}", span.name, if span.failed { " !" } else { "" })]
                .into_iter()
                .chain(below)
                .collect::<Vec<_>>()
        };
        children.into_iter().flat_map(lines).collect()
    }

    pub(super) fn holds(&self, text: &str) -> bool {
        self.requests.iter().any(|request| request.text.contains(text))
    }

    /// Checks a metric's total over the series with these attributes, in the last export.
    pub(super) fn measured(&self, metric: &str, unit: &str, attributes: Value, expected: u64) -> Result<()> {
        let last =
            self.requests.iter().rfind(|request| !request.points.is_empty()).context("no metrics came")?;
        let is_meant = |point: &&Point| {
            point.metric == metric && point.unit == unit && includes(&point.attributes, &attributes)
        };
        let total: u64 = last.points.iter().filter(is_meant).map(|point| point.total).sum();
        ensure!(total == expected, "{metric} in {unit} with {attributes} has {total}, not {expected}");
        Ok(())
    }
}
