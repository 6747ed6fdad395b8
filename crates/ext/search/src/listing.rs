//! Queries that list a source, and do not rank: `github.*`, and for later pages `github.* from 9`.

use std::collections::HashMap;

use toolyard_extension_api::ToolName;

use crate::names::key;
use crate::sources::shown;

pub(crate) struct Listing<'a> {
    /// `None` asks for the sources themselves.
    pub(crate) source: Option<&'a str>,
    pub(crate) skip: usize,
}

impl<'a> Listing<'a> {
    pub(crate) fn parse(query: &'a str) -> Option<Self> {
        let (source, rest) = query.trim().rsplit_once('*')?;
        let source = match source.trim_start_matches('`') {
            "" => None,
            source => Some([".", "__", "/"].iter().find_map(|end| source.strip_suffix(end))?),
        };
        let skip = match rest.trim_matches('`').trim().to_lowercase().as_str() {
            "" => 0,
            rest => rest.strip_prefix("from")?.trim().parse::<usize>().ok()?.saturating_sub(1),
        };
        Some(Self { source, skip })
    }

    /// All the tools whose source or namespace it names, in the order of their names.
    pub(crate) fn select<'t, T>(
        &self,
        tools: impl Iterator<Item = (T, Option<&'t str>, &'t ToolName)>,
    ) -> Vec<T> {
        let Some(wanted) = self.source.map(key) else { return Vec::new() };
        let mut verdicts = HashMap::new();
        let mut is_wanted = |owner| *verdicts.entry(owner).or_insert_with(|| key(&shown(owner)) == wanted);
        let mut own: Vec<_> = tools
            .filter(|(_, source, name)| source.iter().copied().chain(name.namespace()).any(&mut is_wanted))
            .collect();
        own.sort_by_key(|(.., name)| *name);
        own.into_iter().map(|(tool, ..)| tool).collect()
    }
}
