mod exposure;
mod faults;
mod names;
mod reuse;
mod steps;
mod support;
mod surfaces;
mod toys;
