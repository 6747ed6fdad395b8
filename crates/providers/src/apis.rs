//! Which implementation speaks each API.

use toolyard_extension_api::ModelInfo;

use crate::api::Api;
use crate::chat::Chat;
use crate::messages::Messages;
use crate::responses::Responses;
use crate::{Provider, WireApi};

pub(crate) fn select(provider: &Provider, model: &ModelInfo) -> Box<dyn Api> {
    match provider.wire_api {
        WireApi::Responses => Box::new(Responses::new(model.use_responses_lite)),
        WireApi::Chat => Box::new(Chat),
        WireApi::Messages => Box::new(Messages),
    }
}
