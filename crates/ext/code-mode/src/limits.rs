//! What the model reads when a script meets a limit, and the count of its calls and output.

use crate::message::{End, Limits, Report};

/// Empty parts cost no bytes, so their number is bounded too.
const MAX_PARTS: usize = 100_000;

impl Limits {
    pub(crate) fn out_of_memory(&self) -> End {
        End::Failed(format!(
            "the script exceeded its memory limit of {} bytes. Keep less data at a time.",
            self.memory_bytes
        ))
    }

    pub(crate) fn too_much_data(&self) -> End {
        End::Failed(format!(
            "the data that the script is passing out exceeded its memory limit of {} bytes. Pass less, or \
             await some calls before making more.",
            self.memory_bytes
        ))
    }

    pub(crate) fn too_many_results(&self) -> End {
        End::Failed(format!(
            "the results that wait for the script exceeded its memory limit of {} bytes. Ask for less, or \
             await some calls before making more.",
            self.memory_bytes
        ))
    }

    pub(crate) fn out_of_time(&self) -> End {
        End::Failed(format!(
            "the script exceeded its CPU time limit of {} ms. Look for a loop, or a chain of promises or \
             timers, that never ends, or split the work between scripts.",
            self.cpu_time.as_millis()
        ))
    }
}

/// The engine keeps one so as to send nothing past a limit, and the host another so as not to rely on that.
#[derive(Default)]
pub(crate) struct Tally {
    calls: usize,
    bytes: usize,
    parts: usize,
}

impl Tally {
    pub(crate) fn count(&mut self, report: &Report, limits: &Limits) -> Result<(), End> {
        match report {
            Report::Call { .. } | Report::Search { .. } => self.call(limits.nested_calls),
            Report::Text(text) | Report::Notify(text) | Report::Image { url: text, .. } => {
                self.part(text.len(), limits.output_bytes)
            }
            _ => Ok(()),
        }
    }

    fn call(&mut self, limit: usize) -> Result<(), End> {
        self.calls += 1;
        if self.calls <= limit {
            return Ok(());
        }
        Err(End::Failed(format!(
            "the script exceeded its limit of {limit} nested tool calls. Make fewer calls, or split them \
             between scripts."
        )))
    }

    fn part(&mut self, bytes: usize, limit: usize) -> Result<(), End> {
        self.bytes = self.bytes.saturating_add(bytes);
        self.parts += 1;
        let exceeded = match *self {
            Self { bytes, .. } if bytes > limit => format!("{limit} bytes"),
            Self { parts, .. } if parts > MAX_PARTS => format!("{MAX_PARTS} parts"),
            _ => return Ok(()),
        };
        Err(End::Failed(format!(
            "the script exceeded its output limit of {exceeded}. Filter or summarize the data in the script."
        )))
    }
}
