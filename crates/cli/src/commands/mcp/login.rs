//! `toolyard mcp login` and `logout`

use std::env;
use std::io::{self, BufRead, Read};
use std::process::{Command, Stdio};
use std::time::Duration;

use tokio::sync::mpsc;
use toolyard::mcp::{Login, Mcp, McpError};

use crate::failure::Failure;
use crate::{interrupt, terminal};

const PATIENCE: Duration = Duration::from_secs(15 * 60);
const MOST_PASTED_BYTES: u64 = 1 << 20;

/// A server that is not there is bad usage.
pub(super) fn failure(mcp: &Mcp, name: &str, error: McpError) -> Failure {
    let is_known = mcp.servers().iter().any(|server| server.name == name);
    (if is_known { Failure::Failed } else { Failure::Usage })(error.to_string())
}

pub(super) async fn login(mcp: &Mcp, name: &str, opens_browser: bool) -> Result<(), Failure> {
    interrupt::guard(async {
        let login = mcp.login(name).await.map_err(|error| failure(mcp, name, error))?;
        terminal::note(&format!("To log in to the MCP server {name}, open this page:"));
        terminal::delivered(terminal::print(&format!("{}\n", login.url())))?;
        terminal::note("A browser on another machine ends at a page that does not load. Paste that page's address here.");
        if opens_browser {
            open_browser(login.url(), &mcp.key_variables());
        }
        let address = tokio::select! {
            address = login.redirected() => address,
            Some(address) = pasted(&login) => address,
            () = tokio::time::sleep(PATIENCE) => {
                return Err(Failure::Failed(format!("nobody logged in within {} minutes", PATIENCE.as_secs() / 60)));
            }
        };
        login.finish(&address).await.map_err(|error| failure(mcp, name, error))?;
        terminal::note(&format!("Logged in to the MCP server {name}."));
        Ok(())
    })
    .await?
}

pub(super) async fn logout(mcp: &Mcp, name: &str) -> Result<(), Failure> {
    terminal::note(&match mcp.logout(name).await.map_err(|error| failure(mcp, name, error))? {
        true => format!("Logged out of the MCP server {name}."),
        false => format!("The MCP server {name} had no login."),
    });
    Ok(())
}

/// `None` at the end of the input, when the browser may still come back by itself.
async fn pasted(login: &Login) -> Option<String> {
    let (sender, mut lines) = mpsc::channel(1);
    // A thread of its own, which unlike the runtime's does not delay the exit.
    let reading = move || {
        let lines = io::stdin().lock().take(MOST_PASTED_BYTES).split(b'\n').map_while(Result::ok);
        lines
            .map(|line| String::from_utf8_lossy(&line).into_owned())
            .try_for_each(|line| sender.blocking_send(line))
    };
    std::thread::Builder::new().spawn(reading).ok()?;
    loop {
        let line = lines.recv().await?;
        if login.is_answered_by(&line) {
            return Some(line);
        } else if !line.trim().is_empty() {
            terminal::warning(
                "that is not where this login has sent the browser; paste the whole address, with its `state=`",
            );
        }
    }
}

/// The address is printed too, so a failure costs nothing.
fn open_browser(url: &str, key_variables: &[String]) {
    let is_set = |variable| env::var_os(variable).is_some_and(|value| !value.is_empty());
    let chosen = env::var("BROWSER").ok().filter(|program| !program.is_empty());
    let line: &[&str] = match &chosen {
        Some(program) => &[program],
        None if is_set("SSH_CONNECTION") || !terminal::ask::is_attended() => return,
        None if cfg!(target_os = "macos") => &["open"],
        None if cfg!(windows) => &["rundll32", "url.dll,FileProtocolHandler"],
        None if is_set("DISPLAY") || is_set("WAYLAND_DISPLAY") => &["xdg-open"],
        None => return,
    };
    let mut browser = Command::new(line[0]);
    for (name, value) in env::vars_os() {
        let text = name.to_string_lossy();
        if key_variables.iter().any(|key| key.eq_ignore_ascii_case(&text))
            || toolyard::tools::looks_secret(&text, &value.to_string_lossy())
        {
            browser.env_remove(&name);
        }
    }
    // The browser is the user's, and outlasts this command and its Ctrl-C.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut browser, 0);
    _ = browser
        .args(&line[1..])
        .arg(url)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
}
