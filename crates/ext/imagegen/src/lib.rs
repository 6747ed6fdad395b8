//! A Toolyard tool that makes images with the OpenAI Images API.
//!
//! The model gets `image_gen.imagegen`, which returns the image and saves it through the thread's environment.
//!
//! ```
//! use toolyard_imagegen::{IMAGE_GENERATION, ImageGen};
//! use toolyard_sandbox::LocalEnvironment;
//! use toolyard_testkit::Probe;
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let images = ImageGen::new().api_key("a key").providers(["scripted"]).folder("art");
//! let agent = Probe::agent().extension(LocalEnvironment::new(".")?).extension(images);
//!
//! let plan = Probe::new(agent.feature(IMAGE_GENERATION, true)).plan().await;
//! assert_eq!(plan.registered(), ["image_gen.imagegen"]);
//! # Ok(()) }
//! ```

mod api;
mod extension;
mod picture;
mod sources;
mod tool;

pub use extension::{IMAGE_GENERATION, ImageGen};
