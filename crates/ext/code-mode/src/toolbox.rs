//! The tools that a step's scripts can call, under their names in a script.

use std::borrow::Borrow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, OnceLock};

use toolyard_extension_api::{
    Json, NamespaceSpec, PlannedTool, ToolIndex, ToolInvocation, ToolName, ToolSearch, ToolSet, ToolSpec,
};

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

/// One block of tools, under the names that they want. Every toolbox that has the block shares it.
struct BlockTools {
    entries: Vec<Entry>,
    /// Of the entries' names, in their order.
    hashes: Vec<u64>,
    /// The first to want each name.
    by_script_name: HashMap<String, usize>,
    by_tool_name: HashMap<ToolName, usize>,
}

impl BlockTools {
    fn new(tools: &[PlannedTool]) -> Self {
        let entry =
            |tool: &PlannedTool| Entry { name: declare::script_name(tool.name()), tool: tool.clone() };
        let entries: Vec<_> = tools.iter().map(entry).collect();
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        Self {
            hashes: entries.iter().map(|entry| hasher.hash_one(&entry.name)).collect(),
            by_script_name: entries
                .iter()
                .enumerate()
                .rev()
                .map(|(at, entry)| (entry.name.clone(), at))
                .collect(),
            by_tool_name: tools.iter().map(|tool| tool.name().clone()).zip(0..).collect(),
            entries,
        }
    }
}

/// A block's number, and that of an entry in it.
type Place = (usize, usize);

pub(crate) struct Toolbox {
    tools: ToolSet,
    by_block: Vec<Arc<BlockTools>>,
    /// The tools whose names were taken, under those that they got.
    numbered: BTreeMap<Place, Entry>,
    by_numbered_name: HashMap<String, Place>,
    /// Made by the first search, since most plans never see one.
    index: OnceLock<Arc<dyn ToolIndex>>,
}

impl Toolbox {
    pub(crate) fn new(tools: ToolSet) -> Self {
        let by_block: Vec<_> = tools.blocks().iter().map(|block| block.derived(BlockTools::new)).collect();
        let is_wanted = |name: &str| by_block.iter().any(|block| block.by_script_name.contains_key(name));
        let names = numbered_names(rivals(&by_block), is_wanted);
        let entry = |(name, &(block, at)): (&String, &Place)| {
            ((block, at), Entry { name: name.clone(), tool: by_block[block].entries[at].tool.clone() })
        };
        let numbered = names.iter().map(entry).collect();
        Self { tools, by_block, numbered, by_numbered_name: names, index: OnceLock::new() }
    }

    /// In the order in which the tools were given.
    pub(crate) fn entries(&self) -> impl Iterator<Item = &Entry> {
        places(&self.by_block).map(|place| self.entry(place))
    }

    pub(crate) fn get(&self, script_name: &str) -> Option<&Entry> {
        self.place(script_name).map(|place| self.entry(place))
    }

    fn entry(&self, place: Place) -> &Entry {
        self.numbered.get(&place).unwrap_or(&self.by_block[place.0].entries[place.1])
    }

    fn place(&self, script_name: &str) -> Option<Place> {
        let numbered = || self.by_numbered_name.get(script_name).copied();
        self.first(|block| block.by_script_name.get(script_name)).or_else(numbered)
    }

    fn first(&self, find: impl Fn(&BlockTools) -> Option<&usize>) -> Option<Place> {
        self.by_block.iter().enumerate().find_map(|(number, block)| Some((number, *find(block)?)))
    }

    /// `[{name, description, declaration}]`, best first.
    pub(crate) async fn search(
        &self,
        call: &ToolInvocation,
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
        let mut places: Vec<_> = self.place(query).into_iter().collect();
        if let Some(ranker) = call.capability::<dyn ToolSearch>() {
            let tools = || self.tools.iter().cloned().collect();
            let index = self.index.get_or_init(|| ranker.index(tools()));
            let ranked =
                index.search_for(call, query, Some(limit)).await.map_err(|error| error.to_string())?;
            let names = ranked.iter().flat_map(ToolSpec::tool_names);
            places.extend(names.filter_map(|name| self.first(|block| block.by_tool_name.get(&name))));
            // The ranker knows only functions.
            places.extend(self.named_like(query, |tool| tool.spec().functions().is_empty()));
        } else {
            places.extend(self.named_like(query, |_| true));
        }
        let mut seen = HashSet::new();
        let found = places.into_iter().filter(|&place| seen.insert(place)).take(limit).map(|place| {
            let entry = self.entry(place);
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
    fn named_like(&self, query: &str, among: impl Fn(&PlannedTool) -> bool) -> Vec<Place> {
        const MAX_WORDS: usize = 32;
        let query = query.to_lowercase();
        let words = query.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let words: Vec<_> = words.take(MAX_WORDS).collect();
        let mut matches = Vec::new();
        for (place, entry) in places(&self.by_block).zip(self.entries()) {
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

fn places(by_block: &[Arc<BlockTools>]) -> impl Iterator<Item = Place> {
    by_block
        .iter()
        .enumerate()
        .flat_map(|(number, block)| (0..block.entries.len()).map(move |at| (number, at)))
}

/// The tools that may want a name which another wants too, found without reading any name.
fn rivals(by_block: &[Arc<BlockTools>]) -> impl Iterator<Item = (Place, &str)> {
    let mut hashes: Vec<_> = by_block.iter().flat_map(|block| &block.hashes).copied().collect();
    hashes.sort_unstable();
    let repeated: Vec<_> = hashes.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]).collect();
    places(by_block)
        .filter(move |&(block, at)| repeated.binary_search(&by_block[block].hashes[at]).is_ok())
        .map(|(block, at)| ((block, at), &*by_block[block].entries[at].name))
}

/// The first to want a name gets it. Gives the names of the later ones, with a number that no other tool wants.
fn numbered_names<'a, P>(
    wanted: impl Iterator<Item = (P, &'a str)>,
    is_wanted: impl Fn(&str) -> bool,
) -> HashMap<String, P> {
    let (mut uses, mut names) = (HashMap::<&str, usize>::new(), HashMap::new());
    for (place, name) in wanted {
        let number = uses.entry(name).or_default();
        *number += 1;
        while *number > 1 {
            let numbered = format!("{name}_{number}");
            if !is_wanted(&numbered) && !names.contains_key(&numbered) {
                names.insert(numbered, place);
                break;
            }
            *number += 1;
        }
    }
    names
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
    let mut names: Vec<_> =
        specs.iter().flat_map(ToolSpec::tool_names).map(|name| declare::script_name(&name)).collect();
    let wanted: HashSet<_> = names.iter().map(String::as_str).collect();
    for (name, place) in
        numbered_names(names.iter().map(String::as_str).enumerate(), |name| wanted.contains(name))
    {
        names[place] = name;
    }
    let members: Vec<_> = names.iter().zip(&specs).map(|(name, spec)| declare::member(name, spec)).collect();
    declare::render(&members)
}
