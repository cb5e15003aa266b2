//! The part of `x509.*` that must run on the host. Certificates are made in the controller.

pub mod pem_managed;
pub mod private_key_managed;
