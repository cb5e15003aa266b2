use crate::support::{Lab, Project};

#[test]
fn a_template_lists_its_peers() {
    let Some(lab) = Lab::up(3) else { return };
    let project = Project::new();
    project.common_pillar(
        "
        mine_functions:
          address:
            mine_function: network.ip_addrs
            interface: eth0
          kernel:
            - mine_function: grains.get
            - kernel
    ",
    );
    project.state("main.sls", "
        /peers:
          file.managed:
            - contents: |
                {%- set skip = pillar.get('skip', false) %}
                {%- for id, found in salt['mine.get']('h[23]', 'address', skip_unreachable=skip).items() %}
                {{ id }} {{ found[0] }}
                {%- endfor %}
                {{ salt['mine.get']('G@kernel:Linux and h2', 'kernel', 'compound') }}
                {{ salt['mine.get']('h2', 'grains.items').h2.host }} {{ salt['mine.get']('h2', 'cmd.run') }}
    ");
    let apply = project.on(&lab, &["apply", "main", "--target", "h1"]);
    apply.run().assert_exit(0);
    assert_eq!(lab.sh("h1", "cat /peers"), "h2 10.77.0.2\nh3 10.77.0.3\n{'h2': 'Linux'}\nh2 {}");
    lab.assert_clean();

    lab.sh("h3", "echo >/root/.ssh/authorized_keys");
    apply.run().assert_exit(4).assert_says("need mine.get from h3, which is unreachable");
    assert!(lab.read("h1", "/peers").contains("h3"));
    apply.args(["--pillar", r#"{"skip": true}"#]).run().assert_exit(0);
    assert!(!lab.read("h1", "/peers").contains("h3"));
}
