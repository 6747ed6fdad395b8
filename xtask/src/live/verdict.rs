//! Who is to blame for a check that does not pass.

use std::fmt;

use anyhow::Result;

/// Every request was taken and offered what it should, and the model did not do the job. Any other error is a fault.
#[derive(Debug)]
pub(super) struct FellShort(pub(super) String);

impl fmt::Display for FellShort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for FellShort {}

pub(super) fn verdict(result: &Result<String>) -> String {
    match result {
        Ok(seen) => format!("passed: {seen}"),
        Err(error) if error.is::<FellShort>() => format!("THE MODEL FELL SHORT: {error:#}"),
        Err(error) => format!("FAULT: {error:#}"),
    }
}
