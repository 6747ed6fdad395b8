use std::fs;
use std::path::PathBuf;

use super::*;

/// The vectors of `tools()`, but with those of `post` and `sky` swapped, so that reading them shows.
const VERSION_1: &[u8] = include_bytes!("../../fixtures/embeddings-v1.bin");

fn file(folder: &TempDir) -> PathBuf {
    fs::read_dir(folder.path().join("cache")).unwrap().next().unwrap().unwrap().path()
}

#[tokio::test]
async fn only_new_texts_and_new_models_are_embedded() {
    let folder = folder();
    assert_eq!(
        settled(local(&folder), tools()).await.1,
        ["embedding tools: 0 of 3", "embedding tools: 3 of 3"]
    );
    assert_eq!(settled(local(&folder), tools()).await.1, [""; 0]);
    assert_eq!(settled(local(&folder), many_tools()).await.1[0], "embedding tools: 0 of 100");
    model::write(folder.path(), 1);
    let (finder, lines) = settled(local(&folder), tools()).await;
    assert_eq!((&*lines[0], first(&finder, "rain").as_deref()), ("embedding tools: 0 of 3", Some("sky")));
}

#[tokio::test]
async fn a_file_of_version_1_is_read() {
    let folder = folder();
    settled(local(&folder), tools()).await;
    fs::write(file(&folder), VERSION_1).unwrap();
    let (finder, lines) = settled(local(&folder), tools()).await;
    assert_eq!((lines.len(), first(&finder, "rain").as_deref()), (0, Some("post")));
}

#[tokio::test]
async fn a_file_of_a_newer_version_is_not_read() {
    let folder = folder();
    settled(local(&folder), tools()).await;
    let sound = fs::read(file(&folder)).unwrap();
    let records = VERSION_1.strip_prefix(b"toolyard embeddings 1\n").unwrap();
    fs::write(file(&folder), [b"toolyard embeddings 2\n", records].concat()).unwrap();
    assert_eq!(first(&settled(local(&folder), tools()).await.0, "rain").as_deref(), Some("sky"));
    assert_eq!(fs::read(file(&folder)).unwrap(), sound);
}

#[tokio::test]
async fn a_damaged_file_is_rebuilt() {
    let folder = folder();
    settled(local(&folder), tools()).await;
    let sound = fs::read(file(&folder)).unwrap();
    let mut flipped = sound.clone();
    flipped[sound.len() - 12] ^= 0x40;
    for (bytes, lost) in [(&flipped[..], 1), (&sound[..sound.len() - 5], 1), (&sound[3..], 3), (b"", 3)] {
        fs::write(file(&folder), bytes).unwrap();
        assert_eq!(settled(local(&folder), tools()).await.1[0], format!("embedding tools: 0 of {lost}"));
        assert_eq!(fs::read(file(&folder)).unwrap(), sound);
    }
}

/// Each ranker opens and locks the file for itself, as a process does.
#[tokio::test]
async fn writers_side_by_side_lose_nothing() {
    let folder = folder();
    let share = |writer: usize| (0..200).map(move |number| tool(&format!("w{writer}n{number}"), "sand"));
    let rankers: Vec<_> = (0..4).map(|_| local(&folder).build()).collect();
    let finders: Vec<_> = (0..4).map(|n| Finder::new(&rankers[n], share(n).collect::<Vec<_>>())).collect();
    for ranker in &rankers {
        ranker.ready().await.unwrap();
    }
    drop(finders);
    assert_eq!(settled(local(&folder), (0..4).flat_map(share).collect()).await.1, [""; 0]);
}

#[tokio::test]
async fn an_unusable_cache_is_one_warning_and_hybrid_answers() {
    let folder = folder();
    fs::write(folder.path().join("cache"), "a file").unwrap();
    let (finder, lines) = settled(local(&folder), many_tools()).await;
    assert_eq!(lines.iter().filter(|line| line.starts_with("cannot keep embeddings")).count(), 1);
    assert_eq!(first(&finder, "rain").as_deref(), Some("sky"));
}
