//! Addresses that are not loopback go to the pure function only.

use toolyard_extension_api::is_public_address;
use toolyard_testkit::json;
use toolyard_web::Web;

use crate::site::{Site, has, open, page, probe, redirect};

const REFUSED: &str = "is not a public address";

#[test]
fn only_public_addresses_pass() {
    let closed = "0.0.0.0 0.1.2.3 10.0.0.1 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 127.9.9.9 \
        168.63.129.16 169.254.169.254 172.16.0.0 172.31.255.255 192.0.0.192 192.0.2.1 192.168.1.1 198.19.0.1 \
        198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:127.0.0.1 \
        ::ffff:a9fe:a9fe ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 100::1 2001::1 2001:db8::1 2002:7f00:1:: \
        2600::5efe:10.0.0.1 3fff::1 fc00::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1";
    let public = "1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 192.169.0.0 \
        223.255.255.255 ::ffff:1.1.1.1 64:ff9b::1.1.1.1 2002:101:101:: 2001:200::1 2606:4700::1111";
    for (addresses, expected) in [(closed, false), (public, true)] {
        for address in addresses.split(' ') {
            assert_eq!(is_public_address(address.parse().unwrap()), expected, "{address}");
        }
    }
}

#[tokio::test]
async fn loopback_is_refused_in_any_spelling_before_a_connection() {
    let (site, probe) = (Site::of("text/plain", "secret"), probe(Web::new()));
    let hosts = "127.0.0.1 localhost LOCALHOST 2130706433 0x7f.1 0177.0.0.1 127.1 127.0.0.1. %31%32%37.0.0.1 \
        １２７。０。０。１ user@127.0.0.1 [::ffff:127.0.0.1] [::ffff:7f00:1]";
    for host in hosts.split(' ') {
        has(&open(&probe, &format!("http://{host}:{}/", site.address.port())).await, REFUSED);
    }
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn an_allowed_address_is_reached_by_name_too() {
    let site = Site::of("text/plain", "hello");
    has(&open(&probe(site.web()), &site.url("/")).await, "L1: hello");
    has(&open(&probe(site.web()), &format!("http://localhost:{}/", site.address.port())).await, "L1: hello");
}

#[tokio::test]
async fn each_redirect_and_link_is_judged_again() {
    let closed = Site::of("text/plain", "secret");
    let (target, port) = (closed.url("/"), closed.address.port());
    let site = Site::new(move |path| match path {
        "/twice" => redirect("/out"),
        "/out" => redirect(&target),
        "/name" => redirect(&format!("http://localhost:{port}/")),
        "/ftp" => redirect(&format!("ftp://127.0.0.1:{port}/")),
        "/loop" => redirect("/loop"),
        _ => page("text/html", format!("<a href={target}>go</a>")),
    });
    let probe = probe(site.web());
    for (path, why) in
        [("/twice", REFUSED), ("/name", REFUSED), ("/ftp", "only http"), ("/loop", "than 10 times")]
    {
        has(&open(&probe, &site.url(path)).await, why);
    }
    has(&probe.call("web.run", json!({"click": [{"ref_id": site.url("/"), "id": 1}]})).await.text(), REFUSED);
    assert_eq!(closed.connections(), 0);
}
