use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use saltmarsh_model::{Diagnostic, Location, Map};

use super::{DEFAULT_PIPELINE, Document, Draft, Job, variables};
use crate::files::{Roots, Source, path};
use crate::jinja::value::{Dict, Value};
use crate::jinja::{Templates, Variables};
use crate::site::Environments;
use crate::yaml::Node;
use crate::{Scope, Target, limits, lock};

/// One host's pass over one set of roots.
///
/// Its templates share `pillar`, `grains` and `opts`: as in Salt, what one file changes in them
/// the next one sees.
pub struct Session {
    pub environments: Arc<Environments>,
    /// The name and the templates of the one that it is in.
    pub environment: Arc<str>,
    pub templates: Arc<Templates>,
    pub scope: Scope,
    pub started: Instant,
    shared: Arc<Shared>,
}

/// What stays the same from one environment to the next.
#[derive(Default)]
struct Shared {
    pillar: OnceLock<Value>,
    pillar_variable: OnceLock<Value>,
    grains: OnceLock<Value>,
    opts: OnceLock<Value>,
    nested_renders: AtomicUsize,
    warnings: Mutex<Vec<Diagnostic>>,
}

impl Session {
    pub fn new(environments: &Arc<Environments>, scope: Scope) -> Arc<Self> {
        let (environment, templates) = environments.usual();
        Arc::new(Self {
            environments: environments.clone(),
            environment: environment.clone(),
            templates: templates.clone(),
            scope,
            started: Instant::now(),
            shared: Arc::default(),
        })
    }

    /// The same pass, in another environment.
    pub fn enter(self: &Arc<Self>, name: &str) -> Result<Arc<Self>, Diagnostic> {
        if *self.environment == *name {
            return Ok(self.clone());
        }
        let (environment, templates) = self.environments.get(Some(name))?;
        Ok(Arc::new(Self {
            environments: self.environments.clone(),
            environment: environment.clone(),
            templates: templates.clone(),
            scope: self.scope.clone(),
            started: self.started,
            shared: self.shared.clone(),
        }))
    }

    /// With the site's node groups in it.
    pub fn resolve(&self, target: Target) -> Target {
        self.environments.site.options.nodegroups.resolve(target)
    }

    pub fn roots(&self) -> &Roots {
        &self.templates.roots
    }

    /// What `salt[...]` functions read.
    pub fn pillar(&self) -> &Value {
        self.shared.pillar.get_or_init(|| Dict::lazy(self.scope.facts.pillar.clone(), true))
    }

    /// In Salt the variable `pillar` is a copy of its own.
    pub fn pillar_variable(&self) -> &Value {
        self.shared
            .pillar_variable
            .get_or_init(|| Dict::lazy(self.scope.facts.pillar.clone(), true))
    }

    pub fn grains(&self) -> &Value {
        self.shared.grains.get_or_init(|| Dict::lazy(self.scope.facts.grains.clone(), false))
    }

    pub fn opts(&self) -> &Value {
        self.shared.opts.get_or_init(|| {
            Dict::lazy(
                Arc::new(variables::opts(
                    &self.scope,
                    &self.environments.site,
                    self.environments.is_pillar,
                )),
                false,
            )
        })
    }

    pub fn warn(&self, warning: Diagnostic) {
        let mut warnings = lock(&self.shared.warnings);
        if warnings.len() < limits::LOGGED_WARNINGS {
            warnings.push(warning);
        }
    }

    /// What templates have logged.
    pub fn take_warnings(&self) -> Vec<Diagnostic> {
        std::mem::take(&mut lock(&self.shared.warnings))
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

    /// The file, if there is one, and the pass in its environment.
    pub fn at_url(
        self: &Arc<Self>,
        url: &str,
    ) -> Result<(Option<Arc<Source>>, Arc<Self>), Diagnostic> {
        let (path, environment) = path::from_url(url)?;
        let session = self.enter(environment.unwrap_or(&self.environment))?;
        Ok((session.roots().source(&path)?, session))
    }

    pub fn load_sls(
        self: &Arc<Self>,
        source: &Arc<Source>,
        sls: &str,
        extra: &Map,
    ) -> Result<(Node, Document), Diagnostic> {
        self.load(
            source,
            DEFAULT_PIPELINE,
            &variables::for_sls(source, sls, &self.environment, extra),
        )
    }

    /// Runs `pipeline`, unless the source's first line names another.
    pub fn load(
        self: &Arc<Self>,
        source: &Arc<Source>,
        pipeline: &str,
        variables: &Variables,
    ) -> Result<(Node, Document), Diagnostic> {
        self.draft(source, pipeline, variables)?.finish()
    }

    /// As `load`, up to the parsing of the text.
    pub fn draft<'a>(
        self: &'a Arc<Self>,
        source: &'a Arc<Source>,
        pipeline: &'a str,
        variables: &'a Variables,
    ) -> Result<Draft<'a>, Diagnostic> {
        let result = if self.shared.nested_renders.fetch_add(1, Ordering::Relaxed)
            > limits::NESTED_RENDERS
        {
            let limit = limits::NESTED_RENDERS;
            Err(Diagnostic::error(format!("renders nest deeper than the limit of {limit}")))
        } else {
            Draft::new(Job { session: self, variables }, source, pipeline)
        };
        self.shared.nested_renders.fetch_sub(1, Ordering::Relaxed);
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
