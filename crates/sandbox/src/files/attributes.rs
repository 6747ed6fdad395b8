//! What a file has beside its content: owner, group, mode and extended attributes, its access list among them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;

use toolyard_extension_api::FileAttributes;

use crate::system;

/// These vouch for one content, so the kernel too drops or renews them on a write.
const OF_THE_CONTENT: [&[u8]; 3] = [b"security.capability", b"security.evm", b"security.ima"];
const ACCESS_LIST: &[u8] = b"system.posix_acl_access";
const SET_USER: u32 = 0o4000;
const SET_GROUP: u32 = 0o2000;

pub(super) fn of(file: &File) -> io::Result<FileAttributes> {
    let found = file.metadata()?;
    let mut attributes = FileAttributes::new(system::mode(&found));
    attributes.owner = system::owner(&found);
    attributes.extended = extended::read(file).map_err(about("extended attributes"))?;
    attributes.extended.retain(|name, _| !OF_THE_CONTENT.contains(&name.as_slice()));
    Ok(attributes)
}

/// Takes from a caller's attributes those that would give a file powers which its writer lacks.
pub(super) fn disarm(attributes: &mut FileAttributes, is_confined: bool) {
    attributes.extended.retain(|name, _| !OF_THE_CONTENT.contains(&name.as_slice()));
    if is_confined {
        attributes.mode &= !(SET_USER | SET_GROUP);
        attributes.extended.retain(|name, _| !name.starts_with(b"trusted."));
    }
}

/// Gives a new, private file exactly these attributes. At no point has it more rights than they give.
pub(super) fn give(like: &FileAttributes, file: &File) -> io::Result<()> {
    set(like, file, |step| step)?;
    // Some file systems accept what they do not store.
    if of(file)? != *like {
        return Err(io::Error::other("its owner, mode and extended attributes cannot all be kept"));
    }
    Ok(())
}

/// Gives it those that this process may set.
pub(super) fn give_permitted(like: &FileAttributes, file: &File) -> io::Result<()> {
    set(like, file, |_| Ok(()))
}

/// `heed` decides whether a step that has failed ends it.
fn set(like: &FileAttributes, file: &File, heed: fn(io::Result<()>) -> io::Result<()>) -> io::Result<()> {
    let born = of(file)?;
    if let Some((user, group)) = like.owner.filter(|_| like.owner != born.owner) {
        // Apart, since a member may give the group, and only root the user.
        heed(system::set_owner(file, None, Some(group)).map_err(about("owner and group")))?;
        heed(system::set_owner(file, Some(user), None).map_err(about("owner and group")))?;
    }
    // A folder's default access list is inherited, and the mode would bring it into force.
    let inherited = born.extended.keys().filter(|name| !like.extended.contains_key(*name));
    let missing = like.extended.iter().filter(|(name, value)| born.extended.get(*name) != Some(value));
    let inherited = inherited.map(|name| (name, None));
    for (name, value) in inherited.chain(missing.map(|(name, value)| (name, Some(value.as_slice())))) {
        heed(extended::write(file, name, value).map_err(about("extended attributes")))?;
    }
    let now = of(file)?;
    let mode = fitting_mode(like, &now);
    if now.mode != mode {
        heed(system::set_mode(file, mode).map_err(about("mode")))?;
    }
    Ok(())
}

/// The mode, less the rights that would pass to another user or group than they were meant for.
fn fitting_mode(like: &FileAttributes, now: &FileAttributes) -> u32 {
    let (mut mode, owners) = (like.mode & 0o7777, like.owner.zip(now.owner));
    if owners.is_some_and(|(meant, given)| meant.0 != given.0) {
        mode &= !SET_USER;
    }
    if owners.is_some_and(|(meant, given)| meant.1 != given.1)
        || like.extended.get(ACCESS_LIST) != now.extended.get(ACCESS_LIST)
    {
        let of_anyone = (mode & 0o007) << 3;
        mode &= !(SET_GROUP | 0o070) | of_anyone;
    }
    mode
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

    use super::{BTreeMap, File, io};

    pub(super) fn read(file: &File) -> io::Result<BTreeMap<Vec<u8>, Vec<u8>>> {
        let names = match whole(|buffer| flistxattr(file, buffer)) {
            Err(Errno::NOTSUP | Errno::NOSYS) => Vec::new(),
            names => names?,
        };
        let names = names.split(|byte| *byte == 0).filter(|name| !name.is_empty()).map(OsStr::from_bytes);
        names
            .map(|name| Ok((name.as_bytes().to_vec(), whole(|buffer| fgetxattr(file, name, buffer))?)))
            .collect()
    }

    pub(super) fn write(file: &File, name: &[u8], value: Option<&[u8]>) -> io::Result<()> {
        let name = OsStr::from_bytes(name);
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
    use super::{BTreeMap, File, io};

    pub(super) fn read(_: &File) -> io::Result<BTreeMap<Vec<u8>, Vec<u8>>> {
        Ok(BTreeMap::new())
    }

    pub(super) fn write(_: &File, _: &[u8], _: Option<&[u8]>) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
