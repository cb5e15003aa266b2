//! `cni.*`

pub mod absent;
mod claims;
pub mod configured;
mod conflist;
mod masquerade;
mod routes;
