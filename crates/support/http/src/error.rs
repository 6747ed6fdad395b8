use std::fmt;

/// Why network settings cannot be used. The message is one line, and never holds a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct NetworkError(pub(crate) String);

/// Why a request got no answer, or only a part of one. It never holds the URL, which may hold a key.
#[derive(Debug)]
pub struct Error {
    pub(crate) unsent: bool,
    pub(crate) cause: String,
    pub(crate) advice: Option<String>,
}

impl Error {
    /// Whether no connection came about, so that the server certainly did not get the request.
    pub fn is_connect(&self) -> bool {
        self.unsent
    }

    /// What happened, with the proxy that it went through.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// What to do, if the fault seems to lie with a proxy or a certificate and not with the server's address.
    pub fn advice(&self) -> Option<&str> {
        self.advice.as_deref()
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        let advice = cause.contains("certificate").then(|| {
            "if you trust the server, add its CA to the system's store, or name a file of CAs in SSL_CERT_FILE".into()
        });
        Self { unsent: error.is_connect(), cause, advice }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.advice {
            Some(advice) => write!(f, "{}; {advice}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

impl std::error::Error for Error {}
