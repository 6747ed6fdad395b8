//! The tools that a step's scripts can call, under their names in a script.

use std::borrow::Borrow;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use toolyard_extension_api::{Json, NamespaceSpec, PlannedTool, ToolIndex, ToolName, ToolSearch, ToolSpec};

use crate::declare;

const DEFAULT_RESULTS: usize = 8;
const MAX_RESULTS: usize = 32;
const MAX_QUERY_BYTES: usize = 8 * 1024;

pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) tool: PlannedTool,
}

impl Entry {
    pub(crate) fn declaration(&self) -> String {
        declare::render(&[declare::member(&self.name, self.tool.spec())])
    }
}

pub(crate) struct Toolbox {
    entries: Vec<Entry>,
    by_script_name: HashMap<String, usize>,
    by_tool_name: HashMap<ToolName, usize>,
    /// Made by the first search, since most plans never see one.
    index: OnceLock<Arc<dyn ToolIndex>>,
}

impl Toolbox {
    pub(crate) fn new(tools: Vec<PlannedTool>) -> Self {
        let names = script_names(tools.iter().map(PlannedTool::name));
        Self {
            by_script_name: names.iter().cloned().zip(0..).collect(),
            by_tool_name: tools.iter().map(|tool| tool.name().clone()).zip(0..).collect(),
            entries: names.into_iter().zip(tools).map(|(name, tool)| Entry { name, tool }).collect(),
            index: OnceLock::new(),
        }
    }

    /// In the order in which the tools were given.
    pub(crate) fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub(crate) fn get(&self, script_name: &str) -> Option<&Entry> {
        self.by_script_name.get(script_name).map(|&place| &self.entries[place])
    }

    /// `[{name, description, declaration}]`, best first.
    pub(crate) async fn search(
        &self,
        ranker: Option<Arc<dyn ToolSearch>>,
        query: &str,
        limit: Option<usize>,
    ) -> Result<Json, String> {
        let (query, limit) = (query.trim(), limit.unwrap_or(DEFAULT_RESULTS).min(MAX_RESULTS));
        if query.is_empty() {
            return Err(
                "the query is empty. Pass a tool's name, or a few words for what it should do.".into()
            );
        }
        if query.len() > MAX_QUERY_BYTES {
            return Err(format!("the query is over the limit of {MAX_QUERY_BYTES} bytes. Pass a few words."));
        }
        if limit == 0 {
            return Err("the limit must be at least 1. Raise it, or leave it out.".into());
        }
        let mut places: Vec<usize> = self.by_script_name.get(query).copied().into_iter().collect();
        if let Some(ranker) = ranker {
            let tools = || self.entries.iter().map(|entry| entry.tool.clone()).collect();
            let index = self.index.get_or_init(|| ranker.index(tools()));
            let ranked = index.search(query, Some(limit)).await.map_err(|error| error.to_string())?;
            let names = ranked.iter().flat_map(ToolSpec::tool_names);
            places.extend(names.filter_map(|name| self.by_tool_name.get(&name)));
            // The ranker knows only functions.
            places.extend(self.named_like(query, |tool| tool.spec().functions().is_empty()));
        } else {
            places.extend(self.named_like(query, |_| true));
        }
        let mut seen = HashSet::new();
        let found = places.into_iter().filter(|&place| seen.insert(place)).take(limit).map(|place| {
            let entry = &self.entries[place];
            let description = entry.tool.spec().description();
            Json::object([
                ("name", &*entry.name),
                ("description", description),
                ("declaration", &entry.declaration()),
            ])
        });
        Ok(Json::array(found))
    }

    /// The tools whose names hold words of the query: most words first, then the shortest name.
    fn named_like(&self, query: &str, among: impl Fn(&PlannedTool) -> bool) -> Vec<usize> {
        const MAX_WORDS: usize = 32;
        let query = query.to_lowercase();
        let words = query.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let words: Vec<_> = words.take(MAX_WORDS).collect();
        let mut matches = Vec::new();
        for (place, entry) in self.entries.iter().enumerate() {
            if entry.tool.search_info().is_some() && among(&entry.tool) {
                let name = entry.tool.name().to_string().to_lowercase();
                let missing = words.iter().filter(|word| !name.contains(**word)).count();
                if missing < words.len() {
                    matches.push((missing, name.len(), place));
                }
            }
        }
        matches.sort_unstable();
        matches.into_iter().map(|(.., place)| place).collect()
    }
}

/// A distinct name for each tool. The first to want a name gets it, and a later one a number that no other tool wants.
fn script_names<'a>(tools: impl Iterator<Item = &'a ToolName>) -> Vec<String> {
    let wanted: Vec<_> = tools.map(declare::script_name).collect();
    let mut taken: HashSet<_> = wanted.iter().cloned().collect();
    let mut uses = HashMap::<&str, usize>::new();
    let settled = wanted.iter().map(|name| {
        let number = uses.entry(name).or_default();
        loop {
            *number += 1;
            if *number == 1 {
                return name.clone();
            }
            let numbered = format!("{name}_{number}");
            if taken.insert(numbered.clone()) {
                return numbered;
            }
        }
    });
    settled.collect()
}

/// The TypeScript that declares these tools to a script.
pub fn declarations(tools: impl IntoIterator<Item = impl Borrow<ToolSpec>>) -> String {
    let mut specs = Vec::new();
    for spec in tools {
        match spec.borrow() {
            ToolSpec::Namespace(all) => specs.extend(all.tools.iter().map(|function| {
                ToolSpec::from(NamespaceSpec::new(&*all.name, &*all.description, vec![function.clone()]))
            })),
            spec @ (ToolSpec::Function(_) | ToolSpec::Freeform(_)) => specs.push(spec.clone()),
            _ => {}
        }
    }
    let tool_names: Vec<_> = specs.iter().flat_map(ToolSpec::tool_names).collect();
    let names = script_names(tool_names.iter());
    let members: Vec<_> = names.iter().zip(&specs).map(|(name, spec)| declare::member(name, spec)).collect();
    declare::render(&members)
}
