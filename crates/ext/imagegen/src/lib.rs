//! A Toolyard tool that makes images with the OpenAI Images API.
