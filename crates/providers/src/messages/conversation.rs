//! A history as a system prompt and messages whose roles alternate.

use serde::Serialize;
use serde_json::Value;
use toolyard_extension_api::{HistoryEntry, MessageRole, ResponseItem};

use super::block::THINKING_FIELD;
use super::content::{Block, Cacheable, cache_through};
use crate::api::{CLOSING, OPENING};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Role {
    User,
    Assistant,
}

#[derive(Serialize)]
pub(super) struct Turn<'a> {
    role: Role,
    content: Vec<Cacheable<Block<'a>>>,
    /// How many entries precede it.
    #[serde(skip)]
    start: usize,
}

/// A whole conversation, or its end from one of the assistant's turns on.
#[derive(Default)]
pub(super) struct Conversation<'a> {
    pub(super) system: Vec<Cacheable<Block<'a>>>,
    pub(super) messages: Vec<Turn<'a>>,
    pub(super) has_calls: bool,
    /// Thinking waits for the block that it led to, since no message may end in it.
    thinking: Vec<Block<'a>>,
    has_head: bool,
    /// How many entries have been added, and how many of them precede the thinking.
    entries: usize,
    thinking_start: usize,
    /// How many of the messages come from entries.
    spoken: usize,
}

impl<'a> Conversation<'a> {
    /// `skipped` entries precede these.
    pub(super) fn new(
        instructions: Option<&'a str>,
        skipped: usize,
        entries: impl Iterator<Item = &'a HistoryEntry>,
    ) -> Self {
        let has_head = skipped == 0;
        let system = instructions.filter(|_| has_head).and_then(Block::text).map(Cacheable::from);
        let mut this = Self { system: Vec::from_iter(system), has_head, ..Self::default() };
        let standing = this.system.len();
        for entry in entries {
            this.add(entry);
            this.entries += 1;
        }
        this.spoken = this.messages.len();
        if this.messages.last().is_none_or(|turn| turn.role != Role::User) {
            let text = if this.messages.is_empty() { OPENING } else { CLOSING };
            this.push(Role::User, Block::Text { text });
        }
        for turn in &mut this.messages {
            turn.content.sort_by_key(|block| !matches!(block.value, Block::ToolResult { .. }));
        }
        // The instructions are the same in every thread, and what follows them may not be.
        let shared = if standing == 0 { this.system.len() } else { standing };
        cache_through(&mut this.system[..shared]);
        // The server looks back only 20 blocks from a marker, so the end of the last request keeps its own.
        let user_turns = this.messages.iter_mut().rev().step_by(2);
        user_turns.take(2).for_each(|turn| cache_through(&mut turn.content));
        this
    }

    /// The messages that no later entry can change or mark, and the number of entries that they stand for.
    pub(super) fn before_markers(&self) -> Option<(&[Turn<'a>], usize)> {
        // Roles alternate, so two of the user's turns follow.
        let early = &self.messages[..self.spoken.checked_sub(3)?];
        let place = early.iter().rposition(|turn| turn.role == Role::Assistant)?;
        Some((&early[..place], early[place].start)).filter(|(_, entries)| *entries > 0)
    }

    /// The thinking block at a place that the server has named.
    pub(super) fn thinking_at(&self, message: usize, block: usize) -> Option<&'a Value> {
        match self.messages.get(message)?.content.get(block)?.value {
            Block::Thinking(thinking) => Some(thinking),
            _ => None,
        }
    }

    fn add(&mut self, entry: &'a HistoryEntry) {
        match &entry.item {
            ResponseItem::Message(message) => {
                for block in message.content.iter().filter_map(Block::part) {
                    match (message.role, &block) {
                        (MessageRole::Assistant, _) => self.push(Role::Assistant, block),
                        // Later ones stay in place: a changed system prompt would void the whole cache.
                        (MessageRole::Developer | MessageRole::System, Block::Text { .. })
                            if self.is_at_head() =>
                        {
                            self.system.push(block.into());
                        }
                        _ => self.push(Role::User, block),
                    }
                }
            }
            ResponseItem::Reasoning(item) => {
                let block = item.extra.get(THINKING_FIELD).filter(|block| block.is_object());
                if self.thinking.is_empty() {
                    self.thinking_start = self.entries;
                }
                self.thinking.extend(block.map(Block::Thinking));
            }
            ResponseItem::FunctionCall(call) => {
                self.has_calls = true;
                self.push(Role::Assistant, Block::call(call));
            }
            ResponseItem::FunctionCallOutput(output) => {
                let mut images = Vec::new();
                self.push(Role::User, Block::result(output, entry.failed, &mut images));
                images.into_iter().for_each(|image| self.push(Role::User, image));
            }
            ResponseItem::ToolSearchOutput(search) => self.push(Role::User, Block::references(search)),
            // No request declares a server's own tools, so their blocks cannot go back.
            _ => {}
        }
    }

    fn is_at_head(&self) -> bool {
        self.has_head && self.messages.is_empty()
    }

    fn push(&mut self, role: Role, block: Block<'a>) {
        if role == Role::User {
            self.thinking.clear();
        } else if self.is_at_head() {
            let content = vec![Block::Text { text: OPENING }.into()];
            self.messages.push(Turn { role: Role::User, content, start: 0 });
        }
        let start = if self.thinking.is_empty() { self.entries } else { self.thinking_start };
        let blocks = self.thinking.drain(..).chain([block]).map(Cacheable::from);
        match self.messages.last_mut() {
            Some(turn) if turn.role == role => turn.content.extend(blocks),
            _ => self.messages.push(Turn { role, content: blocks.collect(), start }),
        }
    }
}
