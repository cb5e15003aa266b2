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
use std::time::Duration;

use clap::Parser;
use saltmarsh_model::shortage;

use crate::arguments::Cli;
use crate::exit::Exit;
use crate::output::Output;

// Compiling spends half its time in the system's allocator.
#[global_allocator]
static ALLOCATOR: saltmarsh_sls::Metered<mimalloc::MiMalloc> =
    saltmarsh_sls::Metered(mimalloc::MiMalloc);

/// Templates recurse. Their limits are set to refuse long before this is used up.
const STACK_SIZE: usize = 64 * 1024 * 1024;
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(250);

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
    let mut output = Output::new();
    if cli.debug {
        output.start_debug_log();
    }
    match start_runtime() {
        Ok(runtime) => {
            let exit = runtime.block_on(commands::run(cli, &output));
            let exit = output.finish(exit);
            shut_down(runtime);
            exit.into()
        }
        Err(error) => {
            output.error(&format!("cannot start: {}", shortage::explain(&error)));
            output.finish(Exit::Failed).into()
        }
    }
}

fn start_runtime() -> std::io::Result<tokio::runtime::Runtime> {
    // tokio panics if it cannot start its first thread.
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    let built = std::panic::catch_unwind(|| {
        tokio::runtime::Builder::new_multi_thread()
            .enable_all()
            .thread_stack_size(STACK_SIZE)
            .build()
    });
    std::panic::set_hook(hook);
    built.unwrap_or_else(|_| Err(rustix::io::Errno::AGAIN.into()))
}

/// Drops the tasks, which ends their child processes, but does not wait long for one that is stuck.
///
/// tokio's own ways to do that detach its threads just as they end, and glibc may then read a
/// stack that is gone. So the runtime joins its threads, on one that is never detached.
fn shut_down(runtime: tokio::runtime::Runtime) {
    let (done, finished) = std::sync::mpsc::channel();
    // If the thread cannot start, the runtime must not be dropped here.
    let runtime = std::mem::ManuallyDrop::new(runtime);
    std::mem::forget(std::thread::Builder::new().spawn(move || {
        drop(std::mem::ManuallyDrop::into_inner(runtime));
        let _ = done.send(());
    }));
    let _ = finished.recv_timeout(SHUTDOWN_TIMEOUT);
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
