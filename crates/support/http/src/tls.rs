use std::fmt;
use std::sync::{Arc, OnceLock};

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::Verifier;

use crate::NetworkError;

/// The system's CAs and the host's.
#[derive(Clone, Default)]
pub(crate) struct Roots {
    extra: Vec<CertificateDer<'static>>,
    /// Reading the system's store would be most of the start-up time, so it is done once, and only for TLS.
    loaded: Arc<OnceLock<Arc<Verifier>>>,
}

impl Roots {
    pub(crate) fn and(self, pem: &[u8]) -> Result<Self, NetworkError> {
        let unusable =
            |why: &dyn fmt::Display| NetworkError(format!("the extra CA roots cannot be used: {why}"));
        // The parser's own words may quote a line, and the file may hold a private key too.
        let added: Vec<_> = (CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>())
            .map_err(|_| unusable(&"their PEM is damaged"))?;
        if added.is_empty() {
            return Err(unusable(&"give the text of a PEM file, with a `BEGIN CERTIFICATE` line"));
        }
        for certificate in &added {
            RootCertStore::empty().add(certificate.clone()).map_err(|error| unusable(&error))?;
        }
        Ok(Self { extra: [self.extra, added].concat(), loaded: Arc::default() })
    }

    /// Names its own cryptography, so that the process-wide default stays the host's to choose.
    /// Unless it is `needed`, it trusts nobody.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is small and quick to build")]
    pub(crate) fn config(&self, needed: bool) -> Result<ClientConfig, rustls::Error> {
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = ClientConfig::builder_with_provider(Arc::clone(&provider))
            .with_safe_default_protocol_versions()?;
        if !needed {
            return Ok(builder.with_root_certificates(RootCertStore::empty()).with_no_client_auth());
        }
        let verifier = match self.loaded.get() {
            Some(verifier) => Arc::clone(verifier),
            None => {
                let verifier = Verifier::new_with_extra_roots(self.extra.clone(), provider)?;
                Arc::clone(self.loaded.get_or_init(|| Arc::new(verifier)))
            }
        };
        Ok(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
    }
}

impl fmt::Debug for Roots {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the system's and {} more", self.extra.len())
    }
}
