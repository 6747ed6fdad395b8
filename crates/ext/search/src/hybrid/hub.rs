//! Fetches the model into Hugging Face's own cache layout, so that other programs share the copy.

use std::env;
use std::error::Error;
use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use toolyard_http::{Client, Redirects, parse_url};

use super::encoder::{Checksums, Encoder, VOCABULARY, WEIGHTS};
use super::store::open;

const REPOSITORY: &str = "Xenova/all-MiniLM-L6-v2";
/// Pinned, so that a change upstream changes nobody's results.
const REVISION: &str = "751bff37182d3f1213fa05d7196b954e230abad9";
const VOCABULARY_SHA256: &str = "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3";
const WEIGHTS_SHA256: &str = "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e";
const MAX_FILE_BYTES: u64 = 256 << 20;
const SILENCE: Duration = Duration::from_secs(60);
const REPORT_BYTES: u64 = 1 << 20;

pub(super) struct Hub {
    endpoint: String,
    cache: Option<PathBuf>,
    offline: bool,
    checksums: Checksums,
}

impl Hub {
    /// What is not given comes from the environment.
    pub(super) fn new(endpoint: Option<String>, home: Option<PathBuf>, checksums: Option<Checksums>) -> Self {
        let text = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let path = |name| {
            let path = PathBuf::from(env::var_os(name).filter(|value| !value.is_empty())?);
            match path.strip_prefix("~") {
                Ok(rest) => Some(env::home_dir()?.join(rest)),
                Err(_) => Some(path),
            }
        };
        let cache = (home.map(|home| home.join("hub")))
            .or_else(|| path("HF_HUB_CACHE"))
            .or_else(|| Some(path("HF_HOME")?.join("hub")))
            .or_else(|| Some(path("XDG_CACHE_HOME")?.join("huggingface/hub")))
            .or_else(|| Some(env::home_dir()?.join(".cache/huggingface/hub")));
        let is_on = |value: String| matches!(&*value.to_lowercase(), "1" | "on" | "yes" | "true");
        let offline = endpoint.is_none() && text("HF_HUB_OFFLINE").is_some_and(is_on);
        let endpoint = endpoint.or_else(|| text("HF_ENDPOINT"));
        let pinned = || Checksums { vocabulary: VOCABULARY_SHA256.into(), weights: WEIGHTS_SHA256.into() };
        let checksums = checksums.unwrap_or_else(pinned);
        Self {
            endpoint: endpoint.unwrap_or_else(|| "https://huggingface.co".into()),
            cache,
            offline,
            checksums,
        }
    }

    /// Loads the kept copy, or else downloads one. `progress` gets the bytes of the weights.
    pub(super) async fn encoder(&self, progress: impl Fn(u64, u64)) -> Result<Encoder, String> {
        let cache = self.cache.as_ref().ok_or("there is no home folder for the model; set HF_HOME")?;
        let root = cache.join(format!("models--{}", REPOSITORY.replace('/', "--")));
        let folder = root.join("snapshots").join(REVISION);
        let load = |folder: &Path| Encoder::load(folder, Some(&self.checksums));
        match load(&folder) {
            Err(cause) if self.offline => {
                return Err(format!("HF_HUB_OFFLINE forbids a download, and {cause}"));
            }
            Err(_) => {}
            kept => return kept,
        }

        let unwritable = |error| format!("cannot write to {}: {error}", root.display());
        let lock = open(&root.join("toolyard.lock")).map_err(unwritable)?;
        loop {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(100)).await,
                Err(TryLockError::Error(error)) => return Err(unwritable(error)),
            }
        }
        // Whoever held the lock may have done the work.
        if let Ok(encoder) = load(&folder) {
            return Ok(encoder);
        }

        let staging = Staging(root.join("toolyard.incomplete"));
        let failed = |name, error: Box<dyn Error>| format!("cannot download {name} of {REPOSITORY}: {error}");
        self.download(VOCABULARY, &staging.0, |_, _| {}).await.map_err(|error| failed(VOCABULARY, error))?;
        self.download(WEIGHTS, &staging.0, progress).await.map_err(|error| failed(WEIGHTS, error))?;
        let encoder = load(&staging.0).map_err(|cause| format!("the download is not the model: {cause}"))?;
        fs::create_dir_all(folder.join("onnx")).map_err(unwritable)?;
        for name in [VOCABULARY, WEIGHTS] {
            fs::rename(staging.0.join(name), folder.join(name)).map_err(unwritable)?;
        }
        Ok(encoder)
    }

    async fn download(
        &self,
        name: &str,
        folder: &Path,
        progress: impl Fn(u64, u64),
    ) -> Result<(), Box<dyn Error>> {
        let url = format!("{}/{REPOSITORY}/resolve/{REVISION}/{name}", self.endpoint.trim_end_matches('/'));
        let url = parse_url(&url).ok_or("the endpoint is not a URL; write it like https://huggingface.co")?;
        let client = Client::builder(&url).redirects(Redirects::Anywhere).read_timeout(SILENCE).build()?;
        let mut response = client.send(client.get(url)).await?;
        if !response.status().is_success() {
            return Err(format!("the server answered {}", response.status()).into());
        }
        let total = response.content_length().ok_or("the server did not state the file's size")?;
        if total > MAX_FILE_BYTES {
            return Err(format!("it has {total} bytes, and the limit is {MAX_FILE_BYTES}").into());
        }
        fs::create_dir_all(folder.join("onnx"))?;
        let mut file = File::create(folder.join(name))?;
        let (mut done, mut reported) = (0, 0);
        progress(0, total);
        while done < total {
            let Ok(Some(chunk)) = response.chunk().await else { break };
            file.write_all(&chunk)?;
            done += chunk.len() as u64;
            if done == total || done - reported >= REPORT_BYTES {
                reported = done;
                progress(done, total);
            }
        }
        if done != total {
            return Err(format!("it ended after {done} of {total} bytes").into());
        }
        Ok(file.sync_all()?)
    }
}

/// A folder for files on their way in. Only the holder of the lock uses it.
struct Staging(PathBuf);

impl Drop for Staging {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
