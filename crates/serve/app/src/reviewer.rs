//! Who judges what needs approval.
//!
//! A client that names a reviewer other than the user expects the server to decide, and says yes to whatever is put to
//! it. Toolyard has no such reviewer, so it refuses.

use std::sync::{Arc, Mutex};

use toolyard_base::lock;
use toolyard_extension_api::preview;

pub(crate) const USER: &str = "user";
const AUTO: &str = "auto_review";
/// It names `auto_review` when it starts a thread, and nobody when it resumes one.
const SDK: &str = "codex_python_sdk";

/// Clones share it, since a later turn may name another.
#[derive(Clone)]
pub(crate) struct Reviewer(Arc<Mutex<String>>);

/// What a thread is to remember of the reviewer that a client has named.
///
/// Another client's user is not remembered, so that the SDK is never asked in that user's place.
pub(crate) fn remembered(named: &str, client: &str) -> Option<String> {
    (named != USER || client == SDK).then(|| named.to_owned())
}

impl Reviewer {
    /// `known` is the one that the request names, or else the thread's own.
    pub(crate) fn new(known: Option<&str>, client: &str) -> Self {
        Self(Arc::new(Mutex::new(known.unwrap_or(if client == SDK { AUTO } else { USER }).to_owned())))
    }

    pub(crate) fn set(&self, name: &str) {
        name.clone_into(&mut lock(&self.0));
    }

    /// As a result may give it, whose schema knows few names.
    pub(crate) fn reported(&self) -> &'static str {
        if self.refusal().is_none() { USER } else { AUTO }
    }

    /// Why nothing can be approved. `None` if the client is to be asked.
    pub(crate) fn refusal(&self) -> Option<String> {
        let name = lock(&self.0);
        (*name != USER)
            .then(|| format!("approvals are left to `{}`, a reviewer that Toolyard lacks", preview(&name)))
    }
}

/// What the client is told of a [refusal](Reviewer::refusal).
pub(crate) fn advice(refusal: &str, what: &str) -> String {
    format!(
        "{refusal}, so {what}; to be asked, send the `approvalsReviewer` \"user\" and answer the requests"
    )
}
