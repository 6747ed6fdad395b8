use std::time::Duration;

use toolyard_extension_api::Json;

/// What a server allows its clients. Start from the default, and assign fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// The size of one message from a client. 32 MiB by default.
    pub max_message_bytes: usize,
    /// The JSON values in one. 2,000,000 by default.
    pub max_message_values: usize,
    /// Sessions at once. A request that belongs to none counts as one. 256 by default.
    pub max_sessions: usize,
    /// The calls of one session that run, queue or wait for an answer. 1,024 by default.
    pub max_open_calls: usize,
    /// How long an HTTP session lasts with no request open. 30 minutes by default.
    pub idle_timeout: Duration,
    /// How long a question waits for its answer. 10 minutes by default.
    pub question_timeout: Duration,
    /// How long a client may leave our output unread, take to send an HTTP request, or stay away once it has dropped
    /// its stream of notifications. One minute by default.
    pub stall_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_message_bytes: 32 * 1024 * 1024,
            max_message_values: Json::MAX_VALUES,
            max_sessions: 256,
            max_open_calls: 1024,
            idle_timeout: Duration::from_secs(30 * 60),
            question_timeout: Duration::from_secs(10 * 60),
            stall_timeout: Duration::from_secs(60),
        }
    }
}
