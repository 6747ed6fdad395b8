//! Lists and searches the files that a read could open.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{Searcher, SearcherBuilder, sinks};
use ignore::overrides::{Override, OverrideBuilder};
use ignore::{DirEntry, WalkBuilder, WalkState};
use toolyard_base::lock;
use toolyard_extension_api::{CancellationToken, EnvironmentError, FileHit, FileHits, FileQuery};

use super::VisiblePaths;
use super::errors::require_regular;
use super::place::open_to_read;

/// A file with a longer line counts as unreadable.
const MAX_LINE_BYTES: usize = 16 << 20;
const MAX_QUERY_BYTES: usize = 16 << 10;
const MAX_HITS: usize = 1_000;
/// Kept on either side of a match: enough for the caller to mask a secret before it cuts the line.
const MARGIN: usize = 4 << 10;
/// A NUL makes a file binary only this near its start. A log may have some further on, where a crash left a hole.
const HEAD_BYTES: usize = 8 << 10;
const VERSION_CONTROL: [&str; 4] = [".git", ".hg", ".jj", ".svn"];

pub(super) fn run(
    visible_paths: &VisiblePaths,
    query: &FileQuery,
    stop: &CancellationToken,
) -> Result<FileHits, EnvironmentError> {
    if [&query.pattern, &query.glob].into_iter().flatten().any(|text| text.len() > MAX_QUERY_BYTES) {
        return Err(
            invalid(format!("a pattern or a glob may have {MAX_QUERY_BYTES} bytes; shorten it")).into()
        );
    }
    let (root, seen_root) = (visible_paths.file(&query.path)?, visible_paths.seen(&query.path)?);
    let found = root.metadata()?;
    if !found.is_dir() {
        require_regular(&found)?;
    }
    let search = Search {
        matcher: query.pattern.as_deref().map(matcher).transpose()?,
        glob: glob(&root, query.glob.as_deref())?,
        max_hits: query.max_hits.min(MAX_HITS),
        tally: Mutex::default(),
        visible_paths,
        named_root: &query.path,
        root,
        seen_root,
        stop,
    };
    let mut walk = WalkBuilder::new(&search.root);
    walk.hidden(false).require_git(false).current_dir(&search.root).build_parallel().run(|| {
        // A clone has a cache of its own, for which threads would otherwise contend.
        let (search, matcher, mut searcher) = (&search, search.matcher.clone(), searcher());
        Box::new(move |entry| match entry {
            _ if search.stop.is_cancelled() => WalkState::Quit,
            Ok(entry) => search.visit(&entry, matcher.as_ref(), &mut searcher),
            Err(error) => {
                search.tally(|tally| tally.all.unreadable += u64::from(search.is_in_sight(&error)));
                WalkState::Continue
            }
        })
    });
    let Tally { first, mut all } = search.tally.into_inner().unwrap_or_else(PoisonError::into_inner);
    all.hits.extend(first);
    Ok(all)
}

fn invalid(message: String) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, message)
}

fn matcher(pattern: &str) -> io::Result<RegexMatcher> {
    let mut builder = RegexMatcherBuilder::new();
    builder.multi_line(true).crlf(true).size_limit(10 << 20).dfa_size_limit(10 << 20);
    builder.build(pattern).map_err(|error| {
        // The lines before the last draw the pattern.
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        invalid(format!(
            "the pattern is not a regular expression for one line: {cause}. To find one of ()[]{{}}.*+?|^$\\ itself, \
             put a backslash before it"
        ))
    })
}

/// It is not given to the walk, where it would overrule the ignore files.
fn glob(root: &Path, glob: Option<&str>) -> io::Result<Override> {
    let Some(glob) = glob else { return Ok(Override::empty()) };
    let mut builder = OverrideBuilder::new(root);
    let added = [glob]
        .into_iter()
        .chain(under_folder(glob).as_deref())
        .try_for_each(|glob| builder.add(glob).map(drop));
    added.and_then(|()| builder.build()).map_err(|error| {
        let error = error.to_string();
        let cause = error.rsplit("': ").next().unwrap_or_default();
        invalid(format!("the glob is not valid: {cause}. Write one like `*.rs` or `src/**/*.{{ts,tsx}}`"))
    })
}

/// The glob for what is under a folder that `glob` names. `*.js` is not meant to name the folder `chart.js`.
fn under_folder(glob: &str) -> Option<String> {
    let folder = glob.trim_end().trim_end_matches('/');
    let name = folder.rsplit('/').next()?;
    let anywhere = if name == folder { "**/" } else { "" };
    (!glob.starts_with('!') && !name.is_empty() && !name.contains(['*', '?']))
        .then(|| format!("{anywhere}{folder}/**"))
}

fn is_binary(head: &[u8]) -> bool {
    match head {
        [0xff, 0xfe, units @ ..] | [0xfe, 0xff, units @ ..] => units.chunks(2).any(|unit| unit == [0, 0]),
        _ => head.contains(&0),
    }
}

