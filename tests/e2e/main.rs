//! End-to-end tests: the real binary, on scratch folders and lab hosts. One module per topic.

#![cfg(test)]

pub mod support;

mod lab;
