//! `module.*`

mod mine;
pub mod run;
pub mod wait;

pub mod calls;
pub mod changing;
