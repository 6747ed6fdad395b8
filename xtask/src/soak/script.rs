//! What a seed makes of a conversation: the model's replies, and what the host does to each turn.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolyard::models::ArgumentDelta;
use toolyard::{JsonSchema, ModelErrorKind, ModelEvent, schemars};
use toolyard_testkit::Reply;

/// Turns in a conversation. The last has no calls, so that the model receives all that the others left behind.
pub(super) const TURNS: u64 = 5;

/// Names one call in its own input, so that it can be followed whatever becomes of its id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Tag {
    pub(super) turn: u64,
    number: u32,
}

impl Tag {
    /// The first tag in `text`.
    pub(super) fn find(text: &str) -> Option<Self> {
        let (turn, rest) = text.split_once("<tag ")?.1.split_once('.')?;
        Some(Self { turn: turn.parse().ok()?, number: rest.split_once('>')?.0.parse().ok()? })
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<tag {}.{}>", self.turn, self.number)
    }
}

/// The input of every tool: its orders, and those of its hooks.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Orders {
    pub(super) tag: String,
    pub(super) tool: Act,
    pub(super) before: Act,
    pub(super) after: Act,
    /// The tools `keyed` and `safe` claim this key, and write it or only read it.
    pub(super) key: u8,
    pub(super) writes: bool,
    /// Whether they need approval.
    pub(super) asks: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Act {
    Pass,
    Yield,
    Sleep,
    Fail,
    Fatal,
    Panic,
    Hang,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wire {
    InProcess,
    Responses { native: bool },
    Chat,
    Messages,
}

/// What goes wrong with a conversation's connections, apart from the cuts in its replies.
#[derive(Clone, PartialEq)]
pub(super) enum Network {
    Sound,
    /// A response may fall silent, and the client has little patience.
    Stalls,
    /// Its first connections each end after so many bytes from the server.
    CutsAfter(Vec<u64>),
}

/// The costly parts. Conversations take them in rotation, so that a short run has its share of each.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extra {
    None,
    Scripts,
    Mcp,
    CommandHooks,
}

pub(super) struct Conversation {
    pub(super) wire: Wire,
    pub(super) network: Network,
    pub(super) extra: Extra,
    pub(super) logged: bool,
    /// Whether questions are left open. Otherwise there is nobody to ask.
    pub(super) waits: bool,
    /// Decides the host's answers, restarts and forks.
    pub(super) host_seed: u64,
    /// Whether its MCP server is shut down, and not just dropped.
    pub(super) shuts_down: bool,
    pub(super) turns: Vec<Turn>,
}

#[derive(Default)]
pub(super) struct Turn {
    pub(super) number: u64,
    /// Each is played once. `None` makes the model's client panic.
    pub(super) replies: VecDeque<Option<Reply>>,
    pub(super) stop: Option<Stop>,
    /// After how many writes of the log the power is cut.
    pub(super) power_cut: Option<u32>,
    pub(super) may_be_fatal: bool,
    pub(super) may_panic: bool,
}

/// The host ends a turn after so many events or so long, whichever comes first.
#[derive(Clone, Copy)]
pub(super) struct Stop {
    pub(super) events: usize,
    pub(super) wait: Duration,
    pub(super) by_drop: bool,
}

impl Conversation {
    pub(super) fn new(seed: u64, index: u64) -> Self {
        let mut rng = Rng::with_seed(Rng::with_seed(seed).u64(..) ^ Rng::with_seed(index).u64(..));
        // The four rotations have no common factor, so every combination comes up.
        let wire = match index % 23 {
            1 => Wire::Responses { native: rng.bool() },
            2 => Wire::Chat,
            3 => Wire::Messages,
            _ => Wire::InProcess,
        };
        let extra = match index % 40 {
            4 => Extra::Mcp,
            5 => Extra::CommandHooks,
            6..10 => Extra::Scripts,
            _ => Extra::None,
        };
        let (logged, waits) = (index % 7 < 2, index.is_multiple_of(3));
        let network = match rng.u8(..4) {
            _ if wire == Wire::InProcess => Network::Sound,
            0 => Network::Stalls,
            1 => Network::CutsAfter((0..3).map(|_| rng.u64(..4000)).collect()),
            _ => Network::Sound,
        };
        let (shuts_down, host_seed) = (rng.bool(), rng.u64(..));
        let mut this = Self { wire, network, extra, logged, waits, host_seed, shuts_down, turns: Vec::new() };
        for number in index * TURNS..(index + 1) * TURNS {
            let mut writer =
                Writer { rng: &mut rng, setting: &this, turn: Turn { number, ..Turn::default() }, tags: 0 };
            if !(number + 1).is_multiple_of(TURNS) {
                writer.fill();
            }
            let turn = writer.turn;
            this.turns.push(turn);
        }
        this
    }
}

struct Writer<'a> {
    rng: &'a mut Rng,
    setting: &'a Conversation,
    turn: Turn,
    tags: u32,
}

