//! Recognises a script that starts by feeding a here-document to `apply_patch`.

use std::path::Path;

use toolyard_text::Marker;

const BLANK: [char; 2] = [' ', '\t'];

pub(crate) struct PatchScript<'a> {
    /// The argument of a leading `cd`.
    pub(crate) folder: Option<&'a str>,
    pub(crate) patch: &'a str,
    /// Whether the script holds nothing else.
    pub(crate) alone: bool,
}

impl PatchScript<'_> {
    /// The same patch as the `apply_patch` tool would get it: its paths do not depend on `workdir` or on `cd`.
    pub(crate) fn standalone(&self, workdir: Option<&str>) -> String {
        let base = Path::new(workdir.unwrap_or_default()).join(self.folder.unwrap_or_default());
        if base.as_os_str().is_empty() {
            return self.patch.to_owned();
        }
        let rebase = |line: &str| {
            let (marker, path) = Marker::read(line).filter(|(marker, _)| marker.names_file())?;
            // Whether it is padded can decide between a header and a line of context.
            let margin = &line[..line.len() - line.trim_start().len()];
            Some(format!("{margin}*** {}: {}\n", marker.name(), base.join(path).display()))
        };
        self.patch.split_inclusive('\n').map(|line| rebase(line).unwrap_or_else(|| line.into())).collect()
    }
}

/// A script that is only this patch.
pub(crate) fn script_of(patch: &str) -> String {
    let mut delimiter = "EOF".to_owned();
    while patch.lines().any(|line| line.trim_end() == delimiter) {
        delimiter.push('_');
    }
    format!("apply_patch <<'{delimiter}'\n{}\n{delimiter}", patch.trim_end())
}

/// `None` for anything else, or for anything that only a shell could work out.
pub(crate) fn patch_script(script: &str) -> Option<PatchScript<'_>> {
    let (line, body) = script.trim_start().split_once('\n')?;
    let (mut program, mut rest) = word(line)?;
    let mut folder = None;
    if program == "cd" {
        let (path, after) = word(rest).filter(|(path, _)| !path.starts_with('-'))?;
        folder = Some(path);
        (program, rest) = word(after.trim_start_matches(BLANK).strip_prefix("&&")?)?;
    }
    let (delimiter, rest) = word(rest.trim_start_matches(BLANK).strip_prefix("<<")?)?;
    if program != "apply_patch" {
        return None;
    }
    // The first such line ends the document. Whatever follows it is more script.
    let before =
        body.split_inclusive('\n').take_while(|line| line.trim_end_matches(['\r', '\n']) != delimiter);
    let (patch, end) = body.split_at(before.map(str::len).sum());
    Some(PatchScript { folder, patch, alone: rest.trim().is_empty() && end.trim_end() == delimiter })
}

/// A word that a shell would take literally, and what follows it.
fn word(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start_matches(BLANK);
    let (word, rest) = if let Some(quoted) = text.strip_prefix('\'') {
        quoted.split_once('\'')?
    } else if let Some(quoted) = text.strip_prefix('"') {
        quoted.split_once('"').filter(|(word, _)| !word.contains(['$', '`', '\\']))?
    } else {
        let is_plain = |c: char| c.is_alphanumeric() || "_-./+@%:,=".contains(c);
        text.split_at(text.find(|c| !is_plain(c)).unwrap_or(text.len()))
    };
    let is_whole = rest.is_empty() || rest.starts_with([' ', '\t', '\r', '&', '<']);
    (is_whole && !word.is_empty()).then_some((word, rest))
}
