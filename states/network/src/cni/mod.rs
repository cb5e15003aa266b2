//! `cni.*`

mod claims;
pub mod configured;
mod conflist;
mod routes;
