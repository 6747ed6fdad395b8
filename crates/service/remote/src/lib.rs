//! A Toolyard environment on another machine, reached through any command.
