//! Calls that wait for their client to come back with answers, as they do from 2026-07-28 on.
//!
//! The call stays here, and the client gets only a random name for it, which is good once. So no state can be forged or
//! replayed, and no handler runs twice.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rmcp::ErrorData;
use rmcp::model::Implementation;
use tokio_util::sync::DropGuard;
use toolyard_base::lock;
use toolyard_extension_api::Json;

use crate::call::Call;
use crate::lines::Ask;
use crate::session::Session;

/// What a request must repeat to go on with a call.
pub(crate) struct Subject {
    pub(crate) name: String,
    pub(crate) arguments: Json,
    pub(crate) client: Option<Implementation>,
}

impl Subject {
    fn is(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.arguments, &other.arguments);
        // The call goes on with the arguments that it has, whatever order the keys come back in.
        let is_reordered = || same_scalars(ours, theirs) && ours.to_value() == theirs.to_value();
        self.name == other.name && self.client == other.client && (ours == theirs || is_reordered())
    }
}

/// A `Value` rounds wide numbers, so equal trees are not enough.
fn same_scalars(one: &Json, other: &Json) -> bool {
    let [one, other] = [one, other].map(|json| {
        let mut scalars: Vec<_> = json.view().scalars().map(|scalar| scalar.text()).collect();
        scalars.sort_unstable();
        scalars
    });
    one == other
}

/// A call across its rounds.
pub(crate) struct Round {
    pub(crate) session: Arc<Session>,
    pub(crate) subject: Subject,
    /// `None` if it has to start, or start again.
    pub(crate) call: Option<Call>,
    /// What the client is asked in this round, by key.
    pub(crate) open: Vec<(String, Ask)>,
    /// The approvals that it has had answers to before its start, which hold if it starts again and asks the same.
    pub(crate) answered: Vec<(Json, Json)>,
}

#[derive(Default)]
pub(crate) struct Rounds(Mutex<HashMap<String, (Round, DropGuard)>>);

impl Rounds {
    /// Keeps the round until its question runs out or its session closes, and gives the `requestState`.
    pub(crate) fn keep(self: &Arc<Self>, round: Round) -> Result<String, ErrorData> {
        let (state, session) = (uuid::Uuid::new_v4().simple().to_string(), Arc::clone(&round.session));
        let limits = &session.service.setup.limits;
        let (patience, limit) = (limits.question_timeout, limits.max_open_calls);
        let can_give_way = round.open.iter().all(|(_, ask)| ask.is_before_start);
        let (over, lines) = (session.closed.child_token(), Arc::clone(&session.lines));
        {
            let mut rounds = lock(&self.0);
            if rounds.values().filter(|(other, _)| Arc::ptr_eq(&other.session, &session)).count() >= limit {
                let message = format!("the session is at its limit of {limit} calls that wait for answers");
                return Err(ErrorData::internal_error(message, None));
            }
            rounds.insert(state.clone(), (round, over.clone().drop_guard()));
        }
        let (this, key) = (Arc::clone(self), state.clone());
        tokio::spawn(async move {
            // A client need never come back. So a call that has done nothing yet gives its claims up to others.
            let give_way = async {
                if can_give_way {
                    lines.crowded().await;
                    let call = lock(&this.0).get_mut(&key).and_then(|(round, _)| round.call.take());
                    drop(call);
                }
                std::future::pending::<()>().await;
            };
            over.run_until_cancelled(tokio::time::timeout(patience, give_way)).await;
            let round = lock(&this.0).remove(&key);
            drop(round);
        });
        Ok(state)
    }

    /// `session` is the request's, if it has one. A request that does not fit leaves the round to the one that does.
    pub(crate) fn take(
        &self,
        state: &str,
        session: Option<&Arc<Session>>,
        subject: &Subject,
    ) -> Result<Round, ErrorData> {
        let mut rounds = lock(&self.0);
        let fits = rounds.get(state).is_some_and(|(round, _)| {
            session.map_or(!round.session.lasts, |session| Arc::ptr_eq(session, &round.session))
                && round.subject.is(subject)
        });
        fits.then(|| rounds.remove(state)).flatten().map(|(round, _)| round).ok_or_else(|| {
            let message = "`requestState` is not one that this client was given for this call, or it has been used or has run out";
            ErrorData::invalid_params(message, None)
        })
    }
}
