//! Command hooks that guard Toolyard tool calls.
