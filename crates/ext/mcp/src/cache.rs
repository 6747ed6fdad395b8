//! Each server's last listing, on disk. Everything here blocks.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha1::{Digest, Sha1};

use crate::McpServer;
use crate::session::Endpoint;
use crate::tools::Listing;

const VERSION: u64 = 1;

/// Tells whether two listings are equal, without keeping either.
pub(crate) type Fingerprint = [u8; 20];

#[derive(Serialize, Deserialize)]
struct Stored<Text, Tools> {
    version: u64,
    instructions: Option<Text>,
    tools: Tools,
}

#[derive(Deserialize)]
struct Header {
    version: u64,
}

pub(crate) fn encode(listing: &Listing) -> Vec<u8> {
    let stored =
        Stored { version: VERSION, instructions: listing.instructions.as_ref(), tools: &listing.tools };
    // Strings and JSON values always serialise.
    serde_json::to_vec(&stored).unwrap_or_default()
}

pub(crate) fn fingerprint(bytes: &[u8]) -> Fingerprint {
    Sha1::digest(bytes).into()
}

/// The file of one server. Its name is a digest of how the server is reached, so it shows no setting.
pub(crate) fn path(folder: &Path, server: &McpServer) -> PathBuf {
    fn sorted<T: Ord>(items: &[T]) -> Vec<&T> {
        let mut items: Vec<_> = items.iter().collect();
        items.sort();
        items
    }
    let key = match &server.endpoint {
        Endpoint::Stdio { command, args, env, pass_env, cwd } => {
            // In another project it has another root, and a relative command is another program.
            let cwd = env::current_dir().unwrap_or_default().join(cwd.as_deref().unwrap_or(Path::new("")));
            json!([server.name, command, args, sorted(env), sorted(pass_env), cwd.to_string_lossy()])
        }
        Endpoint::Http { url, bearer_token_env_var, headers, env_headers } => {
            json!([server.name, url, bearer_token_env_var, sorted(headers), sorted(env_headers)])
        }
    };
    let name: String =
        fingerprint(key.to_string().as_bytes()).iter().map(|byte| format!("{byte:02x}")).collect();
    folder.join(name + ".json")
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
    let damaged = |error: serde_json::Error| format!("it is damaged: {error}");
    let Header { version } = serde_json::from_slice(&bytes).map_err(damaged)?;
    if version != VERSION {
        let age = if version > VERSION { "a newer" } else { "an unknown" };
        return Err(format!("it has {age} format (version {version}; this program reads version {VERSION})"));
    }
    let stored: Stored<String, Vec<Value>> = serde_json::from_slice(&bytes).map_err(damaged)?;
    Ok(Some((Listing { instructions: stored.instructions, tools: stored.tools }, fingerprint(&bytes))))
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
