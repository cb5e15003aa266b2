//! On which host a state does its work.

#[derive(Default)]
pub struct Placement {}
