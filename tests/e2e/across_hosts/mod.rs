//! `run_once`, `delegate_to` and `host://`.
