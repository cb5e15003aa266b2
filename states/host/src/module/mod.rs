//! `module.*`

pub mod run;
pub mod wait;

mod calls;
pub mod changing;
