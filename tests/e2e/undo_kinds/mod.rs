//! What `undo` brings back besides files.
