//! TLS as `sslmode` has it.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

/// What a server must prove. Each includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Check {
    #[default]
    Nothing,
    /// That it holds the key of its certificate, on which channel binding rests.
    Key,
    Issuer,
    Name,
}

#[derive(Default)]
pub(crate) struct Tls {
    pub(crate) check: Check,
    /// Without any, the system's.
    pub(crate) roots: Option<PathBuf>,
    pub(crate) certificate: Option<PathBuf>,
    pub(crate) key: Option<PathBuf>,
}

impl Tls {
    /// The error names the parameter at fault.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is small and quick to build")]
    pub(crate) fn config(&self) -> Result<ClientConfig, String> {
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier: Arc<dyn ServerCertVerifier> = match &self.roots {
            None if self.check >= Check::Issuer => {
                let system = rustls_platform_verifier::Verifier::new(Arc::clone(&provider));
                Arc::new(system.map_err(|error| fault("sslmode", error))?)
            }
            roots => {
                let roots = roots.as_deref().filter(|_| self.check >= Check::Issuer);
                let pinned = roots.map_or(Ok(Vec::new()), |file| certificates("sslrootcert", file))?;
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(pinned.iter().cloned());
                let algorithms = provider.signature_verification_algorithms;
                Arc::new(Verifier { check: self.check, pinned, roots, algorithms })
            }
        };
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| fault("sslmode", error))?;
        let builder = builder.dangerous().with_custom_certificate_verifier(verifier);
        let mut config = match (&self.certificate, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate), Some(key)) => {
                let key = PrivateKeyDer::from_pem_slice(&read("sslkey", key)?);
                let key = key.map_err(|_| fault("sslkey", "the file holds no unencrypted key in PEM"))?;
                let chain = certificates("sslcert", certificate)?;
                builder.with_client_auth_cert(chain, key).map_err(|error| fault("sslkey", error))?
            }
            _ => return Err("give sslcert and sslkey together".into()),
        };
        config.alpn_protocols = vec![b"postgresql".into()];
        Ok(config)
    }
}

fn fault(parameter: &str, cause: impl Display) -> String {
    format!("{parameter}: {cause}")
}

fn read(parameter: &str, file: &Path) -> Result<Vec<u8>, String> {
    std::fs::read(file).map_err(|error| fault(parameter, error))
}

fn certificates(parameter: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(parameter, file)?).collect();
    all.ok()
        .filter(|all| !all.is_empty())
        .ok_or_else(|| fault(parameter, "the file holds no certificate in PEM"))
}

#[derive(Debug)]
struct Verifier {
    check: Check,
    /// A server's self-signed certificate is often its own root, which a chain may not end in.
    pinned: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// A certificate of X.509 version 1 cannot even be parsed, and servers do have those.
    fn signature(
        &self,
        verify: impl FnOnce() -> Result<HandshakeSignatureValid, Error>,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.check == Check::Nothing { Ok(HandshakeSignatureValid::assertion()) } else { verify() }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.check >= Check::Issuer && !self.pinned.contains(own) {
            let parsed = ParsedCertificate::try_from(own)?;
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, chain, now, self.algorithms.all)?;
        }
        if self.check == Check::Name {
            verify_server_name(&ParsedCertificate::try_from(own)?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.signature(|| verify_tls12_signature(message, certificate, signed, &self.algorithms))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.signature(|| verify_tls13_signature(message, certificate, signed, &self.algorithms))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
