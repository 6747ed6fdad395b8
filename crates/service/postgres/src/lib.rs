//! Toolyard's threads in PostgreSQL, for a host on several machines.
