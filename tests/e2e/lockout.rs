//! `--lockout`.
