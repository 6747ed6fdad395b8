//! A pseudo-terminal with the program in it.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use serde_json::json;
use toolyard_testkit::Reply;

use crate::support::Yard;

pub(crate) const QUESTION: &str = "[N]o: ";

pub(crate) struct Session {
    terminal: File,
    child: Child,
}

impl Session {
    /// Runs a shell line with a controlling terminal of its own. In it, `$0` is the program.
    pub(crate) fn start(yard: &Yard, line: &str) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let terminal = openpt(flags).unwrap();
        unlockpt(&terminal).unwrap();
        let peer = || ioctl_tiocgptpeer(&terminal, flags).unwrap();
        let child = Command::new("setsid")
            .args(["--ctty", "sh", "-c", line, env!("CARGO_BIN_EXE_toolyard")])
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("TOOLYARD_HOME", yard.home())
            .current_dir(yard.work())
            .stdin(peer())
            .stdout(peer())
            .stderr(peer())
            .spawn()
            .unwrap();
        Self { terminal: terminal.into(), child }
    }

    pub(crate) fn until(&mut self, end: &str) -> String {
        let (mut seen, mut byte) = (Vec::new(), [0]);
        while !seen.ends_with(end.as_bytes()) {
            assert!(self.terminal.read_exact(&mut byte).is_ok(), "{}", String::from_utf8_lossy(&seen));
            seen.push(byte[0]);
        }
        String::from_utf8(seen).unwrap().replace("\r\n", "\n")
    }

    pub(crate) fn answer(&mut self, question: &str, keys: &str) -> String {
        let shown = self.until(question);
        self.press(keys);
        shown
    }

    pub(crate) fn press(&mut self, keys: &str) {
        self.terminal.write_all(keys.as_bytes()).unwrap();
    }

    pub(crate) fn status(mut self) -> Option<i32> {
        // It ends in an error once the program has closed the terminal.
        let _ = self.terminal.read_to_end(&mut Vec::new());
        self.child.wait().unwrap().code()
    }
}

pub(crate) fn escalated(command: &str) -> Reply {
    let arguments =
        json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "Needed."});
    Reply::call("exec_command", arguments)
}
