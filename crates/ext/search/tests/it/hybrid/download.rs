use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use super::*;

fn response(length: usize, body: &[u8]) -> Vec<u8> {
    [format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n").as_bytes(), body]
        .concat()
}

fn whole(body: &[u8]) -> Vec<u8> {
    response(body.len(), body)
}

/// A hub with this answer for the weights, and the lines of its requests. With `stall`, it never hangs up first.
fn hub(weights: Vec<u8>, stall: bool) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (sender, requests)) = (format!("http://{}/", listener.local_addr().unwrap()), mpsc::channel());
    std::thread::spawn(move || {
        for mut connection in listener.incoming().map(Result::unwrap) {
            let head = BufReader::new(&connection).lines().map_while(Result::ok);
            let line = head.take_while(|line| !line.is_empty()).collect::<Vec<_>>().remove(0);
            let vocabulary = whole(model::vocabulary().as_bytes());
            let answer = if line.contains("/onnx/model.onnx ") { &weights } else { &vocabulary };
            let _ = (sender.send(line), connection.write_all(answer));
            if stall {
                let _ = std::io::copy(&mut connection, &mut std::io::sink());
            }
        }
    });
    (url, requests)
}

fn remote(url: &str, home: &TempDir) -> HybridBuilder {
    Hybrid::builder().hub_endpoint(url).hub_home(home.path())
}

fn weights_under(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| weights_under(&entry.unwrap().path())).collect(),
        Err(_) => path.ends_with("model.onnx").then(|| path.to_owned()).into_iter().collect(),
    }
}

#[tokio::test]
async fn the_model_is_downloaded_once_and_again_if_damaged() {
    let (home, (url, requests)) = (TempDir::new().unwrap(), hub(whole(&model::weights(0)), false));
    for ranker in [remote(&url, &home).build(), remote(&url, &home).build()] {
        ranker.ready().await.unwrap();
    }
    assert_eq!(first(&settled(remote(&url, &home), tools()).await.0, "rain").as_deref(), Some("sky"));
    let lines: Vec<_> = requests.try_iter().collect();
    assert!(lines.len() == 2 && lines[0].starts_with("GET /Xenova/all-MiniLM-L6-v2/resolve/"), "{lines:?}");

    fs::write(&weights_under(home.path())[0], "damaged").unwrap();
    let (finder, lines) = settled(remote(&url, &home), tools()).await;
    assert!(lines[0].starts_with("downloading the search model"), "{lines:?}");
    assert_eq!(first(&finder, "rain").as_deref(), Some("sky"));
}

#[tokio::test]
async fn a_failed_download_is_one_warning_and_keeps_nothing() {
    for (answer, cause) in [
        (b"HTTP/1.1 404 Not Found\r\n\r\n".to_vec(), "404"),
        (response(900, b"abc"), "3 of 900 bytes"),
        (response(1 << 40, b""), "the limit is"),
        (whole(b"<html>Sign in</html>"), "not a model"),
    ] {
        let (home, (url, _)) = (TempDir::new().unwrap(), hub(answer, false));
        let (finder, mut lines) = settled(remote(&url, &home), tools()).await;
        lines.retain(|line| !line.starts_with("downloading"));
        assert!(matches!(&lines[..], [line] if line.contains(cause)), "{lines:?}");
        assert_eq!(first(&finder, "mail").as_deref(), Some("post"));
        assert!(weights_under(home.path()).is_empty());
    }
}

#[test]
fn dropping_the_ranker_ends_a_stalled_download() {
    let (home, (url, _)) = (TempDir::new().unwrap(), hub(response(900, b"abc"), true));
    let (hybrid, steps) = heard(remote(&url, &home));
    assert!(matches!(steps.recv().unwrap(), HybridProgress::Downloading { total: 900, .. }));
    drop(hybrid);
    assert_eq!(steps.iter().count(), 0);
    assert!(weights_under(home.path()).is_empty());
}
