//! Which paths can be read and written. Commands, patches and the host's reads all go by one [`View`] of them.

mod declared;
mod env_files;
mod git;
mod home;
mod index;
mod nearby;
mod scratch;
mod view;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use toolyard_base::lock;
use toolyard_extension_api::HostPath;

use self::declared::Declared;
pub(crate) use self::git::Repository;
pub(crate) use self::home::Home;
pub(crate) use self::scratch::Scratch;
pub(crate) use self::view::{Rule, View};
use self::view::{Wishes, with_links};
use crate::system;

pub(crate) const TMP: &str = "/tmp";
const SHM: &str = "/dev/shm";

/// What a confined command may do beyond reading what is not hidden.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Profile {
    /// Free of symbolic links. A granted path may be a file, or may not exist.
    pub(crate) writable: Vec<PathBuf>,
    /// The same, for paths that would be hidden.
    pub(crate) readable: Vec<PathBuf>,
    pub(crate) network: bool,
}

impl Profile {
    pub(crate) fn may_write(&self, resolved: &Path) -> bool {
        self.writable.iter().any(|root| resolved.starts_with(root))
    }

    pub(crate) fn and(mut self, more: Self) -> Self {
        self.writable.extend(more.writable);
        self.readable.extend(more.readable);
        self.network |= more.network;
        self
    }

    /// A folder's grant does not open what is protected inside it, so only the same paths count.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        let within = |ours: &[PathBuf], theirs: &[PathBuf]| theirs.iter().all(|path| ours.contains(path));
        (self.network || !other.network)
            && within(&self.writable, &other.writable)
            && within(&self.readable, &other.readable)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Places {
    pub(crate) workspace: PathBuf,
    pub(crate) home: Home,
    /// Toolyard's, which are hidden. Like the next two, no grant makes them writable.
    pub(crate) own_folders: Vec<PathBuf>,
    pub(crate) hidden: Vec<PathBuf>,
    pub(crate) protected: Vec<PathBuf>,
    /// Exceptions inside hidden folders.
    pub(crate) readable: Vec<PathBuf>,
    declared: Declared,
    /// These three wait for their first use, which comes before any command has run.
    keys: Arc<OnceLock<Vec<String>>>,
    repositories: Arc<OnceLock<Vec<Repository>>>,
    scratch: Arc<OnceLock<Arc<Scratch>>>,
    /// By Git folder, since an index can be large.
    submodules: Arc<Mutex<HashMap<PathBuf, Submodules>>>,
}

#[derive(Debug)]
struct Submodules {
    /// The inode and the time of the index that they were read from.
    index: (u64, i64, i64),
    folders: Vec<PathBuf>,
}

impl Places {
    pub(crate) fn new(workspace: PathBuf) -> Self {
        let home = Home::find();
        let own = home.toolyard_folders();
        Self {
            workspace,
            home,
            readable: own.iter().map(|folder| folder.join("skills")).collect(),
            own_folders: own,
            hidden: Vec::new(),
            protected: Vec::new(),
            declared: Declared::default(),
            keys: Arc::default(),
            repositories: Arc::default(),
            scratch: Arc::default(),
            submodules: Arc::default(),
        }
    }

    /// A workspace that is itself such a folder stays usable, as the host asked for both.
    pub(crate) fn declare(&self, own: HostPath) {
        if with_links(&own.path).first() != Some(&self.workspace) {
            self.declared.add(own);
        }
    }

    /// Those in the project's `.env` files.
    pub(crate) fn keys(&self) -> &[String] {
        self.keys.get_or_init(|| env_files::keys(&self.workspace, &self.home))
    }

    pub(crate) fn scratch(&self) -> io::Result<&Arc<Scratch>> {
        if let Some(scratch) = self.scratch.get() {
            return Ok(scratch);
        }
        let made = Scratch::new()?;
        Ok(self.scratch.get_or_init(|| Arc::new(made)))
    }

    /// Whether a resolved path is one of the host's own. A workspace inside such a folder is not.
    pub(crate) fn is_own(&self, path: &Path) -> bool {
        let declared = self.declared.paths(|_| true);
        let own = self
            .own_folders
            .iter()
            .chain(&self.hidden)
            .chain(&self.protected)
            .chain(&declared)
            .flat_map(|own| with_links(own));
        let mut around = own.filter(|own| path.starts_with(own));
        around.any(|own| {
            own == self.workspace || !(self.workspace.starts_with(own) && path.starts_with(&self.workspace))
        })
    }

    /// Makes those of Toolyard's folders that a command could make: a mount needs something to cover.
    pub(crate) fn make_own_folders(&self, profile: &Profile) -> io::Result<()> {
        let reserved = self.declared.paths(|own| own.is_reserved);
        let resolved = self
            .own_folders
            .iter()
            .chain(&reserved)
            .filter_map(|folder| with_links(folder).into_iter().next());
        let mut open = resolved.filter(|folder| profile.may_write(folder));
        open.try_for_each(|folder| toolyard_base::create_private_folder(&folder))
    }

