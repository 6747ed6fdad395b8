//! Finding the skills in the configured folders.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::front_matter::{self, FrontMatter};
use crate::{Skills, files};

// The format's own limits, in characters.
const MAX_NAME: usize = 64;
const MAX_DESCRIPTION: usize = 1024;

#[derive(Hash)]
pub(crate) struct Skill {
    pub(crate) description: String,
    /// Canonical.
    pub(crate) folder: PathBuf,
    pub(crate) main_resource: String,
}

#[derive(Default, Hash)]
pub(crate) struct Library {
    pub(crate) skills: BTreeMap<String, Skill>,
    pub(crate) warnings: Vec<String>,
}

impl Library {
    pub(crate) fn scan(settings: &Skills) -> Self {
        let mut library = Self::default();
        for root in &settings.folders {
            let folders = skill_folders(root, settings.max_skills).unwrap_or_else(|error| {
                library.warnings.push(format!("the skills in {} were skipped: {error}", root.display()));
                Vec::new()
            });
            for folder in folders {
                if let Err(error) = library.add(&folder, settings.max_file_bytes) {
                    library.warnings.push(format!("the skill in {} was skipped: {error}", folder.display()));
                }
            }
        }
        library
    }

    fn add(&mut self, path: &Path, max_bytes: u64) -> Result<(), Box<dyn Error>> {
        // People install a skill by linking to its folder.
        let folder = path.canonicalize()?;
        let main_resource = files::main_resource(&folder)?;
        let FrontMatter { name, mut description } = files::read(&folder, &main_resource, max_bytes)
            .map_err(|error| error.to_string())
            .and_then(|text| front_matter::parse(&text))
            .map_err(|problem| format!("{main_resource}: {problem}"))?;
        if name.chars().count() > MAX_NAME {
            return Err(format!("its name is over {MAX_NAME} characters").into());
        }
        if let Some(first) = self.skills.get(&name) {
            return Err(format!("{} already has the name `{name}`", first.folder.display()).into());
        }
        if let Some((end, _)) = description.char_indices().nth(MAX_DESCRIPTION) {
            description.truncate(end);
            self.warnings.push(format!(
                "the description of the skill `{name}` was cut to {MAX_DESCRIPTION} characters"
            ));
        }
        self.skills.insert(name, Skill { description, folder, main_resource });
        Ok(())
    }

    /// A line for each skill that fits, for the model to choose from.
    pub(crate) fn index(&self, max_bytes: usize) -> String {
        let mut index = String::new();
        for (shown, (name, skill)) in self.skills.iter().enumerate() {
            let line = format!("\n- {name}: {}", skill.description);
            if index.len() + line.len() > max_bytes {
                return format!("{index}\nskills.list has {} more.", self.skills.len() - shown);
            }
            index += &line;
        }
        index
    }
}

/// `root` if it is a skill itself, and otherwise the folders in it, by name.
fn skill_folders(root: &Path, max_skills: usize) -> io::Result<Vec<PathBuf>> {
    if files::main_resource(root).is_ok() {
        return Ok(vec![root.into()]);
    }
    let mut folders = Vec::new();
    for entry in fs::read_dir(root)? {
        let entry = entry?;
        // A dangling link stays, to get its warning.
        if !entry.file_name().as_encoded_bytes().starts_with(b".") && !entry.path().is_file() {
            folders.push(entry.path());
        }
        if folders.len() > max_skills {
            return Err(io::Error::other(format!("there are more than the limit of {max_skills}")));
        }
    }
    folders.sort();
    Ok(folders)
}
