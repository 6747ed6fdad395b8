//! What a user's home folder holds that a model must not read, or must not change.

use std::path::{Path, PathBuf};

use crate::resolve::resolve;

/// Files where they can be named, so that the toolchains beside them still work.
const SECRETS: &str = ".ssh .gnupg .aws .azure .kube .netrc .git-credentials .docker/config.json .cargo/credentials \
    .cargo/credentials.toml .pypirc .gem/credentials .pgpass .my.cnf .vault-token .terraform.d/credentials.tfrc.json \
    .cache/huggingface/token .cache/huggingface/stored_tokens .password-store .local/share/keyrings .mozilla \
    .bash_history .zsh_history .codex/auth.json .claude/.credentials.json";
/// Under the folder for configuration.
const CONFIG_SECRETS: &str =
    "gh glab-cli hub gcloud git/credentials containers/auth.json op sops/age rclone google-chrome chromium";
/// Under the home folder on macOS and Windows.
const APPLICATION_DATA: Option<&str> = if cfg!(windows) {
    Some("AppData/Roaming")
} else if cfg!(target_os = "macos") {
    Some("Library/Application Support")
} else {
    None
};
const APPLICATION_SECRETS: [&str; 7] =
    ["GitHub CLI", "gcloud", "gnupg", "rclone", "sops/age", "Firefox", "Mozilla"];
/// Variables that move one of those, each with the name inside the folder that it gives.
const MOVED: [(&str, &str); 10] = [
    ("AWS_SHARED_CREDENTIALS_FILE", ""),
    ("CARGO_HOME", "credentials"),
    ("CARGO_HOME", "credentials.toml"),
    ("DOCKER_CONFIG", "config.json"),
    ("GH_CONFIG_DIR", ""),
    ("GNUPGHOME", ""),
    ("GOOGLE_APPLICATION_CREDENTIALS", ""),
    ("HF_HOME", "token"),
    ("KUBECONFIG", ""),
    ("NETRC", ""),
];
const SYSTEM_SECRETS: [&str; 3] = ["/etc/shadow", "/etc/gshadow", "/run/secrets"];
/// These also name a mirror, without which packages would come from elsewhere. So only one with a token is hidden.
const MIXED: [(&str, &str); 3] =
    [(".npmrc", "_auth"), (".yarnrc.yml", "npmAuth"), (".m2/settings.xml", "<password>")];

/// Other programs run what these hold.
const START_UP: &str = ".bashrc .bash_profile .bash_login .bash_logout .profile .zshrc .zshenv .zprofile .gitconfig \
    .cargo/config.toml .cargo/bin .local/bin";
const CONFIG_START_UP: &str = "git fish systemd autostart";
/// No project, and as full of such files as the home folder is.
const NO_PROJECTS: [&str; 5] = [".cargo", ".local", ".local/bin", ".local/share", ".ssh"];
/// Package managers fill these.
const CACHES: &str = ".cache .npm go/pkg";

#[derive(Clone, Debug)]
pub(crate) struct Home {
    /// Resolved, like the next.
    pub(super) folder: Option<PathBuf>,
    config: Option<PathBuf>,
    secrets: Vec<PathBuf>,
}

impl Home {
    pub(super) fn find() -> Self {
        let resolved = |path: PathBuf| resolve(&path).ok().map(|resolved| resolved.path);
        let folder = std::env::home_dir().and_then(resolved);
        let config = variable("XDG_CONFIG_HOME").or_else(|| Some(folder.as_ref()?.join(".config")));
        let mut home = Self { folder, config: config.and_then(resolved), secrets: Vec::new() };

        let moved = MOVED.into_iter().flat_map(|(name, inside)| {
            let paths =
                std::env::split_paths(&std::env::var_os(name).unwrap_or_default()).collect::<Vec<_>>();
            paths
                .into_iter()
                .filter(|path| path.is_absolute())
                .map(move |path| path.join(inside).iter().collect())
        });
        let mixed = MIXED.into_iter().filter_map(|(name, mark)| {
            let path = home.folder.as_ref()?.join(name);
            std::fs::read_to_string(&path).ok()?.contains(mark).then_some(path)
        });
        let known = under(&home.folder, SECRETS).chain(under(&home.config, CONFIG_SECRETS));
        let data = home.application_data();
        let known = known.chain(data.iter().flat_map(|data| APPLICATION_SECRETS.map(|name| data.join(name))));
        // A variable may name `/dev/null`, to turn a file off.
        let all = known.chain(moved).chain(mixed).chain(SYSTEM_SECRETS.map(PathBuf::from));
        home.secrets = all.filter(|path| !path.starts_with("/dev")).collect();
        home
    }

    pub(super) fn secrets(&self) -> &[PathBuf] {
        &self.secrets
    }

    pub(super) fn start_up_files(&self) -> impl Iterator<Item = PathBuf> {
        under(&self.folder, START_UP).chain(under(&self.config, CONFIG_START_UP))
    }

    /// Where the `toolyard` command keeps its configuration and its threads.
    pub(super) fn toolyard_folders(&self) -> Vec<PathBuf> {
        let usual =
            under(&self.config, "toolyard").chain(self.application_data().map(|data| data.join("toolyard")));
        variable("TOOLYARD_HOME").into_iter().chain(usual).collect()
    }

    fn application_data(&self) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(APPLICATION_DATA?))
    }

    pub(crate) fn git_settings(&self) -> impl Iterator<Item = PathBuf> {
        under(&self.folder, ".gitconfig")
            .chain(under(&self.config, "git/config"))
            .chain(variable("GIT_CONFIG_GLOBAL"))
    }

    /// Makes those that a first download would, since a mount needs something to cover.
    pub(crate) fn caches(&self) -> Vec<PathBuf> {
        let cargo = variable("CARGO_HOME").or_else(|| Some(self.folder.as_ref()?.join(".cargo")));
        let all = under(&cargo, "registry git").chain(under(&self.folder, CACHES));
        all.inspect(|folder| _ = std::fs::create_dir(folder))
            .filter_map(|folder| folder.canonicalize().ok())
            .collect()
    }

    pub(crate) fn expand(&self, path: &str) -> PathBuf {
        path.strip_prefix("~/")
            .zip(self.folder.as_ref())
            .map_or_else(|| path.into(), |(rest, home)| home.join(rest))
    }

    /// Whether a folder holds the user's settings, of which those that do not exist yet cannot be protected.
    pub(crate) fn is_in(&self, resolved: &Path) -> bool {
        let is_listed = |home: &PathBuf| NO_PROJECTS.iter().any(|name| home.join(name) == resolved);
        self.folder.iter().any(|home| home.starts_with(resolved) || is_listed(home))
            || self.config.as_deref() == Some(resolved)
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute())
}

fn under<'a>(folder: &'a Option<PathBuf>, names: &'a str) -> impl Iterator<Item = PathBuf> + 'a {
    folder.iter().flat_map(move |folder| names.split_ascii_whitespace().map(|name| folder.join(name)))
}
