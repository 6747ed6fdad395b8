use std::fs;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use toolyard_testkit::loopback::{Response, Server};

use super::*;

/// The start of a body that claims this length.
fn partial(length: u64, body: &[u8]) -> Response {
    Response::new(200).header("content-length", length).chunk(body)
}

fn whole(body: &[u8]) -> Response {
    Response::new(200).body(body)
}

/// A hub with this answer for the weights.
fn hub(weights: Response) -> Server {
    let answer = move |path: &str| match path.ends_with("/onnx/model.onnx") {
        true => weights.clone(),
        false => whole(model::vocabulary().as_bytes()),
    };
    Server::start(move |request| answer(request.path())).unwrap()
}

fn pinned(hub: &Server, home: &TempDir) -> HybridBuilder {
    Hybrid::builder().hub_endpoint(format!("{}/", hub.url())).hub_home(home.path())
}

/// Expects the stand-in model.
fn remote(hub: &Server, home: &TempDir) -> HybridBuilder {
    let sum =
        |bytes: &[u8]| Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    pinned(hub, home).hub_sha256(sum(model::vocabulary().as_bytes()), sum(&model::weights(0)))
}

fn weights_under(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| weights_under(&entry.unwrap().path())).collect(),
        Err(_) => path.ends_with("model.onnx").then(|| path.to_owned()).into_iter().collect(),
    }
}

#[tokio::test]
async fn the_model_is_downloaded_once_and_again_if_it_was_swapped() {
    let (home, hub) = (TempDir::new().unwrap(), hub(whole(&model::weights(0))));
    for ranker in [remote(&hub, &home).build(), remote(&hub, &home).build()] {
        ranker.ready().await.unwrap();
    }
    assert_eq!(first(&settled(remote(&hub, &home), tools()).await.0, "rain").as_deref(), Some("sky"));
    let requests = hub.requests();
    assert_eq!(requests.len(), 2);
    assert!(requests[0].path().starts_with("/Xenova/all-MiniLM-L6-v2/resolve/"), "{requests:?}");

    fs::write(&weights_under(home.path())[0], model::weights(1)).unwrap();
    let (finder, lines) = settled(remote(&hub, &home), tools()).await;
    assert!(lines[0].starts_with("downloading the search model"), "{lines:?}");
    assert_eq!(first(&finder, "rain").as_deref(), Some("sky"));
}

#[tokio::test]
async fn a_failed_download_is_one_warning_and_keeps_nothing() {
    for (answer, cause) in [
        (Response::new(404), "404"),
        (partial(900, b"abc").cut(), "3 of 900 bytes"),
        (partial(1 << 40, b"").cut(), "the limit is"),
        (whole(b"<html>Sign in</html>"), "not the model"),
        (whole(&model::weights(1)), "its SHA-256 is"),
    ] {
        let (home, hub) = (TempDir::new().unwrap(), hub(answer));
        let (finder, mut lines) = settled(remote(&hub, &home), tools()).await;
        lines.retain(|line| !line.starts_with("downloading"));
        assert!(matches!(&lines[..], [line] if line.contains(cause)), "{lines:?}");
        assert_eq!(first(&finder, "mail").as_deref(), Some("post"));
        assert!(weights_under(home.path()).is_empty());
    }
}

#[test]
fn dropping_the_ranker_ends_a_stalled_download() {
    let (home, hub) = (TempDir::new().unwrap(), hub(partial(900, b"abc").hang()));
    let (hybrid, steps) = heard(remote(&hub, &home));
    assert!(matches!(steps.recv().unwrap(), HybridProgress::Downloading { total: 900, .. }));
    drop(hybrid);
    assert_eq!(steps.iter().count(), 0);
    assert!(weights_under(home.path()).is_empty());
}

#[tokio::test]
async fn by_default_neither_a_mirror_nor_the_cache_can_supply_another_model() {
    let (home, hub) = (TempDir::new().unwrap(), hub(whole(&model::weights(0))));
    remote(&hub, &home).build().ready().await.unwrap();
    let error = pinned(&hub, &home).build().ready().await.unwrap_err().to_string();
    assert!(error.contains("not 07eced375cec"), "{error}");
}
