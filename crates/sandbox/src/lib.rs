//! The local machine as an environment for Toolyard's tools: processes, terminals, files, confinement and approvals.
//!
//! ```
//! use toolyard_extension_api::{ApprovalPolicy, Environment, SandboxMode};
//! use toolyard_sandbox::LocalEnvironment;
//!
//! let local = LocalEnvironment::new(".")?
//!     .sandbox_mode(SandboxMode::ReadOnly)
//!     .approval_policy(ApprovalPolicy::Never)
//!     .withhold_variables(["DATABASE_URL"]);
//! if let Err(reason) = local.confinement() {
//!     eprintln!("commands cannot be confined here: {reason}");
//! }
//! assert_eq!(local.info().id, "local");
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! Add it to an agent as an extension, beside the tools that use it. It confines commands only on Linux.
//! Commands need a Tokio runtime with I/O enabled.
//!
//! # What it guarantees
//!
//! These hold for a confined command and all that it starts, also when the host is root. Patches, `view_image` and
//! every other read through the environment obey the same paths.
//!
//! | A command cannot | Held by |
//! |---|---|
//! | Read a hidden path, which it sees as empty, or any device but `null`, `zero`, `full`, `random`, `urandom` and terminals | Mounts |
//! | Change a protected path or anything outside the writable ones: content, name, mode, owner, time or attributes | Mounts, Landlock |
//! | See or signal other processes, or outlive its own end or the host's | A PID namespace |
//! | Reach the network or the user's own servers | A network namespace |
//! | Connect to the user's Unix sockets, such as Docker's or ssh-agent's | Landlock. Below its ABI 9, seccomp refuses all Unix sockets but stream pairs |
//! | Gain privileges, make a set-ID file or a device, use io_uring or kernel keyrings, or type into a terminal | `no_new_privs`, seccomp. Root keeps only `CHOWN`, `DAC_OVERRIDE`, `FOWNER` and `NET_BIND_SERVICE` |
//! | See a variable that looks secret: a name such as `GITHUB_TOKEN` or `DB_PASSWORD`, or a URL with a password | It is withheld in every mode, and a value of 16 characters or more is masked |
//!
//! | Paths | Which | Change with |
//! |---|---|---|
//! | Hidden | `~/.ssh`, `.gnupg`, `.aws`, `.azure`, `.kube`, `.netrc`, `.git-credentials`, shell histories, browser profiles, and the token files of gh, gcloud, Cargo, Docker, npm, PyPI and others. Toolyard's home, but for `skills`. The agent's logs, and what its extensions declare as a hidden `HostPath` | `hide`, `reveal`, or for commands a grant to read |
//! | Protected | Git folders. Start-up files such as `~/.bashrc`. Toolyard's configuration, memories, and the files that hooks and MCP servers name | `protect`. A grant of the path itself opens it, unless it is Toolyard's or was given to `hide` or `protect` |
//!
//! The home folder, one above it, `~/.config` and their like are no writable workspace, since a start-up file that
//! does not exist yet cannot be protected.
//!
//! # `.env` files
//!
//! Programs can read them, and the keys in them are masked in outputs: passwords in URLs, and each word of a value
//! whose name looks secret. The files are `.env`, `.env.*`, `*.env` and `.envrc`, from the top of the repository to two
//! folders below the workspace. They are read once, before the first request, up to 64 KiB of keys. What a sample such as
//! `.env.example` has too is no key.
//!
//! # Git
//!
//! Protected are the repository around the workspace, those up to two folders below it, one at the top of each
//! writable path, and their submodules, checked out or not.
//!
//! A script made only of literal `git` calls and harmless commands can change the repository that it runs in, also
//! from a linked worktree, with `add`, `branch`, `checkout`, `cherry-pick`, `commit`, `fetch`, `merge`, `pull`,
//! `rebase`, `reset`, `restore`, `revert`, `rm`, `stash`, `switch` and `tag`.
//!
//! - Settings and hooks stay read-only, so a new branch gets no upstream. `git config`, `remote add`, `branch -m`,
//!   `mv`, `stash drop` and `gc` need approval.
//! - Flags that run a program or write a file get no such leave, nor does `-c`, but for `user.name` and
//!   `user.email`.
//! - The approver is asked first if Git would run a hook, which can run the project's code; obey an included file
//!   that is writable; take in a repository that a command may have made; or see a tracked file as empty. `add`,
//!   `reset`, `stash` and their like run no hooks.
//! - Where Git has no identity, commits are by `Toolyard <toolyard@localhost.invalid>` and the model is told,
//!   unless `user.useConfigOnly` is set.
//!
//! To do without all this, make `.git` a writable root.
//!
//! # The proxy
//!
//! An environment with allowed domains can also write to Cargo's `registry` and `git`, `~/.npm`, `~/.cache` and
//! `~/go/pkg`. What it writes goes to a layer of its own, and ends with it. The proxy connects directly, not
//! through another proxy.
//!
//! A thread counts as having outside content once one of its commands has the whole network, runs unconfined, or
//! connects through the proxy. A direct connection to a listed loopback port counts for every command that is
//! running.
//!
//! The name of a host that is not listed is not looked up before the approver has said yes.
//!
//! # Commands
//!
//! - An environment's commands share its loopback and its `/tmp`, so one can reach another's server there. They do
//!   not see the machine's `/tmp`, except for a folder that holds the workspace, the home folder or part of `PATH`.
//!   A read by the host does.
//! - The private folders are removed with the environment, or by the next host after a kill.
//! - Standard output and error share one pipe, and standard input is at its end. With `tty` there is a terminal of
//!   80 by 24. In line mode, input with a line of over 4,095 bytes is refused.
//! - Output waits in the kernel until it is read, so memory stays flat. A script has at most 131,071 bytes.
//! - The shell is `fixed_shell`, the model's choice, `$SHELL` if it is a POSIX shell, `/bin/bash` or `/bin/sh`. It
//!   reads no profile unless `login_shell` allows that. A 32-bit program on a 64-bit host is killed.
//! - `NO_COLOR`, `TERM=dumb`, the pagers, `LC_ALL=C.UTF-8`, `TOOLYARD_CI=1` and `TOOLYARD_THREAD_ID` are set, and
//!   in the sandbox `TMPDIR` and `GOCACHE`, and `CARGO_NET_OFFLINE` where there is no network. `withhold_variables`
//!   and `pass_variables` change what is inherited.
//! - Without a terminal, `EDITOR`, `VISUAL`, `GIT_EDITOR`, `GIT_SEQUENCE_EDITOR` and their like for other programs
//!   name a command that fails at once and says what to do instead. For the plain Git commands that may write to
//!   `.git`, a message or a rebase plan that Git has prepared is accepted.
//!
//! Add several environments, each with its own `id`; the first is the default. An `Environments` set replaces what
//! was added before it. The Tokio runtime must have I/O enabled.
//!
//! Without user namespaces a command has `$TMPDIR` in place of `/tmp`, and no loopback or allowed domains.
//! Confinement is tested on Linux 7.3 on x86-64, as root and as an ordinary user, and its absence by making the
//! system calls fail.
//!
//! # Approvals
//!
//! Every command and change is judged before its call starts, and again as it happens. The wait for an answer
//! counts towards no time-out.
//!
//! A patch to a `.git` file or folder, at any depth and in any letter case, needs approval unless that `.git`, or a
//! path in it that covers the change, is a writable root or granted. A patch to Toolyard's own files is refused
//! unasked.
//!
//! Additional access lasts for one command. `Grants` last for a turn or a thread, also across a resume, and apply
//! to commands and patches alike, in `read-only` mode too. A granted path is ignored if it passes through a
//! symbolic link in a writable folder, because a command could have made that link.
//!
//! # Approved prefixes
//!
//! A script that an approved prefix covers runs unasked.
//!
//! | Source | Covers |
//! |---|---|
//! | `approved_prefix(words)` | Running in the sandbox under `untrusted`. More access, or none of the sandbox, still needs approval |
//! | `unconfined_prefix(words)` | Any access that the command requests, under any policy. Where the sandbox cannot be enforced, only an explicit escalation |
//! | The model's `prefix_rule`, answered with `Decision::AllowForThread` | That thread and environment, and no more access than was approved |
//!
//! The script is parsed with `tree-sitter-bash`. It must consist of literal words joined by `;`, `&&`, `||`, `|` or
//! line breaks, and every command in it must match. With `git status`, `git log` and `find` approved:
//!
//! | Not covered | Example |
//! |---|---|
//! | Another command | `git status; rm x`, `git log \| cat` |
//! | Substitutions, variables, globs, braces, `~`, unquoted backslashes | `git status $(rm x)`, `find *` |
//! | Redirections, assignments, subshells, `&`, comments | `git status > x`, `GIT_DIR=x git status` |
//! | Known flags that execute or write | `find . -exec …`, `git log --output=x` |
//! | A `shell` that the model chose, or `tty` | |
//! | A syntax error, a control character, or more than 16 KiB | |
//!
//! A `prefix_rule` is offered, as the request's `standing`, only if it covers the script that it comes with. It is
//! not offered for a known interpreter or wrapper wholesale: `python3`, `bash -c`, `env`, `sudo`, `xargs`, `git`,
//! `uv run`. Narrower ones are: `python3 -m pytest`, `cargo test`.
//!
//! **A prefix that reaches outside the sandbox can give the model all of your access.** A prefix trusts the
//! program, and all that it loads. `cargo test`, `make` and `./build.sh` run code that the model can edit, from a
//! folder that the model chooses. Git runs programs named in a repository's configuration. Flags are known only for
//! `cargo`, `diff`, `find`, `git`, `go`, `make`, `npm`, `pnpm`, `rg`, `rsync`, `sort` and `tar`, and neither that
//! list nor the list of wrappers is complete.
//!
//! # Harmless commands
//!
//! Under `untrusted` these run unasked, still in the sandbox. They are parsed like prefixes, and must be named
//! without a path.
//!
//! | Arguments | Programs |
//! |---|---|
//! | Any, globs too | `basename cat cd cmp comm cut df dirname du echo egrep false fgrep grep head id ls nl paste pwd readlink realpath rev seq stat tac tail tr true uname wc which whoami` |
//! | No flag that executes or writes | `diff find rg sort`, and `git` with `blame diff log ls-files ls-tree rev-parse show status` |
//! | Fixed forms | `sed -n 10,20p FILE`, `uniq` as a filter, `git branch` as a listing |
//!
//! # Plan mode
//!
//! | A call would | Result |
//! |---|---|
//! | Change a file, or get more access | It is refused |
//! | Run a command | It runs in the `read-only` sandbox, with no network or allowed domain and a loopback of its own. Where that cannot be enforced, or the environment lacks `enforces_plan_mode`, it needs approval |
//! | Type into a command that was started outside plan mode | It is refused. That command runs on |
//! | Use a tool that is `read_only` or `allowed_in_plan_mode`, or an MCP tool with `readOnlyHint` | It runs |
//! | Use any other tool | It needs approval each time, and is refused under `approval_policy = "never"` |
//!
//! # How files are changed
//!
//! Paths are judged where they lead, through `..` and symbolic links, dangling ones too. After an approval, paths
//! and contents are checked again. Writing then follows no link, so one that is swapped in later fails the commit.
//!
//! New contents are staged beside their files and renamed into place. On a failure, every change is undone, new
//! folders included. A cancel before the first write changes nothing, and after it the commit runs to its end.
//!
//! | Case | Result |
//! |---|---|
//! | Update or move | Owner, group, mode, extended attributes and the access list stay. A folder's default list is not added |
//! | A new file could not have all of those, as with a colleague's file | An update is written in place, with no further approval. A move is refused |
//! | Writable file in a folder that is not | An update is written in place |
//! | Symbolic link | An update writes through it, a delete removes the link, and a move is refused |
//! | File with several hard links | An update is written in place, so every name sees it. A move or delete leaves the other names alone |
//! | Read-only file | Refused, for root too |
//! | Content differs from what the patch was worked out from | Refused |
//! | Adding or moving onto anything that exists | Refused |
//! | Two paths that lead to one file | Refused |
//!
//! File capabilities and IMA or EVM signatures vouch for the old content, so they are not carried over. Nor are
//! attributes that the user cannot list (`trusted.*`), or access lists outside Linux.
//!
//! # After a crash
//!
//! A commit writes what it will do to a journal before it does it. If the host is killed, the next start finishes
//! or undoes the commit, in whichever workspace it was, and removes its temporary files and new folders. A commit
//! that is more than one rename is synced in an order that makes this hold after a power cut too.
//!
//! | The next start finds | Result |
//! |---|---|
//! | A commit that was recorded as complete | Its temporary files are removed |
//! | Any other commit | It is undone |
//! | One to undo, but a file that it wrote or set aside has changed since, or a link has taken the place of a path | None of it is undone, since later work may rest on it. The note says where each old content is kept |
//! | A commit of a host that still runs | It is left alone |
//! | A journal of a newer version, or an error while undoing | The journal stays, and each start says so |
//!
//! Journals have mode 700. If none can be written, the commit is refused.

mod confine;
mod editors;
#[cfg_attr(windows, allow(dead_code, reason = "no command is confined"))]
mod explain;
mod files;
mod launch;
mod local;
mod places;
mod policy;
#[cfg_attr(windows, path = "process/windows.rs")]
mod process;
mod proxy;
mod resolve;
#[cfg_attr(windows, path = "system/windows.rs")]
mod system;

pub use local::LocalEnvironment;
pub use proxy::{Domain, DomainError};
