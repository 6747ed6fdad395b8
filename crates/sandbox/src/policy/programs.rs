//! What is known about particular programs. Each list is a string of words.

use super::syntax::Simple;

/// These only read, whatever their arguments.
const READERS: &str = "basename cat cd cmp comm cut df dirname du echo egrep false fgrep grep head id ls nl paste \
    pwd readlink realpath rev seq stat tac tail tr true uname wc which whoami";

const GIT_READERS: &str = "blame diff log ls-files ls-tree rev-parse show status";

/// These run whatever their arguments say, wherever in them it stands.
const WRAPPERS: &str = ". alias at awk builtin bunx busybox bwrap chroot chrt command coproc doas env eval exec \
    expect flock gawk gdb ionice ltrace mawk nice nohup npx nsenter parallel pkexec pnpx runuser screen script sed \
    setpriv setsid source ssh stdbuf strace su sudo systemd-run taskset time timeout tmux trap unshare uvx valgrind \
    vi vim watch wsl xargs";

const INTERPRETERS: &str = "ash bash bun cmd csh dash deno fish ipython java julia ksh lua luajit node nodejs \
    osascript perl php powershell pwsh py pypy python rscript ruby sh tclsh tcsh ts-node tsx zsh";

/// These have a subcommand that runs anything.
const LAUNCHERS: &str =
    "bun bundle cargo conda deno docker git go kubectl nix npm pipenv pipx pnpm podman poetry rustup uv yarn";

pub(super) fn has(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|known| known == word)
}

/// `python` for `/usr/bin/Python3.12`.
fn family(program: &str) -> String {
    let name = program.rsplit(std::path::is_separator).next().unwrap_or(program);
    // `python.exe`, `npx.cmd`
    let name = name
        .rsplit_once('.')
        .filter(|(stem, _)| cfg!(windows) && !stem.is_empty())
        .map_or(name, |(stem, _)| stem);
    let bare = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if bare.is_empty() { name } else { bare }.to_ascii_lowercase()
}

/// Whether a command is known to do nothing but read.
pub(super) fn is_harmless(command: &Simple) -> bool {
    let words: Vec<&str> = command.words.iter().map(String::as_str).collect();
    match words.as_slice() {
        [program, ..] if has(READERS, program) => true,
        _ if command.has_glob || executes_or_writes(&command.words, 1) => false,
        ["find" | "rg" | "sort" | "diff", ..] => true,
        ["git", "branch", flags @ ..] => {
            flags.iter().all(|flag| has("-a -r -v -vv --list --show-current", flag))
        }
        ["git", subcommand, ..] => has(GIT_READERS, subcommand),
        // A second operand would be written.
        ["uniq", flags @ ..] => flags.iter().all(|flag| has("-c -d -i -u", flag)),
        ["sed", "-n", script, files @ ..] => {
            let lines = |range: &str| range.chars().all(|c| c.is_ascii_digit() || c == ',' || c == '$');
            script.strip_suffix('p').is_some_and(lines) && files.iter().all(|file| !file.starts_with('-'))
        }
        _ => false,
    }
}

/// Whether a word from index `from` on is a flag that makes the program run another or write a file.
pub(super) fn executes_or_writes(words: &[String], from: usize) -> bool {
    let Some((program, rest)) = words.first().zip(words.get(from..)) else { return false };
    let subcommand = words.get(1).map_or("", String::as_str);
    let (short, long) = match family(program).as_str() {
        "find" => {
            let actions = "-delete -exec -execdir -fls -fprint -fprint0 -fprintf -ok -okdir";
            return rest.iter().any(|word| has(actions, word));
        }
        // Options before the subcommand choose the configuration, and with it programs to run.
        "git" if subcommand.starts_with('-') && rest.first().is_some_and(|word| word.starts_with('-')) => {
            return true;
        }
        "git" => (
            match subcommand {
                "clone" => "cu",
                "rebase" | "difftool" => "x",
                "grep" => "O",
                _ => "",
            },
            "config exec ext-diff extcmd open-files-in-pager output receive-pack template upload-pack",
        ),
        "cargo" => ("Z", "config"),
        "go" => {
            return rest
                .iter()
                .any(|word| has("exec toolexec vettool", flag_name(word)) && word.starts_with('-'));
        }
        "make" => ("E", "eval"),
        "npm" | "pnpm" => ("", "node-options script-shell"),
        "rg" => ("z", "hostname-bin pre search-zip"),
        "rsync" => ("e", "rsh rsync-path"),
        "sort" => ("oT", "compress-program output temporary-directory"),
        "diff" => ("l", "paginate"),
        "tar" => (
            "FI",
            "checkpoint-action info-script new-volume-script rsh-command to-command use-compress-program",
        ),
        _ => return false,
    };
    rest.iter().any(|word| {
        if word.starts_with("--") {
            // A long option may be abbreviated.
            let name = flag_name(word);
            !name.is_empty() && long.split_ascii_whitespace().any(|flag| flag.starts_with(name))
        } else {
            word.starts_with('-') && word.contains(|c| short.contains(c))
        }
    })
}

fn flag_name(word: &str) -> &str {
    word.split('=').next().unwrap_or(word).trim_start_matches('-')
}

/// Whether approving `prefix` would approve any program at all.
pub(super) fn runs_anything(prefix: &[String]) -> bool {
    let words: Vec<&str> = prefix.iter().map(String::as_str).collect();
    let Some((program, rest)) = words.split_first() else { return true };
    let program = family(program);
    if has(LAUNCHERS, &program) {
        return match rest {
            [] => true,
            [first, ..] if first.starts_with(['-', '+']) => true,
            // These name a script of the project, as `make` names a target.
            ["run", script, ..] if has("npm pnpm yarn", &program) => script.starts_with('-'),
            ["run", ..] if program == "cargo" => false,
            [first, ..] => {
                has("bisect compose config container dlx eval exec run shell submodule tool x", first)
            }
        };
    }
    if has(INTERPRETERS, &program) {
        return match rest {
            ["-m", module, ..] if program == "python" => !has("pytest unittest mypy ruff", module),
            [script, ..] => {
                script.starts_with(['-', '+']) || script.starts_with("/dev/") || !script.contains('.')
            }
            [] => true,
        };
    }
    has(WRAPPERS, &program)
}
