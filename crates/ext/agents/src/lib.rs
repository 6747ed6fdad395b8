//! Toolyard tools that hand work to other agents.
