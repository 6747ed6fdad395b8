//! Some models' reasoning is valid only after the very instructions, tools and messages that led to it.
//!
//! Each item is stamped with a digest of what can change while its history stays: the instructions, the tool list
//! and the hits of earlier searches. An item is sent while its stamp holds. A change thus drops the reasoning before
//! it once, in every process, and never leaves a gap in what is sent.

use std::collections::HashMap;
use std::sync::Arc;

use toolyard_base::fnv1a;
use toolyard_protocol::{HistoryEntry, ResponseItem, ToolList, ToolSpec};

/// The digest of the tools before the first search, and after each.
pub(crate) fn digests(tools: &ToolList, searches: &[Arc<HistoryEntry>]) -> Vec<u64> {
    let is_deferred = |spec: &&ToolSpec| spec.functions().iter().any(|function| function.defer_loading);
    let (deferred, listed): (Vec<_>, Vec<_>) = tools.iter().partition(is_deferred);
    let deferred: HashMap<_, _> = deferred
        .into_iter()
        .flat_map(ToolSpec::functions)
        .map(|function| (&*function.name, function))
        .collect();
    let mut digests = vec![extend(0, &listed)];
    for search in searches {
        let hits = match &search.item {
            ResponseItem::ToolSearchOutput(output) => &output.tools[..],
            _ => &[],
        };
        let referenced: Vec<_> =
            hits.iter().map(|hit| deferred.get(&*hit.at("tool_name").as_str()?)).collect();
        digests.push(extend(digests[digests.len() - 1], &(&search.item, referenced)));
    }
    digests
}

fn extend(digest: u64, value: &impl serde::Serialize) -> u64 {
    fnv1a(digest.to_le_bytes().into_iter().chain(serde_json::to_vec(value).unwrap_or_default()))
}

/// The stamps of one request.
#[derive(Clone, Debug)]
pub(crate) struct Stamps(Vec<String>);

impl Stamps {
    pub(crate) fn new(instructions: &str, digests: &[u64]) -> Self {
        let instructions = fnv1a(instructions.bytes());
        Self(digests.iter().map(|tools| format!("{:016x}", instructions ^ tools)).collect())
    }

    /// Whether an item that follows so many searches can be sent. One with no stamp is left to the provider.
    pub(crate) fn hold_for(&self, item: &ResponseItem, searches: usize) -> bool {
        item.bound_to().is_none_or(|stamp| self.0.get(searches).is_some_and(|now| now == stamp))
    }

    /// Those that decide about the items among so many searches.
    pub(crate) fn through(&self, searches: usize) -> Option<&[String]> {
        self.0.get(..=searches)
    }

    /// The stamp of the answer's reasoning.
    pub(crate) fn into_last(mut self) -> Option<String> {
        self.0.pop()
    }
}
