use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use saltmarsh_model::{Diagnostic, Location, Map};

use super::{DEFAULT_PIPELINE, Document, Job, variables};
use crate::files::{Roots, Source, path};
use crate::jinja::value::{Dict, Value};
use crate::jinja::{Templates, Variables};
use crate::yaml::Node;
use crate::{Scope, limits, lock};

/// One host's pass over one set of roots.
///
/// Its templates share `pillar`, `grains` and `opts`: as in Salt, what one file changes in them
/// the next one sees.
pub struct Session {
    pub templates: Arc<Templates>,
    pub scope: Scope,
    pub started: Instant,
    pillar: OnceLock<Value>,
    pillar_variable: OnceLock<Value>,
    grains: OnceLock<Value>,
    opts: OnceLock<Value>,
    nested_renders: AtomicUsize,
    warnings: Mutex<Vec<Diagnostic>>,
}

impl Session {
    pub fn new(templates: Arc<Templates>, scope: Scope) -> Arc<Self> {
        Arc::new(Self {
            templates,
            scope,
            started: Instant::now(),
            pillar: OnceLock::new(),
            pillar_variable: OnceLock::new(),
            grains: OnceLock::new(),
            opts: OnceLock::new(),
            nested_renders: AtomicUsize::new(0),
            warnings: Mutex::default(),
        })
    }

    pub fn roots(&self) -> &Roots {
        &self.templates.roots
    }

    /// What `salt[...]` functions read.
    pub fn pillar(&self) -> &Value {
        self.pillar.get_or_init(|| Dict::lazy(self.scope.facts.pillar.clone(), true))
    }

    /// In Salt the variable `pillar` is a copy of its own.
    pub fn pillar_variable(&self) -> &Value {
        self.pillar_variable.get_or_init(|| Dict::lazy(self.scope.facts.pillar.clone(), true))
    }

    pub fn grains(&self) -> &Value {
        self.grains.get_or_init(|| Dict::lazy(self.scope.facts.grains.clone(), false))
    }

    pub fn opts(&self) -> &Value {
        self.opts.get_or_init(|| Dict::lazy(Arc::new(variables::opts(&self.scope)), false))
    }

    pub fn warn(&self, warning: Diagnostic) {
        let mut warnings = lock(&self.warnings);
        if warnings.len() < limits::LOGGED_WARNINGS {
            warnings.push(warning);
        }
    }

    /// What templates have logged.
    pub fn take_warnings(&self) -> Vec<Diagnostic> {
        std::mem::take(&mut lock(&self.warnings))
    }

    /// `depth` counts the includes that led here.
    pub fn find_sls(
        &self,
        name: &str,
        depth: usize,
        wanted_at: Option<&Location>,
    ) -> Result<Arc<Source>, Diagnostic> {
        let found = if depth > limits::INCLUDE_DEPTH {
            let limit = limits::INCLUDE_DEPTH;
            Err(Diagnostic::error(format!("includes nest deeper than the limit of {limit}")))
        } else {
            self.roots().sls(name).and_then(|it| it.ok_or_else(|| self.roots().missing_sls(name)))
        };
        found.map_err(|error| match wanted_at {
            Some(location) if error.labels.is_empty() => error.at(location.clone()),
            _ => error,
        })
    }

    pub fn find_url(&self, url: &str) -> Result<Arc<Source>, Diagnostic> {
        let source = self.roots().source(&path::from_url(url)?)?;
        source.ok_or_else(|| Diagnostic::error(format!("`{url}` is not in the file roots")))
    }

    pub fn load_sls(
        self: &Arc<Self>,
        source: &Arc<Source>,
        sls: &str,
        extra: &Map,
    ) -> Result<(Node, Document), Diagnostic> {
        self.load(source, DEFAULT_PIPELINE, &variables::for_sls(source, sls, extra))
    }

    /// Runs `pipeline`, unless the source's first line names another.
    pub fn load(
        self: &Arc<Self>,
        source: &Arc<Source>,
        pipeline: &str,
        variables: &Variables,
    ) -> Result<(Node, Document), Diagnostic> {
        let result = if self.nested_renders.fetch_add(1, Ordering::Relaxed) > limits::NESTED_RENDERS
        {
            let limit = limits::NESTED_RENDERS;
            Err(Diagnostic::error(format!("renders nest deeper than the limit of {limit}")))
        } else {
            super::run(&Job { session: self, variables }, source, pipeline)
        };
        self.nested_renders.fetch_sub(1, Ordering::Relaxed);
        result
    }

    /// Jinja alone, as for a managed file.
    pub fn render_text(
        self: &Arc<Self>,
        source: &Arc<Source>,
        variables: Variables,
    ) -> Result<String, Diagnostic> {
        Ok(self.templates.render(self, source, &variables, false)?.text)
    }
}
