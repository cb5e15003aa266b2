//! `--only` and `--skip`.
