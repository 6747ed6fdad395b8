//! The `domains` of a query. Neither service has a parameter for them, and not every engine obeys `site:`.

use toolyard_extension_api::preview;
use url::{Host, Url};

use super::{SearchError, SearchQuery};

pub(super) struct Sites(Vec<String>);

impl Sites {
    pub(super) fn of(query: &SearchQuery) -> Result<Self, SearchError> {
        query.domains.iter().map(|domain| host(domain)).collect::<Result<_, _>>().map(Self)
    }

    /// The words, with an operator for each site.
    pub(super) fn narrow(&self, words: &str) -> String {
        let operators: Vec<_> = self.0.iter().map(|site| format!("site:{site}")).collect();
        format!("{words} {}", operators.join(" OR ")).trim().to_owned()
    }

    pub(super) fn allow(&self, url: &str) -> bool {
        let Ok(url) = Url::parse(url) else { return false };
        let host = url.host_str().unwrap_or_default();
        let within = |site: &String| {
            host.strip_suffix(site.as_str()).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        self.0.is_empty() || self.0.iter().any(within)
    }
}

/// Only a host name passes, so a domain cannot bring operators of its own.
fn host(domain: &str) -> Result<String, SearchError> {
    let name = domain.trim();
    let name = name.split_once("://").map_or(name, |(_, rest)| rest).trim_end_matches('/');
    let plain = |host: &String| host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    Host::parse(name.trim_start_matches("*.")).ok().map(|host| host.to_string()).filter(plain).ok_or_else(
        || {
            SearchError::new(format!(
                "`{}` is not a domain; send a name such as `example.org`",
                preview(domain)
            ))
        },
    )
}
