//! Reads a connection URL. No error quotes it: a password with a stray `?` or `@` could be in any part.

use std::net::IpAddr;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, Host, SslMode};
use toolyard_agent::LogError;

use crate::tls::{Check, Tls};

const FORM: &str = "write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=MODE, and percent-encode any \
                    of @ / ? & % in the password";

pub(crate) struct Address {
    pub(crate) config: Config,
    pub(crate) tls: Tls,
    pub(crate) secrets: Vec<String>,
}

pub(crate) fn unusable(cause: &str) -> LogError {
    LogError::Storage(format!("the PostgreSQL URL cannot be used: {cause}"))
}

impl Address {
    pub(crate) fn parse(url: &str) -> Result<Self, LogError> {
        let url = url.trim();
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(unusable(FORM));
        }
        let host = url.find('@').unwrap_or(0);
        let (place, query) =
            url[host..].find('?').map_or((url, ""), |at| (&url[..host + at], &url[host + at + 1..]));
        let (mut tls, mut mode, mut others) = (Tls::default(), None, Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let value = percent_decode_str(value).decode_utf8_lossy().into_owned();
            match name {
                "sslmode" => mode = Some(value),
                "sslrootcert" => tls.roots = Some(value.into()),
                "sslcert" => tls.certificate = Some(value.into()),
                "sslkey" => tls.key = Some(value.into()),
                _ => others.push(pair),
            }
        }
        let mut config: Config = format!("{place}?{}", others.join("&")).parse().map_err(|_| {
            unusable(&format!("it is malformed, or has a parameter that is not supported; {FORM}"))
        })?;
        if place.matches('@').count() > 1
            || config.get_hosts().is_empty() && config.get_hostaddrs().is_empty()
        {
            return Err(unusable(&format!("it does not name one host; {FORM}")));
        }

        // As in libpq: naming the roots turns the check on.
        let of_system = tls.roots.take_if(|roots| roots.as_os_str() == "system").is_some();
        let usual = if is_on_this_machine(&config) { "prefer" } else { "verify-full" };
        let (ssl_mode, check) = match mode.as_deref().unwrap_or(usual) {
            "disable" => (SslMode::Disable, Check::Nothing),
            "verify-full" => (SslMode::Require, Check::Name),
            "allow" | "prefer" | "require" | "verify-ca" if of_system => (SslMode::Require, Check::Name),
            // Anyone can get a certificate from a public CA, so without roots of its own only the name tells.
            "verify-ca" if tls.roots.is_none() => (SslMode::Require, Check::Name),
            "allow" | "prefer" | "require" | "verify-ca" if tls.roots.is_some() => {
                (SslMode::Require, Check::Issuer)
            }
            "require" => (SslMode::Require, Check::Nothing),
            "allow" | "prefer" => (SslMode::Prefer, Check::Nothing),
            _ => {
                return Err(unusable(
                    "its sslmode must be disable, allow, prefer, require, verify-ca or verify-full",
                ));
            }
        };
        let binds = config.get_channel_binding() == ChannelBinding::Require;
        tls.check = if check == Check::Nothing && binds { Check::Key } else { check };
        config.ssl_mode(ssl_mode);
        if config.get_application_name().is_none() {
            config.application_name("toolyard");
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(Duration::from_secs(5));
        }
        let password = config.get_password().map(|password| String::from_utf8_lossy(password).into_owned());
        Ok(Self { config, tls, secrets: password.into_iter().chain([url.to_owned()]).collect() })
    }
}

fn is_on_this_machine(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
        }
        #[cfg(unix)]
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}
