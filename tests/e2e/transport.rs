//! Reaching hosts: sudo, awkward hosts, the user's ssh_config, and connections that fail.

use crate::support::{Finished, Invocation, Lab, Project, wait_until};

fn project_with_marker() -> Project {
    let project = Project::new();
    project.state(
        "main.sls",
        "
        marker: {file.managed: [name: /etc/marker, contents: here]}
        who: {cmd.run: [name: whoami]}
    ",
    );
    project
}

#[track_caller]
fn assert_ran_as(run: &Finished, host: &str, user: &str) {
    assert_eq!(run.state(host, "who")["changes"]["stdout"], user, "{run}");
}

#[test]
fn an_awkward_host_works_through_sudo() {
    let Some(lab) = Lab::up(1) else { return };
    lab.sh(
        "h1",
        r"
        rm /usr/bin/python3*
        mount -t tmpfs -o noexec tmpfs /tmp
        echo 'Authorised use only' >/etc/banner
        echo 'Banner /etc/banner' >/etc/ssh/sshd_config.d/banner.conf
        kill -HUP $(cat /run/sshd.pid)
        sed -i '1i echo Welcome; echo You have mail >&2; printf no-newline' /home/admin/.bashrc
    ",
    );
    let ssh = Invocation::new("ssh").args(["-F".into(), lab.path("ssh_config")]);
    let login = lab.on_controller(ssh.args(["admin@h1", "true"]));
    wait_until("sshd shows its banner", || login.run().says("Authorised use only"));

    let project = project_with_marker();
    project.write("roster", &lab.roster_entry("h1", "h1", "admin", ""));
    let apply = project.on(&lab, &["apply", "main", "--sudo"]).json();
    let first = apply.run();
    assert_ran_as(first.assert_exit(0).assert_never_says("Welcome"), "h1", "root");
    apply.run().assert_exit(0).assert_changed("h1", &["who"]);
    // Root must not run a program that the login user could have replaced.
    assert_eq!(
        lab.sh("h1", "find /var/lib/saltmarsh /home/admin -name '*runner*' ! -user root"),
        ""
    );
    lab.assert_clean();
}

#[test]
fn a_run_acts_as_the_login_user_or_the_sudo_user() {
    let Some(lab) = Lab::up(2) else { return };
    lab.sh("h2", "useradd --create-home app");
    let project = Project::new();
    project.state("main.sls", "who: {cmd.run: [name: whoami]}");
    let plain = lab.roster_entry("h1", "h1", "admin", "");
    project.write(
        "roster",
        &(plain + &lab.roster_entry("h2", "h2", "admin", "sudo: true, sudo_user: app")),
    );
    let run = project.on(&lab, &["apply", "main"]).json().run();
    assert_ran_as(run.assert_exit(0), "h1", "admin");
    assert_ran_as(&run, "h2", "app");
    lab.assert_clean();
}

#[test]
fn each_failure_to_connect_gives_cause_and_remedy_and_the_rest_finish() {
    let Some(lab) = Lab::up(5) else { return };
    lab.cut("h2");
    let known = std::fs::read_to_string(lab.path("known_hosts")).unwrap();
    let swapped = known
        .replace("h3,10.77.0.3 ", "gone ")
        .replace("h1,10.77.0.1 ", "h1,10.77.0.1,h3,10.77.0.3 ");
    std::fs::write(lab.path("known_hosts"), swapped).unwrap();
    lab.sh("h4", "rm /root/.ssh/authorized_keys");
    lab.write("h5", "/etc/sudoers.d/admin", "admin ALL=(ALL) ALL\n");

    let project = project_with_marker();
    let roster = [
        lab.roster_entry("healthy", "h1", "root", ""),
        lab.roster_entry("silent", "h2", "root", "timeout: 2"),
        lab.roster_entry("rekeyed", "h3", "root", ""),
        lab.roster_entry("refusing", "h4", "root", ""),
        lab.roster_entry("asking", "h5", "admin", "sudo: true"),
    ];
    project.write("roster", &roster.concat());
    project.on(&lab, &["apply", "main"]).run().assert_exit(4);
    assert_eq!(Vec::from_iter(lab.hosts().filter(|host| lab.exists(host, "/etc/marker"))), ["h1"]);

    for (host, cause, remedy) in [
        ("silent", "timed out", "check"),
        ("rekeyed", "host key", "ssh-keygen -R"),
        ("refusing", "refused", "authorized_keys"),
        ("asking", "password", "NOPASSWD"),
    ] {
        let run = project.on(&lab, &["apply", "main", "-t", host]).run();
        run.assert_exit(4).assert_says(host).assert_says(cause).assert_says(remedy);
        assert!(run.stdout.lines().count() + run.stderr.lines().count() < 15, "too long: {run}");
    }
    lab.assert_clean();
}

#[test]
fn the_users_host_key_policy_decides_about_an_unknown_host() {
    let Some(lab) = Lab::up(1) else { return };
    std::fs::write(lab.path("known_hosts"), "").unwrap();
    let project = project_with_marker();
    let apply = project.on(&lab, &["apply", "main", "--ssh-config", "ssh_config"]);
    for (policy, exit) in [("ask", 4), ("yes", 4), ("accept-new", 0)] {
        project.write("ssh_config", &format!("StrictHostKeyChecking {policy}"));
        apply.run().assert_exit(exit);
        assert_eq!(lab.exists("h1", "/etc/marker"), exit == 0, "{policy}");
    }
}

