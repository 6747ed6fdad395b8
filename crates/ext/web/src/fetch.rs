//! Downloads a page. Each hop is resolved once, judged, and sent to the addresses that passed.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use reqwest::Response;
use reqwest::header::{ACCEPT, CONTENT_ENCODING, CONTENT_TYPE, HeaderName, LOCATION};
use toolyard_extension_api::{CancellationToken, Secrets, ToolError};
use toolyard_http::{BodyError, Client, read_body};
use url::{Host, Url};

use crate::guard::Guard;
use crate::page::{ContentType, Page};

const MAX_REDIRECTS: usize = 10;
const MAX_URL_BYTES: usize = 8192;

#[derive(Clone, Debug)]
pub(crate) struct Fetcher {
    pub(crate) guard: Guard,
    pub(crate) max_page_bytes: usize,
    pub(crate) timeout: Duration,
}

impl Default for Fetcher {
    fn default() -> Self {
        let timeout = Duration::from_secs(30);
        Self { guard: Guard::default(), max_page_bytes: 10 << 20, timeout }
    }
}

impl Fetcher {
    /// The host that a fetch would reach, unless it is an allowed address or the guard will refuse it.
    ///
    /// No name is looked up, since the lookup itself would send the name out.
    pub(crate) fn foreign_host<'a>(&self, url: &'a Url) -> Option<Host<&'a str>> {
        let (host, port) = destination(url).ok()?;
        let addresses: Vec<SocketAddr> = match host {
            Host::Ipv4(address) => vec![(address, port).into()],
            Host::Ipv6(address) => vec![(address, port).into()],
            Host::Domain("localhost") => {
                vec![(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]
            }
            Host::Domain(_) => return Some(host),
        };
        let is_listed = addresses.iter().any(|&address| self.guard.lists(address));
        (!is_listed && addresses.iter().any(|&address| self.guard.permits(address))).then_some(host)
    }

    pub(crate) async fn page(&self, url: &Url, secrets: Secrets) -> Result<Page, ToolError> {
        let stop = CancellationToken::new();
        // A cancel or a time-out drops this future, which tells the blocking thread too.
        let _stop_on_drop = stop.clone().drop_guard();
        let work = async {
            let (url, response) = self.follow(url.clone()).await?;
            let content_type = ContentType::parse(header(&response, CONTENT_TYPE))?;
            let body = self.body(response).await?;
            tokio::task::spawn_blocking(move || Page::new(url, content_type, &body, &secrets, &stop)).await?
        };
        let late = |_| ToolError::respond(format!("it was not ready within {:?}", self.timeout));
        tokio::time::timeout(self.timeout, work).await.map_err(late)?
    }

    async fn follow(&self, mut url: Url) -> Result<(Url, Response), ToolError> {
        for hop in 0..=MAX_REDIRECTS {
            let response = self.get(&url).await.map_err(|error| match hop {
                0 => error,
                _ => ToolError::respond(format!("it redirects to {:.200}: {error}", url.as_str())),
            })?;
            let status = response.status();
            match response.headers().get(LOCATION) {
                Some(target) if status.is_redirection() => {
                    let target = url.join(&String::from_utf8_lossy(target.as_bytes()));
                    url = target.map_err(|error| format!("it redirects to a broken URL: {error}"))?;
                    url.set_fragment(None);
                }
                _ if status.is_success() => return Ok((url, response)),
                _ => return Err(format!("the server answered {status}").into()),
            }
        }
        Err(format!("it redirects more than {MAX_REDIRECTS} times").into())
    }

    async fn get(&self, url: &Url) -> Result<Response, ToolError> {
        let addresses = self.permitted_addresses(url).await?;
        let client = Client::builder(url).pinned(&addresses).build()?;
        let request = client.get(url.clone()).header(ACCEPT, "text/html, text/*;q=0.9, */*;q=0.5");
        Ok(client.send(request).await?)
    }

    async fn permitted_addresses(&self, url: &Url) -> Result<Vec<SocketAddr>, ToolError> {
        let (host, port) = destination(url)?;
        // `Url` has already turned spellings such as `0x7f.1` into addresses.
        let mut addresses: Vec<SocketAddr> = match host {
            Host::Ipv4(address) => vec![(address, port).into()],
            Host::Ipv6(address) => vec![(address, port).into()],
            Host::Domain(name) => tokio::net::lookup_host((name, port)).await?.collect(),
        };
        addresses.retain(|&address| self.guard.permits(address));
        if addresses.is_empty() {
            return Err(
                format!("{host}:{port} is not a public address, and the host has not allowed it").into()
            );
        }
        Ok(addresses)
    }

    async fn body(&self, mut response: Response) -> Result<Vec<u8>, ToolError> {
        let limit = self.max_page_bytes;
        let coding = header(&response, CONTENT_ENCODING).to_ascii_lowercase();
        if ["gzip", "deflate", "br", "zstd"].contains(&coding.as_str()) {
            return Err(format!("the server compressed it with {coding}, which was not asked for").into());
        }
        read_body(&mut response, limit).await.map_err(|error| match error {
            BodyError::TooLarge => format!("it is over the limit of {limit} bytes for a page").into(),
            BodyError::Broken(error) => error.into(),
        })
    }
}

fn destination(url: &Url) -> Result<(Host<&str>, u16), ToolError> {
    let ("http" | "https", Some(host), Some(port)) = (url.scheme(), url.host(), url.port_or_known_default())
    else {
        return Err("only http and https URLs can be opened".into());
    };
    if url.as_str().len() > MAX_URL_BYTES {
        return Err(format!("the URL is over {MAX_URL_BYTES} bytes long").into());
    }
    Ok((host, port))
}

fn header(response: &Response, name: HeaderName) -> &str {
    response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
