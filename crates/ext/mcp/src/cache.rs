//! Each server's last listing, on disk. Everything here blocks.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::json;
use sha1::{Digest, Sha1};
use toolyard_extension_api::Json;

use crate::McpServer;
use crate::digest::digest;
use crate::endpoint::Endpoint;
use crate::json::pick;
use crate::remote::Address;
use crate::tools::Listing;

const VERSION: u64 = 1;

/// Tells whether two listings are equal, without keeping either.
pub(crate) type Fingerprint = [u8; 20];

pub(crate) fn encode(listing: &Listing) -> Vec<u8> {
    let instructions = listing.instructions.as_deref().map(Json::from).unwrap_or_default();
    let mut text = format!(r#"{{"version":{VERSION},"instructions":{instructions},"tools":["#);
    for (index, tool) in listing.tools.iter().enumerate() {
        text.extend([if index > 0 { "," } else { "" }, tool.text()]);
    }
    (text + "]}").into_bytes()
}

pub(crate) fn fingerprint(bytes: &[u8]) -> Fingerprint {
    Sha1::digest(bytes).into()
}

/// The file of one server. Its name is a digest of how and as whom the server is reached, so it shows no setting.
pub(crate) fn path(folder: &Path, server: &McpServer, login: Option<&str>) -> PathBuf {
    fn sorted<T: Ord>(items: &[T]) -> Vec<&T> {
        let mut items: Vec<_> = items.iter().collect();
        items.sort();
        items
    }
    let here = env::current_dir().unwrap_or_default();
    let mut key = match &server.endpoint {
        Endpoint::Stdio { command, args, env, pass_env, cwd } => {
            // In another project it has another root, and a relative command is another program.
            let cwd = here.join(cwd.as_deref().unwrap_or(Path::new("")));
            json!([server.name, command, args, sorted(env), sorted(pass_env), cwd.to_string_lossy()])
                .to_string()
        }
        Endpoint::Http { address: Address { url, bearer_token_env_var, headers, env_headers }, .. } => {
            json!([server.name, url, bearer_token_env_var, sorted(headers), sorted(env_headers)]).to_string()
        }
    };
    // Processes that share the folder may hold different accounts in one variable.
    let values: BTreeMap<_, _> =
        server.variables().into_iter().map(|name| (name, env::var(name).ok())).collect();
    if !values.is_empty() {
        key += &json!(values).to_string();
    }
    if server.project.is_root && server.project.folder != here {
        key += &server.project.folder.to_string_lossy();
    }
    key.extend(login);
    folder.join(digest(key) + ".json")
}

/// `None` if there is no file. The error says why the file is of no use.
pub(crate) fn read(path: &Path) -> Result<Option<(Listing, Fingerprint)>, String> {
    let bytes = match fs::read(path) {
        Ok(bytes) => bytes,
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        Err(error) => return Err(format!("it cannot be read: {error}")),
    };
    let (fingerprint, damaged) =
        (fingerprint(&bytes), |cause: &dyn Display| format!("it is damaged: {cause}"));
    let text = String::from_utf8(bytes).map_err(|error| damaged(&error))?;
    let stored = Json::parse_within(&text, usize::MAX).map_err(|error| damaged(&error))?;
    drop(text);
    let [version, instructions, tools] = pick(stored.view(), ["version", "instructions", "tools"]);
    let version = version.as_u64().ok_or_else(|| damaged(&"it has no `version`"))?;
    if version != VERSION {
        let age = if version > VERSION { "a newer" } else { "an unknown" };
        return Err(format!("it has {age} format (version {version}; this program reads version {VERSION})"));
    }
    if !tools.is_array() {
        return Err(damaged(&"it has no `tools` array"));
    }
    let (instructions, tools) =
        (instructions.as_str().map(Into::into), tools.items().map(Json::from).collect());
    Ok(Some((Listing { instructions, tools }, fingerprint)))
}

/// Replaces the file in one step, so that another process reads the old listing or the new one.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
