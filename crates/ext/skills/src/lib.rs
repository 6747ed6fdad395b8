//! Toolyard tools that list and read Agent Skills.
