//! What is no longer declared.
