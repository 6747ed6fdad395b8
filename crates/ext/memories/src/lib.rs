//! Toolyard tools that list, read, search and add notes in a folder.
