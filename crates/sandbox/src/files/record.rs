//! What a journal says about a commit, and its bytes.
//!
//! A journal is the line `toolyard-journal 1`, and then up to three records: the outline, the actions, and the ending.
//! A record is a field and its SHA-256, so one that was cut short does not count. A field is a length and that many
//! bytes. A number has eight bytes, the lowest first.

use std::path::{Component, Path, PathBuf};

use sha2::{Digest as _, Sha256};

use crate::system::path_of;

const NAME: &[u8] = b"toolyard-journal ";
const HEADER: &[u8] = b"toolyard-journal 1\n";

pub(super) type Digest = [u8; 32];

pub(super) fn digest(content: &[u8]) -> Digest {
    Sha256::digest(content).into()
}

/// How far a commit has come.
#[derive(Default)]
pub(super) struct Progress<'a> {
    pub(super) outline: Outline<'a>,
    /// What may have been done at each of the outline's paths. Empty while files are only being staged.
    pub(super) actions: Vec<Action<'a>>,
    pub(super) ending: Option<Ending>,
}

/// Every name that a commit may make or change.
#[derive(Default)]
pub(super) struct Outline<'a> {
    /// Names the temporary files.
    pub(super) id: u64,
    /// Those that are missing, each after the one above it.
    pub(super) folders: Vec<&'a Path>,
    pub(super) paths: Vec<&'a Path>,
}

/// A path, and two names beside it, so that a rename stays on one file system.
pub(super) struct Names<'a> {
    pub(super) path: &'a Path,
    pub(super) staged: PathBuf,
    pub(super) backup: PathBuf,
}

#[derive(Clone, Copy)]
pub(super) enum Action<'a> {
    Create { new: Digest },
    Replace { old: Digest, new: Digest },
    Overwrite { inode: u64, old: &'a [u8], new: &'a [u8] },
    Remove { old: Option<Digest> },
}

#[derive(Clone, Copy)]
pub(super) enum Ending {
    /// Every action is done.
    Whole = 0,
    /// It is not to be undone, because somebody has changed a file since.
    Left = 1,
}

pub(super) enum Unreadable {
    OtherVersion,
    Damaged,
}

impl<'a> Outline<'a> {
    pub(super) fn names(&self) -> Vec<Names<'a>> {
        let beside = |path: &Path, number| {
            path.with_file_name(format!(".toolyard-{:016x}.tmp", self.id.wrapping_add(number)))
        };
        let names = |(&path, number): (&&'a Path, u64)| Names {
            path,
            staged: beside(path, number),
            backup: beside(path, number + 1),
        };
        self.paths.iter().zip((0..).step_by(2)).map(names).collect()
    }

    /// The start of a journal.
    pub(super) fn encode(&self) -> Vec<u8> {
        let mut out = Writer::default();
        out.number(self.id);
        for paths in [&self.folders, &self.paths] {
            out.number(paths.len() as u64);
            for path in paths {
                out.field(path.as_os_str().as_encoded_bytes());
            }
        }
        [HEADER, &out.seal()].concat()
    }
}

impl Action<'_> {
    pub(super) fn encode(all: &[Self]) -> Vec<u8> {
        let mut out = Writer::default();
        for action in all {
            match action {
                Self::Create { new } => out.number(0).field(new),
                Self::Replace { old, new } => out.number(1).field(old).field(new),
                Self::Overwrite { inode, old, new } => out.number(2).number(*inode).field(old).field(new),
                Self::Remove { old: Some(old) } => out.number(3).field(old),
                Self::Remove { old: None } => out.number(4),
            };
        }
        out.seal()
    }
}

impl Ending {
    pub(super) fn encode(self) -> Vec<u8> {
        let mut out = Writer::default();
        out.number(self as u64);
        out.seal()
    }
}

impl<'a> Progress<'a> {
    /// What the whole records of a journal say, and the offset at which each ends.
    pub(super) fn decode(bytes: &'a [u8]) -> Result<(Self, Vec<u64>), Unreadable> {
        let mut rest = Reader(match bytes.strip_prefix(HEADER) {
            Some(rest) => rest,
            // A power cut can leave zeros in place of what was never synced.
            None if HEADER.starts_with(bytes) || bytes.iter().all(|byte| *byte == 0) => &[],
            None if bytes.starts_with(NAME) => return Err(Unreadable::OtherVersion),
            None => return Err(Unreadable::Damaged),
        });
        let (mut progress, mut ends) = (Self::default(), Vec::new());
        while let Some(record) = rest.unseal() {
            progress.add(ends.len(), record).ok_or(Unreadable::Damaged)?;
            ends.push((bytes.len() - rest.0.len()) as u64);
        }
        Ok((progress, ends))
    }

    fn add(&mut self, position: usize, mut record: Reader<'a>) -> Option<()> {
        match position {
            0 => {
                self.outline =
                    Outline { id: record.number()?, folders: record.paths()?, paths: record.paths()? }
            }
            1 => self.actions = self.outline.paths.iter().map(|_| record.action()).collect::<Option<_>>()?,
            2 => {
                let number = record.number()?;
                self.ending =
                    Some([Ending::Whole, Ending::Left].into_iter().find(|it| *it as u64 == number)?);
            }
            _ => return None,
        }
        record.0.is_empty().then_some(())
    }
}

#[derive(Default)]
struct Writer(Vec<u8>);

impl Writer {
    fn number(&mut self, number: u64) -> &mut Self {
        self.0.extend(number.to_le_bytes());
        self
    }

    fn field(&mut self, bytes: &[u8]) -> &mut Self {
        self.number(bytes.len() as u64).0.extend_from_slice(bytes);
        self
    }

    fn seal(self) -> Vec<u8> {
        let mut record = Self::default();
        record.field(&self.0).0.extend(digest(&self.0));
        record.0
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn number(&mut self) -> Option<u64> {
        Some(u64::from_le_bytes(self.0.split_off(..8)?.try_into().ok()?))
    }

    fn field(&mut self) -> Option<&'a [u8]> {
        let length = usize::try_from(self.number()?).ok()?;
        self.0.split_off(..length)
    }

    fn unseal(&mut self) -> Option<Self> {
        let record = self.field()?;
        (self.0.split_off(..size_of::<Digest>())? == digest(record)).then_some(Self(record))
    }

    fn digest(&mut self) -> Option<Digest> {
        self.field()?.try_into().ok()
    }

    fn paths(&mut self) -> Option<Vec<&'a Path>> {
        let resolved =
            |path: &&Path| path.is_absolute() && path.components().all(|it| it != Component::ParentDir);
        (0..self.number()?).map(|_| path_of(self.field()?).filter(resolved)).collect()
    }

    fn action(&mut self) -> Option<Action<'a>> {
        Some(match self.number()? {
            0 => Action::Create { new: self.digest()? },
            1 => Action::Replace { old: self.digest()?, new: self.digest()? },
            2 => Action::Overwrite { inode: self.number()?, old: self.field()?, new: self.field()? },
            3 => Action::Remove { old: Some(self.digest()?) },
            4 => Action::Remove { old: None },
            _ => return None,
        })
    }
}