fn searcher() -> Searcher {
    SearcherBuilder::new().line_terminator(LineTerminator::crlf()).heap_limit(Some(MAX_LINE_BYTES)).build()
}

#[derive(Default)]
struct Tally {
    /// The least so far, so that the order in which threads finish makes no difference.
    first: BTreeSet<FileHit>,
    all: FileHits,
}

struct Search<'a> {
    visible_paths: &'a VisiblePaths,
    /// Where it starts: for the host, for a command, and as the query has it.
    root: PathBuf,
    seen_root: PathBuf,
    named_root: &'a Path,
    matcher: Option<RegexMatcher>,
    glob: Override,
    max_hits: usize,
    tally: Mutex<Tally>,
    stop: &'a CancellationToken,
}

impl Search<'_> {
    fn tally(&self, change: impl FnOnce(&mut Tally)) {
        change(&mut lock(&self.tally));
    }

    fn below(&self, top: &Path, path: &Path) -> PathBuf {
        let rest = path.strip_prefix(&self.root).ok().filter(|rest| !rest.as_os_str().is_empty());
        rest.map_or_else(|| top.to_owned(), |rest| top.join(rest))
    }

    fn is_in_sight(&self, error: &ignore::Error) -> bool {
        match error {
            ignore::Error::WithDepth { err, .. } => self.is_in_sight(err),
            ignore::Error::WithPath { path, .. } => {
                error.is_io()
                    && path.starts_with(&self.root)
                    && self.visible_paths.shows(&self.below(&self.seen_root, path))
            }
            _ => false,
        }
    }

    fn visit(&self, entry: &DirEntry, matcher: Option<&RegexMatcher>, searcher: &mut Searcher) -> WalkState {
        let (path, Some(kind)) = (entry.path(), entry.file_type()) else { return WalkState::Skip };
        if entry.depth() > 0 {
            if !kind.is_dir() && self.glob.matched(path, false).is_ignore() {
                return WalkState::Continue;
            }
            if VERSION_CONTROL.iter().any(|name| entry.file_name() == *name)
                || (kind.is_dir() && self.glob.matched(path, true).is_ignore())
                || !self.visible_paths.shows(&self.below(&self.seen_root, path))
            {
                return WalkState::Skip;
            }
        }
        // A link to a folder is not followed, since it may lead in a circle, or over the whole machine.
        let linked =
            kind.is_symlink().then(|| self.visible_paths.file(&self.below(&self.seen_root, path)).ok());
        let linked = linked.flatten().filter(|file| file.is_file());
        let Some(file) = linked.as_deref().or(kind.is_file().then_some(path)) else {
            return WalkState::Continue;
        };

        let named = || FileHit::new(self.below(self.named_root, path));
        let found = matcher
            .map_or_else(|| Ok((vec![named()], 1)), |matcher| self.lines(file, named, matcher, searcher));
        match found {
            Ok((_, 0)) => {}
            Ok((hits, count)) => self.tally(|Tally { first, all }| {
                (all.total, all.files) = (all.total + count, all.files + 1);
                for hit in hits {
                    if first.len() == self.max_hits && first.last().is_none_or(|last| *last < hit) {
                        break;
                    }
                    first.insert(hit);
                    if first.len() > self.max_hits {
                        first.pop_last();
                    }
                }
            }),
            Err(_) => self.tally(|tally| tally.all.unreadable += 1),
        }
        WalkState::Continue
    }

    /// A file's first matching lines, and how many it has.
    fn lines(
        &self,
        file: &Path,
        named: impl Fn() -> FileHit,
        matcher: &RegexMatcher,
        searcher: &mut Searcher,
    ) -> io::Result<(Vec<FileHit>, u64)> {
        let (mut file, mut head) = (Stoppable(open_to_read(file)?, self.stop), [0; HEAD_BYTES]);
        let length = file.read(&mut head)?;
        let head = &head[..length];
        if is_binary(head) {
            return Ok((Vec::new(), 0));
        }
        let (mut hits, mut count) = (Vec::new(), 0);
        let sink = sinks::Bytes(|number, line: &[u8]| {
            count += 1;
            if hits.len() < self.max_hits {
                let at = matcher.find(line).ok().flatten().map_or(0, |found| found.start());
                let mut hit = named();
                hit.text = String::from_utf8_lossy(&line[at.saturating_sub(MARGIN)..at]).into_owned();
                (hit.line, hit.column) = (number, hit.text.len());
                let rest = String::from_utf8_lossy(&line[at..line.len().min(at + MARGIN)]);
                hit.text += rest.trim_end_matches(['\r', '\n']);
                hits.push(hit);
            }
            Ok(true)
        });
        searcher.search_reader(matcher, head.chain(file), sink)?;
        Ok((hits, count))
    }
}

/// One file may be large enough to take minutes.
struct Stoppable<'a>(std::fs::File, &'a CancellationToken);

impl Read for Stoppable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_cancelled() { Ok(0) } else { self.0.read(buffer) }
    }
}
