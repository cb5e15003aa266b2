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
