//! Tells a server where the project is, since it does not start there.

use std::path::{Path, PathBuf};

use serde_json::json;
use toolyard_extension_api::{Json, holds_home};

#[derive(Clone)]
pub(crate) struct Project {
    pub(crate) folder: PathBuf,
    /// Whether the server may learn of it.
    pub(crate) is_root: bool,
}

impl Project {
    pub(super) fn capabilities(&self) -> Json {
        let roots = self.is_root.then(|| ("roots", json!({})));
        Json::object([("elicitation", json!({"form": {}, "url": {}}))].into_iter().chain(roots))
    }

    /// The result of `roots/list`. A question that belongs to one call gets the folder of that call's thread.
    pub(super) fn roots(&self, of_call: Option<&Path>) -> Json {
        let folder = of_call.unwrap_or(&self.folder);
        // A server is not confined, and would serve the keys in the home folder.
        let uri = reqwest::Url::from_file_path(folder).ok().filter(|_| self.is_root && !holds_home(folder));
        let name = folder.file_name().unwrap_or(folder.as_os_str()).to_string_lossy();
        let root = uri.map(|uri| Json::object([("uri", uri.as_str()), ("name", &*name)]));
        Json::object([("roots", Json::array(root))])
    }
}
