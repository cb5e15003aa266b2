//! `x509.*`, but for `x509.private_key_managed`, which runs on the host.

pub mod authority_managed;
pub mod certificate_managed;
mod fields;
pub mod valid;
