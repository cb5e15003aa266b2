//! States that must refuse, as they would destroy what they were not asked to.

use crate::support::{Invocation, Project};

#[test]
fn an_archive_is_not_cleaned_away_before_it_is_unpacked() {
    let project = Project::new();
    project.write("root/app/old", "old").write("root/new/file", "new").state(
        "main.sls",
        "app: {archive.extracted: [name: $ROOT/app, source: $ROOT/app/new.tar, clean_parent: true]}",
    );
    let tar = Invocation::new("tar").args(["-cf", "app/new.tar", "new"]);
    tar.in_folder(&project.path("root")).run().assert_exit(0);
    let run = project.local(&["apply", "main"]).json().run();
    run.assert_failed("local", &["app"]).assert_comment("local", "app", "would go with it");
    assert_eq!(project.read("root/app/old"), "old");
    assert!(project.path("root/app/new.tar").exists());
}

#[test]
fn a_folder_of_hidden_files_is_not_cleared_for_a_virtualenv() {
    let project = Project::new();
    project
        .write("root/home/.profile", "mine")
        .state("main.sls", "venv: {virtualenv.managed: [name: $ROOT/home, clear: true]}");
    let run = project.local(&["apply", "main"]).json().run();
    run.assert_failed("local", &["venv"]).assert_comment("local", "venv", "is not a virtualenv");
    assert_eq!(project.read("root/home/.profile"), "mine");
}

#[test]
fn execution_functions_put_no_file_in_a_folders_place() {
    let project = Project::new();
    project.write("root/site/index", "index").write("root/page", "page").state(
        "main.sls",
        "
        copy: {module.run: [name: file.copy, src: $ROOT/page, dst: $ROOT/site]}
        rename: {module.run: [name: file.rename, src: $ROOT/page, dst: $ROOT/site]}
        move: {module.run: [name: file.move, src: $ROOT/page, dst: $ROOT/site]}
        ",
    );
    let run = project.local(&["apply", "main"]).json().run();
    let refused = ["copy", "rename"];
    for id in refused {
        run.assert_failed("local", &refused).assert_comment("local", id, "not empty");
    }
    assert_eq!(project.read("root/site/index"), "index");
    assert_eq!(project.read("root/site/page"), "page");
}

#[test]
fn execution_functions_still_refresh_a_copy_and_swap_a_link() {
    let project = Project::new();
    project
        .write("root/old/index", "old")
        .write("root/new/index", "new")
        .write("root/copy/index", "old");
    for (link, target) in [("root/current", "old"), ("root/next", "new")] {
        std::os::unix::fs::symlink(target, project.path(link)).unwrap();
    }
    project.state(
        "main.sls",
        "
        copy: {module.run: [name: file.copy, src: $ROOT/new, dst: $ROOT/copy]}
        swap: {module.run: [name: file.move, src: $ROOT/next, dst: $ROOT/current]}
        ",
    );
    project.local(&["apply", "main"]).run().assert_exit(0);
    assert_eq!(
        ["root/copy/index", "root/current/index"].map(|path| project.read(path)),
        ["new", "new"]
    );
}

#[test]
fn an_authority_does_not_write_over_a_key() {
    let project = Project::new();
    project.state(
        "main.sls",
        "
        $ROOT/key: {x509.private_key_managed: [algo: ec]}
        {% for id, name, root in [('chain', 'key', 'root'), ('root', 'chain', 'key')] %}
        {{ id }}:
          x509.authority_managed:
            - name: $ROOT/{{ name }}
            - root: $ROOT/{{ root }}
            - private_key: $ROOT/key
            - hosts: [local]
            - CN: lab
        {% endfor %}
        ",
    );
    let run = project.local(&["apply", "main"]).json().run();
    for id in ["chain", "root"] {
        run.assert_comment("local", id, "holds a private key");
    }
    assert!(project.read("root/key").contains("PRIVATE KEY"));
}
