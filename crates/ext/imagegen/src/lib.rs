//! A Toolyard tool that makes images with the OpenAI Images API.
//!
//! The model gets `image_gen.imagegen`, which returns the image and saves it through the thread's environment.
//!
//! ```
//! use toolyard_extension_api::ModelClient;
//! use toolyard_imagegen::{IMAGE_GENERATION, ImageGen};
//! use toolyard_sandbox::LocalEnvironment;
//! # use toolyard_testkit::Agent;
//!
//! async fn draw(model: impl ModelClient) -> Result<(), Box<dyn std::error::Error>> {
//!     let agent = Agent::builder(model)
//!         .extension(LocalEnvironment::new(".")?.withhold_variables(["OPENAI_API_KEY"]))
//!         .extension(ImageGen::new().env_key("OPENAI_API_KEY").folder("art"))
//!         .feature(IMAGE_GENERATION, true)
//!         .build()?;
//!     agent.thread().run("Draw a red fox.").await?;
//!     Ok(())
//! }
//! ```

mod api;
mod extension;
mod picture;
mod sources;
mod tool;

pub use extension::{IMAGE_GENERATION, ImageGen};
