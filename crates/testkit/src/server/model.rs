//! What a model's name says of the rules that hold. It shares no table with the clients that it judges.

type Version = (u32, u32);

const MISTRAL: [&str; 7] =
    ["mistral", "mixtral", "ministral", "magistral", "devstral", "codestral", "pixtral"];

pub(super) struct Model(String);

impl Model {
    pub(super) fn named(name: &str) -> Self {
        Self(name.to_lowercase())
    }

    pub(super) fn has(&self, word: &str) -> bool {
        self.0.contains(word)
    }

    /// Under any gateway's prefix.
    pub(super) fn is_claude(&self) -> bool {
        self.has("claude")
    }

    pub(super) fn claude_in(&self, versions: impl std::ops::RangeBounds<Version>) -> bool {
        let found = self.0.split_once("claude").and_then(|(_, rest)| version(rest, &['-', '.', '@', ':']));
        found.is_some_and(|found| versions.contains(&found))
    }

    /// Only under OpenAI's own name, since a gateway translates requests.
    pub(super) fn gpt_in(&self, versions: impl std::ops::RangeBounds<Version>) -> bool {
        gpt_version(&self.0).is_some_and(|found| versions.contains(&found))
    }

    /// Under any gateway's prefix.
    pub(super) fn is_gpt(&self) -> bool {
        self.0.rsplit('/').next().and_then(gpt_version).is_some()
    }

    pub(super) fn is_mistral(&self) -> bool {
        MISTRAL.iter().any(|family| self.has(family))
    }
}

/// The o-series has the limits of GPT-4.
fn gpt_version(name: &str) -> Option<Version> {
    match name.split('-').collect::<Vec<_>>()[..] {
        ["gpt", "4o", ..] | ["o1" | "o3" | "o4", ..] => Some((4, 0)),
        ["gpt", number, ..] => version(number, &['.']),
        _ => None,
    }
}

/// The first number and the one after it. A date is no number.
fn version(text: &str, separators: &[char]) -> Option<Version> {
    let numbers = text.split(separators).map(|word| word.parse().ok().filter(|_| word.len() <= 2));
    let mut numbers = numbers.skip_while(Option::is_none);
    Some((numbers.next()??, numbers.next().flatten().unwrap_or(0)))
}
