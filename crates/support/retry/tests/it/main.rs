//! The waits of the policy.

use std::collections::BTreeSet;
use std::time::Duration;

use toolyard_retry::{Backoff, Retries};

fn waits(mut retries: Retries, stated: Option<Duration>) -> Vec<u128> {
    std::iter::from_fn(|| retries.next(stated)).map(|(_, wait)| wait.as_millis()).collect()
}

#[test]
fn waits_double_to_a_ceiling_and_run_out() {
    assert_eq!(waits(Retries::new(8), None), [200, 400, 800, 1600, 3200, 6400, 8000, 8000]);
    assert_eq!(waits(Retries::new(0), None), []);
    assert_eq!(Backoff::new(Duration::MAX / 2, Duration::MAX).wait(u32::MAX), Duration::MAX);
}

#[test]
fn a_stated_wait_is_kept_exactly_unless_it_is_very_long() {
    assert_eq!(waits(Retries::new(2).jitter(), Some(Duration::from_secs(120))), [120_000; 2]);
    assert_eq!(waits(Retries::new(2), Some(Duration::from_secs(121))), []);
}

#[test]
fn jitter_spreads_a_wait_over_as_much_again() {
    fastrand::seed(1);
    let firsts: BTreeSet<_> = (0..50).flat_map(|_| waits(Retries::new(1).jitter(), None)).collect();
    assert!(firsts.len() > 25 && firsts.iter().all(|wait| (200..=400).contains(wait)), "{firsts:?}");
}
