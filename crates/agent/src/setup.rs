use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use toolyard_base::lock;
use toolyard_extension_api::{ModelClient, StepSettings, Tenant};
use toolyard_thread::TurnRules;

use crate::compact::{Compactor, Summarizer};
use crate::control::Controller;
use crate::log::ThreadStore;
use crate::pace::Pace;

/// What a thread inherits from its agent, and may change.
#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) model: Arc<dyn ModelClient>,
    pub(crate) child_models: Arc<BTreeMap<String, Arc<dyn ModelClient>>>,
    pub(crate) settings: Arc<StepSettings>,
    pub(crate) instructions: Option<Arc<str>>,
    pub(crate) joined: Arc<JoinedInstructions>,
    pub(crate) situation: Option<Arc<str>>,
    pub(crate) controllers: Arc<Vec<Controller>>,
    pub(crate) rules: TurnRules,
    pub(crate) compactor: Arc<dyn Compactor>,
    pub(crate) store: Option<Arc<dyn ThreadStore>>,
    pub(crate) pace: Option<Arc<dyn Pace>>,
    pub(crate) tenant: Option<Tenant>,
    /// The names of those `child_models` that the thread was given itself.
    pub(crate) own_child_models: BTreeSet<String>,
}

impl Setup {
    /// A tenant with a model of its own must not spend the host's keys through its children.
    pub(crate) fn withhold_hosts_models(&mut self) {
        if self.tenant.is_some() {
            Arc::make_mut(&mut self.child_models).retain(|name, _| self.own_child_models.contains(name));
        }
    }

    pub(crate) fn new(model: impl ModelClient) -> Self {
        Self {
            settings: Arc::new(StepSettings::new(model.model().clone(), model.provider().clone())),
            model: Arc::new(model),
            child_models: Arc::default(),
            instructions: None,
            situation: None,
            joined: Arc::default(),
            controllers: Arc::default(),
            rules: TurnRules::default(),
            compactor: Arc::new(Summarizer),
            store: None,
            pace: None,
            tenant: None,
            own_child_models: BTreeSet::new(),
        }
    }

    pub(crate) fn settings_mut(&mut self) -> &mut StepSettings {
        Arc::make_mut(&mut self.settings)
    }

    pub(crate) fn set_model(&mut self, model: Arc<dyn ModelClient>) {
        let settings = self.settings_mut();
        settings.model = model.model().clone();
        settings.provider = model.provider().clone();
        self.model = model;
    }
}

/// The instructions of an agent's last request. Most of its threads have the same, and so share one copy.
#[derive(Default)]
pub(crate) struct JoinedInstructions(Mutex<Arc<str>>);

impl JoinedInstructions {
    pub(crate) fn of(&self, host: &str, extensions: &str) -> Arc<str> {
        let mut last = lock(&self.0);
        if last.strip_prefix(host).and_then(|rest| rest.strip_prefix("\n\n")) != Some(extensions) {
            *last = format!("{host}\n\n{extensions}").into();
        }
        Arc::clone(&last)
    }
}
