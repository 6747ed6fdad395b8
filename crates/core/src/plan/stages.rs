//! The stages between collection and the finished plan, in their order.

use std::sync::Arc;

use toolyard_extension_api::runtime::RuntimeSlot;
use toolyard_extension_api::{
    Catalog, Contribution, Diagnostic, Placement, PlannedTool, Severity, StepContext, SurfaceContributor,
    ToolExposure, ToolName, ToolSet, ToolShapes, ToolSpec,
};

use super::cap;
use super::collect::collect;
use super::hints::nearest_name;
use super::instructions;
use crate::contain::contain;
use crate::installed::Installed;

/// Whether every policy and surface ran to its end. A plan that a panic shaped must not be reused.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Health {
    Sound,
    Panicked,
}

pub(super) fn run<'a>(
    installed: &Installed,
    step: &StepContext,
    sources: impl Iterator<Item = &'a Catalog>,
) -> (Catalog, Health) {
    let mut catalog = Catalog::default();
    for source in sources {
        append(&mut catalog, source.clone());
    }
    // Before the policies, so that none of them makes way for a tool that the role excludes.
    apply_role(step, &mut catalog);
    let standing = catalog.parts.effects.iter().flat_map(|effect| effect.tools());
    let offered: Vec<_> = standing.filter(|name| catalog.contains(*name)).cloned().collect();
    if apply_policies(installed, step, &mut catalog) == Health::Panicked {
        instructions::fit(step, &mut catalog);
        return (catalog, Health::Panicked);
    }
    catalog.spread_guards(&offered);
    let mut health = Health::Sound;
    let mut reserved = Vec::new();
    for (name, surface) in &installed.surfaces {
        match contain(|| surface.reserved_names(step)) {
            Ok(names) => reserved.extend(names.into_iter().map(|tool| (tool, &**name))),
            Err(fault) => {
                catalog.warn(format!("`{name}` reserves no names in this step: it {fault}"));
                health = Health::Panicked;
            }
        }
    }
    settle_names(installed, &reserved, &mut catalog);
    enforce_limit(installed, &mut catalog);
    let finish = |catalog| finish(installed, step, catalog, &mut health);
    let mut catalog = cap::fit(installed, &step.settings().provider, catalog, finish);
    instructions::fit(step, &mut catalog);
    (catalog, health)
}

/// The stages from the surfaces on. They run again if the list comes out too long for the provider.
fn finish(installed: &Installed, step: &StepContext, mut catalog: Catalog, health: &mut Health) -> Catalog {
    for (name, surface) in &installed.surfaces {
        if let Err(fault) = apply_surface(installed, step, (name, &**surface), &mut catalog) {
            catalog.warn(format!("`{name}` gives no tools in this step: it {fault}"));
            *health = Health::Panicked;
        }
    }
    if !installed.surfaces.is_empty() {
        settle_names(installed, &[], &mut catalog);
    }
    catalog.remove("it needs approval, but the provider would run it without asking", |tool| {
        tool.is_hosted() && tool.approval_reason().is_some()
    });
    report_unmatched(installed, &mut catalog);
    for tool in
        catalog.tools_mut().filter(|tool| tool.exposure() == ToolExposure::Deferred && !tool.is_findable())
    {
        tool.expose(ToolExposure::Direct, "it is deferred, but nothing in this step could find it");
    }
    fit_provider(step, &mut catalog);
    catalog.parts.tools.sort_by_key(PlannedTool::is_hosted);
    catalog
}

/// Runs after the surfaces, since a rule may be about one of their tools.
///
/// A guard that names nothing guards nothing, so it is an error unless a source may yet bring the tool.
fn report_unmatched(installed: &Installed, catalog: &mut Catalog) {
    let severity = |is_error| if is_error { Severity::Error } else { Severity::Warning };
    for (source, is_guard) in std::mem::take(&mut catalog.parts.unmatched_sources) {
        if !installed.surfaces.iter().any(|(name, _)| **name == *source) {
            let is_installed = installed.contributors.iter().any(|(name, _)| **name == *source);
            let message = format!("a rule names the source `{source}`, but no tool comes from there");
            catalog.parts.diagnostics.push(Diagnostic::new(severity(is_guard && !is_installed), message));
        }
    }
    for (name, is_guard) in std::mem::take(&mut catalog.parts.unmatched) {
        let is_surface =
            |tool: &PlannedTool| matches!(tool.runtime(), RuntimeSlot::Surface(_)) && *tool.name() == name;
        if catalog.tools().any(is_surface) || catalog.parts.omitted.iter().any(|tool| *tool.name() == name) {
            continue;
        }
        let near = nearest_name(&name, &catalog.tools().collect::<ToolSet>());
        let is_awaited =
            catalog.parts.changing_namespaces.iter().any(|space| name.namespace() == Some(space));
        let may_come = is_awaited || (catalog.parts.is_open_ended && near.is_none());
        let hint = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
        let message = format!("a rule names `{name}`, but no tool had that name when the rule ran{hint}");
        catalog.parts.diagnostics.push(Diagnostic::new(severity(is_guard && !may_come), message));
    }
}

