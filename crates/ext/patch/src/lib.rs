//! `apply_patch`: edits that apply whole or not at all, with streamed previews and the turn's unified diff.
//!
//! It reaches files only through an [`Environment`](toolyard_extension_api::Environment), which decides what may be
//! written. It also lends a [`PatchEngine`](toolyard_extension_api::PatchEngine), for a shell that is given a patch,
//! and a [`FileEditor`](toolyard_extension_api::FileEditor), for the file tools. [`Undo`] takes a turn's edits back.
//!
//! ```
//! use toolyard_patch::Patch;
//! use toolyard_sandbox::LocalEnvironment;
//! use toolyard_testkit::{Probe, json};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! let probe = Probe::new(Probe::agent().extension(LocalEnvironment::new(&folder)?).extension(Patch::new()));
//!
//! probe.call("apply_patch", json!("*** Begin Patch\n*** Add File: a.txt\n+Hello\n*** End Patch")).await;
//! assert_eq!(std::fs::read_to_string(folder.path().join("a.txt"))?, "Hello\n");
//! # Ok(()) }
//! ```
//!
//! # The language
//!
//! | Line | Meaning |
//! |---|---|
//! | `*** Environment ID: id` | Optional second line: the environment to patch. The model is told of it when there are several |
//! | `*** Add File: path` | Creates a file, and its folders, from the `+` lines. With none, the file is empty |
//! | `*** Delete File: path` | Removes a file or a symbolic link |
//! | `*** Update File: path` | Edits a file with hunks, in file order |
//! | `*** Move to: path` | Right after `Update File`: renames it. Hunks are then optional |
//! | `@@`, `@@ anchor` | Starts a hunk; optional for the first. The search goes on from the anchor, a whole line of the file. Several anchors narrow it in turn |
//! | A space, `-` or `+`, then text | A line to keep, remove or add. An empty line inside a hunk is an empty line to keep |
//! | `*** End of File` | The hunk must match the file's last lines |
//!
//! - A hunk of only `+` lines goes right below its anchor or, without one, at the end of the file.
//! - Each operation sees the result of those before it.
//! - Adding or moving onto an existing file is refused, unless the patch has deleted it. A move onto itself is an
//!   update.
//! - Relative paths start from the environment's working folder. `.` and `..` are resolved in the text, before any
//!   link.
//! - A patch may have CRLF line ends or a BOM, be indented as a whole, or be wrapped in a heredoc (`<<'EOF'` …
//!   `EOF`).
//! - Markers may be padded, and in any letter case. Inside an update, one with a space before it is context only if
//!   that file has `***` markers or `@@` lines of its own. A padded `*** End Patch` ends the patch if nothing
//!   follows it.
//! - In markers and marks, a look-alike counts as the ASCII character, and invisible characters are skipped.
//!
//! # Matching
//!
//! Lines are compared exactly, then without trailing space, then without outer space, then by how they look:
//! without invisible characters, with Unicode dashes, quotes, spaces and full-width forms as ASCII, and with
//! accents composed or not. The first match of the strictest comparison wins. Context is always copied from the
//! file. A line that holds a secret matches its masked form, and the mask itself cannot be written.
//!
//! | Case | Result |
//! |---|---|
//! | A looser match is nearer to the hunk's anchor | Refused as ambiguous |
//! | The hunk only looks like the file's lines, in two places whose bytes differ. With no anchor, indentation counts | Refused, with both lines |
//! | A letter of another script, such as Cyrillic `а` for `a` | No match. The message gives both codes |
//! | The file's name only looks like the patch's | Refused, with the real name |
//!
//! Messages show an invisible character by its code, as `<U+200B>`.
//!
//! # Indentation
//!
//! When a hunk matches only without its indentation, the lines that it adds are moved as the matched ones were.
//!
//! | The matched lines differ by | Added lines |
//! |---|---|
//! | The same start of each | Gain or lose that start |
//! | Tabs for 2, 3, 4 or 8 spaces or the reverse, with or without such a move | Get the file's kind |
//! | Anything else, such as steps of another width | The patch is refused, with the file's lines |
//!
//! A hunk of only `+` lines moves with its anchor if that brings it level with the line below.
//!
//! # Encodings and line ends
//!
//! No byte outside a hunk changes, except that a file without a final line end stays so when its last line goes,
//! and that a CR which would join the LF of an empty line gets an LF of its own.
//!
//! | In the file | An update |
//! |---|---|
//! | LF, CRLF or CR, also mixed | Each ends a line, and is kept. A new line ends as the one that it replaces, or else as the one above it |
//! | A BOM, the mode | Kept |
//! | Latin-1, Shift-JIS or any other bytes that are not UTF-8 | Edits by bytes, and adds only ASCII. A hunk may quote such a line with U+FFFD, as a command shows it, or as it reads in the encoding that `chardetng` guesses |
//! | UTF-16 with a BOM | Edits it as text, and writes the same byte order |
//! | Invalid UTF-16; a line that starts or ends with NUL, as in UTF-32 or UTF-16 without a BOM | Refused, with the cause. The file can still be moved or deleted |
//!
//! # What the model reads
//!
//! | Case | Text |
//! |---|---|
//! | Applied | `Exit code: 0`, the wall time, `Success. Updated the following files:`, then `A`, `M` and `D` lines for the net change. A script gets `{}` |
//! | Bad syntax, a missing file, no match | `apply_patch verification failed: …`. A failed match shows up to 24 of the nearest lines, numbered |
//! | Empty, or refused by the policy or the user | `patch rejected: …` |
//! | A write failed, and was undone | `Exit code: 1`, the wall time and the cause |
//! | Cancelled | `aborted by user after Xs`, then whether it was applied. If the call never started or outlasted the clean-up time-out, advice to check the files |
//!
//! # Events and hooks
//!
//! | Event | When | Holds |
//! |---|---|---|
//! | `PatchPreview` | While the model writes: at most every 500 ms, and at the end if there is more | `files`: each operation's `path`, `action`, `move_to`, and counts of `added` and `removed` lines. No file is read or written |
//! | `TurnDiff` | After an applied patch, and at the latest when the turn ends, fails, is cancelled or waits | `diff`: from each file before the turn's first patch of it, to what the last one left |
//!
//! Each diff replaces the one before, so a large one is sent less often: the next waits until later patches have
//! paid for it, each with twice its size and 4 KiB. A turn that goes on in the same process keeps its earlier
//! patches in the diff.
//!
//! `git apply` accepts the diff. Paths are relative to the environment's working folder, and those of any
//! environment but the default one start with its id. After 500 ms of comparing, the rest of a diff is correct but
//! longer than it need be.
//!
//! Hooks see the name `apply_patch`, the aliases `Edit` and `Write`, and the input `{"command": "<patch>"}`, which
//! they can rewrite. If a header or a line's mark is padded or oddly spelt, as with CRLF, they also see each file's
//! whole new text in plain spelling, with absolute paths. A hook that would rewrite that blocks the call. Another
//! tool applies a patch with `call.capability::<dyn PatchEngine>()`, as the shell does.
//!
//! # Limits
//!
//! - A file to edit, move or replace has at most 16 MiB; `Patch::new().max_file_bytes(n)` changes that. A larger
//!   one can be deleted.
//! - A patch has at most 1,000,000 lines.
//! - Each search is linear, and all of a patch's searches share a budget in proportion to the patch and its files.
//!   Thousands of operations on one large file can pass it, and the refusal says so.
//! - A moved file takes its mode along, even onto a path that the patch frees. A file that is deleted and added
//!   again in one patch keeps its mode, and a symbolic link gives way to a new file. Putting a folder in a file's
//!   place takes two patches.
//! - The diff does not track commands' changes, modes or symbolic links, and starts anew in another process.
//! - A diff is UTF-8. Where a changed line or its neighbour is not, the file gets a `Binary files … differ` line at
//!   the top and its hunks as `#` comments, which `git apply` skips. A binary file, or one past the size limit,
//!   gets only that line.

mod diff;
mod edit;
mod editor;
mod encoding;
mod engine;
mod extension;
#[cfg(feature = "fuzzing")]
mod fuzzing;
mod indentation;
mod lines;
mod marker;
mod matching;
mod miss;
mod nearest;
mod parser;
mod preview;
mod replace;
mod staging;
mod syntax;
mod tool;
mod turn;
mod undo;
mod writer;

pub use extension::Patch;
#[cfg(feature = "fuzzing")]
pub use fuzzing::update_bytes;
#[cfg(feature = "fuzzing")]
pub use parser::parse_pieces;
pub use undo::{Undo, UndoError, Undone};
