//! Tells the model where the tools come from: in the description, and when a search finds none.

use std::collections::BTreeMap;

use toolyard_base::one_line;
use toolyard_extension_api::{PlannedTool, ToolSet, ToolSpec};

use crate::Document;
use crate::document::source_of;

pub(crate) const NO_MATCH: &str = "No tool matches. Try other words for the action and its object.";

/// What the list of sources may cost each request.
const MAX_SOURCES_BYTES: usize = 4096;
const MAX_DIRECTORY_BYTES: usize = 2048;
const MAX_NAME_BYTES: usize = 64;
const MAX_SUMMARY_BYTES: usize = 200;
/// A shorter summary says nothing.
const MIN_SUMMARY_BYTES: usize = 24;

/// A source's name as the model reads it.
pub(crate) fn shown(name: &str) -> String {
    one_line(name, MAX_NAME_BYTES)
}

/// The sources after the first `skip`, and how to list one. It has no summary, since those are text from outside.
pub(crate) fn directory(tools: &ToolSet, skip: usize) -> String {
    directory_of(Sources::of_set(tools), skip)
}

/// The same for a catalog, whose tools need have no source.
pub(crate) fn catalog_directory<'a>(documents: impl Iterator<Item = &'a Document>, skip: usize) -> String {
    let mut sources = Sources::default();
    documents.filter_map(Document::listed_under).for_each(|name| sources.add(name, "", 1));
    if sources.0.is_empty() { "There is no source to list.".to_owned() } else { directory_of(sources, skip) }
}

fn directory_of(Sources(sources): Sources, skip: usize) -> String {
    let mut rest = sources.iter().skip(skip).map(|(name, source)| (shown(name), source.tools)).peekable();
    let Some((example, _)) = rest.peek().cloned() else {
        return match sources.len() {
            0 => "No source has listed its tools yet.".to_owned(),
            count => format!("The sources end at {count}. Search for `*` to see them."),
        };
    };
    let (mut entries, mut bytes) = (Vec::new(), 0);
    while bytes < MAX_DIRECTORY_BYTES
        && let Some((name, tools)) = rest.next()
    {
        let entry = format!("{name} ({tools})");
        bytes += entry.len() + ", ".len();
        entries.push(entry);
    }
    let more = match rest.len() {
        0 => String::new(),
        left => format!(" For the other {left}, search for `* from {}`.", skip + entries.len() + 1),
    };
    format!(
        "To list a source's tools, search for its name and `.*`, as in `{example}.*`.\n\
         Sources, with how many tools each has: {}.{more}",
        entries.join(", ")
    )
}

/// The end of the description.
pub(crate) fn inventory(tools: &ToolSet) -> String {
    let lines = if tools.is_empty() { " none yet".to_owned() } else { source_lines(tools) };
    format!("\n\nSources:{lines}")
}

#[derive(Default)]
struct Sources(BTreeMap<String, Source>);

struct Source {
    /// The first that one of its tools gives.
    summary: String,
    tools: usize,
}

impl Sources {
    fn of(tools: &[PlannedTool]) -> Self {
        let mut sources = Self::default();
        for tool in tools {
            let summary = match tool.spec() {
                ToolSpec::Namespace(namespace) => namespace.description.trim(),
                _ => "",
            };
            sources.add(source_of(tool), summary, 1);
        }
        sources
    }

    fn of_set(tools: &ToolSet) -> Self {
        let mut sources = Self::default();
        for block in tools.blocks() {
            block.derived(Self::of).0.iter().for_each(|(name, it)| sources.add(name, &it.summary, it.tools));
        }
        sources
    }

    fn add(&mut self, name: &str, summary: &str, tools: usize) {
        match self.0.get_mut(name) {
            Some(known) => {
                known.tools += tools;
                if known.summary.is_empty() {
                    known.summary.push_str(summary);
                }
            }
            None => _ = self.0.insert(name.to_owned(), Source { summary: summary.to_owned(), tools }),
        }
    }
}

/// A line for each source. As sources grow in number, summaries shrink, then go, and last of all names are counted.
fn source_lines(tools: &ToolSet) -> String {
    let Sources(sources) = Sources::of_set(tools);
    let sources: Vec<_> = sources.iter().map(|(name, source)| (shown(name), &source.summary)).collect();
    let names: usize = sources.iter().map(|(name, _)| name.len() + "\n- : ".len()).sum();
    let summaries = sources.iter().filter(|(_, summary)| !summary.is_empty()).count();
    let share = (MAX_SOURCES_BYTES.saturating_sub(names) / summaries.max(1)).min(MAX_SUMMARY_BYTES);
    let mut lines = String::new();
    for (listed, (name, summary)) in sources.iter().enumerate() {
        let line = if summary.is_empty() || share < MIN_SUMMARY_BYTES {
            format!("\n- {name}")
        } else {
            format!("\n- {name}: {}", one_line(summary, share))
        };
        if lines.len() + line.len() > MAX_SOURCES_BYTES {
            return format!("{lines}\nThe search also covers {} more.", sources.len() - listed);
        }
        lines += &line;
    }
    lines
}
