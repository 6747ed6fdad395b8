//! Finds the matcher that was meant for a tool and misses it, since its hook would silently guard nothing.

use toolyard_extension_api::{Spelling, ToolName};

use crate::matcher::{Matcher, PATCH, SHELL, SHELL_TOOLS};

const PATCH_NAMES: [&str; 3] = [PATCH, "Edit", "Write"];
const READ_NAMES: [&str; 3] = ["Read", "Grep", "Glob"];
/// What else people call the shell.
const LIKE_SHELL: [&str; 7] = ["shell", "sh", "zsh", "terminal", "command", "local_shell", "unified_exec"];

impl Matcher {
    fn matches_patch(&self) -> bool {
        PATCH_NAMES.iter().any(|name| self.spells(name))
    }

    /// The names in it that a tool's name would start with.
    fn names(&self) -> Vec<&str> {
        match self {
            Self::All => Vec::new(),
            Self::Names(names) => names.iter().map(String::as_str).filter(|name| !name.is_empty()).collect(),
            Self::Pattern(pattern) => leading_words(pattern.as_str()),
        }
    }

    pub(crate) fn names_other_tools(&self) -> bool {
        let is_other = |name: &&str| ![&[SHELL][..], &SHELL_TOOLS, &PATCH_NAMES].concat().contains(name);
        self.names().iter().any(is_other) || !self.matches(SHELL) && !self.matches_patch()
    }

    /// What is wrong with it, if it seems meant for commands or patches, and misses them.
    pub(crate) fn misses_workspace(&self) -> Option<String> {
        self.names().into_iter().find_map(|name| {
            let written = Spelling::of(name);
            // `write.*` and `edit_.*` may well be meant for a server's tools.
            let is_fragment =
                self.is_pattern() && (name.ends_with('_') || self.spells(&format!("{name}_other")));
            let for_shell = written.nearest([SHELL].into_iter().chain(SHELL_TOOLS)).is_some()
                || !is_fragment && LIKE_SHELL.iter().any(|like| Spelling::of(like) == written);
            if for_shell && !self.matches(SHELL) {
                return Some(self.miss(name, SHELL));
            }
            let meant = written.nearest(PATCH_NAMES).filter(|meant| *meant == PATCH || !is_fragment);
            meant.filter(|_| !self.matches_patch()).map(|meant| self.miss(name, meant))
        })
    }

    /// What is wrong with it, if it seems meant for one of an event's words, and misses it.
    pub(crate) fn misses_word(&self, words: &[&'static str]) -> Option<String> {
        self.names().into_iter().find_map(|name| {
            let meant = Spelling::of(name).nearest(words).filter(|meant| !self.spells(meant))?;
            Some(format!("`{name}` matches nothing; write `{meant}`"))
        })
    }

    /// Whether it matches any of a host's tools. The error says which it seems meant for, and misses.
    pub(crate) fn fits(&self, tools: &[ToolName]) -> Result<bool, String> {
        let (open, named): (Vec<_>, Vec<_>) = tools.iter().partition(|tool| tool.name() == "*");
        let open: Vec<_> = open.into_iter().filter_map(ToolName::namespace).collect();
        let (hit, missed): (Vec<_>, Vec<_>) = named
            .into_iter()
            .partition(|tool| self.matches(&flat(tool, "__")) || self.matches(&flat(tool, "")));
        let mut fits = self.matches(SHELL) || self.matches_patch() || !hit.is_empty();
        fits |= READ_NAMES.iter().any(|name| self.spells(name));
        // Capitals mark another program's tool, such as `WebSearch`.
        for name in self.names().into_iter().filter(|name| !name.starts_with(char::is_uppercase)) {
            let is_name = |own: String| if self.is_pattern() { own.contains(name) } else { own == name };
            if hit.iter().any(|tool| is_name(flat(tool, "__")) || is_name(flat(tool, ""))) {
                continue;
            }
            // Hooks match a server's raw names too, which may have `-` for `_`.
            let cleaned = name.replace('-', "_");
            let owner =
                open.iter().filter(|namespace| cleaned.starts_with(**namespace)).max_by_key(|it| it.len());
            let meant = match owner {
                Some(namespace) => self.meant_in(namespace, &cleaned[namespace.len()..], &missed),
                None if name.starts_with("mcp__") => meant_server(name, &open),
                None => Spelling::of(self.whole(name)).nearest(missed.iter().map(|tool| flat(tool, "__"))),
            };
            match meant {
                Some(meant) if owner.is_none() || meant != cleaned => return Err(self.miss(name, &meant)),
                _ => fits |= owner.is_some(),
            }
        }
        Ok(fits)
    }

    /// The tool of a namespace that a name seems meant for, given the part of that name after the namespace.
    fn meant_in(&self, namespace: &str, rest: &str, missed: &[&ToolName]) -> Option<String> {
        let own = missed.iter().filter(|tool| tool.namespace() == Some(namespace)).map(|tool| tool.name());
        let rest = self.whole(namespace).get(namespace.len()..).filter(|_| rest.is_empty()).unwrap_or(rest);
        let meant = match rest.trim_matches('_') {
            "" if self.is_pattern() => None,
            "" => Some(".*"),
            rest => Spelling::of(rest).nearest(own),
        };
        meant.map(|meant| format!("{namespace}__{meant}"))
    }

    /// `web.run` is a pattern, and so more than its first word.
    fn whole<'a>(&'a self, name: &'a str) -> &'a str {
        match self {
            Self::Pattern(pattern) if pattern.as_str().starts_with(&format!("{name}.")) => pattern.as_str(),
            _ => name,
        }
    }

    fn is_pattern(&self) -> bool {
        matches!(self, Self::Pattern(_))
    }

    fn miss(&self, name: &str, meant: &str) -> String {
        match self {
            Self::Pattern(pattern) => format!(
                "`{pattern}` does not match `{meant}`; write that name, and let the hook look at the call's input"
            ),
            _ => format!("`{name}` matches no tool; write `{meant}`"),
        }
    }
}

/// `mcp__shop__find` for `mcp__shpo__find`.
fn meant_server(name: &str, namespaces: &[&str]) -> Option<String> {
    let server = name.split("__").nth(1).filter(|server| !server.is_empty())?;
    let meant = Spelling::of(server).nearest(namespaces.iter().filter_map(|it| it.strip_prefix("mcp__")))?;
    Some(name.replacen(&format!("mcp__{server}"), &format!("mcp__{meant}"), 1))
}

fn flat(tool: &ToolName, joint: &str) -> String {
    tool.namespace().map_or_else(|| tool.name().into(), |namespace| [namespace, tool.name()].join(joint))
}

/// The words that begin a pattern's alternatives: `a` and `b` of `^(a|b)_(c|d)`.
fn leading_words(pattern: &str) -> Vec<&str> {
    let (mut words, mut groups, mut leads) = (Vec::new(), Vec::new(), true);
    let mut rest = pattern;
    while let Some(first) = rest.chars().next() {
        let is_letter = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        let (word, _) = rest.split_at(rest.find(|c| !is_letter(c)).unwrap_or(rest.len()));
        match first {
            '(' => groups.push(leads),
            '|' => leads = groups.last().copied().unwrap_or(true),
            '^' | '?' | ':' | ' ' => {}
            _ => {
                words.extend((leads && !word.is_empty()).then_some(word));
                groups.truncate(groups.len().saturating_sub(usize::from(first == ')')));
                leads = false;
            }
        }
        rest = &rest[word.len().max(first.len_utf8())..];
    }
    words
}
