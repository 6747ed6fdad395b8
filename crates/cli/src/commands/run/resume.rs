//! The thread that `--resume` names, and where it goes on.

use std::path::{Path, PathBuf};

use toolyard::approvals::OpenQuestion;
use toolyard::threads::{ThreadStatus, ThreadSummary, Threads};
use toolyard_config::Host;

use crate::failure::Failure;
use crate::options::Options;
use crate::saved;

pub(super) struct Resumed {
    pub(super) summary: ThreadSummary,
    /// The questions that the turn would go on with.
    pub(super) open: Vec<OpenQuestion>,
    /// Whether it works in its own folder, which is not the current one.
    has_returned: bool,
}

impl Resumed {
    /// A turn that goes on does so in its own folder, unless `options` has one. The call that runs is then the one
    /// that was shown.
    pub(super) async fn find(
        threads: &Threads,
        choice: &str,
        goes_on: bool,
        options: &mut Options,
    ) -> Result<Self, Failure> {
        let id = saved::id(threads, choice, options).await?;
        let summary = threads.summary(&id).await.map_err(saved::failure)?;
        let mut resumed = Self { summary, open: Vec::new(), has_returned: false };
        if goes_on && resumed.summary.status == ThreadStatus::Waiting {
            resumed.open = threads.questions(&id).await.map_err(saved::failure)?;
        }
        if let Some(folder) =
            resumed.summary.folder.as_ref().filter(|_| goes_on && options.directory.is_none())
        {
            let folder = PathBuf::from(folder);
            // A link in its place could lead anywhere.
            if !folder.canonicalize().is_ok_and(|now| now == folder) {
                return Err(Failure::Usage(format!(
                    "the thread's folder {} is gone, or has become a link; pass -C DIR to go on elsewhere",
                    folder.display()
                )));
            }
            resumed.has_returned = !options.folder().is_ok_and(|here| here == folder);
            options.directory = Some(folder);
        }
        Ok(resumed)
    }

    /// What the user may not expect of this run.
    pub(super) fn notes(&self, host: &Host) -> Vec<String> {
        let now = host.folder().display();
        let folder = match self.summary.folder.as_deref() {
            Some(before) if Path::new(before) != host.folder() => {
                Some(format!("The thread last worked in {before}, and now works in {now}."))
            }
            _ => self.has_returned.then(|| format!("The turn goes on in its own folder, {now}.")),
        };
        let kept = host.kept_restrictions().into_iter().map(|[own, offered]| {
            format!("The thread keeps its stricter `{own}`. To change that, pass `-c {offered}`.")
        });
        folder.into_iter().chain(kept).collect()
    }
}
