//! `toolyard search`

use std::cell::Cell;
use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;
use serde::{Deserialize, Serialize};
use toolyard::ToolExposure;
use toolyard::search::{Document, Finder};
use toolyard_config::Host;

use crate::failure::Failure;
use crate::options::Options;
use crate::{files, interrupt, terminal};

/// How much of a description a row shows, in characters.
const SUMMARY: usize = 100;

#[derive(Args)]
pub(crate) struct Search {
    /// What to look for. Without it, each line of standard input is a query
    query: Option<String>,
    /// Search this JSON array of {namespace, name, description, inputSchema} in place of the plan
    #[arg(long, value_name = "FILE")]
    catalog: Option<PathBuf>,
    /// Rank as if these searches had led to their tools: a {query, relevant: [{namespace, name}]} on each line
    #[arg(long, value_name = "FILE")]
    usage: Option<PathBuf>,
    /// Print at most this many tools for a query [default: 8]
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Print one line of JSON for each query
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Hit<'a> {
    namespace: Option<&'a str>,
    name: &'a str,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `query` and `relevant`")]
struct PastSearch {
    query: String,
    relevant: Vec<Document>,
}

impl Search {
    pub(super) async fn execute(self, options: &Options) -> Result<(), Failure> {
        // Read before `-C` moves the working directory.
        let catalog = self.catalog.as_deref().map(read_catalog).transpose()?;
        let usage = self.usage.as_deref().map(read_usage).transpose()?.unwrap_or_default();
        let host = options.load(&options.config()?.without_model().without_embeddings())?;
        let documents = match catalog {
            Some(documents) => documents,
            None => host.closing(interrupt::guard(deferred(&host))).await??,
        };
        // Indexing and reading block, and the process has to stay open to signals.
        let work = tokio::task::spawn_blocking(move || {
            let mut finder = finder(&host, documents)?;
            // What was learned is of the plan's tools, and a catalog's may only share their names.
            if let Some(folder) = host.search_folder().filter(|_| self.catalog.is_none()) {
                finder.recall(folder).unwrap_or_else(|error| terminal::warning(&error.to_string()));
            }
            teach(&mut finder, &usage);
            self.answer_all(&finder)
        });
        interrupt::guard(work)
            .await?
            .map_err(|error| Failure::Failed(format!("the search failed: {error}")))?
    }

    fn answer_all(&self, finder: &Finder) -> Result<(), Failure> {
        if let Some(query) = &self.query {
            return terminal::delivered(self.answer(finder, query));
        }
        if io::stdin().is_terminal() {
            terminal::note("Type one query a line. End with Ctrl-D.");
        }
        for (number, line) in (1_u64..).zip(io::stdin().lines()) {
            let line = line.map_err(|error| {
                Failure::Usage(format!("cannot read line {number} of standard input as UTF-8 text: {error}"))
            })?;
            let printed = self.answer(finder, line.trim_start_matches('\u{feff}'));
            if printed.is_err() {
                return terminal::delivered(printed);
            }
        }
        Ok(())
    }

    fn answer(&self, finder: &Finder, query: &str) -> io::Result<()> {
        let (found, note) = finder.find_with_note(query, self.limit.map(NonZeroUsize::get));
        if self.json {
            let names = found.iter().map(|tool| tool.name());
            let hits: Vec<_> =
                names.map(|name| Hit { namespace: name.namespace(), name: name.name() }).collect();
            return terminal::print_json(&hits);
        }
        let rows = terminal::table(found.iter().map(|tool| {
            let summary = tool.description().trim_start().lines().next().unwrap_or_default();
            [tool.name().to_string(), summary.chars().take(SUMMARY).collect()]
        }));
        terminal::print(&if self.query.is_some() { rows } else { format!("# {query}\n{rows}\n") })?;
        note.iter().flat_map(|note| note.lines()).for_each(terminal::note);
        Ok(())
    }
}

fn finder(host: &Host, documents: Vec<Document>) -> Result<Finder, Failure> {
    let shown = Cell::new(Instant::now());
    let show = move |progress: &str| {
        if shown.get().elapsed() >= terminal::PROGRESS_GAP {
            shown.set(Instant::now());
            terminal::note(progress);
        }
    };
    host.finder(documents, show).map_err(|error| Failure::Failed(error.to_string()))
}

fn teach(finder: &mut Finder, usage: &[PastSearch]) {
    let uses = usage.iter().flat_map(|past| past.relevant.iter().map(|tool| (&past.query, tool.name())));
    let mut unknown = uses.filter(|(query, tool)| !finder.learn(query, tool));
    if let Some((_, first)) = unknown.next() {
        let count = 1 + unknown.count();
        terminal::warning(&format!(
            "--usage names tools that are not searched, such as `{first}`; uses left out: {count}"
        ));
    }
}

fn read_usage(path: &Path) -> Result<Vec<PastSearch>, Failure> {
    let unusable = |cause| Failure::Usage(format!("cannot use the searches in {}: {cause}", path.display()));
    files::json_lines(&files::read(path).map_err(unusable)?).map_err(|cause| {
        unusable(format!(
            "{cause}; each line is an object with `query` and `relevant`, an array of objects with `namespace` and `name`"
        ))
    })
}

fn read_catalog(path: &Path) -> Result<Vec<Document>, Failure> {
    let unusable = |cause| Failure::Usage(format!("cannot use the catalog {}: {cause}", path.display()));
    files::json(&files::read(path).map_err(unusable)?).map_err(|cause| {
        unusable(format!(
            "{cause}; it is one JSON array of objects with `namespace`, `name`, `description` and `inputSchema`"
        ))
    })
}

async fn deferred(host: &Host) -> Result<Vec<Document>, Failure> {
    host.mcp().settled().await;
    let router = host.agent().thread().plan().await;
    host.check_guards().await?;
    if let Some(error) = router.error() {
        return Err(Failure::Failed(error.message.clone()));
    }
    router.diagnostics().for_each(|diagnostic| terminal::warning(&diagnostic.message));
    let deferred = router.plan().tools().filter(|tool| tool.exposure() == ToolExposure::Deferred);
    let documents: Vec<_> = deferred.filter_map(Document::of).collect();
    if documents.is_empty() {
        terminal::warning(
            "the plan has no deferred tool to search; add an MCP server, or pass --catalog FILE",
        );
    }
    Ok(documents)
}
