use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use saltmarsh_model::{Chunk, Diagnostic, Map, Value};
use saltmarsh_sls::{Compiled, Environment, Facts, Scope, Selection, Template, Tree};
use tempfile::TempDir;

const SHIPPED: &[(&str, &[u8])] =
    &[("kit/init.sls", b"shipped: test.nop\n"), ("kit/files/a", b"a")];

/// Knows one function, `host.echo`, which returns its arguments.
struct Echo;

impl Environment for Echo {
    fn knows(&self, function: &str) -> bool {
        function == "host.echo"
    }

    fn call(&self, _: &str, arguments: Vec<Value>, keywords: Map) -> Result<Value, String> {
        Ok(vec![Value::from(arguments), keywords.into()].into())
    }
}

pub fn scope() -> Scope {
    let facts = Facts { id: "web1".into(), ..Facts::default() };
    Scope { facts, environment: Arc::new(Echo), test: false }
}

/// A scratch folder with the roots `states` and `pillar`.
pub struct Project(TempDir);

impl Project {
    /// The paths are within `states`.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::new().unwrap());
        for root in ["states", "pillar"] {
            fs::create_dir(project.path(root)).unwrap();
        }
        files.iter().for_each(|(path, text)| project.write(&format!("states/{path}"), text));
        project
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), contents).unwrap();
    }

    pub fn tree(&self) -> Tree {
        Tree::new(&[self.path("states")], &[self.path("pillar")], SHIPPED).unwrap()
    }

    /// Compiles `main`, on a stack as large as the program gives it.
    pub fn compile(&self) -> Result<Compiled, Vec<Diagnostic>> {
        let compile = || self.tree().compile(&scope(), &Selection::Sls(vec!["main".into()]));
        std::thread::scope(|threads| {
            let thread = std::thread::Builder::new().stack_size(64 << 20);
            thread.spawn_scoped(threads, compile).unwrap().join().unwrap()
        })
    }

    pub fn ids(&self) -> Vec<String> {
        self.compile().unwrap().chunks.into_iter().map(|chunk| chunk.id).collect()
    }

    /// One line for each error, with paths relative to `states`.
    pub fn errors(&self) -> Vec<String> {
        let root = format!("{}/", self.path("states").display());
        self.compile()
            .unwrap_err()
            .iter()
            .map(|error| error.to_string().replace(&root, ""))
            .collect()
    }

    pub fn render(&self, text: &str) -> Result<String, Diagnostic> {
        self.tree().render(&scope(), Template::Text(text), &Map::new(), &Chunk::default())
    }
}

pub fn main_sls(text: &str) -> Project {
    Project::new(&[("main.sls", text)])
}

#[track_caller]
pub fn assert_refused(text: &str, expected: &str) {
    let errors = main_sls(text).errors().join("\n");
    assert!(errors.contains(expected), "expected {expected:?} in {errors:?}");
}
