use crate::support::{Invocation, Project, local_hosts};

const HOSTILE: &str =
    "</pre><img src=x onerror=document.title=1><script>document.title=2</script> ``` @all [x](y)";

/// The page as Chromium has it after its scripts have run.
fn browse(project: &Project, page: &str, fragment: &str) -> String {
    project.write_bytes("page.html", page.as_bytes());
    let quiet = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ];
    let chromium = Invocation::new("chromium").env("HOME", project.path("home")).args(quiet);
    let chromium = chromium.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    let address = format!("file://{}#{fragment}", project.path("page.html").display());
    let profile = format!("--user-data-dir={}", project.path("chromium").display());
    chromium.args([&profile, "--dump-dom", &address]).run().assert_exit(0).stdout.clone()
}

fn show(project: &Project, command: &[&str], format: &str) -> String {
    project.saltmarsh(command).args(["--out", format]).run().assert_exit(0).stdout.clone()
}

#[test]
fn a_plan_for_500_hosts_fits_a_comment_and_its_page_filters_by_host() {
    let hosts: Vec<String> = (1..=500).map(|number| format!("web{number}")).collect();
    let project = local_hosts(&hosts.iter().map(String::as_str).collect::<Vec<_>>());
    project.write("root/own", "old\n").write("root/shared", HOSTILE).state(
        "main.sls",
        &format!(
            "
        {HOSTILE:?}:
          file.managed: [{{name: $ROOT/shared}}, {{contents: new}}]
        own:
          file.managed:
            - name: $ROOT/own
            - contents: I am {{{{ grains.id }}}}
            - require: [{{file: $ROOT/shared, hosts: web1}}]
    "
        ),
    );
    project.with_roots(&["plan", "main", "-o", "plan"]).run().assert_exit(2);

    let markdown = show(&project, &["show", "plan", "plan"], "markdown");
    assert!(markdown.len() < 65_536 && markdown.contains("more groups of hosts did not fit"));
    let outside_fences: String = markdown.split("````").step_by(2).collect();
    assert!(markdown.contains("@all") && !outside_fences.contains("@all"), "{markdown}");

    let page = show(&project, &["show", "plan", "plan"], "html");
    assert!(page.len() < 1 << 20 && !page.contains("://") && page.contains("<svg"));
    let shown = |dom: &str| {
        dom.split("<details")
            .skip(1)
            .map(|rest| rest.split('>').next().unwrap())
            .filter(|tag| tag.contains("data-hosts") && !tag.contains("filtered"))
            .count()
    };
    let whole = browse(&project, &page, "");
    assert!(whole.contains("<title>Plan of main on 500 hosts</title>") && !whole.contains("<img"));
    assert_eq!((whole.matches("<script").count(), shown(&whole)), (1, 501));
    assert_eq!(shown(&browse(&project, &page, "host=web42")), 2);
    assert_eq!(shown(&browse(&project, &page, "host=web49*")), 12);
    assert_eq!(shown(&browse(&project, &page, "search=i+AM+web49")), 11);
    assert_eq!(shown(&browse(&project, &page, "search=web49&host=web491")), 1);
}

#[test]
fn a_runs_page_has_a_timeline_and_the_critical_path() {
    let project = local_hosts(&["db", "idle", "web"]);
    project.state(
        "main.sls",
        "
        quick: test.nop
        {% if grains.id == 'db' %}
        migrate:
          cmd.run: [{name: sleep 1}]
        {% elif grains.id == 'web' %}
        restart:
          cmd.run: [{name: sleep 0.3}, {require: [{cmd: migrate, hosts: db}]}]
        {% endif %}
    ",
    );
    project.with_roots(&["apply", "main"]).run().assert_exit(0);
    let dom = browse(&project, &show(&project, &["runs", "show"], "html"), "");
    let (timeline, rest) = dom.split_once("<h2>Critical path</h2>").unwrap();
    let path = rest.split_once("</pre>").unwrap().0;
    assert!(
        path.find("migrate on db").unwrap() < path.find("restart on web").unwrap()
            && !path.contains("idle"),
        "{path}"
    );
    assert_eq!(timeline.matches("class=\"change critical\"").count(), 2);
}
