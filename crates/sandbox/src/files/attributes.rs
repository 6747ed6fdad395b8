//! What a file has beside its content: owner, group, mode and extended attributes, its access list among them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

/// These vouch for one content, so the kernel too drops or renews them on a write.
const OF_THE_CONTENT: [&str; 3] = ["security.capability", "security.evm", "security.ima"];

#[derive(PartialEq, Eq)]
pub(super) struct Attributes {
    owner: (u32, u32),
    mode: u32,
    extended: BTreeMap<OsString, Vec<u8>>,
}

impl Attributes {
    pub(super) fn of(file: &File) -> io::Result<Self> {
        let found = file.metadata()?;
        let mut extended = extended::read(file).map_err(about("extended attributes"))?;
        extended.retain(|name, _| !OF_THE_CONTENT.iter().any(|skipped| name == skipped));
        Ok(Self { owner: (found.uid(), found.gid()), mode: found.mode() & 0o7777, extended })
    }

    /// Gives a new, private file exactly these attributes. At no point has it more rights than they give.
    pub(super) fn give(&self, file: &File) -> io::Result<()> {
        let born = Self::of(file)?;
        if born.owner != self.owner {
            fchown(file, Some(self.owner.0), Some(self.owner.1)).map_err(about("owner and group"))?;
        }
        // A folder's default access list is inherited, and the mode would bring it into force.
        let inherited = born.extended.keys().filter(|name| !self.extended.contains_key(*name));
        let missing = self.extended.iter().filter(|(name, value)| born.extended.get(*name) != Some(value));
        (inherited.map(|name| (name, None)))
            .chain(missing.map(|(name, value)| (name, Some(value.as_slice()))))
            .try_for_each(|(name, value)| extended::write(file, name, value))
            .map_err(about("extended attributes"))?;
        if born.mode != self.mode {
            file.set_permissions(Permissions::from_mode(self.mode)).map_err(about("mode"))?;
        }
        // Some file systems accept what they do not store.
        if Self::of(file)? != *self {
            return Err(io::Error::other("its owner, mode and extended attributes cannot all be kept"));
        }
        Ok(())
    }
}

fn about(what: &str) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("its {what} cannot be kept: {error}"))
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
mod extended {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fremovexattr, fsetxattr};
    use rustix::io::Errno;

    use super::{BTreeMap, File, OsString, io};

    pub(super) fn read(file: &File) -> io::Result<BTreeMap<OsString, Vec<u8>>> {
        let names = match whole(|buffer| flistxattr(file, buffer)) {
            Err(Errno::NOTSUP | Errno::NOSYS) => Vec::new(),
            names => names?,
        };
        let names = names.split(|byte| *byte == 0).filter(|name| !name.is_empty()).map(OsStr::from_bytes);
        names.map(|name| Ok((name.to_owned(), whole(|buffer| fgetxattr(file, name, buffer))?))).collect()
    }

    pub(super) fn write(file: &File, name: &OsString, value: Option<&[u8]>) -> io::Result<()> {
        Ok(match value {
            Some(value) => fsetxattr(file, name, value, XattrFlags::empty()),
            None => fremovexattr(file, name),
        }?)
    }

    /// Calls `fill` with larger buffers until the answer fits.
    fn whole(fill: impl Fn(&mut [u8]) -> Result<usize, Errno>) -> Result<Vec<u8>, Errno> {
        for size in [1 << 10, 1 << 16, 1 << 24] {
            let mut buffer = vec![0; size];
            match fill(&mut buffer) {
                Err(Errno::RANGE) => {}
                length => {
                    buffer.truncate(length?);
                    return Ok(buffer);
                }
            }
        }
        Err(Errno::RANGE)
    }
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
mod extended {
    use super::{BTreeMap, File, OsString, io};

    pub(super) fn read(_: &File) -> io::Result<BTreeMap<OsString, Vec<u8>>> {
        Ok(BTreeMap::new())
    }

    pub(super) fn write(_: &File, _: &OsString, _: Option<&[u8]>) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
