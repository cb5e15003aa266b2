//! The `saltmarsh` program: arguments, configuration and output.

mod arguments;
mod commands;
mod config;
mod exit;
mod history;
mod origin;
mod output;
mod places;
mod project;
mod prompt;
mod signals;

use std::process::ExitCode;

use clap::Parser;

use crate::arguments::Cli;
use crate::exit::Exit;
use crate::output::Output;

// Compiling spends half its time in the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Templates recurse. Their limits are set to refuse long before this is used up.
const STACK_SIZE: usize = 64 * 1024 * 1024;

fn main() -> ExitCode {
    if let Some(code) = saltmarsh_runner::serve_if_asked() {
        return code;
    }
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { Exit::BadInput } else { Exit::Done }.into();
        }
    };
    raise_file_limit();
    let output = Output::new();
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(STACK_SIZE)
        .build();
    match runtime {
        Ok(runtime) => {
            let exit = runtime.block_on(commands::run(cli, &output));
            // After an interrupt a template may still be rendering.
            runtime.shutdown_background();
            exit.into()
        }
        Err(error) => {
            output.error(&format!("cannot start: {error}"));
            Exit::Failed.into()
        }
    }
}

/// Each host holds a handful of descriptors, and the usual soft limit is 1024.
fn raise_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(65_536);
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}
