//! Which proxy a URL goes through. The choice is made here, and not in `reqwest`, so that an error can name it.

use std::fmt;

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::Url;

use crate::address::is_local;
use crate::{Error, NetworkError};

const SCHEMES: [&str; 6] = ["http", "https", "socks5h", "socks5", "socks4a", "socks4"];

#[derive(Clone)]
pub(crate) struct Proxy {
    /// With its user and password.
    pub(crate) url: Url,
    /// The variable or method that named it.
    setting: &'static str,
}

impl Proxy {
    pub(crate) fn parse(text: &str, setting: &'static str) -> Result<Self, NetworkError> {
        let scheme = if text.contains("://") { "" } else { "http://" };
        let url = Url::parse(&format!("{scheme}{}", text.trim())).ok().filter(|url| {
            // After a bare `/`, `?` or `#` in a password, its start would be read as the port, and shown.
            let rest = [Some(url.path()), url.query(), url.fragment()];
            SCHEMES.contains(&url.scheme())
                && url.has_host()
                && !rest.iter().flatten().any(|part| part.contains('@'))
        });
        url.map(|url| Self { url, setting }).ok_or_else(|| {
            NetworkError(format!(
                "{setting} does not hold the URL of a proxy; write it like http://host:3128 or socks5h://host:1080, \
                 with a password percent-encoded"
            ))
        })
    }

    /// Adds itself to the error of a connection that went through it.
    pub(crate) fn blame(&self, error: Error) -> Error {
        let advice = error.advice.unwrap_or_else(|| {
            format!("check the proxy in {}, or list the server in NO_PROXY", self.setting)
        });
        Error { cause: format!("through the proxy {self:?}: {}", error.cause), advice: Some(advice), ..error }
    }
}

/// Without the user and the password.
impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.url.scheme(), self.url.host_str().unwrap_or_default())?;
        self.url.port().map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

/// What the host has chosen. The environment has the rest.
#[derive(Clone, Debug, Default)]
pub(crate) struct Proxies {
    pub(crate) chosen: Option<Proxy>,
    pub(crate) exceptions: Option<String>,
}

impl Proxies {
    /// A variable that cannot be read is an error: going round the proxy in silence may be a leak.
    pub(crate) fn route(&self, url: &Url) -> Result<Option<Proxy>, NetworkError> {
        if is_local(url) || self.excepts(url) {
            return Ok(None);
        } else if self.chosen.is_some() {
            return Ok(self.chosen.clone());
        }
        let own: &[_] = match url.scheme() {
            "https" => &["HTTPS_PROXY", "https_proxy"],
            // Under CGI a stranger's `Proxy` header becomes `HTTP_PROXY`.
            _ if std::env::var_os("REQUEST_METHOD").is_some() => &["http_proxy"],
            _ => &["HTTP_PROXY", "http_proxy"],
        };
        let found = first_set(own).or_else(|| first_set(&["ALL_PROXY", "all_proxy"]));
        found.map(|(variable, value)| Proxy::parse(&value, variable)).transpose()
    }

    fn excepts(&self, url: &Url) -> bool {
        let variable = first_set(&["NO_PROXY", "no_proxy"]).map(|(_, list)| list);
        variable.into_iter().chain(self.exceptions.clone()).any(|list| {
            let all = list.split(',').any(|entry| entry.trim() == "*");
            let matcher = Matcher::builder().all("http://proxy").no(list).build();
            all || url
                .origin()
                .ascii_serialization()
                .parse()
                .is_ok_and(|uri| matcher.intercept(&uri).is_none())
        })
    }
}

fn first_set(variables: &[&'static str]) -> Option<(&'static str, String)> {
    let read = |&name| Some((name, std::env::var_os(name)?.to_string_lossy().trim().to_owned()));
    variables.iter().filter_map(read).find(|(_, value)| !value.is_empty())
}
