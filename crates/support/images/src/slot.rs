//! Bounds the memory of decoding: a file of a few kilobytes can hold hundreds of megabytes of pixels.

use std::sync::{Condvar, Mutex, PoisonError};

use toolyard_base::lock;

const SLOTS: usize = 2;

// For the whole process, as its memory is. Callers block anyway, and may belong to different async runtimes.
static TAKEN: Mutex<usize> = Mutex::new(0);
static FREED: Condvar = Condvar::new();

/// The right to hold one decoded image.
pub(crate) struct Slot(());

impl Slot {
    pub(crate) fn wait() -> Self {
        let taken = lock(&TAKEN);
        *FREED.wait_while(taken, |taken| *taken == SLOTS).unwrap_or_else(PoisonError::into_inner) += 1;
        Self(())
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        *lock(&TAKEN) -= 1;
        FREED.notify_one();
    }
}
