//! `cni.*`

mod claims;
pub mod configured;
mod routes;
