use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use toolyard_protocol::{NamespaceSpec, ToolName, ToolSpec, TruncationPolicy};
use toolyard_tools::{Concurrency, SchemaCheck, SearchInfo, ToolExecutor, ToolExposure};

/// One tool of a plan: what is known of it, and the rule that placed it. Clones share its spec.
#[derive(Clone, PartialEq)]
pub struct PlannedTool {
    name: ToolName,
    /// Its author's name for it, once it has been renamed.
    declared: Option<ToolName>,
    approval: Option<Arc<str>>,
    source: Arc<str>,
    spec: Arc<MeasuredSpec>,
    search: Option<Arc<SearchInfo>>,
    exposure: ToolExposure,
    concurrency: Concurrency,
    timeout: Option<Duration>,
    output_limit: Option<TruncationPolicy>,
    listed: bool,
    findable: bool,
    reason: Option<Arc<str>>,
    runtime: RuntimeSlot,
}

/// Where a planned tool's executor is. A plan names places, so that it can outlive one step's executors.
#[doc(hidden)]
#[derive(Clone)]
pub enum RuntimeSlot {
    Contributed { source: usize, index: usize },
    Surface(Arc<dyn ToolExecutor>),
    Hosted,
}

impl PartialEq for RuntimeSlot {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Contributed { source, index }, Self::Contributed { source: s, index: i }) => {
                (source, index) == (s, i)
            }
            (Self::Surface(ours), Self::Surface(theirs)) => Arc::ptr_eq(ours, theirs),
            (Self::Hosted, Self::Hosted) => true,
            _ => false,
        }
    }
}

struct MeasuredSpec {
    spec: ToolSpec,
    bytes: usize,
    check: Option<SchemaCheck>,
}

impl MeasuredSpec {
    fn new(spec: ToolSpec) -> Arc<Self> {
        let (bytes, parameters) = match (&spec, spec.functions()) {
            // A namespace's own description is paid for once, not by each of its tools.
            (_, [function]) => (json_len(function), Some(&function.parameters)),
            (ToolSpec::ToolSearch(search), _) => (json_len(&spec), Some(&search.parameters)),
            _ => (json_len(&spec), None),
        };
        let check = parameters.cloned().map(SchemaCheck::new);
        Arc::new(Self { spec, bytes, check })
    }
}

impl PartialEq for MeasuredSpec {
    fn eq(&self, other: &Self) -> bool {
        self.spec == other.spec
    }
}

// With `Eq`, comparing two `Arc`s of one spec does not look inside.
impl Eq for MeasuredSpec {}

fn json_len(value: &impl serde::Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}

impl PlannedTool {
    #[doc(hidden)]
    pub fn of(tool: &dyn ToolExecutor, source: Arc<str>, runtime: RuntimeSlot) -> Self {
        Self {
            name: tool.name(),
            search: tool.search_info().map(Arc::new),
            exposure: tool.exposure(),
            concurrency: tool.concurrency(),
            timeout: tool.timeout(),
            output_limit: tool.output_limit(),
            runtime,
            ..Self::hosted(tool.spec(), source)
        }
    }

    #[doc(hidden)]
    pub fn hosted(spec: ToolSpec, source: Arc<str>) -> Self {
        Self {
            name: spec.tool_names().into_iter().next().unwrap_or_else(|| ToolName::plain("")),
            declared: None,
            approval: None,
            source,
            spec: MeasuredSpec::new(spec),
            search: None,
            exposure: ToolExposure::DirectModelOnly,
            concurrency: Concurrency::Serial,
            timeout: None,
            output_limit: None,
            listed: true,
            findable: false,
            reason: None,
            runtime: RuntimeSlot::Hosted,
        }
    }

    /// The name by which the model calls it.
    pub fn name(&self) -> &ToolName {
        &self.name
    }

    /// The name that its author gave it, which a policy cannot change.
    pub fn declared_name(&self) -> &ToolName {
        self.declared.as_ref().unwrap_or(&self.name)
    }

    /// Why each of its calls needs approval, if a policy requires that.
    pub fn approval_reason(&self) -> Option<&str> {
        self.approval.as_deref()
    }

    /// The name of the contributor that offered it.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Its own spec, before namespaces are merged.
    pub fn spec(&self) -> &ToolSpec {
        &self.spec.spec
    }

    /// What a search knows of it beyond its spec. `None` keeps it out of searches.
    pub fn search_info(&self) -> Option<&SearchInfo> {
        self.search.as_deref()
    }

    /// How the model comes to know of it.
    pub fn exposure(&self) -> ToolExposure {
        self.exposure
    }

    /// Whether it may run beside other calls.
    pub fn concurrency(&self) -> Concurrency {
        self.concurrency
    }

    /// Its own time-out, if it has one.
    pub fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    /// Its own limit on output, if it has one.
    pub fn output_limit(&self) -> Option<TruncationPolicy> {
        self.output_limit
    }

    /// Whether the provider runs it.
    pub fn is_hosted(&self) -> bool {
        matches!(self.runtime, RuntimeSlot::Hosted)
    }

