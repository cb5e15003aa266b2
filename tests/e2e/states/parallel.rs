//! Parallel states that change the same thing take turns.

use super::{Bench, HOST};
use crate::support::{Lab, Project};

#[test]
fn every_edit_of_one_file_reaches_it_by_whatever_path() {
    let project = Project::new();
    std::os::unix::fs::symlink("file", project.path("root/link")).unwrap();
    project.write("root/file", "").state(
        "main.sls",
        "
        {% for n in range(8) %}
        append{{ n }}: {file.append: [name: $ROOT/file, text: line{{ n }}, parallel: true]}
        key{{ n }}:
          file.keyvalue: [name: $ROOT/link, key: k{{ n }}, value: v, append_if_not_found: true, parallel: true]
        {% endfor %}
        ",
    );
    project.local(&["apply", "main"]).run().assert_exit(0);
    assert_eq!(project.read("root/file").lines().count(), 16);
    project.local(&["plan", "main"]).run().assert_exit(0);
}

#[test]
fn states_that_share_nothing_still_overlap() {
    let project = Project::new();
    project.write("meet", "touch $0.$1; until test -e $0.a -a -e $0.b; do sleep 0.05; done").state(
        "main.sls",
        "
        {% for n in 'ab' %}
        $ROOT/{{ n }}: {file.managed: [contents: x, check_cmd: sh $ROOT/../meet {{ n }}, parallel: true, timeout: 30]}
        {% endfor %}
        ",
    );
    project.local(&["apply", "main"]).run().assert_exit(0);
}

#[test]
fn accounts_and_packages_take_turns() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.sh("groupadd crew; for n in 0 1 2 3 4 5; do useradd u$n; done");
    let sls = "
        {% for n in range(6) %}
        member{{ n }}: {group.present: [name: crew, addusers: [u{{ n }}], parallel: true]}
        new{{ n }}: {user.present: [name: twice, parallel: true]}
        {% endfor %}
        lab-hello: {pkg.installed: [parallel: true]}
        lab-daemon: {pkg.installed: [parallel: true]}
        ";
    bench.apply(sls).assert_exit(0);
    assert_eq!(bench.sh("getent group crew | tr , '\n' | wc -l"), "6");
    bench.apply(sls).assert_exit(0).assert_changed(HOST, &[]);
}
