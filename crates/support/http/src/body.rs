use reqwest::Response;

use crate::Error;

/// Why [`read_body`] gave no body.
#[derive(Debug)]
pub enum BodyError {
    /// It is over the limit.
    TooLarge,
    /// It broke off.
    Broken(Error),
}

/// The whole body, if it has at most `limit` bytes. One that states a larger size is not read at all.
pub async fn read_body(response: &mut Response, limit: usize) -> Result<Vec<u8>, BodyError> {
    if response.content_length().is_some_and(|length| length > limit as u64) {
        return Err(BodyError::TooLarge);
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| BodyError::Broken(error.into()))? {
        if chunk.len() > limit - body.len() {
            return Err(BodyError::TooLarge);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