fn append(catalog: &mut Catalog, other: Catalog) {
    catalog.parts.tools.extend(other.parts.tools);
    catalog.parts.omitted.extend(other.parts.omitted);
    catalog.parts.diagnostics.extend(other.parts.diagnostics);
    catalog.parts.dependents.extend(other.parts.dependents);
    catalog.parts.inventories.extend(other.parts.inventories);
    catalog.parts.changing_namespaces.extend(other.parts.changing_namespaces);
    catalog.parts.effects.extend(other.parts.effects);
    catalog.parts.instructions.extend(other.parts.instructions);
    catalog.parts.is_open_ended |= other.parts.is_open_ended;
}

fn apply_role(step: &StepContext, catalog: &mut Catalog) {
    let role = &step.settings().role;
    catalog.remove(&format!("the role `{}` excludes it", role.name()), |tool| !role.allows(tool.name()));
}

fn apply_policies(installed: &Installed, step: &StepContext, catalog: &mut Catalog) -> Health {
    for (name, policy) in &installed.policies {
        if let Err(fault) = contain(|| policy.apply(step, catalog)) {
            catalog.warn(format!("no tool is planned, because the policy `{name}` {fault}"));
            catalog.remove(&format!("the policy `{name}` panicked"), |_| true);
            return Health::Panicked;
        }
    }
    Health::Sound
}

/// Runs after the policies, since they may rename a tool or remove its rival. `reserved` has names with their surfaces.
fn settle_names(installed: &Installed, reserved: &[(ToolName, &str)], catalog: &mut Catalog) {
    let namesakes: Vec<_> = catalog.namesakes().map(|(place, holder)| (place, holder.clone())).collect();
    let (mut namesakes, mut places) = (namesakes.into_iter().peekable(), 0..);
    let mut diagnostics = Vec::new();
    catalog.remove_with(|tool| {
        let (name, source, place) = (tool.name(), tool.source(), places.next());
        let holder = namesakes.next_if(|(later, _)| Some(*later) == place);
        let way_out = "rename it, or move it into a namespace with a policy";
        let reason = match (tool.name_fault(), reserved.iter().rfind(|(other, _)| other == name), holder) {
            (Some(fault), ..) => fault.to_owned(),
            (None, Some((_, surface)), _) => format!("`{surface}` reserves this name; {way_out}"),
            (None, None, Some((_, holder))) => {
                format!("`{}` already has a tool of this name; {way_out}", holder.source())
            }
            (None, None, None) => return None,
        };
        diagnostics.push(Diagnostic::new(
            installed.name_clash,
            format!("`{name}` of `{source}` is skipped: {reason}"),
        ));
        Some(reason)
    });
    catalog.parts.diagnostics.extend(diagnostics);
}

fn enforce_limit(installed: &Installed, catalog: &mut Catalog) {
    let (count, limit) = (catalog.parts.tools.len(), installed.limits.max_tools);
    if count > limit {
        catalog.warn(format!(
            "the sources offer {count} tools, over the limit of {limit}, so the last ones are skipped"
        ));
        let mut places = 0..;
        catalog
            .remove(&format!("the plan is at its limit of {limit} tools"), |_| places.next() >= Some(limit));
    }
}

fn apply_surface(
    installed: &Installed,
    step: &StepContext,
    (name, surface): (&Arc<str>, &dyn SurfaceContributor),
    catalog: &mut Catalog,
) -> Result<(), String> {
    // A surface that fails must not leave tools unlisted or marked as findable, so it works on a copy.
    let mut reshaped = catalog.clone();
    let (mut placement, mut offered) = (Placement::Append, 0);
    let contribute = |tools: &mut Contribution| {
        placement = surface.placement();
        surface.contribute(step, &mut reshaped, tools);
        offered = tools.parts.tools.len() + tools.parts.hosted.len();
    };
    let slot = |_, tool: &_| RuntimeSlot::Surface(Arc::clone(tool));
    let (mut own, _) = collect(name, &installed.limits, contribute, slot)?;
    apply_role(step, &mut own);
    for (policy_name, policy) in installed.policies.iter().filter(|_| offered > 0) {
        contain(|| policy.apply_to_surface(step, &mut own))
            .map_err(|fault| format!("met the policy `{policy_name}`, which {fault}"))?;
    }
    // Its changes count on its tools, so they go if none of those is planned.
    if offered == 0 || !own.parts.tools.is_empty() {
        *catalog = reshaped;
    }
    let added = own.parts.tools.len();
    append(catalog, own);
    if placement == Placement::Prepend {
        catalog.parts.tools.rotate_right(added);
    }
    Ok(())
}

fn fit_provider(step: &StepContext, catalog: &mut Catalog) {
    let provider = &step.settings().provider;
    let mut dropped = Vec::new();
    for tool in catalog.tools_mut().filter(|tool| tool.is_visible()) {
        let what = match (tool.spec(), provider.tool_shapes) {
            _ if tool.is_hosted() && step.model().use_responses_lite => {
                tool.unlist("a Responses Lite request carries no hosted tools");
                continue;
            }
            (_, ToolShapes::Native) | (ToolSpec::Function(_), _) => continue,
            _ if tool.is_hosted() => "hosted tools",
            (_, ToolShapes::Lowered) => continue,
            (ToolSpec::Namespace(_), _) => "namespaces",
            _ => "tools that are not functions",
        };
        let reason = format!("the provider `{}` cannot carry {what}", provider.id);
        tool.unlist(&reason);
        dropped.push(Diagnostic::warning(format!("`{}` is not offered: {reason}", tool.name())));
    }
    catalog.parts.diagnostics.extend(dropped);
}
