//! The shell's part of the instructions. A text that names a tool is left out when the model lacks that tool.

use toolyard_extension_api::Contribution;

const COMMANDS: &str = "In the shell:
- Each command starts afresh in the workspace. Give `workdir` in place of `cd`, and repeat any variable that it needs.
- Keep output short: search with `rg` or `git grep`, and read parts of a large file. Send commands that do not depend on \
each other together.
- Nobody can answer an editor, a pager or a prompt. Use `git commit -m`, `--no-edit` and `git --no-pager`, and nothing \
interactive such as `git rebase -i` or `git add -p`. Stage your own files by name, and leave Git's settings and hooks alone.
- A sandbox may keep commands from the network and from writing outside the workspace. Try a command as it is first. If \
the sandbox stops one that the task needs, run it again with `sandbox_permissions` set to `require_escalated` and a \
`justification`. A no is final.";

const SESSIONS: &str = "When `exec_command` leaves a command running, go on with other work: you are told at your next \
step once it has ended. If you need its result first, make one `write_stdin` call with a long `yield_time_ms`. Never poll or \
sleep for it, and stop a server that you no longer need.";

pub(crate) fn instruct(tools: &mut Contribution) {
    tools.instruct(COMMANDS).instruct(SESSIONS);
}
