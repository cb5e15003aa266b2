//! What a plan shows its reviewer.
