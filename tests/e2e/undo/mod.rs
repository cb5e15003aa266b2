//! `undo` and `on_failure`.
