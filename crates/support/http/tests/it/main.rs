//! The client against loopback servers and proxies.
#![allow(clippy::unwrap_used)]

mod limits;
mod proxies;
mod redirects;
mod tls;

use std::process::Command;

use reqwest::Url;
use toolyard_http::{Client, Error, Network, parse_url, read_body};
use toolyard_testkit::loopback::{Response, Server};

fn url(text: &str) -> Url {
    parse_url(text).unwrap()
}

fn saying(text: &'static str) -> Server {
    Server::start(move |_| Response::new(200).body(text)).unwrap()
}

async fn get(network: &Network, address: &str) -> Result<String, Error> {
    let url = url(address);
    let client = Client::builder(&url).network(network).build().unwrap();
    let mut response = client.send(client.get(url)).await?;
    Ok(String::from_utf8(read_body(&mut response, 1024).await.unwrap()).unwrap())
}

/// Whether this is a process of the current test alone, with only these variables. If not, it runs one.
fn is_alone(variables: &[(&str, &str)]) -> bool {
    const ALONE: &str = "TOOLYARD_TEST_ALONE";
    if std::env::var_os(ALONE).is_some() {
        return true;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]);
    let output = command.env_clear().env(ALONE, "1").envs(variables.iter().copied()).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
    false
}
