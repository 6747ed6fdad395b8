//! What a thread's log remembers of its tenant.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use toolyard_base::lock;
use toolyard_extension_api::{Tenant, json};
use toolyard_thread::{Record, ThreadState};

use crate::live::Live;
use crate::log::LogError;

const KEY: &str = "agent.tenant";
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Remembered {
    version: u64,
    id: String,
    claims: BTreeSet<String>,
}

/// A record that cannot be read is an error, or the thread would be anyone's.
fn remembered(state: &ThreadState, location: &str) -> Result<Option<Remembered>, LogError> {
    let Some(saved) = state.saved(KEY) else { return Ok(None) };
    let known = Remembered::deserialize(saved).ok().filter(|known| known.version == VERSION);
    known.map(Some).ok_or_else(|| {
        LogError::Storage(format!(
            "the tenant of the thread at `{location}` is damaged or too new: it has format version {}, and this \
             release reads version {VERSION}",
            saved["version"]
        ))
    })
}

pub(crate) fn tenant_id(state: &ThreadState, location: &str) -> Result<Option<String>, LogError> {
    Ok(remembered(state, location)?.map(|known| known.id))
}

/// Fails unless the logged thread is of this tenant, or neither is of any.
pub(crate) fn check_tenant(
    state: &ThreadState,
    location: &str,
    given: Option<&Tenant>,
) -> Result<(), LogError> {
    // A crash can leave a log with no record, which is nobody's yet.
    let is_same =
        *state == ThreadState::default() || tenant_id(state, location)?.as_deref() == given.map(Tenant::id);
    is_same.then_some(()).ok_or_else(|| LogError::WrongTenant(location.to_owned()))
}

/// Gives a thread that has just opened its tenant, with all that was claimed in it before. Children get the same.
pub(crate) fn enter_tenant(thread: &Live) {
    let setup = &mut lock(&thread.session).setup;
    let Some(tenant) = setup.tenant.take() else { return };
    let earlier = thread.read(|state| remembered(state, thread.context.id()).ok().flatten());
    let tenant = tenant.with_claims(earlier.into_iter().flat_map(|earlier| earlier.claims));
    let value =
        json!(Remembered { version: VERSION, id: tenant.id().into(), claims: tenant.claims().clone() });
    if thread.read(|state| state.saved(KEY) != Some(&value)) {
        thread.ledger.note(Record::State { key: KEY.into(), value });
    }
    setup.tenant = Some(tenant.clone());
    tenant.enter(&thread.context);
}
