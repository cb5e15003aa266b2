use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use saltmarsh_model::Map;
use saltmarsh_sls::{SourceFile, Tree, text};

use crate::support::{Project, assert_refused, main_sls, scope};

const SAMPLE: &str =
    "{% set a = 'é' %}\ngrüße:\n  test.nop:\n    - comment: |\n        {{ a }}\n        b\n";

fn spellings(text: &str) -> Vec<Vec<u8>> {
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let marked = format!("\u{feff}{text}");
    vec![
        text.replace('\n', "\r\n").into(),
        text.replace(":\n", ":  \n").into(),
        format!("---\n{text}...\n").into(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(text, u16::to_le_bytes),
        marked.into(),
    ]
}

#[test]
fn states_and_pillar_read_the_same_however_they_were_saved() {
    let read = |bytes: &[u8]| {
        let project = Project::new(&[]);
        project.write("states/main.sls", bytes);
        project.write("pillar/main.sls", bytes);
        project.write("pillar/top.sls", "\u{feff}base:\r\n  '*': [main]\r\n");
        let chunk = project.compile().unwrap().chunks.remove(0);
        (chunk.arguments, project.tree().pillar(&scope(), &Map::new()).unwrap())
    };
    let expected = read(SAMPLE.as_bytes());
    assert_eq!(expected.0, Map::new().with("name", "grüße").with("comment", "é\nb\n"));
    spellings(SAMPLE).iter().for_each(|bytes| assert_eq!(read(bytes), expected));
}

#[test]
fn what_cannot_be_read_is_named() {
    let error = text::decode(b"a: 1\nb: caf\xe9\n", "x.sls").unwrap_err().to_string();
    assert_eq!(
        error,
        "x.sls:2: this file is not valid UTF-8: it has the byte 0xe9; save it as UTF-8"
    );
    assert_refused(
        "a:\n\ttest.nop: []\n",
        "main.sls:2: invalid YAML: this line is indented with a tab",
    );
}

#[test]
fn nothing_leads_outside_the_roots() {
    let project = Project::new(&[("inside", "ok")]);
    project.write("secret.sls", "secret: test.nop");
    symlink("../secret.sls", project.path("states/link.sls")).unwrap();
    symlink("..", project.path("states/up")).unwrap();
    symlink("inside", project.path("states/fine")).unwrap();
    let tree = project.tree();
    let absolute = project.path("secret.sls").display().to_string();
    for path in ["../secret.sls", "a/../../secret.sls", "link.sls", "up/secret.sls"] {
        assert!(
            tree.file(&format!("salt://{path}")).unwrap_err().message.contains("outside"),
            "{path}"
        );
    }
    for path in ["../secret.sls", "link.sls", "up/secret.sls", &absolute] {
        for tag in ["include '@'", "import_text '@' as x", "extends '@'"] {
            let error = project.render(&format!("{{% {} %}}", tag.replace('@', path))).unwrap_err();
            assert!(error.message.contains("outside"), "{tag} {path}: {error}");
        }
    }
    assert_eq!(tree.file(&format!("salt://{absolute}")).unwrap(), None);
    assert!(tree.list("salt://up").is_err());
    assert_eq!(tree.sls_names(), ["kit", "link"]);
    assert_eq!(project.render("{% include 'fine' %}").unwrap(), "ok");
}

#[test]
fn the_first_root_wins_and_shipped_files_come_last() {
    let project = Project::new(&[("kit/files/b", "first")]);
    project.write("more/kit/files/b", "second");
    project.write("more/kit/files/sub/c", "");
    let shipped = &[("kit/files/a", b"a" as &[u8]), ("kit/files/b", b"shipped")];
    let tree = Tree::new(&[project.path("states"), project.path("more")], &[], shipped).unwrap();
    let first = project.path("states/kit/files/b").canonicalize().unwrap();
    assert_eq!(
        tree.file("salt://kit/files/b?saltenv=base").unwrap(),
        Some(SourceFile::Disk(first))
    );
    assert_eq!(tree.file("salt://kit/files/a").unwrap(), Some(SourceFile::Shipped(b"a")));
    let entries = tree.list("salt://kit/files/").unwrap().unwrap();
    let listed: Vec<_> =
        entries.iter().map(|entry| (entry.path.as_str(), entry.is_folder)).collect();
    assert_eq!(listed, [("a", false), ("b", false), ("sub", true), ("sub/c", false)]);
    assert_eq!(tree.list("salt://kit/files/a").unwrap(), None);
}

#[test]
fn the_text_behind_a_location_can_be_had() {
    let project = main_sls("include: [kit]\r\nown: test.nop");
    assert_eq!(project.ids(), ["shipped", "own"]);
    let (tree, chunks) = (project.tree(), project.compile().unwrap().chunks);
    let texts: Vec<_> =
        chunks.iter().map(|it| tree.source_text(&it.location.file).unwrap().to_string()).collect();
    assert_eq!(texts, ["shipped: test.nop\n", "include: [kit]\nown: test.nop"]);
}

#[test]
fn what_only_salt_can_run_is_reported() {
    let project = Project::new(&[
        ("a.sls", "#!mako\n"),
        ("b.sls", "#!py\n"),
        ("c.sls", "#!jinja | own a=b\n"),
        ("_renderers/own.py", "def render(text): pass\n"),
        ("_runners/theirs.py", "def start(): pass\n"),
        ("_states/plugin.py", "def present(name): pass\n"),
        ("_states/ours.py", "#!/usr/bin/python3\n"),
        ("files/script.py", ""),
    ]);
    set_permissions(project.path("states/_states/ours.py"), Permissions::from_mode(0o755)).unwrap();
    let found = project.tree().unsupported();
    let files: Vec<_> =
        found.iter().map(|it| it.labels[0].location.file.rsplit('/').next().unwrap()).collect();
    assert_eq!(files, ["a.sls", "theirs.py"]);
}
