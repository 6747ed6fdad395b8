//! Small additions to the standard library that Toolyard's crates share. It has no dependencies.

mod hash;
mod private;
mod sync;
mod text;

pub use hash::{fnv1a, hex};
pub use private::{create_private_folder, private_file};
pub use sync::lock;
pub use text::{escape_file_name, one_line};
