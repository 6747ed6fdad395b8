use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

pub(super) const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];
const WEB_PORTS: [u16; 2] = [80, 443];

/// A host that commands may reach: `crates.io`, `*.crates.io` for all below it, or an IP address.
///
/// Without a port, as in `git.example.com:8443` or `[::1]:8080`, it stands for the ports 80 and 443.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Domain {
    /// In lower case, with no dot at its end and no brackets.
    pub(super) host: String,
    pub(super) port: Option<u16>,
}

/// Why a text is no [`Domain`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DomainError(String);

impl fmt::Display for DomainError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = toolyard_extension_api::preview(&self.0);
        write!(f, "`{text}` is not a domain; write it like `crates.io`, `*.crates.io` or `10.0.0.5:8080`")
    }
}

impl std::error::Error for DomainError {}

impl FromStr for Domain {
    type Err = DomainError;

    fn from_str(text: &str) -> Result<Self, DomainError> {
        let invalid = || DomainError(text.to_owned());
        let (host, port) = match text.trim().rsplit_once(':').filter(|(_, port)| !port.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().map_err(|_| invalid())?)),
            None => (text.trim(), None),
        };
        let address = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
            Some(inner) => Some(IpAddr::V6(inner.parse().map_err(|_| invalid())?)),
            None => host.parse().ok().map(IpAddr::V4),
        };
        let name = host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase();
        let is_label = |label: &str| {
            (1..64).contains(&label.len())
                && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        match address {
            Some(address) => Ok(Self { host: address.to_canonical().to_string(), port }),
            None if name.len() < 254 && name.strip_prefix("*.").unwrap_or(&name).split('.').all(is_label) => {
                Ok(Self { host: name, port })
            }
            None => Err(invalid()),
        }
    }
}

impl Domain {
    /// Its ports, if it is the machine itself. Commands reach those without the proxy, at their own `localhost`.
    pub(crate) fn loopback_ports(&self) -> Vec<u16> {
        let ports = self.port.map_or(WEB_PORTS.to_vec(), |port| vec![port]);
        if LOOPBACK.contains(&&*self.host) { ports } else { Vec::new() }
    }

    pub(super) fn covers(&self, host: &str, port: u16) -> bool {
        let is_named = match self.host.strip_prefix('*') {
            Some(ending) => host.ends_with(ending) && host.parse::<IpAddr>().is_err(),
            None => host == self.host,
        };
        is_named && self.port.map_or(WEB_PORTS.contains(&port), |own| own == port)
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]") } else { f.write_str(host) }?;
        port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}