#[test]
fn a_jump_host_the_agent_and_send_env_work_as_for_ssh() {
    let Some(lab) = Lab::up(2) else { return };
    // Only h1 can talk to h2.
    lab.sh("h2", "ip route add blackhole 10.77.0.254/32");
    let project = project_with_marker();
    project.write("roster", "inner:").write(
        "ssh_config",
        &format!(
            "
        Host inner
          HostName 10.77.0.2
          ProxyJump 10.77.0.1
        Host *
          User root
          UserKnownHostsFile {}
    ",
            lab.path("known_hosts").display()
        ),
    );

    let socket = project.path("agent");
    let agent =
        Invocation::new("ssh-agent").args(["-D".into(), "-a".into(), socket.clone()]).spawn();
    agent.wait_for_output("SSH_AUTH_SOCK");
    let add = Invocation::new("ssh-add").args([lab.path("key")]);
    add.env("SSH_AUTH_SOCK", &socket).run().assert_exit(0);

    let apply = project.on(&lab, &["apply", "main", "--ssh-config", "ssh_config"]);
    let apply = apply.env("SSH_AUTH_SOCK", &socket).env("LC_SENT", "a b").env("LC_KEPT", "c");
    apply.run().assert_exit(0);
    assert_eq!((lab.exists("h1", "/etc/marker"), lab.exists("h2", "/etc/marker")), (false, true));

    let probe = "ssh-add -l >/dev/null 2>&1 && echo agent; echo $LC_SENT/$LC_KEPT";
    lab.write("h2", "/probe", probe);
    project.state("main.sls", "probe: {cmd.run: [name: sh /probe]}");
    let seen = || apply.clone().json().run().state("inner", "probe")["changes"]["stdout"].take();
    assert_eq!(seen(), "/");
    project.write("roster", "inner: {ssh_options: [ForwardAgent=yes, SendEnv=LC_SENT]}");
    assert_eq!(seen(), "agent\na b/");

    // While two logins are pending, the jump host drops any other.
    lab.sh("h1", "echo MaxStartups 2 >/etc/ssh/sshd_config.d/busy.conf");
    lab.sh("h1", "kill -HUP $(cat /run/sshd.pid)");
    let hold = "exec 3<>/dev/tcp/10.77.0.1/22 4<>/dev/tcp/10.77.0.1/22; read -r a <&3; \
        read -r b <&4; [[ $a$b = SSH*SSH* ]] && echo holding && exec sleep 600";
    let hold = format!("until ({hold}); do sleep 0.1; done");
    let holder = lab.on_controller(Invocation::new("bash").args(["-c", &hold])).spawn();
    holder.wait_for_output("holding");
    let impatient = apply.clone().args(["--connect-timeout", "2s"]).run();
    impatient.assert_exit(4).assert_says("MaxStartups");
    let patient = apply.args(["--debug", "--connect-timeout", "60s"]).spawn();
    patient.wait_for_output("the login was dropped");
    drop(holder);
    patient.wait().assert_exit(0);
    lab.assert_clean();
}

#[test]
fn only_so_many_hosts_connect_at_once() {
    let project = Project::new();
    // Stands in for the network: it holds each connection for a moment, then refuses it.
    project.write_executable(
        "proxy",
        "#!/bin/sh\necho + $1 >>$ROOT/log; sleep 0.3; echo - $1 >>$ROOT/log\necho Connection refused >&2",
    );
    project.write("ssh_config", &format!("ProxyCommand {} %h", project.path("proxy").display()));
    project.write("roster", "a:\nb:\nc:\nd:\ne:\nf:").state("main.sls", "a: test.nop");
    let apply =
        project.with_roots(&["apply", "main", "-i", "roster", "--ssh-config", "ssh_config"]);
    apply.args(["--connections", "2"]).run().assert_exit(4);

    let log = project.read("root/log");
    let mut open = 0;
    for line in log.lines() {
        open += if line.starts_with('+') { 1 } else { -1 };
        assert!(open <= 2, "{log}");
    }
    assert!("abcdef".chars().all(|host| log.contains(&format!("+ {host}"))), "{log}");
}

#[test]
fn the_debug_log_has_ssh_command_lines_and_phases_but_no_sudo_password() {
    let Some(lab) = Lab::up(1) else { return };
    lab.exec("h1", &["chpasswd"]).stdin("admin:opensesame\n").run().assert_exit(0);
    lab.sh("h1", "echo 'admin ALL=(ALL) ALL' >/etc/sudoers.d/admin");
    let project = project_with_marker();
    let access = "sudo: true, sudo_password: opensesame";
    project.write("roster", &lab.roster_entry("h1", "h1", "admin", access));

    let run = project.on(&lab, &["apply", "main", "--confirm", "--debug"]).stdin("y\n").run();
    run.assert_exit(0).assert_never_says("opensesame");
    run.assert_says("h1: starting ssh -M -N -S ").assert_says("h1: running over ssh: exec 'sh'");
    for phase in ["h1: connect", "h1: upload", "h1: pillar", "compile", "graph", "verify", "run"] {
        run.assert_says(&format!(" {phase} took "));
    }
    let names_command = |line: &str| line.contains("s h1: ") && line.contains("whoami");
    assert!(run.stderr.lines().any(names_command), "{run}");
    project.on(&lab, &["plan", "main"]).run().assert_never_says(" took ");
}
