//! Renders and compiles Salt state trees.
