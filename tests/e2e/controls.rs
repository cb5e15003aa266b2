//! The controls of daily work.
