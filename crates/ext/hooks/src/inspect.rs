//! Whether a hook's command could start, found out without running it.

use std::path::Path;
use std::time::Duration;

use toolyard_extension_api::preview;

use crate::config::Handler;
use crate::settings::Settings;
use crate::{files, process, program};

const PATIENCE: Duration = Duration::from_secs(10);
/// Programs whose first argument, unless it is an option, is a script. A version may follow the name.
const INTERPRETERS: [&str; 8] = ["bash", "node", "perl", "php", "python", "ruby", "sh", "zsh"];

/// A configured hook, as [`CommandHooks::inspect`](crate::CommandHooks::inspect) finds it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HookStatus {
    /// Its event, such as `PreToolUse`.
    pub event: &'static str,
    /// Its name in events and messages.
    pub name: String,
    /// Why its command cannot start, and the mend. `None` if nothing is known to keep it from that.
    pub problem: Option<String>,
}

pub(crate) async fn inspect(handler: &Handler, project: &Path, settings: &Settings) -> HookStatus {
    let finding = tokio::time::timeout(PATIENCE, check(&handler.command, project, settings)).await;
    let problem =
        finding.unwrap_or_else(|_| Err("the shell did not answer; check that `bash` runs".into())).err();
    HookStatus { event: handler.point.name(), name: handler.label.clone(), problem }
}

async fn check(script: &str, project: &Path, settings: &Settings) -> Result<(), String> {
    let shell = async |arguments: &[&str]| {
        let program = program::shell(script, project, &settings.withheld).args(arguments.iter().copied());
        process::finish(program, b"", settings).await.map_err(|error| error.to_string())
    };
    let parsed = shell(&["-n", "-c", script]).await?;
    if !parsed.status.success() {
        // Later lines quote the command, which may hold a key.
        let stderr = String::from_utf8_lossy(&parsed.stderr);
        let cause = stderr.lines().next().unwrap_or_default();
        let cause = cause.split_once("-c: ").map_or(cause, |(_, cause)| cause);
        return Err(format!("the shell cannot read its command ({}); correct that", preview(cause)));
    }
    let words = files::leading_words(script, project);
    let Some(name) = words.first() else { return Ok(()) };
    if name.contains('/') {
        if !project.join(name).is_file() {
            return Err(format!("there is no file `{name}`; correct the path, or create the file"));
        } else if !program::is_executable(&project.join(name)) {
            return Err(format!("`{name}` is not executable; run `chmod +x` on it"));
        }
    } else if !shell(&["-c", r#"command -v -- "$1""#, "sh", name]).await?.status.success() {
        return Err(format!(
            "`{name}` is not on the hook's PATH, which has no folder of the project; install it, or give its path"
        ));
    }
    let bare =
        name.rsplit('/').next().unwrap_or(name).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    match words.get(1).filter(|word| INTERPRETERS.contains(&bare) && !word.starts_with(['-', '+'])) {
        Some(file) if file.contains(['/', '.']) && !project.join(file).exists() => {
            Err(format!("there is no script `{file}`; correct the path, or create the file"))
        }
        _ => Ok(()),
    }
}