impl Writer<'_> {
    fn fill(&mut self) {
        if self.one_in(3) {
            let quick = self.setting.extra == Extra::None && self.setting.wire == Wire::InProcess;
            let wait = Duration::from_millis(self.rng.u64(..if quick { 40 } else { 400 }));
            self.turn.stop = Some(Stop { events: self.rng.usize(..14), wait, by_drop: self.one_in(3) });
        }
        if self.setting.logged && self.one_in(2) {
            self.turn.power_cut = Some(self.rng.u32(..10));
        }
        for _ in 0..self.rng.u8(1..=2) {
            let panics = self.setting.wire == Wire::InProcess && self.one_in(50);
            self.turn.may_panic |= panics;
            let reply = (!panics).then(|| self.reply());
            self.turn.replies.push_back(reply);
        }
    }

    fn reply(&mut self) -> Reply {
        let mut parts = Vec::new();
        if self.one_in(6) {
            parts.push(Reply::reasoning("Thinking."));
        }
        if self.one_in(4) {
            parts.push(Reply::text("On it."));
        }
        for _ in 0..self.rng.u8(1..=3) {
            let call = self.call();
            parts.push(match self.rng.u8(..16) {
                0 => call.id("same"),
                1 => call.id(""),
                2 => call.deltas(24),
                _ => call,
            });
        }
        if let Some(interruption) = self.interruption() {
            parts.truncate(self.rng.usize(..=parts.len()));
            if self.one_in(3) {
                let half = ArgumentDelta::new("half", "serial", r#"{"tag": "<ta"#);
                parts.push(Reply::event(ModelEvent::ArgumentDelta(half)));
            }
            parts.push(interruption);
        }
        parts.into_iter().collect::<Reply>().usage(100, 10)
    }

    fn interruption(&mut self) -> Option<Reply> {
        match self.rng.u8(..20) {
            0..5 if self.setting.network == Network::Stalls => Some(Reply::hang()),
            0..4 if self.setting.wire != Wire::InProcess => Some(Reply::cut()),
            0 => Some(Reply::cut()),
            // This one is retried at once, which costs the run no time and races with the calls' clean-up.
            1..4 => Some(Reply::error(ModelErrorKind::BrokenStream, "cut").retry_after(Duration::ZERO)),
            5..8 if self.turn.stop.is_some() => Some(Reply::hang()),
            _ => None,
        }
    }

    fn call(&mut self) -> Reply {
        if self.setting.extra != Extra::None
            && self.one_in(if self.setting.extra == Extra::Scripts { 2 } else { 10 })
        {
            return self.script();
        }
        let (tool, input) = self.function();
        Reply::call(tool, input)
    }

    fn script(&mut self) -> Reply {
        let tag = self.tag();
        let calls = (0..self.rng.u8(1..=3)).map(|_| {
            let (tool, input) = self.function();
            format!("tools.{}({input})", tool.replace('.', "__"))
        });
        let calls = calls.collect::<Vec<_>>().join(", ");
        let end = match self.rng.u8(..8) {
            0 => "await Promise.race(calls);",
            1 => "throw new Error('with calls pending');",
            2 => "yield_control(); await Promise.allSettled(calls);",
            3 => "await Promise.all(calls);",
            _ => "text((await Promise.allSettled(calls)).length);",
        };
        Reply::custom_call("exec", format!("const tag = '{tag}'; const calls = [{calls}]; {end}"))
    }

    fn function(&mut self) -> (&'static str, Value) {
        let (tag, key, writes) = (self.tag().to_string(), self.rng.u8(..2), !self.one_in(3));
        let mut orders =
            Orders { tag, tool: Act::Pass, before: Act::Pass, after: Act::Pass, key, writes, asks: false };
        let tool = match (self.setting.extra, self.rng.u8(..20)) {
            (Extra::Mcp, 0..4) => "mcp__frail.die",
            (Extra::Mcp, 4..7) => "mcp__frail.ignore",
            (Extra::Mcp, 7..15) => "mcp__frail.echo",
            (Extra::CommandHooks, 0..3) => "stalled",
            (Extra::CommandHooks, 3..12) => {
                orders.before = self.pick(&[Act::Pass, Act::Pass, Act::Fail, Act::Panic]);
                orders.after = self.pick(&[Act::Pass, Act::Fail]);
                "guarded"
            }
            (_, 19) => return (self.pick(&["unknown", "serial"]), json!({"tag": orders.tag})),
            _ => {
                let tool = if self.one_in(2) {
                    orders.asks = self.one_in(if self.setting.waits { 2 } else { 10 });
                    self.pick(&["keyed", "safe"])
                } else {
                    self.pick(&["serial", "serial", "parallel", "parallel", "tidy", "timed"])
                };
                (orders.before, orders.after) = (self.hook_act(), self.hook_act());
                orders.tool = self.tool_act(tool);
                tool
            }
        };
        (tool, json!(orders))
    }

    fn tool_act(&mut self, tool: &str) -> Act {
        match self.rng.u8(..40) {
            0..20 if tool == "timed" => Act::Hang,
            0..8 if self.turn.stop.is_some() => Act::Hang,
            8..12 => Act::Fail,
            12..16 => Act::Panic,
            20 => {
                self.turn.may_be_fatal = true;
                Act::Fatal
            }
            _ => self.pick(&[Act::Pass, Act::Yield, Act::Sleep]),
        }
    }

    fn hook_act(&mut self) -> Act {
        if self.one_in(8) { self.pick(&[Act::Fail, Act::Panic, Act::Hang]) } else { Act::Pass }
    }

    fn tag(&mut self) -> Tag {
        self.tags += 1;
        Tag { turn: self.turn.number, number: self.tags }
    }

    fn one_in(&mut self, count: u8) -> bool {
        self.rng.u8(..count) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }
}

pub(super) fn planned_panic() -> ! {
    std::panic::resume_unwind(Box::new("as planned"))
}
