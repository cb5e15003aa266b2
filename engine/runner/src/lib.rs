//! The small static program that saltmarsh runs on a host.
