use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use toolyard_agent::{Agent, Thread};
use toolyard_extension_api::{EventKind, ResponseItem};
use toolyard_instructions::InstructionFiles;
use toolyard_sandbox::LocalEnvironment;
use toolyard_testkit::{Reply, Request, ScriptedModel};

/// The repository `repo`, whose threads work in `repo/a/b`, with `repo/.env` hidden.
pub(crate) struct Project {
    folder: TempDir,
    warnings: Arc<Mutex<Vec<String>>>,
}

pub(crate) struct Seen {
    pub(crate) texts: Vec<String>,
    pub(crate) warnings: Vec<String>,
}

impl Project {
    pub(crate) fn new() -> Self {
        let project = Self { folder: TempDir::new().unwrap(), warnings: Arc::default() };
        for folder in ["repo/.git", "repo/a/b/c"] {
            fs::create_dir_all(project.path(folder)).unwrap();
        }
        project
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn link(&self, name: &str, target: &str) {
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
    }

    pub(crate) fn thread(&self, files: InstructionFiles, reply: Reply) -> (Thread, ScriptedModel) {
        let (model, warnings) = (ScriptedModel::new([reply.repeated()]), Arc::clone(&self.warnings));
        let local = LocalEnvironment::new(self.path("repo/a/b")).unwrap().hide(self.path("repo/hidden.md"));
        let agent = Agent::builder(model.clone()).extension(local).extension(files).build().unwrap();
        let options = agent.thread_options().on_event(move |event| {
            if let EventKind::Diagnostic(diagnostic) = &event.kind {
                warnings.lock().unwrap().push(diagnostic.message.clone());
            }
        });
        (options.start(), model)
    }

    /// Two turns, so that whatever is repeated shows.
    pub(crate) async fn ask(&self, files: InstructionFiles) -> Seen {
        let (thread, model) = self.thread(files, Reply::text("Done."));
        thread.run("Go").await.unwrap();
        thread.run("Again").await.unwrap();
        let texts = texts(&briefings(&model.last_request()).concat());
        Seen { texts, warnings: std::mem::take(&mut self.warnings.lock().unwrap()) }
    }
}

pub(crate) fn briefings(request: &Request) -> Vec<String> {
    let texts = request.items().into_iter().filter_map(|item| match item {
        ResponseItem::Message(message) => Some(message.text()),
        _ => None,
    });
    texts.filter(|text| text.starts_with("<briefing>")).collect()
}

pub(crate) fn texts(briefing: &str) -> Vec<String> {
    let bodies = briefing.split("<file of=").skip(1).map(|file| file.split_once('\n').unwrap().1);
    bodies.map(|body| body.split_once("\n</file>").unwrap().0.to_owned()).collect()
}
