//! Queries that list a source, and do not rank: `github.*`, and for later pages `github.* from 9`.

use std::collections::HashMap;

use toolyard_extension_api::ToolName;

use crate::names::key;
use crate::sources::shown;

pub(crate) struct Listing<'a, T> {
    /// `None` asks for the sources themselves.
    source: Option<&'a str>,
    skip: usize,
    limit: usize,
    /// All the tools whose source or namespace it names, in the order of their names.
    tools: Vec<T>,
}

impl<'a, T> Listing<'a, T> {
    /// `None` if the query is to be ranked, like one that only ends in a glob or a regex.
    pub(crate) fn parse<'t>(
        query: &'a str,
        limit: usize,
        tools: impl Fn() -> Vec<(T, Option<&'t str>, &'t ToolName)>,
    ) -> Option<Self> {
        let (head, rest) = query.trim().rsplit_once('*')?;
        let skip = skip(&rest.trim_matches('`').trim().to_lowercase(), limit)?;
        let head = head.trim_start_matches('`');
        if head.is_empty() {
            return Some(Self { source: None, skip, limit, tools: Vec::new() });
        }
        let whole = [".", "__", "/"].iter().find_map(|end| head.strip_suffix(end))?;
        let last = whole.rsplit([' ', '\t', '`']).next().filter(|word| !word.is_empty())?;
        // A source's name may have spaces.
        let known = [whole, last].into_iter().find_map(|source| {
            Some((source, select(source, tools()))).filter(|(_, tools)| !tools.is_empty())
        });
        let is_meant = last == whole && !head.ends_with('/');
        let (source, tools) = known.or_else(|| is_meant.then(|| (whole, Vec::new())))?;
        Some(Self { source: Some(source), skip, limit, tools })
    }

    pub(crate) fn page(&self) -> impl Iterator<Item = &T> {
        self.tools.iter().skip(self.skip).take(self.limit)
    }

    /// Where a page of `listed` tools stands, after `lead`. `directory` tells of the sources after so many.
    pub(crate) fn note(&self, lead: &str, listed: usize, directory: impl FnOnce(usize) -> String) -> String {
        let count = self.tools.len();
        match self.source.map(shown) {
            None => directory(self.skip),
            Some(_) if count == 0 => format!("No source has that name. {}", directory(0)),
            Some(source) if listed == 0 => {
                format!("The tools of `{source}` end at {count}. Search for `{source}.*` to list them.")
            }
            Some(source) => {
                let (first, last) = (self.skip + 1, self.skip + listed);
                let next = match last < count {
                    true => format!("For the next, search for `{source}.* from {}`.", last + 1),
                    false => "There are no more.".to_owned(),
                };
                format!("{lead} tools {first} to {last} of the {count} in `{source}`. {next}")
            }
        }
    }
}

/// How many come before `from 9` or `page 2`.
fn skip(position: &str, limit: usize) -> Option<usize> {
    if position.is_empty() {
        return Some(0);
    }
    let units = [("from", 1), ("page", limit)];
    let (number, unit) = units.iter().find_map(|(word, unit)| Some((position.strip_prefix(word)?, *unit)))?;
    Some(number.trim().parse::<usize>().ok()?.saturating_sub(1).saturating_mul(unit))
}

fn select<'t, T>(source: &str, mut tools: Vec<(T, Option<&'t str>, &'t ToolName)>) -> Vec<T> {
    let (wanted, mut verdicts) = (key(source), HashMap::new());
    let mut is_wanted =
        |owner: &'t str| *verdicts.entry(owner).or_insert_with(|| key(&shown(owner)) == wanted);
    tools.retain(|(_, source, name)| source.iter().copied().chain((*name).namespace()).any(&mut is_wanted));
    tools.sort_by_key(|(.., name)| *name);
    tools.into_iter().map(|(tool, ..)| tool).collect()
}
