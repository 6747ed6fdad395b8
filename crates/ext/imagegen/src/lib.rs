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
//!
//! # Approval
//!
//! A thread's first call asks, and a yes holds for the rest of that thread, also after a resume. A child agent asks
//! anew. The question can be left open. Nobody is asked under `danger-full-access`, or for `toolyard call`.
//! Otherwise the call is refused under the approval policy `never`, and if there is nobody to ask.
//!
//! # Gates
//!
//! `toolyard tools --why image_gen.imagegen` names the first that is closed.
//!
//! | Gate | Is open when |
//! |---|---|
//! | Feature | `image_generation` is on |
//! | Provider | It is `openai`, or `images.base_url` is set. In Rust, `ImageGen::providers` lists it |
//! | Namespaces | The provider carries them, natively or lowered. Every provider of the `toolyard` command does |
//! | Model | Its `input_modalities` include `image` |
//! | Key | There is one that is not blank |
//!
//! # Calls
//!
//! A `prompt` of up to 32,000 characters goes to `/images/generations`. With `referenced_image_paths` or
//! `num_last_images_to_include`, it goes to `/images/edits` as JSON, not as a multipart form. An edit takes up to
//! 16 images; a file is PNG, JPEG or WebP, of up to 50 MiB. It is fitted as for `detail: original`, which removes
//! its metadata. A request follows the network settings, and is never retried.
//!
//! The image is written as a new file through the thread's environment, so the sandbox and approvals apply. If it
//! cannot be saved, the model still gets the image, with the reason. Its copy is fitted. A script gets
//! `{image_url, path}`.
//!
//! A provider's headers and query parameters are not sent to the Images API.

mod api;
mod extension;
mod picture;
mod settings;
mod sources;
mod tool;

pub use settings::{IMAGE_GENERATION, ImageGen};
