//! Fits the images of input before it is recorded.

use std::sync::MutexGuard;

use toolyard_core::fit_images;
use toolyard_extension_api::{ContentItem, Message, TurnContext};

use crate::inbox::Waiting;
use crate::lock;
use crate::thread::Shared;

impl Shared {
    pub(crate) async fn fitted(&self, mut message: Message, turn: &TurnContext) -> Message {
        if has_image(&message) {
            let settings = self.current_setup().settings;
            fit_images(&mut message, &settings.model)
                .await
                .into_iter()
                .for_each(|warning| turn.emit(warning));
        }
        message
    }

    /// Locks the inbox, once all that waits in it is fitted. Copies are fitted, so that no message leaves its place.
    pub(crate) async fn fitted_inbox(&self, turn: &TurnContext) -> MutexGuard<'_, Waiting> {
        let mut done = Vec::new();
        loop {
            let given: Vec<_> = {
                let inbox = lock(&self.inbox);
                let waiting = inbox.earlier.iter().chain(&inbox.messages);
                let given: Vec<_> = waiting
                    .filter(|message| has_image(message) && !done.contains(*message))
                    .cloned()
                    .collect();
                if given.is_empty() {
                    return inbox;
                }
                given
            };
            for given in given {
                let fitted = self.fitted(given.clone(), turn).await;
                let Waiting { earlier, messages, .. } = &mut *lock(&self.inbox);
                if let Some(place) = earlier.iter_mut().chain(messages).find(|message| **message == given) {
                    place.clone_from(&fitted);
                }
                done.push(fitted);
            }
        }
    }
}

fn has_image(message: &Message) -> bool {
    message.content.iter().any(|part| matches!(part, ContentItem::InputImage(_)))
}
