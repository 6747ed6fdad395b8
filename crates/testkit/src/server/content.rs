//! Rules for the parts of messages, which hold alike on every API.

use super::field::{Checked, Field};

const MAX_CACHE_MARKERS: usize = 4;

/// The messages or input items.
pub(super) fn items<'a>(body: &Field<'a>) -> Vec<Field<'a>> {
    ["messages", "input"].iter().flat_map(|key| body.get(key).list().unwrap_or_default()).collect()
}

/// Every part of every item, those inside a call's output too.
pub(super) fn parts<'a>(body: &Field<'a>) -> Vec<Field<'a>> {
    let inside = |holder: &Field<'a>| {
        ["content", "output"].map(|key| holder.get(key).list().unwrap_or_default()).concat()
    };
    let parts = items(body).into_iter().flat_map(|item| inside(&item));
    parts.flat_map(|part| [inside(&part), vec![part]].concat()).collect()
}

pub(super) fn not_blank<'a>(text: &Field<'a>) -> Checked<&'a str> {
    let words = text.text()?;
    text.require(!words.is_empty(), "text content blocks must be non-empty")?;
    text.require(!words.trim().is_empty(), "text content blocks must contain non-whitespace text")?;
    Ok(words)
}

/// A gateway passes the text of messages on to Claude as it is.
pub(super) fn no_blank_messages(body: &Field<'_>) -> Checked {
    let spoken = |item: &Field<'_>| item.get("role").is_set() && item.value["role"] != "tool";
    for message in items(body).into_iter().filter(spoken) {
        let content = message.get("content");
        let stands_for_none = content.value == "" && message.get("tool_calls").is_set();
        let texts = content.list().map(|parts| parts.iter().map(|part| part.get("text")).collect());
        for text in
            texts.unwrap_or_else(|_| vec![content]).iter().filter(|text| text.is_set() && !stands_for_none)
        {
            not_blank(text)?;
        }
    }
    Ok(())
}

pub(super) fn cache_markers(body: &Field<'_>) -> Checked {
    let lists = ["tools", "system"].map(|key| body.get(key).list().unwrap_or_default());
    let holders = [vec![body.clone()], lists.concat(), parts(body)].concat();
    let markers = holders.iter().map(|holder| holder.get("cache_control")).filter(Field::is_set);
    let mut count = 0;
    for marker in markers {
        marker.require(marker.kind() == "ephemeral", "expected the type `ephemeral`")?;
        count += 1;
    }
    if count > MAX_CACHE_MARKERS {
        return Err(format!(
            "A maximum of {MAX_CACHE_MARKERS} blocks with cache_control may be provided. Found {count}."
        ));
    }
    Ok(())
}
