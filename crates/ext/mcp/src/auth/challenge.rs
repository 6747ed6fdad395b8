use reqwest::header::WWW_AUTHENTICATE;
use reqwest::{Response, StatusCode};
use rmcp::transport::auth::WWWAuthenticateParams;
use tracing::Dispatch;

const LONGEST_HEADER: usize = 8 * 1024;

/// A server's refusal that another token could mend.
#[derive(Clone)]
pub(crate) struct Challenge {
    pub(super) header: Option<String>,
    /// The token is valid, and lacks these scopes.
    pub(super) missing: Option<Vec<String>>,
    /// It only wants a proof with its latest nonce.
    pub(crate) wants_nonce: bool,
}

impl Challenge {
    pub(crate) fn of(response: &Response) -> Option<Self> {
        let status = response.status();
        if status != StatusCode::UNAUTHORIZED && status != StatusCode::FORBIDDEN {
            return None;
        }
        let values =
            response.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
        let header =
            Some(Vec::from_iter(values).join(", ")).filter(|text| (1..=LONGEST_HEADER).contains(&text.len()));
        // It would log the server's URL, which may hold a key.
        let params = tracing::dispatcher::with_default(&Dispatch::none(), || {
            WWWAuthenticateParams::parse(header.as_deref().unwrap_or_default(), response.url())
        });
        let scopes = params.scope.iter().flat_map(|scopes| scopes.split_whitespace()).map(Into::into);
        let missing = params.is_insufficient_scope().then(|| scopes.collect());
        let wants_nonce = params.error.as_deref() == Some("use_dpop_nonce");
        (status == StatusCode::UNAUTHORIZED || missing.is_some()).then_some(Self {
            header,
            missing,
            wants_nonce,
        })
    }
}
