//! What is known of a planned tool, and the changes that policies and surfaces can make to it.

use std::borrow::Cow;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::Duration;

use toolyard_protocol::{NamespaceSpec, ToolName, ToolSpec, TruncationPolicy};
#[cfg(feature = "check")]
use toolyard_tools::SchemaCheck;
use toolyard_tools::{Concurrency, SearchInfo, ToolExecutor, ToolExposure};

#[derive(Clone, PartialEq)]
pub(super) struct Facts {
    pub(super) name: ToolName,
    pub(super) name_hash: u64,
    pub(super) is_name_legal: bool,
    /// Its author's name for it, once it has been renamed.
    pub(super) declared: Option<ToolName>,
    pub(super) approval: Option<Arc<str>>,
    pub(super) source: Arc<str>,
    pub(super) spec: Arc<MeasuredSpec>,
    pub(super) search: Option<Arc<SearchInfo>>,
    pub(super) exposure: ToolExposure,
    pub(super) concurrency: Concurrency,
    pub(super) timeout: Option<Duration>,
    pub(super) output_limit: Option<TruncationPolicy>,
    pub(super) listed: bool,
    pub(super) reason: Option<Arc<str>>,
    pub(super) runtime: RuntimeSlot,
}

/// A change whose result depends on nothing but itself and the facts.
#[derive(PartialEq)]
pub(super) enum Edit<'a> {
    Expose(ToolExposure, Cow<'a, str>),
    RequireApproval(Cow<'a, str>),
    Unlist(Cow<'a, str>),
    Timeout(Duration),
    OutputLimit(TruncationPolicy),
    Describe(Cow<'a, str>),
    Example(Cow<'a, str>),
    Move { namespace: Cow<'a, str>, description: Cow<'a, str> },
}

impl Edit<'_> {
    pub(super) fn into_owned(self) -> Edit<'static> {
        let own = |text: Cow<'_, str>| Cow::Owned(text.into_owned());
        match self {
            Self::Expose(exposure, reason) => Edit::Expose(exposure, own(reason)),
            Self::RequireApproval(reason) => Edit::RequireApproval(own(reason)),
            Self::Unlist(reason) => Edit::Unlist(own(reason)),
            Self::Timeout(timeout) => Edit::Timeout(timeout),
            Self::OutputLimit(limit) => Edit::OutputLimit(limit),
            Self::Describe(description) => Edit::Describe(own(description)),
            Self::Example(query) => Edit::Example(own(query)),
            Self::Move { namespace, description } => {
                Edit::Move { namespace: own(namespace), description: own(description) }
            }
        }
    }
}

impl Facts {
    /// Those of a hosted tool.
    pub(super) fn new(name: ToolName, spec: ToolSpec, source: Arc<str>) -> Self {
        Self {
            name_hash: hash_of(&name),
            is_name_legal: is_legal(&name),
            name,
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
            reason: None,
            runtime: RuntimeSlot::Hosted,
        }
    }

    pub(super) fn apply(&mut self, edit: &Edit<'_>) {
        match edit {
            Edit::Expose(exposure, reason) => {
                if *exposure == ToolExposure::Hidden && self.exposure != *exposure {
                    self.concurrency = Concurrency::Serial;
                }
                (self.exposure, self.reason) = (*exposure, Some(Arc::from(&**reason)));
            }
            Edit::RequireApproval(reason) => self.approval = Some(Arc::from(&**reason)),
            Edit::Unlist(reason) => (self.listed, self.reason) = (false, Some(Arc::from(&**reason))),
            Edit::Timeout(timeout) => self.timeout = Some(*timeout),
            Edit::OutputLimit(limit) => self.output_limit = Some(*limit),
            Edit::Describe(description) => self.describe(description),
            Edit::Example(query) => {
                if let Some(search) = &mut self.search {
                    Arc::make_mut(search).example_queries.push(query.to_string());
                }
            }
            Edit::Move { namespace, description } => self.move_to(namespace, description),
        }
    }

    fn describe(&mut self, description: &str) {
        let mut spec = self.spec.spec.clone();
        match &mut spec {
            ToolSpec::Freeform(spec) => spec.description = description.into(),
            ToolSpec::ToolSearch(spec) => spec.description = description.into(),
            spec => {
                spec.functions_mut().iter_mut().for_each(|function| function.description = description.into())
            }
        }
        self.spec = MeasuredSpec::new(spec);
    }

    fn move_to(&mut self, namespace: &str, description: &str) {
        if let Some(search) = &mut self.search {
            Arc::make_mut(search).aliases.push(self.name.to_string());
        }
        self.declared.get_or_insert_with(|| self.name.clone());
        self.name = ToolName::namespaced(namespace, self.name.name());
        (self.name_hash, self.is_name_legal) = (hash_of(&self.name), is_legal(&self.name));
        let functions = self.spec.spec.functions().to_vec();
        self.spec = MeasuredSpec::new(NamespaceSpec::new(namespace, description, functions).into());
    }
}

pub(super) fn hash_of(name: &ToolName) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(name)
}

/// The widest rule of any API. Lowering shortens names for those with a narrower one.
fn is_legal(name: &ToolName) -> bool {
    let legal = |name: &str, max: usize| {
        (1..=max).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    };
    legal(name.name(), 128) && name.namespace().is_none_or(|namespace| legal(namespace, 64))
}

pub(super) struct MeasuredSpec {
    pub(super) spec: ToolSpec,
    pub(super) bytes: usize,
    /// Made at the first call, which most tools never get.
    #[cfg(feature = "check")]
    check: std::sync::OnceLock<Option<Box<SchemaCheck>>>,
}

impl MeasuredSpec {
    pub(super) fn new(spec: ToolSpec) -> Arc<Self> {
        let bytes = match spec.functions() {
            // A namespace's own description is paid for once, not by each of its tools.
            [function] => json_len(function),
            _ => json_len(&spec),
        };
        Arc::new(Self {
            spec,
            bytes,
            #[cfg(feature = "check")]
            check: std::sync::OnceLock::new(),
        })
    }

    #[cfg(feature = "check")]
    pub(super) fn check(&self) -> Option<&SchemaCheck> {
        let parameters = match (&self.spec, self.spec.functions()) {
            (_, [function]) => Some(&function.parameters),
            (ToolSpec::ToolSearch(search), _) => Some(&search.parameters),
            _ => None,
        };
        self.check.get_or_init(|| parameters.cloned().map(SchemaCheck::new).map(Box::new)).as_deref()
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

/// Where a planned tool's executor is. A plan names places, so that it can outlive one step's executors.
#[derive(Clone)]
pub enum RuntimeSlot {
    /// Among the tools that a contributor offers for the step.
    Contributed {
        /// The contributor's place.
        source: usize,
        /// The tool's place in its contribution.
        index: usize,
    },
    /// A surface made it.
    Surface(Arc<dyn ToolExecutor>),
    /// At the provider.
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
