use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use toolyard_extension_api::serde_json::Value;
use toolyard_extension_api::{Json, ToolSpec};

use crate::{DeclarationError, json, rules};

/// The tools that a client has declared, checked. Give them to a thread as its data. Clones are cheap.
///
/// The default declares none, which takes a resumed thread's tools away.
#[derive(Clone, Debug, Default)]
pub struct Declarations {
    /// Tells sets apart without comparing their schemas at every step.
    id: u64,
    specs: Arc<[ToolSpec]>,
}

impl Declarations {
    /// Checks functions and namespaces. A function's `defer_loading` leaves it to be found by search.
    ///
    /// Only what the JSON form has is used: `strict` and `output_schema` are not.
    ///
    /// ```
    /// use toolyard_dynamic::Declarations;
    /// use toolyard_extension_api::{Schema, ToolSpec};
    ///
    /// let spec = |name: &str| ToolSpec::function(name, "List the accounts.", Schema::no_parameters());
    /// assert!(Declarations::new([spec("crm.accounts")]).is_ok());
    /// assert!(Declarations::new([spec("web.accounts")]).is_err());
    /// ```
    pub fn new(specs: impl IntoIterator<Item = ToolSpec>) -> Result<Self, DeclarationError> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let specs: Arc<[ToolSpec]> = specs.into_iter().collect();
        rules::check(&specs)?;
        Ok(Self { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), specs })
    }

    /// Reads and checks a client's `dynamicTools` array. Null declares none.
    pub fn from_json(tools: &Value) -> Result<Self, DeclarationError> {
        Self::from_exact(&tools.into())
    }

    /// [`Self::from_json`], with each schema's order and digits kept.
    ///
    /// Both compile every schema, so give a long list to a thread that may block.
    pub fn from_exact(tools: &Json) -> Result<Self, DeclarationError> {
        Self::new(json::read(tools.view())?)
    }

    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    pub(crate) fn specs(&self) -> &[ToolSpec] {
        &self.specs
    }
}
