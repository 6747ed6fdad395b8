//! Dependencies must leave a host free to ship under any licence.

use std::iter::Peekable;

use crate::metadata::Metadata;

const PERMISSIVE: [&str; 13] = [
    "0BSD",
    "Apache-2.0",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "BSL-1.0",
    "CC0-1.0",
    "CDLA-Permissive-2.0",
    "ISC",
    "MIT",
    "MIT-0",
    "Unicode-3.0",
    "Unlicense",
    "Zlib",
];

/// Packages accepted one by one. The MPL binds only changes to the package's own files.
const EXCEPTIONS: [(&str, &str); 1] = [("option-ext", "MPL-2.0")];

/// These name a licence file in place of a licence. The file is the MIT licence.
const MIT_BY_FILE: &str = "temporalio-";

pub(super) fn faults(metadata: &Metadata) -> Vec<String> {
    let faults = metadata.others().filter_map(|package| {
        let fault = match package.license.as_deref() {
            None if package.name.starts_with(MIT_BY_FILE) => return None,
            None => "declares no licence".to_owned(),
            Some(licence) if is_permissive(licence) || EXCEPTIONS.contains(&(&package.name, licence)) => {
                return None;
            }
            Some(licence) => format!("is under `{licence}`, which xtask/src/tidy/licences.rs does not allow"),
        };
        Some(format!("the dependency `{}` {} {fault}", package.name, package.version))
    });
    faults.collect()
}

/// Whether an SPDX expression can be met with permissive licences alone. `/` is cargo's old spelling of `OR`.
fn is_permissive(expression: &str) -> bool {
    let spaced = expression.replace('(', " ( ").replace(')', " ) ").replace('/', " OR ");
    let mut words = spaced.split_whitespace().peekable();
    any_of(&mut words) && words.next().is_none()
}

fn any_of<'a>(words: &mut Peekable<impl Iterator<Item = &'a str>>) -> bool {
    let mut met = all_of(words);
    while words.next_if_eq(&"OR").is_some() {
        met |= all_of(words);
    }
    met
}

fn all_of<'a>(words: &mut Peekable<impl Iterator<Item = &'a str>>) -> bool {
    let mut met = term(words);
    while words.next_if_eq(&"AND").is_some() {
        met &= term(words);
    }
    met
}

fn term<'a>(words: &mut Peekable<impl Iterator<Item = &'a str>>) -> bool {
    match words.next() {
        Some("(") => any_of(words) & (words.next() == Some(")")),
        Some(licence) => {
            let plain = words.next_if_eq(&"WITH").is_none() || words.next() == Some("LLVM-exception");
            plain && PERMISSIVE.contains(&licence)
        }
        None => false,
    }
}
