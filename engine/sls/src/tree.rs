//! The crate's front door.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use saltmarsh_model::{Chunk, Diagnostic, Map, Value};

use crate::compile::{self, Compiled, Selection};
use crate::extensions::{self, Extensions};
use crate::files::{Entry, Roots, Shipped, Source, SourceFile, path};
use crate::jinja::Templates;
use crate::render::{Session, variables};
use crate::{Decrypter, PluginFolder, Plugins, Scope, decrypt, functions, pillar, unsupported};

/// The state and pillar roots. Hosts share one, and may use it from many threads.
pub struct Tree {
    states: Arc<Templates>,
    pillar: Arc<Templates>,
    custom_states: Extensions,
    custom_modules: Extensions,
    plugins: OnceLock<Result<Plugins, Diagnostic>>,
}

#[derive(Clone, Copy, Debug)]
pub enum Template<'a> {
    /// A `salt://` URL.
    File(&'a str),
    Text(&'a str),
}

impl Tree {
    /// `shipped` holds relative paths with their contents, and is searched after `states`.
    pub fn new(
        states: &[PathBuf],
        pillar: &[PathBuf],
        shipped: Shipped,
    ) -> Result<Self, Diagnostic> {
        Self::with_decrypter(states, pillar, shipped, &(Arc::new(decrypt::Keyless) as _))
    }

    pub fn with_decrypter(
        states: &[PathBuf],
        pillar: &[PathBuf],
        shipped: Shipped,
        decrypter: &Arc<dyn Decrypter>,
    ) -> Result<Self, Diagnostic> {
        let open = |folders, shipped| {
            Roots::new(folders, shipped)
                .map(|roots| Arc::new(Templates::new(roots, decrypter.clone())))
        };
        Ok(Self {
            states: open(states, shipped)?,
            custom_states: Extensions::new(extensions::STATES),
            custom_modules: Extensions::new(extensions::MODULES),
            pillar: open(pillar, &[])?,
            plugins: OnceLock::new(),
        })
    }

    /// The pillar files merge over `scope.facts.pillar`, and `overrides` over them.
    pub fn pillar(&self, scope: &Scope, overrides: &Map) -> Result<Map, Vec<Diagnostic>> {
        let (mut scope, mut overrides) = (scope.clone(), overrides.clone());
        let base = Arc::make_mut(&mut scope.facts.pillar);
        for given in [&mut *base, &mut overrides] {
            decrypt::map(given, &*self.pillar.decrypter).map_err(|fault| vec![fault])?;
        }
        pillar::merge(base, &overrides);
        let pillar = pillar::compile(&Session::new(self.pillar.clone(), scope));
        let mut pillar = self.if_complete(pillar)?;
        pillar::merge(&mut pillar, &overrides);
        Ok(pillar)
    }

    /// The SLS names that the top file gives this host.
    pub fn top(&self, scope: &Scope) -> Result<Vec<String>, Vec<Diagnostic>> {
        let assignments = self.if_complete(compile::highstate(&self.session(scope)))?;
        Ok(assignments.into_iter().map(|assignment| assignment.sls).collect())
    }

    pub fn compile(
        &self,
        scope: &Scope,
        selection: &Selection,
    ) -> Result<Compiled, Vec<Diagnostic>> {
        self.if_complete(compile::chunks(&self.session(scope), selection))
    }

    /// As `compile`, but it goes on past errors.
    pub fn survey(
        &self,
        scope: &Scope,
        selection: &Selection,
    ) -> Result<compile::Survey, Vec<Diagnostic>> {
        self.if_complete(Ok(compile::survey(&self.session(scope), selection)))
    }

    /// In the shape and order of Salt's `state.show_lowstate`.
    pub fn lowstate(
        &self,
        scope: &Scope,
        selection: &Selection,
    ) -> Result<Vec<Map>, Vec<Diagnostic>> {
        self.if_complete(compile::lowstate(&self.session(scope), selection))
    }

    /// Renders a template for the state `chunk`, with `context` as extra variables.
    pub fn render(
        &self,
        scope: &Scope,
        template: Template<'_>,
        context: &Map,
        chunk: &Chunk,
    ) -> Result<String, Diagnostic> {
        let session = self.session(scope);
        let rendered = match template {
            Template::File(url) => {
                let source =
                    session.find_url(url).map_err(|error| match error.labels.is_empty() {
                        true => error.at(chunk.location_of("source").clone()),
                        false => error,
                    })?;
                let text =
                    session.render_text(&source, variables::for_file(chunk, Some(url), context));
                text.map(|text| if source.has_bom { format!("\u{feff}{text}") } else { text })
            }
            Template::Text(text) => {
                let source = Source::inline(variables::INLINE, text);
                let rendered =
                    session.render_text(&source, variables::for_file(chunk, None, context));
                rendered.map_err(|error| {
                    variables::relocate_inline(error, chunk.location_of("contents"), text)
                })
            }
        };
        self.states.roots.check_complete().and(rendered)
    }

    /// Calls what a template knows as `salt[function]`.
    pub fn call(
        &self,
        scope: &Scope,
        function: &str,
        arguments: Vec<Value>,
        keywords: Map,
    ) -> Result<Value, String> {
        let answer = functions::call_with_data(&self.session(scope), function, arguments, keywords);
        self.states.roots.check_complete().map_err(|fault| fault.to_string()).and(answer)
    }

    /// Whether the tree answers `salt[function]` itself, without an `Environment`.
    pub fn knows(&self, function: &str) -> bool {
        functions::is_built_in(function)
    }

    /// The path of the program in `_states` that is named after `function`'s module.
    pub fn custom_state(&self, function: &str) -> Option<&str> {
        self.custom_states.find(&self.states.roots, function)
    }

    /// The same for `_modules`.
    pub fn custom_module(&self, function: &str) -> Option<&str> {
        self.custom_modules.find(&self.states.roots, function)
    }

    /// The modules that programs in `_states`, or else in `_modules`, provide.
    pub fn custom_names(&self, folder: PluginFolder) -> impl Iterator<Item = &str> {
        let programs =
            if folder == PluginFolder::States { &self.custom_states } else { &self.custom_modules };
        programs.modules(&self.states.roots)
    }

    /// The tree's own Python.
    pub fn plugins(&self) -> Result<&Plugins, &Diagnostic> {
        self.plugins.get_or_init(|| Plugins::find(self.plugin_roots())).as_ref()
    }

    /// A file in a folder of plug-ins: its name in locations, and its text.
    pub fn plugin_source(&self, path: &str) -> Result<Option<(Arc<str>, Arc<str>)>, Diagnostic> {
        let source = self.plugin_roots().find_map(|roots| roots.source(path).transpose());
        Ok(source.transpose()?.map(|source| (source.file.clone(), source.text.clone())))
    }

    fn plugin_roots(&self) -> impl Iterator<Item = &Roots> {
        std::iter::once(&self.states.roots)
    }

    /// What templates see as `opts`.
    pub fn opts(&self, scope: &Scope) -> Map {
        variables::opts(scope)
    }

    pub fn file(&self, url: &str) -> Result<Option<SourceFile>, Diagnostic> {
        Ok(self.states.roots.find(&path::from_url(url)?)?.map(|(_, file)| file))
    }

    /// Everything under a folder, in all roots, parents first.
    pub fn list(&self, url: &str) -> Result<Option<Vec<Entry>>, Diagnostic> {
        self.states.roots.list(&path::from_url(url)?)
    }

    /// Every SLS in the state roots, shipped ones too, except the top file.
    pub fn sls_names(&self) -> Vec<String> {
        self.states.roots.sls_names().iter().filter(|name| *name != "top").cloned().collect()
    }

    /// Errors for renderers that only Salt has, and warnings for the plug-ins of its daemons.
    pub fn unsupported(&self) -> Vec<Diagnostic> {
        let (states, pillar) = (&self.states.roots, &self.pillar.roots);
        let is_own = |name: &str| {
            let function = format!("{name}.render");
            self.plugins().is_ok_and(|it| it.mention(PluginFolder::Renderers, &function))
        };
        let renderers =
            [states, pillar].into_iter().flat_map(|it| unsupported::renderers(it, is_own));
        let found: Vec<_> = renderers.chain(unsupported::plugins(states)).collect();
        self.if_complete(Ok(found)).unwrap_or_else(|shortage| shortage)
    }

    /// The decoded text behind a location's file.
    pub fn source_text(&self, file: &str) -> Option<Arc<str>> {
        self.states.roots.text_of(file).or_else(|| self.pillar.roots.text_of(file))
    }

    /// The files of the user's roots that have been looked at so far, as locations name them.
    pub fn files_used(&self) -> Vec<Arc<str>> {
        self.states.roots.files_used().into_iter().chain(self.pillar.roots.files_used()).collect()
    }

    /// A result that rests on a listing with files missing is wrong, whatever it says.
    fn if_complete<T>(&self, result: Result<T, Vec<Diagnostic>>) -> Result<T, Vec<Diagnostic>> {
        let complete = self.states.roots.check_complete().and(self.pillar.roots.check_complete());
        complete.map_err(|fault| vec![fault]).and(result)
    }

    fn session(&self, scope: &Scope) -> Arc<Session> {
        Session::new(self.states.clone(), scope.clone())
    }
}
