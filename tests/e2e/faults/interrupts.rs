use super::{STUBBORN, sleepers, wait_until_started};
use crate::support::{Lab, Project};

#[test]
fn the_first_ctrl_c_lets_running_states_finish_and_the_second_cancels_them() {
    let Some(lab) = Lab::up(2) else { return };
    let project = Project::new();
    project.state(
        "main.sls",
        &format!(
            "
        work:
          cmd.run:
            {{% if grains.id == 'h1' %}}
            - name: touch /started; until test -e /go; do sleep 0.05; done
            {{% else %}}
            - name: \"{STUBBORN}\"
            {{% endif %}}
        /next: file.touch
    "
        ),
    );
    let running = project.on(&lab, &["apply", "main"]).json().spawn();
    lab.hosts().for_each(|host| wait_until_started(&lab, host));

    running.interrupt();
    running.wait_for_output("press Ctrl-C again");
    lab.sh("h1", "sleep 0.5; touch /go");
    running.wait_for_output("h1: work: changed");
    assert_eq!(sleepers(&lab, "h2").lines().count(), 3);

    running.interrupt();
    let run = running.wait();
    run.assert_exit(130);
    assert_eq!(run.state("h2", "work")["status"], "cancelled");
    assert_eq!(run.state("h1", "/next")["status"], "not_run");
    assert_eq!(sleepers(&lab, "h2"), "");
    lab.assert_clean();
}

#[test]
fn ctrl_c_while_compiling_ends_a_templates_command() {
    let Some(lab) = Lab::up(1) else { return };
    let project = Project::new();
    project.state("main.sls", "{{ salt['cmd.shell']('touch /started; sleep 7001') }}");
    let running = project.on(&lab, &["apply", "main"]).spawn();
    wait_until_started(&lab, "h1");
    running.interrupt();
    running.wait().assert_exit(130).assert_says("nothing was changed");
    lab.assert_clean();
    assert_eq!(sleepers(&lab, "h1"), "");
}

#[test]
fn cancelling_ends_a_function_that_has_a_timeout_of_its_own() {
    let Some(lab) = Lab::up(1) else { return };
    let project = Project::new();
    project.state(
        "main.sls",
        "
        work:
          module.run:
            - cmd.shell: [cmd: touch /started; sleep 7001, timeout: 500]
    ",
    );
    let running = project.on(&lab, &["apply", "main"]).json().spawn();
    wait_until_started(&lab, "h1");
    running.interrupt();
    running.wait_for_output("press Ctrl-C again");
    running.interrupt();
    assert_eq!(running.wait().assert_exit(130).state("h1", "work")["status"], "cancelled");
    assert_eq!(sleepers(&lab, "h1"), "");
    lab.assert_clean();
}
