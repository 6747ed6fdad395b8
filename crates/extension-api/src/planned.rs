use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use toolyard_protocol::{ToolName, ToolSpec, TruncationPolicy};
#[cfg(feature = "check")]
use toolyard_tools::SchemaCheck;
use toolyard_tools::{Concurrency, SearchInfo, ToolExecutor, ToolExposure};

pub use self::block::ToolBlock;
pub use self::facts::RuntimeSlot;
use self::facts::{Edit, Facts, MeasuredSpec};
pub use self::omitted::OmittedTool;
pub use self::set::ToolSet;
use self::version::Version;

mod block;
mod facts;
mod omitted;
mod set;
mod version;

/// One tool of a plan: what is known of it, and the rule that placed it.
///
/// It is a handle. Clones share what they hold, and go on sharing it if they are changed in the same way.
#[derive(Clone, PartialEq)]
pub struct PlannedTool {
    version: Arc<Version>,
    /// Not a fact, because a search sets it on nearly every tool.
    findable: bool,
}

impl PlannedTool {
    /// The plan's entry for a tool of `source`, whose executor is at `runtime`.
    pub fn of(tool: &dyn ToolExecutor, source: Arc<str>, runtime: RuntimeSlot) -> Self {
        let mut facts = Facts::new(tool.name(), tool.spec(), source);
        facts.search = tool.search_info().map(Arc::new);
        (facts.exposure, facts.concurrency) = (tool.exposure(), tool.concurrency());
        (facts.timeout, facts.output_limit) = (tool.timeout(), tool.output_limit());
        facts.runtime = runtime;
        Self { version: Version::first(facts), findable: false }
    }

    /// The plan's entry for a tool that the provider runs.
    pub fn hosted(spec: ToolSpec, source: Arc<str>) -> Self {
        let name = spec.tool_names().into_iter().next().unwrap_or_else(|| ToolName::plain(""));
        Self { version: Version::first(Facts::new(name, spec, source)), findable: false }
    }

    #[inline]
    fn facts(&self) -> &Facts {
        &self.version.facts
    }

    fn edit(&mut self, edit: Edit<'_>) {
        self.version = self.version.edited(edit);
    }

    fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.version, &other.version) && self.findable == other.findable
    }

    pub(crate) fn name_hash(&self) -> u64 {
        self.facts().name_hash
    }

    pub(crate) fn omitted(&self, reason: &str) -> OmittedTool {
        self.version.omitted(reason)
    }

    /// The name by which the model calls it.
    #[inline]
    pub fn name(&self) -> &ToolName {
        &self.facts().name
    }

    /// The name that its author gave it, which a policy cannot change.
    #[inline]
    pub fn declared_name(&self) -> &ToolName {
        self.facts().declared.as_ref().unwrap_or(&self.facts().name)
    }

    /// Why no API would take its name, in which case it leaves the plan.
    #[inline]
    pub fn name_fault(&self) -> Option<&'static str> {
        let rule = "a name takes 1 to 128 letters, digits, `_` or `-`, and a namespace 1 to 64";
        (!self.facts().is_name_legal).then_some(rule)
    }

    /// Why each of its calls needs approval, if a policy requires that.
    #[inline]
    pub fn approval_reason(&self) -> Option<&str> {
        self.facts().approval.as_deref()
    }

    /// The name of the contributor that offered it.
    #[inline]
    pub fn source(&self) -> &str {
        &self.facts().source
    }

    /// Its own spec, before namespaces are merged.
    #[inline]
    pub fn spec(&self) -> &ToolSpec {
        &self.facts().spec.spec
    }

    /// What a search knows of it beyond its spec. `None` keeps it out of searches.
    #[inline]
    pub fn search_info(&self) -> Option<&SearchInfo> {
        self.facts().search.as_deref()
    }

    /// How the model comes to know of it.
    #[inline]
    pub fn exposure(&self) -> ToolExposure {
        self.facts().exposure
    }

    /// Whether it may run beside other calls.
    #[inline]
    pub fn concurrency(&self) -> Concurrency {
        self.facts().concurrency
    }

    /// Its own time-out, if it has one.
    #[inline]
    pub fn timeout(&self) -> Option<Duration> {
        self.facts().timeout
    }

    /// Its own limit on output, if it has one.
    #[inline]
    pub fn output_limit(&self) -> Option<TruncationPolicy> {
        self.facts().output_limit
    }

    /// Whether the provider runs it.
    #[inline]
    pub fn is_hosted(&self) -> bool {
        matches!(self.facts().runtime, RuntimeSlot::Hosted)
    }

    /// Whether it is in the request's tool list.
    #[inline]
    pub fn is_visible(&self) -> bool {
        self.facts().listed && self.facts().exposure.is_direct()
    }

    /// Whether a surface contributor has given the model a way to find it.
    #[inline]
    pub fn is_findable(&self) -> bool {
        self.findable
    }

    /// The last rule that changed its exposure or visibility.
    #[inline]
    pub fn reason(&self) -> &str {
        self.facts().reason.as_deref().unwrap_or("as its source declares")
    }

    /// Roughly what its spec costs in each request that lists it.
    #[inline]
    pub fn estimated_tokens(&self) -> usize {
        self.facts().spec.bytes.div_ceil(TruncationPolicy::BYTES_PER_TOKEN)
    }

    /// Changes its exposure and nothing else, except that a tool made hidden becomes serial.
    pub fn expose(&mut self, exposure: ToolExposure, reason: &str) {
        self.edit(Edit::Expose(exposure, reason.into()));
    }

    /// Leaves a direct tool to search. Any other stays as it is, because deferring would open it to scripts.
    pub fn defer(&mut self, reason: &str) {
        if self.exposure() == ToolExposure::Direct {
            self.expose(ToolExposure::Deferred, reason);
        }
    }

    /// Puts each call to the [`Approver`](crate::Approver), after the pre hooks and the check of its arguments.
    ///
    /// `reason` completes "approval is needed because". Without an approver, calls are refused.
    /// A hosted tool cannot wait for an answer, so it leaves the plan.
    pub fn require_approval(&mut self, reason: &str) {
        self.edit(Edit::RequireApproval(reason.into()));
    }

    /// Keeps it out of the request's tool list, whatever its exposure. It can still be called.
    pub fn unlist(&mut self, reason: &str) {
        self.edit(Edit::Unlist(reason.into()));
    }

    /// Records that the model can find it. A deferred tool that no surface marks is exposed directly.
    pub fn mark_findable(&mut self) {
        self.findable = true;
    }

    /// Sets how long its handler may run.
    pub fn set_timeout(&mut self, timeout: Duration) {
        self.edit(Edit::Timeout(timeout));
    }

    /// Sets how much of its output the model is shown.
    pub fn set_output_limit(&mut self, limit: TruncationPolicy) {
        self.edit(Edit::OutputLimit(limit));
    }

    /// Replaces the description that the model reads.
    pub fn set_description(&mut self, description: impl Into<String>) {
        self.edit(Edit::Describe(description.into().into()));
    }

    /// Adds a search that should find it, unless it keeps out of searches.
    pub fn add_example_query(&mut self, query: &str) {
        self.edit(Edit::Example(query.into()));
    }

    /// Moves a function into a namespace, and says whether it did: other tools cannot have one.
    ///
    /// Its handler and hooks go on seeing its declared name. Hooks match either name, and a search finds either.
    pub fn move_to_namespace(&mut self, namespace: &str, description: &str) -> bool {
        let is_function = !self.spec().functions().is_empty();
        if is_function {
            self.edit(Edit::Move { namespace: namespace.into(), description: description.into() });
        }
        is_function
    }

    /// Changes its spec, which must go on declaring the same name.
    pub fn edit_spec(&mut self, edit: impl FnOnce(&mut ToolSpec)) {
        let mut spec = self.spec().clone();
        edit(&mut spec);
        let mut facts = self.facts().clone();
        facts.spec = MeasuredSpec::new(spec);
        self.version = Version::first(facts);
    }

    /// Where its executor is.
    pub fn runtime(&self) -> &RuntimeSlot {
        &self.facts().runtime
    }

    /// The check of its arguments, unless it takes raw input.
    #[cfg(feature = "check")]
    pub fn argument_check(&self) -> Option<&SchemaCheck> {
        self.facts().spec.check()
    }

    /// The size of its spec as JSON.
    pub fn spec_bytes(&self) -> usize {
        self.facts().spec.bytes
    }
}

impl fmt::Debug for PlannedTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut tool = f.debug_struct("PlannedTool");
        tool.field("name", self.name()).field("source", &self.source()).field("exposure", &self.exposure());
        tool.field("visible", &self.is_visible()).field("reason", &self.reason()).finish_non_exhaustive()
    }
}
