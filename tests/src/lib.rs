//! End-to-end tests of Toolyard through its facade. They are in `tests/it`.
