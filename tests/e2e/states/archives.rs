use crate::support::{Invocation, Project};

/// Each archive tries to write `outside/file` from a folder beside it.
const MAKE_ARCHIVES: &str = "
import os, tarfile, zipfile
def tar(name, *members):
    with tarfile.open(f'states/{name}', 'w') as archive:
        for path, kind, target in members:
            member = tarfile.TarInfo(path)
            member.type, member.linkname = kind, target
            archive.addfile(member)
file, link, hard = tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE
tar('upwards', ('../outside/file', file, ''))
tar('absolute', (os.path.abspath('root/outside/file'), file, ''))
tar('link', ('way', link, '../outside'), ('way/file', file, ''))
tar('hard', ('name', hard, '../outside/file'))
tar('planted', ('way/file', file, ''))
with zipfile.ZipFile('states/zip', 'w') as archive:
    archive.writestr('../outside/file', '')
os.mkdir('root/planted')
os.symlink('../outside', 'root/planted/way')
";

#[test]
fn an_archive_cannot_write_outside_its_folder() {
    let project = Project::new();
    let names = ["upwards", "absolute", "link", "hard", "planted", "zip"];
    let state = |name| {
        let arguments = format!("name: $ROOT/{name}, source: 'salt://{name}', overwrite: true");
        format!("{name}: {{archive.extracted: [{arguments}, enforce_toplevel: false]}}\n")
    };
    project.state("main.sls", &names.map(state).concat()).write("root/outside/file", "untouched\n");
    let python = Invocation::new("python3").args(["-c", MAKE_ARCHIVES]);
    python.in_folder(&project.path("")).run().assert_exit(0);
    let run = project.local(&["apply", "main"]).json().run();
    for name in names {
        run.assert_failed("local", &names).assert_comment("local", name, "outside the target");
    }
    assert_eq!(project.read("root/outside/file"), "untouched\n");
}

const MAKE_ODD_ARCHIVES: &str = r#"
mkdir app; echo start >app/data; truncate -s 3M app/data; echo middle >>app/data; truncate -s 5M app/data
echo latin >"app/$(printf 'caf\351')"
for format in 0.0 0.1 1.0; do tar --sparse --format=pax --sparse-version=$format -cf states/$format app; done
{ tar cz app; head -c 3000 /dev/zero; } >states/padded
python3 - <<'END'
import zipfile
with zipfile.ZipFile('states/windows', 'w') as archive:
    for name, attributes in ('site/', 0x10), ('site\\index.html', 0x20):
        member = zipfile.ZipInfo(name)
        member.create_system, member.external_attr = 0, attributes
        archive.writestr(member, '')
END
"#;

fn sh(project: &Project, script: &str) -> String {
    let shell = Invocation::new("sh").args(["-ec", script]).in_folder(&project.path(""));
    shell.run().assert_exit(0).stdout.clone()
}

#[test]
fn archives_from_other_tools_are_unpacked_whole() {
    let project = Project::new();
    sh(&project, MAKE_ODD_ARCHIVES);
    let state = |name| format!("$ROOT/{name}: {{archive.extracted: [source: 'salt://{name}']}}\n");
    project.state("main.sls", &["0.0", "0.1", "1.0", "padded", "windows"].map(state).concat());
    let under_umask = ["sh", "-c", "umask 022; exec \"$@\"", "sh"];
    project.local(&["apply", "main"]).under(under_umask).run().assert_exit(0);
    project.local(&["plan", "main"]).run().assert_exit(0);
    sh(&project, "for name in 0.0 0.1 1.0 padded; do diff -r app root/$name/app; done");
    assert_eq!(sh(&project, "cd root/windows; stat -c %a site site/index.html"), "755\n644\n");
}

#[test]
fn archives_share_a_folder_and_each_can_go_back_to_an_earlier_version() {
    let project = Project::new();
    sh(
        &project,
        "for it in a1 a2 b1; do mkdir -p $it/bin; echo $it | tee $it/README $it/bin/${it%?}; tar cf states/$it -C $it .; done",
    );
    let state = |(id, source)| {
        let arguments = format!("name: $ROOT, source: 'salt://{source}', source_hash_update: true");
        format!("{id}: {{archive.extracted: [{arguments}, enforce_toplevel: false]}}\n")
    };
    for version in ["a1", "a2", "a1"] {
        project.state("main.sls", &[("a", version), ("b", "b1")].map(state).concat());
        project.local(&["plan", "main", "-o", "plan"]).run().assert_exit(2);
        project.saltmarsh(&["apply", "--plan", "plan"]).run().assert_exit(0);
        project.local(&["plan", "main"]).run().assert_exit(0);
        assert_eq!(
            sh(&project, "cat root/bin/a root/bin/b root/README"),
            format!("{version}\nb1\nb1\n")
        );
    }
}
