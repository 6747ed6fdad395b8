//! Where a server is: a command or a URL.

use std::path::PathBuf;
use std::sync::Arc;

use crate::auth::Keeper;
use crate::remote::Address;

/// Where a server is. It may hold secrets, so it has no `Debug`.
#[derive(Clone)]
pub(crate) enum Endpoint {
    Stdio {
        command: String,
        args: Vec<String>,
        env: Vec<(String, String)>,
        pass_env: Vec<String>,
        cwd: Option<PathBuf>,
    },
    Http {
        address: Address,
        /// There is none if the settings hold a token.
        keeper: Option<Arc<Keeper>>,
    },
}

/// Where a program starts unless it is given a folder: one in which the model cannot leave a module for it to load.
pub(crate) const NEUTRAL_FOLDER: &str = "/";
