//! What the host knows of the far side, for the methods that cannot wait for an answer. It outlasts each link.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use toolyard_base::lock;
use toolyard_extension_api::{Action, EnvironmentInfo, ShellCommand, preview};

use crate::allowance::Allowance;
use crate::wire::{Facts, WirePath, paths};

const MAX_LEADS: usize = 16 * 1024;
/// No system resolves a path to a longer one.
const MAX_PATH_BYTES: usize = 4096;

pub(super) struct FarSide {
    pub(super) id: String,
    /// The link's command, which may hold a password.
    command: Vec<OsString>,
    /// What the host allows.
    pub(super) ceiling: Allowance,
    cwd: OnceLock<PathBuf>,
    facts: Mutex<Option<Facts>>,
    /// The paths that led elsewhere when they were last judged.
    leads: Mutex<HashMap<PathBuf, PathBuf>>,
}

impl FarSide {
    pub(super) fn new(id: String, command: Vec<OsString>, ceiling: Allowance) -> Self {
        Self { id, command, ceiling, cwd: OnceLock::new(), facts: Mutex::default(), leads: Mutex::default() }
    }

    /// Takes in a greeting. The error is why this far side cannot be used.
    pub(super) fn meet(&self, facts: Facts) -> Result<(), String> {
        let cwd = facts.cwd.clone().into_path();
        if !cwd.has_root() || cwd.as_os_str().len() > MAX_PATH_BYTES {
            return Err("its working folder is no absolute path".into());
        }
        if facts.allowance.within(&self.ceiling) != facts.allowance.within(&facts.allowance) {
            return Err("it would allow more than this host does".into());
        }
        // Every path that a thread knows, and every grant, is of the first folder.
        let first = self.cwd.get_or_init(|| cwd.clone());
        if *first != cwd {
            let [cwd, first] = [&cwd, first].map(|path| preview(&path.to_string_lossy()));
            return Err(format!("it now works in {cwd}, and no longer in {first}"));
        }
        *lock(&self.facts) = Some(facts);
        Ok(())
    }

    pub(super) fn cwd(&self) -> &Path {
        self.cwd.get().map_or(Path::new("."), PathBuf::as_path)
    }

    /// What its standing approvals are kept under. They end if its id comes to mean another machine or folder.
    pub(super) fn place(&self) -> String {
        let words = self.command.iter().map(|word| word.as_encoded_bytes());
        format!(
            "{}@{}",
            self.id,
            toolyard_thread::digest(words.chain([self.cwd().as_os_str().as_encoded_bytes()]))
        )
    }

    pub(super) fn allowance(&self) -> Option<Allowance> {
        Some(lock(&self.facts).as_ref()?.allowance.clone())
    }

    /// Until the far side is known, it counts as confined.
    pub(super) fn info(&self) -> EnvironmentInfo {
        let mut info = EnvironmentInfo::new(self.id.clone());
        (info.never_asks, info.untrusted) = (self.ceiling.never_asks(), self.ceiling.is_untrusted());
        // The far side asks, if its own environment does not.
        info.enforces_plan_mode = true;
        if let Some(facts) = &*lock(&self.facts) {
            info.never_asks |= facts.never_asks;
            info.untrusted |= facts.allowance.is_untrusted();
            (info.unconfined, info.fixed_shell) = (facts.allowance.is_unconfined(), facts.fixed_shell);
        }
        info
    }

    pub(super) fn secrets(&self) -> Vec<String> {
        lock(&self.facts).as_ref().map(|facts| facts.secrets.clone()).unwrap_or_default()
    }

    pub(super) fn settle(&self, mut command: ShellCommand) -> ShellCommand {
        if let Some(facts) = &*lock(&self.facts) {
            command.login &= facts.login_shell;
            command.shell.take_if(|_| facts.fixed_shell);
        }
        command
    }

    /// Notes where the paths of an action lead. Each verdict says so, and the approval stage looks right after it.
    pub(super) fn note_leads(&self, action: Action<'_>, reported: Vec<WirePath>) {
        let mut leads = lock(&self.leads);
        if leads.len() > MAX_LEADS {
            leads.clear();
        }
        for (path, lead) in paths(action).into_iter().zip(reported.into_iter().map(WirePath::into_path)) {
            if lead == path || lead.as_os_str().len() > MAX_PATH_BYTES {
                leads.remove(path);
            } else {
                leads.insert(path.to_owned(), lead);
            }
        }
    }

    pub(super) fn resolve(&self, path: &Path) -> PathBuf {
        lock(&self.leads).get(path).cloned().unwrap_or_else(|| path.to_owned())
    }
}
