//! What a run counts, and how it says so.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

macro_rules! labelled {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $label:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(super) enum $name { $($variant),* }

        impl $name {
            const ALL: &[Self] = &[$(Self::$variant),*];

            fn label(self) -> &'static str {
                match self { $(Self::$variant => $label),* }
            }
        }
    };
}

labelled! {
    /// What the agent is put through. Each is counted where it takes effect, since a cancel can forestall any plan.
    Fault {
        CutInProcess "stream cut, in process",
        CutResponses "stream cut, Responses",
        CutChat "stream cut, Chat Completions",
        CutMessages "stream cut, Messages",
        CutAtByte "connection cut at a random byte",
        SilentStream "stream timed out",
        ModelPanic "model client panicked",
        Cancel "turn cancelled",
        Drop "turn dropped",
        Abort "call aborted",
        ToolError "tool failed",
        ToolFatal "tool ended the turn",
        ToolPanic "tool panicked",
        ToolTimeout "tool timed out",
        HookError "Rust hook failed",
        HookPanic "Rust hook panicked",
        HookTimeout "Rust hook timed out",
        CommandBroke "command hook broke",
        CommandTimeout "command hook timed out",
        McpDeath "MCP server died in a call",
        McpSilence "MCP server never answered",
        NestedFailure "script's call failed",
        NestedAbort "script's call aborted",
        Wait "turn stopped to wait",
        Approval "call approved",
        Denial "call denied",
        AnswerAfterRestart "answer given after a restart",
        Overtaken "new input in place of an answer",
        GoOn "turn went on",
        Resume "thread dropped and resumed from its log",
        ResumeAtOnce "thread dropped in a turn and resumed at once",
        Close "thread closed and resumed",
        PowerCut "power cut, and the log cut short",
        GoOnAfterCut "turn went on after a power cut",
        SafeRepeat "safe call ran again",
        Fork "thread forked",
        KeysOverlap "writers of different keys overlapped",
    }
}

labelled! {
    /// What must never come of a fault.
    Breach {
        Unpaired "unpaired call",
        Repeated "repeated execution",
        Unapproved "execution without approval",
        Overlap "overlap of conflicting claims",
        SecondOutcome "second terminal outcome",
        NoOutcome "missing terminal outcome",
        WrongOutcome "wrong outcome or output",
        LogDiffers "log differs from the thread",
        Hang "hang",
        UnplannedPanic "unplanned panic",
        LeakedTask "leaked task or thread",
        LeakedProcess "leaked process",
        LeakedDescriptor "leaked descriptor",
    }
}

const FAILURES_SHOWN: usize = 10;

#[derive(Default)]
pub(super) struct Tally {
    pub(super) turns: u64,
    pub(super) calls: u64,
    faults: BTreeMap<Fault, u64>,
    breaches: Vec<(Breach, Range<u64>, String)>,
}

impl Tally {
    pub(super) fn fault(&mut self, fault: Fault) {
        *self.faults.entry(fault).or_default() += 1;
    }

    pub(super) fn breach(&mut self, breach: Breach, turns: Range<u64>, detail: String) {
        self.breaches.push((breach, turns, detail));
    }

    pub(super) fn add(&mut self, other: Self) {
        self.turns += other.turns;
        self.calls += other.calls;
        for (fault, count) in other.faults {
            *self.faults.entry(fault).or_default() += count;
        }
        self.breaches.extend(other.breaches);
    }

    pub(super) fn is_clean(&self) -> bool {
        self.breaches.is_empty()
    }

    pub(super) fn missing_faults(&self) -> Vec<&'static str> {
        Fault::ALL
            .iter()
            .filter(|fault| !self.faults.contains_key(fault))
            .map(|fault| fault.label())
            .collect()
    }

    /// The first breaches, and the command that tries the first again.
    pub(super) fn failures(&self, seed: u64) -> Option<String> {
        let (_, first, _) = self.breaches.first()?;
        let lines = self.breaches.iter().take(FAILURES_SHOWN).map(|(breach, turns, detail)| {
            let place = match turns.end - 1 {
                last if last == turns.start => format!("turn {last}"),
                last => format!("turns {} to {last}", turns.start),
            };
            format!("\n  seed {seed}, {place}: {}: {detail}", breach.label())
        });
        Some(format!(
            "the soak failed:{}\nTo try the first again: cargo xtask soak --seed {seed} --from {} --turns {}",
            lines.collect::<String>(),
            first.start,
            first.end - first.start
        ))
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Faults that occurred")?;
        for fault in Fault::ALL {
            writeln!(f, "{:>8}  {}", self.faults.get(fault).unwrap_or(&0), fault.label())?;
        }
        writeln!(f, "\nMust be 0")?;
        for breach in Breach::ALL {
            let count = self.breaches.iter().filter(|(kind, ..)| kind == breach).count();
            writeln!(f, "{count:>8}  {}", breach.label())?;
        }
        Ok(())
    }
}
