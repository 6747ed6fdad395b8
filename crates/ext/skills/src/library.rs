//! Finding the skills in the configured folders.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use toolyard_extension_api::{Revision, ThreadContext, ToolError};

use crate::{Skills, files, front_matter};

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
    /// The names of skills that are kept from the model. No later skill takes one.
    pub(crate) hidden: BTreeSet<String>,
    /// Warnings that name such a skill, and so are for the host alone.
    pub(crate) host_warnings: Vec<String>,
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
        let front_matter = files::read(&folder, &main_resource, max_bytes)
            .map_err(|error| error.to_string())
            .and_then(|text| front_matter::parse(&text))
            .map_err(|problem| format!("{main_resource}: {problem}"))?;
        let own_name = || Some(path.file_name().or(folder.file_name())?.to_string_lossy().into_owned());
        let name = front_matter.name.or_else(own_name).ok_or("it has no `name`")?;
        let Some(mut description) = front_matter.description else {
            self.hidden.insert(name);
            return Ok(());
        };
        if self.hidden.contains(&name) && !self.skills.contains_key(&name) {
            self.host_warnings.push(format!(
                "the skill in {} was skipped: an earlier one named `{name}` has `disable-model-invocation`",
                path.display()
            ));
            return Ok(());
        }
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

/// Whether `resource` belongs to a skill that is kept from the model: one inside `folder`, or that one since the scan.
pub(crate) fn is_hidden(folder: &Path, resource: &str, max_bytes: u64) -> bool {
    let hides = |skill: &Path| {
        let text = files::main_resource(skill).and_then(|main| files::read(skill, &main, max_bytes));
        text.is_ok_and(|text| front_matter::parse(&text).is_ok_and(|fields| fields.description.is_none()))
    };
    let path = folder.join(resource).canonicalize();
    path.is_ok_and(|path| path.ancestors().take_while(|above| above.starts_with(folder)).any(hides))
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

/// What a thread last found, in its data. The revision is kept so that a step need not hash every skill.
pub(crate) struct Scanned {
    pub(crate) library: Arc<Library>,
    pub(crate) revision: Revision,
}

impl Skills {
    pub(crate) async fn library(&self, thread: &ThreadContext) -> Result<Arc<Library>, ToolError> {
        match thread.data().get::<Scanned>() {
            Some(scanned) => Ok(Arc::clone(&scanned.library)),
            None => self.scan(thread).await,
        }
    }

    pub(crate) async fn scan(&self, thread: &ThreadContext) -> Result<Arc<Library>, ToolError> {
        let settings = self.clone();
        let library = Arc::new(tokio::task::spawn_blocking(move || Library::scan(&settings)).await?);
        thread.data().insert(Scanned { revision: Revision::shared(&library), library: Arc::clone(&library) });
        Ok(library)
    }
}
