//! A Toolyard tool that searches and reads the web.
