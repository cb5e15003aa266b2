//! Nobody reads the output, or something is stuck when the program should end.

use std::fs::File;
use std::io::Read;

use rustix::process::Signal;

use crate::support::{Invocation, Project, Running, wait_until};

/// Its progress is more than a pipe holds, and its last state never ends.
fn noisy_project() -> Project {
    let project = Project::new();
    project.state(
        "main.sls",
        "
        {% for number in range(200) %}
        s{{ number }}{{ 'x' * 900 }}: test.succeed_with_changes
        {% endfor %}
        endless: {cmd.run: [name: 'touch $ROOT/started; sleep 600']}
    ",
    );
    project
}

/// Starts `command` with `redirection` to a named pipe, and opens that for reading.
fn into_pipe(project: &Project, command: Invocation, redirection: &str) -> (Running, File) {
    Invocation::new("mkfifo").args([project.path("pipe")]).run().assert_exit(0);
    let running = command.under(["sh", "-c", &format!("exec \"$@\" {redirection}"), "sh"]).spawn();
    (running, File::open(project.path("pipe")).unwrap())
}

#[test]
fn the_deadline_holds_while_nothing_reads_and_no_result_is_lost() {
    let project = noisy_project();
    let apply = project.local(&["apply", "main", "--deadline", "15s"]);
    let (running, mut pipe) = into_pipe(&project, apply, ">pipe 2>&1");
    wait_until("the run has ended", || project.saltmarsh(&["runs", "list"]).run().says("exit 1"));
    let mut output = String::new();
    pipe.read_to_string(&mut output).unwrap();
    running.wait().assert_exit(1);
    assert!(output.contains("1 cancelled, 200 changed"), "{}", &output[output.len() - 500..]);
    assert_eq!(output.matches("test.succeed_with_changes").count(), 200);
}

#[test]
fn a_signal_ends_the_program_while_nothing_reads() {
    let project = noisy_project();
    let (running, _pipe) = into_pipe(&project, project.local(&["apply", "main"]).json(), "2>pipe");
    wait_until("the last state starts", || project.path("root/started").exists());
    running.signal(Signal::TERM);
    let run = running.wait();
    assert_eq!(run.assert_exit(130).state("local", "endless")["status"], "cancelled");
}

#[test]
fn a_thread_that_is_stuck_does_not_hold_up_the_exit() {
    let project = Project::new();
    project.state("main.sls", "a: test.succeed_with_changes");
    Invocation::new("mkfifo").args([project.path("pipe")]).run().assert_exit(0);
    let confirm = project.local(&["apply", "main", "--confirm"]);
    let running = confirm.under(["sh", "-c", "exec \"$@\" <>pipe", "sh"]).spawn();
    running.wait_for_output("Apply this plan?");
    running.interrupt();
    running.wait().assert_exit(130);
}

/// glibc reads a thread's memory after it has detached it, so one that just then ends is a crash.
#[test]
fn no_thread_is_detached_as_it_ends() {
    let project = Project::new();
    project.state("main.sls", "a: test.nop").write(
        "probe.c",
        "
        #include <pthread.h>
        #include <stdlib.h>
        #include <unistd.h>
        int pthread_detach(pthread_t thread) {
            usleep(50000);
            if (pthread_tryjoin_np(thread, NULL) == 0) abort();
            return 0;
        }
    ",
    );
    let compile = Invocation::new("cc").in_folder(&project.path(""));
    compile
        .args(["-D_GNU_SOURCE", "-shared", "-fPIC", "-oprobe.so", "probe.c"])
        .run()
        .assert_exit(0);
    project
        .local(&["check", "main"])
        .env("LD_PRELOAD", project.path("probe.so"))
        .run()
        .assert_exit(0);
}
