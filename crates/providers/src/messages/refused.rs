//! Finds in the history the thinking block that a refusal names by its place on the wire.

use toolyard_lowering::Lowered;

use super::block::THINKING_FIELD;
use super::conversation::Conversation;

/// `message` has the place as `messages.3.content.0`.
pub(crate) fn refused_thinking(message: &str, lowered: &Lowered<'_>) -> Option<usize> {
    let (turn, block) = message.split("messages.").skip(1).find_map(|rest| {
        let (turn, rest) = rest.split_once(".content.")?;
        Some((turn.parse().ok()?, rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?))
    })?;
    let thinking = Conversation::new(None, 0, lowered.input()).thinking_at(turn, block)?;
    lowered
        .prompt()
        .input
        .items()
        .position(|item| item.extra().and_then(|extra| extra.get(THINKING_FIELD)) == Some(thinking))
}