    /// Makes the hidden folders that the host may fill later, which a running command would otherwise read.
    pub(crate) fn make_hidden_folders(&self, view: &View) {
        let reserved = self.declared.paths(|own| own.is_reserved && own.is_hidden);
        let resolved = reserved.iter().filter_map(|folder| with_links(folder).into_iter().next());
        for folder in resolved.filter(|folder| view.is_covered(folder)) {
            // If the host cannot make it, it keeps nothing there either.
            let _ = toolyard_base::create_private_folder(&folder);
        }
    }

    /// Those in and around the workspace, one at the top of each writable path, and their submodules.
    pub(crate) fn repositories(&self, profile: &Profile) -> Vec<Repository> {
        let mut all = self.repositories.get_or_init(|| git::find(&self.workspace, &self.home)).clone();
        for root in &profile.writable {
            if !all.iter().any(|known| known.root == *root) {
                all.extend(Repository::at(root));
            }
        }
        let mut next = 0;
        while let Some(folders) = all.get(next).map(|repository| self.submodules(repository)) {
            for folder in
                folders.iter().filter(|folder| folder.canonicalize().is_ok_and(|real| real == **folder))
            {
                if !all.iter().any(|known| known.root == *folder) {
                    all.extend(Repository::at(folder));
                }
            }
            next += 1;
        }
        all
    }

    fn submodules(&self, repository: &Repository) -> Vec<PathBuf> {
        let Ok(found) = repository.folder.join("index").metadata() else { return Vec::new() };
        let index = system::stamp(&found);
        let mut all = lock(&self.submodules);
        if let Some(known) = all.get(&repository.folder).filter(|known| known.index == index) {
            return known.folders.clone();
        }
        let folders = repository.submodules();
        all.insert(repository.folder.clone(), Submodules { index, folders: folders.clone() });
        folders
    }

    /// `open` is a repository that Git may change. `scratch` is given where commands have a `/tmp` of their own.
    pub(crate) fn view(
        &self,
        profile: &Profile,
        open: Option<&Repository>,
        scratch: Option<&Scratch>,
    ) -> View {
        let mut wishes = Wishes::default();
        // What the machine's `/tmp` lacks can be made in the private one.
        let is_private =
            |path: &&PathBuf| scratch.is_some() && path.parent() == Some(TMP.as_ref()) && !path.exists();
        let writable: Vec<_> = profile.writable.iter().filter(|path| !is_private(path)).collect();
        for path in &writable {
            wishes.at(path).write = true;
        }
        let readable = self.readable.iter().filter_map(|path| path.canonicalize().ok());
        for path in readable.chain(profile.readable.iter().cloned()).chain([self.workspace.clone()]) {
            wishes.at(path).reveal = true;
        }
        wishes.guard(self.home.secrets(), true, false);
        wishes.guard(self.own_folders.iter().chain(&self.hidden), true, true);
        wishes.guard(&self.protected, false, true);
        wishes.guard(self.declared.paths(|own| own.is_hidden), true, true);
        wishes.guard(self.declared.paths(|own| !own.is_hidden), false, true);
        wishes.guard(self.home.start_up_files(), false, false);
        let repositories = self.repositories(profile);
        for repository in &repositories {
            wishes.guard(repository.parts(), false, false);
            // Git would obey a repository that a command put where a submodule is not checked out.
            let is_empty = |folder: &PathBuf| !repositories.iter().any(|known| known.root == *folder);
            wishes.guard(self.submodules(repository).into_iter().filter(is_empty), false, false);
        }
        if let Some(repository) = open {
            for folder in [&repository.common, &repository.folder] {
                wishes.at(folder).write = true;
            }
            wishes.guard(repository.settings(), false, false);
        }
        if let Some(scratch) = scratch {
            for (path, folder) in [(TMP, scratch.tmp()), (SHM, scratch.shm())] {
                if !profile.may_write(path.as_ref()) {
                    wishes.at(path).private = Some(folder);
                }
            }
            wishes.guard([scratch.covers()], false, true);
            // What work depends on stays in sight, with its surroundings, if it lies in the machine's `/tmp`.
            let tools =
                std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>();
            let needed = repositories.iter().map(|repository| &repository.common).chain(&tools);
            for path in needed.chain(writable).chain(&self.home.folder).chain([&self.workspace]) {
                let top = path.ancestors().find(|top| top.parent() == Some(TMP.as_ref()));
                top.into_iter().filter(|top| top.exists()).for_each(|top| wishes.at(top).keep = true);
            }
        }
        wishes.settle()
    }
}
