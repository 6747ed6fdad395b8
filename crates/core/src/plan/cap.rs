//! Keeps a request within the number of tools that its provider takes.

use std::cmp::Reverse;
use std::collections::HashSet;

use toolyard_extension_api::runtime::RuntimeSlot;
use toolyard_extension_api::{
    Catalog, Diagnostic, PlannedTool, ProviderInfo, Rank, Severity, ToolExposure, ToolName, ToolSearchSpec,
    ToolSpec,
};

use crate::contain::contain;
use crate::installed::Installed;

/// A lowered search adds its hits to the list. This holds the largest result of the default search.
const MAX_ROOM_FOR_HITS: usize = 32;

/// Finishes the plan, deferring as many tools as it takes. `finish` runs the surfaces, whose own tools count too.
pub(super) fn fit(
    installed: &Installed,
    provider: &ProviderInfo,
    mut catalog: Catalog,
    mut finish: impl FnMut(Catalog) -> Catalog,
) -> Catalog {
    let Some(cap) = provider.max_tools else { return finish(catalog) };
    let room = (cap / 4).clamp(1, MAX_ROOM_FOR_HITS);
    let mut whole = finish(catalog.clone());
    let offered = visible(&whole).count();
    if fits(&whole, cap, room) {
        return whole;
    }
    let limit = format!("the provider `{}` takes at most {cap} tools", provider.id);
    let reason = format!("{limit}, so it is left to search");
    let mut candidates = candidates(installed, &catalog, &whole).into_iter();
    let (mut deferred, mut attempt) = (HashSet::new(), None);
    loop {
        let last = attempt.as_ref().unwrap_or(&whole);
        let excess = (visible(last).count() + usize::from(!has_search(last)) + room).saturating_sub(cap);
        let before = deferred.len();
        for place in candidates.by_ref().take(excess) {
            let tool = &mut catalog.parts.tools[place];
            tool.expose(ToolExposure::Deferred, &reason);
            deferred.insert(tool.name().clone());
        }
        if deferred.len() == before {
            break;
        }
        let next = attempt.insert(finish(catalog.clone()));
        let unfindable = visible(next).any(|tool| deferred.contains(tool.name()));
        if unfindable || fits(next, cap, room) {
            break;
        }
    }
    // Less room than was wanted still works, as long as one hit fits.
    if let Some(mut plan) = attempt.take_if(|plan| fits(plan, cap, 1)) {
        let count = plan.tools().filter(|tool| !tool.is_visible() && deferred.contains(tool.name())).count();
        plan.warn(format!("{limit} and this step has {offered}, so {count} of them are left to search"));
        return plan;
    }
    if !fits(&whole, cap, 1) {
        let why = obstacle(attempt.as_ref().unwrap_or(&whole), !deferred.is_empty());
        let message = format!(
            "{limit} and this step has {offered}, but {why}; offer fewer tools, or raise the provider's `max_tools`"
        );
        whole.parts.diagnostics.push(Diagnostic::new(Severity::Error, message));
    }
    whole
}

fn visible(plan: &Catalog) -> impl Iterator<Item = &PlannedTool> {
    plan.tools().filter(|tool| tool.is_visible())
}

fn has_search(plan: &Catalog) -> bool {
    visible(plan).any(|tool| matches!(tool.spec(), ToolSpec::ToolSearch(_)))
}

fn fits(plan: &Catalog, cap: usize, room: usize) -> bool {
    visible(plan).count() + if has_search(plan) { room } else { 0 } <= cap
}

/// The places of the listed functions that a search could find, those that give way first at the front.
fn candidates(installed: &Installed, catalog: &Catalog, whole: &Catalog) -> Vec<usize> {
    let worth = installed.contributors.iter().map(|(name, source)| {
        match contain(|| source.rank()).unwrap_or(Rank::DEFAULT) {
            Rank(-10) => 0,
            Rank::DEFAULT if &**name != "host" => 1,
            Rank::DEFAULT | Rank(10) => 2,
            _ => 3,
        }
    });
    let worth: Vec<u8> = worth.collect();
    let listed: HashSet<_> = visible(whole).map(PlannedTool::name).collect();
    let candidates = catalog.tools().enumerate().filter_map(|(place, tool)| {
        let RuntimeSlot::Contributed { source, .. } = tool.runtime() else { return None };
        // Deferring a tool that is for the model only would open it to scripts.
        let deferrable = tool.exposure() == ToolExposure::Direct
            && tool.search_info().is_some()
            && !tool.spec().functions().is_empty();
        (deferrable && listed.contains(tool.name())).then_some((*worth.get(*source)?, Reverse(place)))
    });
    let mut candidates: Vec<_> = candidates.collect();
    candidates.sort_unstable();
    candidates.into_iter().map(|(_, Reverse(place))| place).collect()
}

/// Why deferring did not help.
fn obstacle(plan: &Catalog, deferred_some: bool) -> String {
    if has_search(plan) || !deferred_some {
        return "too few of them can be left to search".into();
    }
    let search = ToolName::plain(ToolSearchSpec::NAME);
    match plan.parts.omitted.iter().find(|tool| *tool.name() == search) {
        Some(search) => format!("none can be left to search ({})", search.reason()),
        None => "no tool search is installed to find the rest".into(),
    }
}
