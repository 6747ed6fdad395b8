use std::net::IpAddr;

use reqwest::Url;

/// The URL in a setting, if it is an `http` or `https` one.
pub fn parse_url(text: &str) -> Option<Url> {
    Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Whether it means this machine, which a proxy would take to mean its own.
pub fn is_local(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    match host.parse().map(|address: IpAddr| address.to_canonical()) {
        // Servers print `0.0.0.0` as their address, and people copy it.
        Ok(address) => address.is_loopback() || address.is_unspecified(),
        Err(_) => host.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
    }
}
