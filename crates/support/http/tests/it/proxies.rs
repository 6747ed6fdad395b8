//! `model.invalid` is never looked up: only a test's own proxy hears of it.

use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use crate::*;

fn through(proxy: &str) -> Network {
    Network::new().proxy(proxy).unwrap()
}

/// The proxy that a client for this address would use, as its debug output gives it.
fn route(network: &Network, address: &str) -> String {
    match Client::builder(&url(address)).network(network).build() {
        Ok(client) => format!("{client:?}").split(['(', ')']).nth(1).unwrap_or("direct").to_owned(),
        Err(error) => error.to_string(),
    }
}

/// Reads a SOCKS5 field, which starts with its length.
async fn field(stream: &mut TcpStream) -> String {
    let mut bytes = vec![0; stream.read_u8().await.unwrap().into()];
    stream.read_exact(&mut bytes).await.unwrap();
    String::from_utf8(bytes).unwrap()
}

#[tokio::test]
async fn a_socks_proxy_gets_the_password_and_resolves_the_name() {
    let (server, listener) = (saying("hello"), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let network = through(&format!("socks5h://me:p%40ss@{}", listener.local_addr().unwrap()));
    let relay = async {
        let (mut client, _) = listener.accept().await.unwrap();
        assert_eq!(client.read_u8().await.unwrap(), 5);
        field(&mut client).await;
        client.write_all(&[5, 2]).await.unwrap();
        client.read_u8().await.unwrap();
        assert_eq!([field(&mut client).await, field(&mut client).await], ["me", "p@ss"]);
        client.write_all(&[1, 0]).await.unwrap();
        assert_eq!(client.read_u32().await.unwrap().to_be_bytes(), [5, 1, 0, 3]);
        assert_eq!((&*field(&mut client).await, client.read_u16().await.unwrap()), ("model.invalid", 80));
        client.write_all(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 0]).await.unwrap();
        let _ =
            copy_bidirectional(&mut client, &mut TcpStream::connect(server.address()).await.unwrap()).await;
    };
    let (answer, ()) = tokio::join!(get(&network, "http://model.invalid/"), relay);
    assert_eq!(answer.unwrap(), "hello");
}

#[tokio::test]
async fn a_proxy_that_fails_is_named_without_its_password() {
    // Bound but not listening, so the port is ours and refuses connections.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (dead, strict) = (socket.local_addr().unwrap(), Server::start(|_| Response::new(407)).unwrap());
    for (scheme, address) in [("socks5h", dead), ("http", dead), ("http", strict.address())] {
        let network = through(&format!("{scheme}://someone:hunter2@{address}"));
        for target in ["http://model.invalid/?key=hunter2", "https://model.invalid/?key=hunter2"] {
            let error = get(&network, target).await.unwrap_err();
            let text = error.to_string();
            assert!(
                error.is_connect() && text.contains(&format!("the proxy {scheme}://{address}:")),
                "{text}"
            );
            let all = format!("{text} {error:?} {network:?}");
            assert!(!all.contains("hunter2") && !all.contains("someone"), "{all}");
        }
    }
    let asked = strict.requests();
    assert_eq!([asked[0].method(), asked[1].method()], ["GET", "CONNECT"]);
    assert!(
        asked
            .iter()
            .all(|request| request.header("proxy-authorization") == Some("Basic c29tZW9uZTpodW50ZXIy"))
    );
}

#[test]
fn a_bad_proxy_is_refused_without_being_repeated() {
    for text in ["", "ftp://me:1234@host", "http://me:1234/5@host", "socks5://me:1234#5@host", "me:1234@"] {
        let error = Network::new().proxy(text).unwrap_err().to_string();
        assert!(error.contains("does not hold the URL of a proxy") && !error.contains("1234"), "{error}");
    }
}

#[test]
fn this_machine_and_listed_servers_are_reached_directly() {
    let network = through("proxy.invalid:3128").no_proxy("corp.invalid, 192.0.2.0/24");
    let local = ["localhost", "a.localhost.", "127.8.0.1", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0"];
    for host in local.into_iter().chain(["corp.invalid", "llm.corp.invalid:8000", "192.0.2.7"]) {
        assert_eq!(route(&network, &format!("http://{host}")), "direct", "{host}");
    }
    for host in ["localhost.invalid", "notcorp.invalid", "198.51.100.1"] {
        assert_eq!(route(&network, &format!("http://{host}")), "http://proxy.invalid:3128", "{host}");
    }
    assert_eq!(route(&network.no_proxy("*"), "http://198.51.100.1"), "direct");
}

#[tokio::test]
async fn a_pinned_client_goes_to_its_addresses_and_to_no_proxy() {
    let (site, proxy) = (saying("page"), saying("proxy"));
    let (network, addresses) = (through(&proxy.url()), [site.address()]);
    let url = url(&format!("http://model.invalid:{}", site.address().port()));
    let client = Client::builder(&url).network(&network).pinned(&addresses).build().unwrap();
    client.send(client.get(url)).await.unwrap();
    assert_eq!((site.connections(), proxy.connections()), (1, 0));
}

#[test]
fn variables_choose_the_proxy_and_a_broken_one_is_not_gone_round() {
    let variables = [
        ("HTTP_PROXY", ""),
        ("all_proxy", "socks5h://all.invalid:1"),
        ("https_proxy", "gopher://secure.invalid"),
        ("no_proxy", ".corp.invalid"),
    ];
    if is_alone(&variables) {
        let network = Network::new();
        assert_eq!(route(&network, "http://model.invalid"), "socks5h://all.invalid:1");
        assert_eq!(route(&network, "http://llm.corp.invalid"), "direct");
        assert!(route(&network, "https://model.invalid").starts_with("https_proxy does not hold the URL"));
        assert_eq!(route(&through("own.invalid:2"), "http://model.invalid"), "http://own.invalid:2");
    }
}

#[tokio::test]
async fn installed_settings_reach_every_later_client_and_are_final() {
    if is_alone(&[]) {
        let proxy = saying("relayed");
        through(&proxy.url()).install().unwrap();
        let url = url("http://model.invalid/v1");
        let client = Client::builder(&url).build().unwrap();
        client.send(client.get(url)).await.unwrap();
        assert_eq!(proxy.requests()[0].target(), "http://model.invalid/v1");
        assert!(Network::new().install().is_err());
    }
}

#[test]
fn settings_that_would_miss_a_client_are_refused() {
    Client::builder(&url("http://127.0.0.1")).build().unwrap();
    assert!(Network::new().install().unwrap_err().to_string().contains("before any provider's client"));
}
