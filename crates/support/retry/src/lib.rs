//! When Toolyard tries again, and how long it waits. It has no clock and does no I/O.
//!
//! The caller knows whether a failure may pass and whether its request is safe to repeat, and asks only if both hold.
//!
//! ```
//! use std::time::Duration;
//! use toolyard_retry::Retries;
//!
//! let mut retries = Retries::new(1);
//! assert_eq!(retries.next(None), Some((1, Duration::from_millis(200))));
//! assert_eq!(retries.next(None), None);
//! ```

use std::time::Duration;

const REQUESTS: Backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(8));
/// A server that asks for more gets no retry: the host should hear of it instead.
const LONGEST_STATED_WAIT: Duration = Duration::from_secs(120);

/// Waits that double up to a ceiling.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    first: Duration,
    longest: Duration,
}

impl Backoff {
    /// Waits that start at `first` and never pass `longest`.
    pub const fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest }
    }

    /// The wait that follows so many earlier ones.
    pub fn wait(self, earlier: u32) -> Duration {
        self.first.saturating_mul(2u32.saturating_pow(earlier)).min(self.longest)
    }
}

/// The retries of one request: after 0.2 s, doubling to 8 s, or when the server says, if that is within 120 s.
#[derive(Clone, Debug)]
pub struct Retries {
    made: u32,
    allowed: u32,
    jitter: bool,
}

impl Retries {
    /// Allows so many retries after the first try.
    pub fn new(allowed: u32) -> Self {
        Self { made: 0, allowed, jitter: false }
    }

    /// Lengthens each of its own waits by up to as much again, so that requests that failed together come back apart.
    #[must_use]
    pub fn jitter(self) -> Self {
        Self { jitter: true, ..self }
    }

    /// The number of the next retry and the wait before it, or `None` to give up. `stated` is the server's wish.
    pub fn next(&mut self, stated: Option<Duration>) -> Option<(u32, Duration)> {
        if self.made == self.allowed || stated.is_some_and(|wait| wait > LONGEST_STATED_WAIT) {
            return None;
        }
        let own = REQUESTS.wait(self.made);
        let own = if self.jitter { own.mul_f64(1.0 + fastrand::f64()) } else { own };
        self.made += 1;
        Some((self.made, stated.unwrap_or(own)))
    }
}
