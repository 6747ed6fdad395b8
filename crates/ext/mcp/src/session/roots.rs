//! Tells a server where the project is, since it does not start there.
#![expect(deprecated, reason = "roots have no successor that servers use")]

use std::path::{Path, PathBuf};

use rmcp::model::{ListRootsResult, Root};
use rmcp::service::RequestContext;
use rmcp::{ClientHandler, ErrorData, RoleClient};
use serde_json::{Map, Value, json};

#[derive(Clone)]
pub(crate) struct Project {
    pub(crate) folder: PathBuf,
    /// Whether the server may learn of it.
    pub(crate) is_root: bool,
}

impl Project {
    pub(super) fn capabilities(&self) -> Value {
        if self.is_root { json!({"roots": {}}) } else { json!({}) }
    }

    fn roots(&self, folder: &Path) -> ListRootsResult {
        let uri = reqwest::Url::from_file_path(folder).ok().filter(|_| self.is_root);
        let name = folder.file_name().unwrap_or(folder.as_os_str()).to_string_lossy();
        ListRootsResult::new(Vec::from_iter(uri.map(|uri| Root::new(uri).with_name(name))))
    }

    /// The `inputResponses` of the stateless revision, unless something else than roots is asked for.
    ///
    /// There the question belongs to one call, so the answer can be the folder of that call's thread.
    pub(super) fn answers(&self, asks: &Map<String, Value>, folder: Option<&Path>) -> Option<Value> {
        let roots = json!(self.roots(folder.unwrap_or(&self.folder)));
        asks.iter().map(|(key, ask)| (ask["method"] == "roots/list").then(|| (key, roots.clone()))).collect()
    }
}

impl ClientHandler for Project {
    async fn list_roots(&self, _context: RequestContext<RoleClient>) -> Result<ListRootsResult, ErrorData> {
        Ok(self.roots(&self.folder))
    }
}
