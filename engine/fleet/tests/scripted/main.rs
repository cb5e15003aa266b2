//! The real controller against runners that follow a script: very many, stalled or unruly ones.

#![cfg(test)]

mod bounds;
mod plans;
mod runner;
mod stops;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
