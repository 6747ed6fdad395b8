//! A search and a code mode, as small as the public API allows.

use toolyard_extension_api::*;

type Reshape = Box<dyn Fn(&StepContext, &mut Catalog, &mut Contribution) + Send + Sync>;

/// A surface made of a closure, with a fixed revision.
pub(super) struct Surface {
    name: &'static str,
    placement: Placement,
    reshape: Reshape,
}

/// A surface that reserves its own name.
pub(super) fn surface(
    name: &'static str,
    placement: Placement,
    reshape: impl Fn(&StepContext, &mut Catalog, &mut Contribution) + Send + Sync + 'static,
) -> Surface {
    Surface { name, placement, reshape: Box::new(reshape) }
}

impl SurfaceContributor for Surface {
    fn contribute(&self, step: &StepContext, catalog: &mut Catalog, tools: &mut Contribution) {
        (self.reshape)(step, catalog, tools);
    }

    fn reserved_names(&self, _step: &StepContext) -> Vec<ToolName> {
        vec![self.name.into()]
    }

    fn placement(&self) -> Placement {
        self.placement
    }

    fn name(&self) -> &str {
        self.name
    }

    fn revision(&self, _step: &StepContext) -> Option<Revision> {
        Some(Revision::FIXED)
    }
}

impl Extension for Surface {
    fn install(self, extensions: &mut Extensions) {
        extensions.surface(self);
    }
}

/// `tool_search`, which finds every deferred tool.
pub(super) fn search() -> Surface {
    surface("tool_search", Placement::Append, |_, catalog, tools| {
        let mut specs = Vec::new();
        for tool in catalog.tools_mut().filter(|tool| tool.exposure() == ToolExposure::Deferred) {
            tool.mark_findable();
            specs.push(tool.spec().clone());
        }
        tools.add_if(!specs.is_empty(), Search(specs), "no tool is deferred");
    })
}

struct Search(Vec<ToolSpec>);

#[async_trait]
impl ToolExecutor for Search {
    fn spec(&self) -> ToolSpec {
        ToolSearchSpec::new("Find tools.", json!({"type": "object"})).into()
    }

    async fn handle(&self, _call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        Ok(ToolOutput::found_tools(self.0.clone()))
    }
}

/// `exec`, whose script is the name of one tool to call, and whose description lists those that it may.
pub(super) fn code_mode() -> Surface {
    surface("exec", Placement::Prepend, |step, catalog, tools| {
        let mode = step.settings().tool_mode();
        if mode == ToolMode::Direct {
            return;
        }
        let mut names = Vec::new();
        for tool in catalog.tools_mut().filter(|tool| tool.exposure().is_nestable()) {
            names.push(tool.name().to_string());
            if mode == ToolMode::CodeModeOnly {
                tool.mark_findable();
                tool.unlist("scripts call it");
            }
        }
        tools.add(Exec(names.join(" ")));
    })
}

struct Exec(String);

#[async_trait]
impl ToolExecutor for Exec {
    fn spec(&self) -> ToolSpec {
        FreeformSpec::new("exec", &self.0, FreeformFormat::Text).into()
    }

    fn exposure(&self) -> ToolExposure {
        ToolExposure::DirectModelOnly
    }

    async fn handle(&self, call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        Ok(ToolOutput::json(call.call_tool(NestedCall::new(call.payload().text(), json!({}))).await?.value))
    }
}
