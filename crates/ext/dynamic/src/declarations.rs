use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use toolyard_extension_api::serde_json::Value;
use toolyard_extension_api::{Json, ToolSpec};

use crate::{DeclarationError, json, rules};

/// The tools that a client has declared, checked. Give them to a thread as its data. Clones are cheap.
///
/// The default declares none, which takes a resumed thread's tools away.
///
/// `description` and `deferLoading` are optional, and unknown fields are ignored. The first declaration that breaks
/// a rule refuses the whole set.
///
/// | What | Rule |
/// |---|---|
/// | Any name | Not empty; ASCII letters, digits, `_` and `-` only; not `mcp`, and not starting with `mcp__` |
/// | A function's name | At most 128 characters; unique in its namespace, or among those without one |
/// | A namespace's name | At most 64 characters; declared once; not reserved |
/// | A namespace's description | At most 1,024 characters |
/// | `inputSchema` | Describes an object, and compiles, unless it is over 1 MiB and so not tried. References are never fetched |
/// | `deferLoading` | Only in a namespace |
///
/// The reserved namespaces are those of the Responses API: `api_tool`, `browser`, `collaboration`, `computer`,
/// `container`, `file_search`, `functions`, `image_gen`, `multi_tool_use`, `python`, `python_user_visible`,
/// `submodel_delegator`, `terminal`, `tool_search` and `web`.
///
/// They are logged when a step first uses them. To change a live thread's tools from its next step on, use
/// `thread.context().data().insert(declarations)`. The record is the `SavedState` value `dynamic.declarations`:
/// `{"version": 2, "tools": "[…]"}`, with the text of the declared array. Version 1, which has the array itself, is
/// read too. One that is damaged or has another version gives a warning and no tools, and stays until new
/// declarations replace it.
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
