//! Opens a thread in this process, new or from its log.

use std::sync::{Arc, Mutex, Weak};

use toolyard_core::{Planner, pair_calls, reserve_call_ids};
use toolyard_extension_api::{
    CancellationToken, ContextBudget, Environments, GrantScope, Grants, History, Inbox, SavedState,
    ThreadBuilder,
};
use toolyard_thread::{Lineage, Record, Replacement, Restrictions, ThreadState, WindowLimits};

use crate::ledger::Ledger;
use crate::lent::WeakThread;
use crate::live::{Live, Session};
use crate::log::{Journal, Loaded};
use crate::setup::Setup;
use crate::tenant::enter_tenant;
use crate::thread::Thread;

/// A thread that is about to be opened.
pub(crate) struct Opening {
    pub(crate) planner: Planner,
    pub(crate) setup: Setup,
    pub(crate) context: ThreadBuilder,
    pub(crate) parent: Weak<Live>,
    pub(crate) closing: CancellationToken,
    /// Without one, that of its default environment, or else the one that it had.
    pub(crate) folder: Option<String>,
    /// Without any, those that it had.
    pub(crate) restrictions: Option<Restrictions>,
}

/// What it starts from.
pub(crate) enum Past {
    Given { history: History, lineage: Option<Lineage> },
    Logged(Box<Loaded>),
}

impl Opening {
    pub(crate) fn open(self, past: Past) -> Thread {
        let Self { planner, setup, context, parent, closing, folder, restrictions } = self;
        let (limits, store) = (WindowLimits::of(&setup.settings.model), setup.store.clone());
        let mode = setup.settings.collaboration_mode;
        let open = Arc::new(closing.clone().drop_guard());
        let live = Arc::new_cyclic(|this| {
            let (template, lent) = (context.fork(), Arc::new(WeakThread(this.clone())));
            let context = context.data(WeakThread(this.clone())).capability::<dyn Inbox>(lent.clone());
            let context = context
                .capability::<dyn SavedState>(lent.clone())
                .capability::<dyn ContextBudget>(lent)
                .build();
            let (ledger, warnings) = match past {
                Past::Given { history, lineage } => {
                    let ledger =
                        Ledger::new(store.map(|store| Journal::new(store, context.id(), closing.clone())));
                    let history = (!history.is_empty())
                        .then_some(Record::History { entries: history, cause: Replacement::Given });
                    lineage
                        .map(Record::Child)
                        .into_iter()
                        .chain(history)
                        .for_each(|record| ledger.note(record));
                    (ledger, Vec::new())
                }
                Past::Logged(mut loaded) => {
                    let warnings = std::mem::take(&mut loaded.warnings);
                    (recovered(Ledger::resumed(*loaded)), warnings)
                }
            };
            let session = Mutex::new(Session::new(setup, warnings));
            Live { planner, context, template, parent, turn_lock: Arc::default(), closing, session, ledger }
        });

        enter_tenant(&live);
        let (ledger, context) = (&live.ledger, &live.context);
        let mut setting = ledger.read(|state| state.setting().clone());
        let environment =
            context.capabilities().get::<Environments>().and_then(|set| set.get(&set.infos().first()?.id));
        // Another machine's folder is not known until it has answered.
        let environment = environment.filter(|default| default.cwd().has_root());
        setting.folder =
            folder.or(environment.map(|default| default.cwd().to_string_lossy().into())).or(setting.folder);
        setting.restrictions = restrictions.unwrap_or(setting.restrictions);
        setting.collaboration_mode = mode;
        if ledger.read(|state| *state.setting() != setting) {
            ledger.note(Record::Setting(setting));
        }
        if ledger.read(|state| state.window().limits() != Some(limits)) {
            ledger.note(Record::Window(limits));
        }
        ledger.read(|state| {
            reserve_call_ids(context, state.call_ids().clone());
            state
                .grants(GrantScope::Thread)
                .iter()
                .for_each(|grant| Grants::add(context.data(), grant.clone()));
            if state.has_outside_content() {
                context.mark_outside_content();
            }
        });
        Thread { live, open }
    }
}

/// Whatever ran when the log's last owner stopped runs no more.
fn recovered(ledger: Ledger) -> Ledger {
    if ledger.read(ThreadState::is_mid_step) {
        ledger.note(Record::Halted);
    }
    // Only a log that was edited needs this.
    let mut entries = ledger.read(ThreadState::history);
    if pair_calls(&mut entries) {
        ledger.note(Record::History { entries, cause: Replacement::Mended });
    }
    ledger
}
