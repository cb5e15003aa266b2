//! Debian's docker, with an image of busybox. Lab hosts cannot make devices, so containers drop that right.

use serde_json::json;

use super::{Bench, HOST};
use crate::support::Lab;

const IMAGE: &str = r#"
    mkdir -p /srv/image/bin /srv/data && cp /bin/busybox /srv/image/bin/
    for tool in sh sleep true; do ln -s busybox /srv/image/bin/$tool; done
    printf 'FROM scratch\nCOPY bin /bin\nENV FROM_IMAGE=1\nLABEL made=here\nCMD ["sleep", "600"]\n' > /srv/image/Dockerfile
"#;
const BASE: &str = "
base: {docker_image.present: [build: /srv/image]}
backend: {docker_network.present: [subnet: 172.30.0.0/24, labels: [tier: back]]}
";

fn with_docker() -> Option<Bench> {
    let bench = Bench::new(Lab::with_systemd(1))?;
    bench.lab.stock(&["docker.io", "busybox-static"]);
    bench.sh(r#"mkdir /etc/docker; echo '{"storage-driver": "vfs", "iptables": false}' > /etc/docker/daemon.json"#);
    bench.sh("apt-get install -qq -y --no-install-recommends docker.io busybox-static");
    bench.sh(IMAGE);
    Some(bench)
}

fn web(more: &str) -> String {
    format!(
        "{BASE}web: {{docker_container.running: [image: base, cap_drop: MKNOD, shutdown_timeout: 0, {more}]}}\n"
    )
}

#[test]
fn containers_follow_their_options_and_survive_a_refused_change() {
    let Some(bench) = with_docker() else { return };
    let id = || bench.sh("docker inspect -f '{{.Id}} {{.State.Running}}' web");
    let options = r#"
      environment: [PASSWORD: first-secret, 'TEXT=a "b", c', LINES: "1\n2"], binds: '/srv/data/:/data:rw',
      port_bindings: ['127.0.0.1:8080:80', '5353-5354:53-54/udp'], ports: [9000], mem_limit: 64m, hostname: shop,
      restart_policy: 'on-failure:3', labels: {a: b}, extra_hosts: {db: 192.0.2.1}, ulimits: nofile=512, user: 7,
      healthcheck: {Test: 'true', Interval: 30000000000}, tmpfs: {/run: size=1m}, cap_add: [net_admin], interactive: true,
      entrypoint: sh -c, command: ['sleep 500'], log_opt: {max-size: 1m}, volumes: /cache, working_dir: /bin"#
        .replace('\n', "");
    let networks = "networks: [backend: [aliases: [shop], ipv4_address: 172.30.0.9]]";
    bench.keep_plan(&web(&format!("{options}, {networks}"))).assert_never_says("first-secret");
    let seen = bench.sh(r#"docker exec web sh -c 'echo "$PASSWORD|$TEXT|$LINES|$FROM_IMAGE"'"#);
    assert_eq!(seen, "first-secret|a \"b\", c|1\n2|1");
    let first = id();

    // Networks, and the network's own settings, change around the same container.
    bench.keep_plan(&web(&format!("{options}, {networks}")).replace("tier: back", "tier: rear"));
    let both = web(&format!("{options}, networks: [bridge, backend]"));
    bench.keep_plan(&both);
    bench.sh("docker update --restart no web");
    bench.run(&both, &["plan", "main"]).assert_exit(2).assert_says("restart_policy");
    bench.sh("docker update --restart on-failure:3 web; docker stop -t 0 web");
    bench.converge(&both, &["web"]);
    bench.refuse(&web("runtime: nonsense"), &[("web", "nonsense")]);
    assert_eq!(id(), first);

    let changed = bench.keep_plan(&both.replace("first-secret", "second-secret"));
    assert_eq!(changed.state(HOST, "web")["changes"]["environment"]["new"], json!(["PASSWORD"]));
    changed.assert_never_says("-secret");
    assert_ne!(id(), first);
    let bare = bench.keep_plan(&web("auto_remove: true"));
    for option in ["binds", "command", "environment", "healthcheck", "port_bindings", "user"] {
        assert!(bare.state(HOST, "web")["changes"].get(option).is_some(), "{option}: {bare}");
    }

    let second = id();
    let watching =
        web("auto_remove: true, watch: [file: /srv/data/conf]") + "/srv/data/conf: file.managed";
    bench.converge(&watching, &["/srv/data/conf", "web"]);
    assert_ne!(id(), second);
    bench.sh("echo ENV NEW=1 >> /srv/image/Dockerfile");
    bench.keep_plan(
        &(web("").replace("image]}", "image, watch: [file: /srv/new]]}")
            + "/srv/new: file.managed"),
    );
    assert_eq!(bench.sh("docker exec web sh -c 'echo $NEW'"), "1");
    bench.refuse(&web("nonsense: 1"), &[("web", "nonsense")]);
}

#[test]
fn containers_of_others_are_kept_and_things_are_run_and_removed() {
    let Some(bench) = with_docker() else { return };
    bench.keep_plan(BASE);
    bench.sh("docker run -d --name web --cap-drop CAP_MKNOD -e A=1 -v /srv/data:/data:rw -p 81:80/tcp base:latest");
    bench
        .run(&web("env: A=1, binds: [/srv/data:/data], port_bindings: '81:80'"), &["plan", "main"])
        .assert_exit(0);

    let job = "job: {docker_container.run: [image: base, cap_drop: MKNOD, replace: true, command: [sh, -c, 'echo done; exit CODE']]}";
    let done = bench.apply(&job.replace("CODE", "0"));
    assert_eq!(done.assert_exit(0).state(HOST, "job")["changes"]["Logs"], "done");
    bench.refuse(&job.replace("CODE", "4"), &[("job", "status 4")]);
    bench.refuse("web: docker_container.absent", &[("web", "force: true")]);

    bench.keep_plan("backend: {docker_network.present: [subnet: 172.30.0.0/24, labels: tier=back, containers: web]}");
    bench.keep_plan("web: {docker_container.stopped: [shutdown_timeout: 0]}");
    bench.sh("docker save base > /srv/base.tar");
    bench.keep_plan("{backend: docker_network.absent, web: docker_container.absent, job: docker_container.absent, base: docker_image.absent}");
    assert_eq!(
        bench.sh("docker ps -aq; docker images -q base; docker network ls -qf name=backend"),
        ""
    );
    bench.keep_plan("base: {docker_image.present: [load: /srv/base.tar]}");
    bench.refuse(
        "other: {docker_image.present: [load: /srv/base.tar]}",
        &[("other", "No such image")],
    );
    bench.sh("systemctl stop docker.socket docker");
    bench.refuse("web: docker_container.absent", &[("web", "daemon")]);
}
