//! Whether a URL came from someone else. One that the model made up can carry out what it has read.

use std::collections::HashSet;

use toolyard_extension_api::{ContentItem, Message, MessageRole, ResponseItem, ToolInvocation};
use url::Url;

use crate::cache::Cache;

/// How many marks, as in `).`, may follow a URL in a sentence.
const MAX_PUNCTUATION: usize = 4;

/// The URLs that a thread's searches found, or that it has fetched.
#[derive(Default)]
struct Seen(HashSet<Url>);

pub(crate) fn remember(call: &ToolInvocation, urls: impl IntoIterator<Item = Url>) {
    call.thread().data().update(|seen: &mut Seen| seen.0.extend(urls.into_iter().map(without_fragment)));
}

/// Whether the user, a search or a kept page gave exactly this URL. It may block.
pub(crate) fn is_given(call: &ToolInvocation, cache: &Cache, url: &Url) -> bool {
    // What stands as the user's in a child's thread was written by its parent.
    let is_root = call.step().settings().role.depth() == 0;
    let by_user = |item: &ResponseItem| match item {
        ResponseItem::Message(message) if is_users(message) => {
            message.content.iter().filter_map(ContentItem::as_text).any(|text| mentions(text, url))
        }
        _ => false,
    };
    call.thread().data().update(|seen: &mut Seen| seen.0.contains(url))
        || is_root && call.step().history().items().any(by_user)
        || cache.pages().iter().any(|page| {
            page.targets().any(|target| without_fragment(target) == *url) || mentions(page.text(), url)
        })
}

/// A summary or another agent's message has the user's role too, and opens with a tag or an envelope.
fn is_users(message: &Message) -> bool {
    let text = message.content.first().and_then(ContentItem::as_text).unwrap_or_default();
    let is_tagged = text.starts_with('<') && text.trim_end().ends_with('>') && text.contains("</");
    message.role == MessageRole::User && !is_tagged && !text.starts_with("Message Type: ")
}

/// Whether the URL stands in the text, with or without its scheme.
fn mentions(text: &str, url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let words =
        text.split(|c: char| c.is_whitespace() || "\"<>`".contains(c)).flat_map(|word| word.split("]("));
    words.filter(|word| word.len() >= host.len() && word.to_ascii_lowercase().contains(host)).any(|word| {
        let whole = match word.find("http://").into_iter().chain(word.find("https://")).min() {
            Some(start) => word[start..].to_owned(),
            None => format!("{}://{}", url.scheme(), word.trim_start_matches(['(', '\'', '*'])),
        };
        let readings =
            std::iter::successors(Some(&*whole), |text| text.strip_suffix(|c| ".,;:!?)]'*".contains(c)));
        readings.take(MAX_PUNCTUATION + 1).flat_map(Url::parse).any(|found| without_fragment(found) == *url)
    })
}

pub(crate) fn without_fragment(mut url: Url) -> Url {
    url.set_fragment(None);
    url
}
