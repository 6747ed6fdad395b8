//! A job, and how far each of its rows has come.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use tokio::sync::Notify;
use toolyard_base::lock;
use toolyard_extension_api::{Clock, Schema, SchemaCheck};

use super::JobLimits;
use super::table::Table;
use super::template::Template;

pub(super) struct Job {
    pub(super) id: String,
    pub(super) table: Table,
    pub(super) template: Template,
    pub(super) id_column: Option<usize>,
    pub(super) schema: Option<(Schema, SchemaCheck)>,
    /// How long one worker may take.
    pub(super) runtime: Duration,
    pub(super) limits: JobLimits,
    pub(super) clock: Arc<dyn Clock>,
    /// One for each row of the table.
    pub(super) items: Vec<Mutex<Item>>,
    /// The row whose worker asked that no more start.
    pub(super) stopped_by: OnceLock<usize>,
    /// Told when a row has something new to save.
    pub(super) changed: Notify,
}

#[derive(Default)]
pub(super) struct Item {
    pub(super) state: State,
    /// What was wrong with its worker's last report.
    pub(super) rejection: Option<String>,
    pub(super) ended_at: Option<String>,
}

/// A row leaves `Running` once, so a late report or error changes nothing.
#[derive(Default)]
pub(super) enum State {
    #[default]
    Pending,
    Running,
    Completed {
        result_json: String,
        reported_at: String,
    },
    Failed(String),
    Cancelled,
}

impl Job {
    /// `index` is that of a row of this job.
    pub(super) fn item(&self, index: usize) -> MutexGuard<'_, Item> {
        lock(&self.items[index])
    }

    pub(super) fn source_id(&self, index: usize) -> Option<&str> {
        Some(self.table.rows.get(index)?.get(self.id_column?)?.trim())
    }

    pub(super) fn now(&self) -> String {
        jiff::Timestamp::try_from(self.clock.now()).map(|now| format!("{now:.3}")).unwrap_or_default()
    }

    /// Records that a row's worker is gone. `otherwise` is the row's state unless it has a result.
    pub(super) fn end(&self, index: usize, otherwise: State) {
        let mut item = self.item(index);
        match item.state {
            State::Pending => return,
            State::Running => item.state = otherwise,
            State::Completed { .. } | State::Failed(_) | State::Cancelled => {}
        }
        item.ended_at.get_or_insert_with(|| self.now());
        self.changed.notify_one();
    }
}

pub(super) fn item_id(index: usize) -> String {
    format!("row-{}", index + 1)
}
