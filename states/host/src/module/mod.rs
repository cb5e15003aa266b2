//! `module.*`

pub mod run;
pub mod wait;

mod calls;
mod changing;