    /// Whether it is in the request's tool list.
    pub fn is_visible(&self) -> bool {
        self.listed && self.exposure.is_direct()
    }

    /// Whether a surface contributor has given the model a way to find it.
    pub fn is_findable(&self) -> bool {
        self.findable
    }

    /// The last rule that changed its exposure or visibility.
    pub fn reason(&self) -> &str {
        self.reason.as_deref().unwrap_or("as its source declares")
    }

    /// Roughly what its spec costs in each request that lists it.
    pub fn estimated_tokens(&self) -> usize {
        self.spec.bytes.div_ceil(TruncationPolicy::BYTES_PER_TOKEN)
    }

    /// Changes its exposure and nothing else, except that a tool made hidden becomes serial.
    pub fn expose(&mut self, exposure: ToolExposure, reason: &str) {
        if exposure == ToolExposure::Hidden && self.exposure != exposure {
            self.concurrency = Concurrency::Serial;
        }
        self.exposure = exposure;
        self.reason = Some(reason.into());
    }

    /// Leaves a direct tool to search. Any other stays as it is, because deferring would open it to scripts.
    pub fn defer(&mut self, reason: &str) {
        if self.exposure == ToolExposure::Direct {
            self.expose(ToolExposure::Deferred, reason);
        }
    }

    /// Puts each call to the [`Approver`](crate::Approver), after the pre hooks and the check of its arguments.
    ///
    /// `reason` completes "approval is needed because". Without an approver, calls are refused.
    /// A hosted tool cannot wait for an answer, so it leaves the plan.
    pub fn require_approval(&mut self, reason: &str) {
        self.approval = Some(reason.into());
    }

    /// Keeps it out of the request's tool list, whatever its exposure. It can still be called.
    pub fn unlist(&mut self, reason: &str) {
        self.listed = false;
        self.reason = Some(reason.into());
    }

    /// Records that the model can find it. A deferred tool that no surface marks is exposed directly.
    pub fn mark_findable(&mut self) {
        self.findable = true;
    }

    /// Sets how long its handler may run.
    pub fn set_timeout(&mut self, timeout: Duration) {
        self.timeout = Some(timeout);
    }

    /// Sets how much of its output the model is shown.
    pub fn set_output_limit(&mut self, limit: TruncationPolicy) {
        self.output_limit = Some(limit);
    }

    /// Replaces the description that the model reads.
    pub fn set_description(&mut self, description: impl Into<String>) {
        let description = description.into();
        self.edit_spec(|spec| match spec {
            ToolSpec::Freeform(spec) => spec.description = description,
            ToolSpec::ToolSearch(spec) => spec.description = description,
            spec => spec
                .functions_mut()
                .iter_mut()
                .for_each(|function| function.description.clone_from(&description)),
        });
    }

    /// Moves a function into a namespace, and says whether it did: other tools cannot have one.
    ///
    /// Its handler and hooks go on seeing its declared name. Hooks match either name, and a search finds either.
    pub fn move_to_namespace(&mut self, namespace: &str, description: &str) -> bool {
        let functions = self.spec().functions().to_vec();
        if functions.is_empty() {
            return false;
        }
        if let Some(search) = &mut self.search {
            Arc::make_mut(search).aliases.push(self.name.to_string());
        }
        self.declared.get_or_insert_with(|| self.name.clone());
        self.name = ToolName::namespaced(namespace, self.name.name());
        self.spec = MeasuredSpec::new(NamespaceSpec::new(namespace, description, functions).into());
        true
    }

    #[doc(hidden)]
    pub fn edit_spec(&mut self, edit: impl FnOnce(&mut ToolSpec)) {
        let mut spec = self.spec().clone();
        edit(&mut spec);
        self.spec = MeasuredSpec::new(spec);
    }

    #[doc(hidden)]
    pub fn runtime(&self) -> &RuntimeSlot {
        &self.runtime
    }

    #[doc(hidden)]
    pub fn argument_check(&self) -> Option<&SchemaCheck> {
        self.spec.check.as_ref()
    }

    #[doc(hidden)]
    pub fn spec_bytes(&self) -> usize {
        self.spec.bytes
    }
}

impl fmt::Debug for PlannedTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut tool = f.debug_struct("PlannedTool");
        tool.field("name", &self.name).field("source", &self.source).field("exposure", &self.exposure);
        tool.field("visible", &self.is_visible()).field("reason", &self.reason()).finish_non_exhaustive()
    }
}

/// A tool that is not in the plan: the model can neither see nor call it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OmittedTool {
    name: ToolName,
    source: Arc<str>,
    reason: String,
}

impl OmittedTool {
    #[doc(hidden)]
    pub fn new(name: ToolName, source: Arc<str>, reason: String) -> Self {
        Self { name, source, reason }
    }

    /// The name that it would have had.
    pub fn name(&self) -> &ToolName {
        &self.name
    }

    /// The name of its contributor.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The gate or rule that kept it out.
    pub fn reason(&self) -> &str {
        &self.reason
    }
}
