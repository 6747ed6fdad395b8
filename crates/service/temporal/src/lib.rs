//! Toolyard's turns as Temporal workflows.
