use std::collections::HashMap;
use std::fs::{self, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::sync::Mutex;
use toolyard_base::{create_private_folder, private_file};
use toolyard_extension_api::async_trait;

const LOCK_POLL: Duration = Duration::from_millis(20);

/// Keeps one user's logins. Each tenant needs a store of its own, or one that adds the tenant to each key.
///
/// A key is 40 hex digits, made from a server's name and URL. A record is versioned JSON that holds tokens.
#[async_trait]
pub trait LoginStore: Send + Sync + 'static {
    /// Runs before each request to the server, so that a new login or a logout holds at once.
    async fn load(&self, key: &str) -> io::Result<Option<String>>;

    /// Replaces the record in one step.
    async fn save(&self, key: &str, record: &str) -> io::Result<()>;

    /// It is no error if there is no such record.
    async fn delete(&self, key: &str) -> io::Result<()>;

    /// Keeps other writers of this record waiting until the result is dropped. A store that several
    /// [`Mcp`](crate::Mcp)s share needs this, since a refresh token that is used twice may end the login.
    async fn lock(&self, key: &str) -> io::Result<Box<dyn Send>> {
        let _ = key;
        Ok(Box::new(()))
    }

    /// Where it keeps its records on this machine, to be hidden from commands and file tools.
    fn folder(&self) -> Option<&Path> {
        None
    }
}

#[derive(Default)]
pub(crate) struct InMemory(Mutex<HashMap<String, String>>);

#[async_trait]
impl LoginStore for InMemory {
    async fn load(&self, key: &str) -> io::Result<Option<String>> {
        Ok(self.0.lock().await.get(key).cloned())
    }

    async fn save(&self, key: &str, record: &str) -> io::Result<()> {
        self.0.lock().await.insert(key.into(), record.into());
        Ok(())
    }

    async fn delete(&self, key: &str) -> io::Result<()> {
        self.0.lock().await.remove(key);
        Ok(())
    }
}

/// Logins as files that only their owner can read. Processes may share the folder.
#[derive(Clone, Debug)]
pub struct LoginFolder(PathBuf);

impl LoginFolder {
    /// The folder is made with the first record.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self(folder.into())
    }

    async fn with_file<T: Send + 'static>(
        &self,
        name: String,
        work: impl FnOnce(&Path, &Path) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let folder = self.0.clone();
        let working = tokio::task::spawn_blocking(move || {
            let path = folder.join(name);
            work(&folder, &path)
                .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
        });
        working.await.map_err(io::Error::other)?
    }
}

fn make_private(folder: &Path) -> io::Result<()> {
    create_private_folder(folder)?;
    #[cfg(unix)]
    fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    Ok(())
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

#[async_trait]
impl LoginStore for LoginFolder {
    fn folder(&self) -> Option<&Path> {
        Some(&self.0)
    }

    async fn load(&self, key: &str) -> io::Result<Option<String>> {
        let bytes = self.with_file(format!("{key}.json"), |_, path| if_present(fs::read(path))).await?;
        Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    async fn save(&self, key: &str, record: &str) -> io::Result<()> {
        let record = record.to_owned();
        self.with_file(format!("{key}.json"), move |folder, path| {
            make_private(folder)?;
            // It has the mode 0600 from the start.
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(record.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(path)?;
            Ok(())
        })
        .await
    }

    async fn delete(&self, key: &str) -> io::Result<()> {
        self.with_file(format!("{key}.json"), |_, path| if_present(fs::remove_file(path)).map(drop)).await
    }

    async fn lock(&self, key: &str) -> io::Result<Box<dyn Send>> {
        let opening = self.with_file(format!("{key}.lock"), |folder, path| {
            make_private(folder)?;
            private_file().create(true).truncate(false).open(path)
        });
        let file = opening.await?;
        // A blocking wait could not be given up.
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Box::new(file)),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }
}
