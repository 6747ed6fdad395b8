use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use toolyard_http::Redirects;

use crate::*;

const CA: &[u8] = include_bytes!("../fixtures/ca.pem");
const SERVER: &[u8] = include_bytes!("../fixtures/server.pem");

/// The URL of a server that answers one request over TLS, which the test kit's does not speak.
#[allow(deprecated, reason = "the client's own cryptography")]
fn serve(answer: String) -> String {
    let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let (certificate, key) = (CertificateDer::from_pem_slice(SERVER), PrivateKeyDer::from_pem_slice(SERVER));
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![certificate.unwrap()], key.unwrap()).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let connection = ServerConnection::new(Arc::new(config)).unwrap();
        let mut stream = StreamOwned::new(connection, listener.accept().unwrap().0);
        if BufReader::new(&mut stream).lines().map_while(Result::ok).any(|line| line.is_empty()) {
            stream.write_all(answer.as_bytes()).and_then(|()| stream.flush()).unwrap();
        }
    });
    url
}

#[tokio::test]
async fn a_private_ca_is_trusted_only_once_the_host_adds_it() {
    let server = || serve("HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok".into());
    let network = Network::new();
    let error = get(&network, &server()).await.unwrap_err();
    assert!(error.is_connect() && error.to_string().contains("SSL_CERT_FILE"), "{error}");
    assert_eq!(get(&network.extra_roots(CA).unwrap(), &server()).await.unwrap(), "ok");
}

#[tokio::test]
async fn a_download_does_not_leave_tls() {
    let (plain, network) = (saying("plain"), Network::new().extra_roots(CA).unwrap());
    let url =
        url(&serve(format!("HTTP/1.1 302 Found\r\nlocation: {}\r\ncontent-length: 0\r\n\r\n", plain.url())));
    let client = Client::builder(&url).network(&network).redirects(Redirects::Anywhere).build().unwrap();
    assert_eq!(client.send(client.get(url)).await.unwrap().status(), 302);
}

#[test]
fn roots_that_are_no_certificates_are_refused() {
    let framed = |text| format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n");
    for pem in ["/etc/ssl/corp.pem".to_owned(), framed("!"), framed("AAAA")] {
        let error = Network::new().extra_roots(pem).unwrap_err();
        assert!(error.to_string().starts_with("the extra CA roots cannot be used: "), "{error}");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn plain_http_does_not_read_the_ca_store() {
    if is_alone(&[("SSL_CERT_FILE", "/dev/null")]) {
        assert_eq!(get(&Network::new(), &saying("hello").url()).await.unwrap(), "hello");
        let error = Client::builder(&url("https://127.0.0.1")).build().unwrap_err();
        assert!(error.to_string().contains("install the system's CA certificates"), "{error}");
    }
}
