//! The crate's front door.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use saltmarsh_model::{Chunk, Diagnostic, Map, Reference, Value};

use crate::compile::{self, Compiled, Selection};
use crate::extensions::{self, Extensions};
use crate::files::{Entry, Roots, Shipped, Source, SourceFile};
use crate::jinja::Templates;
use crate::pillar::Pillar;
use crate::render::{Session, variables};
use crate::site::Environments;
use crate::{
    Decrypter, PluginFolder, Plugins, Scope, Site, Target, decrypt, functions, unsupported,
};

/// The state and pillar roots. Hosts share one, and may use it from many threads.
pub struct Tree {
    states: Arc<Environments>,
    pillar: Pillar,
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
        Self::of_site(Site::plain(states, pillar), shipped, decrypter)
    }

    pub fn of_site(
        site: Site,
        shipped: Shipped,
        decrypter: &Arc<dyn Decrypter>,
    ) -> Result<Self, Diagnostic> {
        let site = Arc::new(site);
        Ok(Self {
            states: Environments::of_states(&site, shipped, decrypter)?,
            custom_states: Extensions::new(extensions::STATES),
            custom_modules: Extensions::new(extensions::MODULES),
            pillar: Pillar::open(&site, decrypter)?,
            plugins: OnceLock::new(),
        })
    }

    pub fn site(&self) -> &Site {
        &self.states.site
    }

    /// The environment that is meant where none is named.
    pub fn environment(&self) -> &str {
        self.states.usual().0
    }

    /// As [`Target::parse`], with the site's node groups.
    pub fn target(&self, text: &str) -> Result<Target, String> {
        Target::parse(text).map(|target| self.site().options.nodegroups.resolve(target))
    }

    /// The same for [`Target::parse_as`].
    pub fn target_as(&self, matcher: &str, text: &str) -> Result<Target, String> {
        Target::parse_as(matcher, text).map(|target| self.site().options.nodegroups.resolve(target))
    }

    /// Reads and parses the templates that hosts are likely to need, while `is_wanted`. They then
    /// count among [`Self::files_used`].
    pub fn prepare_ahead(&self, selection: &Selection, is_wanted: &dyn Fn() -> bool) {
        let options = &self.site().options;
        let first = match selection {
            Selection::Highstate => vec![options.state_top.trim_start_matches("salt://").into()],
            Selection::Sls(names) => {
                names.iter().flat_map(|it| Templates::paths_of_sls(it)).collect()
            }
        };
        let pillar = self.pillar.environments.usual().1;
        pillar.prepare_ahead(vec!["top.sls".into()], options, is_wanted);
        self.states.usual().1.prepare_ahead(first, options, is_wanted);
    }

    /// The pillar files merge over `scope.facts.pillar`, and `overrides` over them.
    pub fn pillar(&self, scope: &Scope, overrides: &Map) -> Result<Map, Vec<Diagnostic>> {
        self.if_complete(self.pillar.compile(scope, overrides))
    }

    /// The SLS names that the top files give this host.
    pub fn top(&self, scope: &Scope) -> Result<Vec<String>, Vec<Diagnostic>> {
        Ok(self.top_by_environment(scope)?.into_values().flatten().collect())
    }

    pub fn top_by_environment(
        &self,
        scope: &Scope,
    ) -> Result<IndexMap<String, Vec<String>>, Vec<Diagnostic>> {
        let mut top = IndexMap::<_, Vec<_>>::new();
        for assignment in self.if_complete(compile::highstate(&self.session(scope)))? {
            top.entry(assignment.environment.to_string()).or_default().push(assignment.sls);
        }
        Ok(top)
    }

    pub fn has_top(&self) -> bool {
        let path = self.site().options.state_top.trim_start_matches("salt://");
        self.states.roots_in_use().any(|roots| matches!(roots.find(path), Ok(Some(_))))
    }

    pub fn compile(
        &self,
        scope: &Scope,
        selection: &Selection,
    ) -> Result<Compiled, Vec<Diagnostic>> {
        self.compile_in(scope, selection, None, &[])
    }

    /// As `compile`, with the environment in which named SLS are looked for, and without the
    /// states that `excluded` names by `sls` or by `id`.
    pub fn compile_in(
        &self,
        scope: &Scope,
        selection: &Selection,
        environment: Option<&str>,
        excluded: &[Reference],
    ) -> Result<Compiled, Vec<Diagnostic>> {
        let session = self.session(scope).enter(environment.unwrap_or(self.environment()));
        self.if_complete(compile::chunks(
            &session.map_err(|fault| vec![fault])?,
            selection,
            excluded,
        ))
    }

    /// As `compile`, but it goes on past errors.
    pub fn survey(
        &self,
        scope: &Scope,
        selection: &Selection,
    ) -> Result<compile::Survey, Vec<Diagnostic>> {
        self.if_complete(Ok(compile::survey(&self.session(scope), selection, &[])))
    }

    /// In the shape and order of Salt's `state.show_lowstate`.
    pub fn lowstate(
        &self,
        scope: &Scope,
        selection: &Selection,
    ) -> Result<Vec<Map>, Vec<Diagnostic>> {
        self.if_complete(compile::lowstate(&self.session(scope), selection))
    }

    /// Renders a template for the state `chunk`, with `context` as extra variables. Its `__env__`
    /// is the state's environment.
    pub fn render(
        &self,
        scope: &Scope,
        template: Template<'_>,
        context: &Map,
        chunk: &Chunk,
    ) -> Result<String, Diagnostic> {
        let environment = context.field("__env__").and_then(Value::as_str);
        let session = self.session(scope).enter(environment.unwrap_or(self.environment()))?;
        let rendered = match template {
            Template::File(url) => {
                let placed = |error: Diagnostic| match error.labels.is_empty() {
                    true => error.at(chunk.location_of("source").clone()),
                    false => error,
                };
                let (source, session) = session.at_url(url).map_err(placed)?;
                let missing =
                    || placed(Diagnostic::error(format!("`{url}` is not in the file roots")));
                let (source, environment) = (source.ok_or_else(missing)?, &session.environment);
                let text = session.render_text(
                    &source,
                    variables::for_file(chunk, Some(url), environment, context),
                );
                text.map(|text| if source.has_bom { format!("\u{feff}{text}") } else { text })
            }
            Template::Text(text) => {
                let source = Source::inline(variables::INLINE, text);
                let rendered = session.render_text(
                    &source,
                    variables::for_file(chunk, None, &session.environment, context),
                );
                rendered.map_err(|error| {
                    variables::relocate_inline(error, chunk.location_of("contents"), text)
                })
            }
        };
        self.check_complete().and(rendered)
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
        self.check_complete().map_err(|fault| fault.to_string()).and(answer)
    }

    /// Whether the tree answers `salt[function]` itself, without an `Environment`.
    pub fn knows(&self, function: &str) -> bool {
        functions::is_built_in(function)
    }

    /// The path of the program in `_states` that is named after `function`'s module.
    pub fn custom_state(&self, function: &str) -> Option<&str> {
        self.custom_states.find(self.roots(), function)
    }

    /// The same for `_modules`.
    pub fn custom_module(&self, function: &str) -> Option<&str> {
        self.custom_modules.find(self.roots(), function)
    }

    /// The modules that programs in `_states`, or else in `_modules`, provide.
    pub fn custom_names(&self, folder: PluginFolder) -> impl Iterator<Item = &str> {
        let programs =
            if folder == PluginFolder::States { &self.custom_states } else { &self.custom_modules };
        programs.modules(self.roots())
    }

    /// The tree's own Python.
    pub fn plugins(&self) -> Result<&Plugins, &Diagnostic> {
        self.plugins.get_or_init(|| Plugins::find(self.plugin_roots())).as_ref()
    }

    /// A file in a folder of plug-ins: its name in locations, and its text.
    pub fn plugin_source(&self, path: &str) -> Result<Option<[Arc<str>; 2]>, Diagnostic> {
        let source = self.plugin_roots().find_map(|roots| roots.source(path).transpose());
        Ok(source.transpose()?.map(|source| [source.file.clone(), source.text.clone()]))
    }

    /// Those of `base` serve every environment, as a minion that has synced them once keeps them.
    fn plugin_roots(&self) -> impl Iterator<Item = &Roots> {
        let is_apart = self.states.chosen().is_some_and(|name| name != crate::site::BASE);
        self.states.roots_in_use().chain(self.states.roots().take(usize::from(is_apart)))
    }

    /// What templates see as `opts`.
    pub fn opts(&self, scope: &Scope, in_pillar: bool) -> Map {
        variables::opts(scope, self.site(), in_pillar)
    }

    pub fn file(&self, url: &str) -> Result<Option<SourceFile>, Diagnostic> {
        let (roots, path) = self.states.locate(url, None)?;
        Ok(roots.find(&path)?.map(|(_, file)| file))
    }

    /// Everything under a folder, in all roots, parents first.
    pub fn list(&self, url: &str) -> Result<Option<Vec<Entry>>, Diagnostic> {
        let (roots, path) = self.states.locate(url, None)?;
        roots.list(&path)
    }

    /// Every SLS in the state roots, shipped ones too, except the top file.
    pub fn sls_names(&self) -> Vec<String> {
        self.roots().sls_names().iter().filter(|name| *name != "top").cloned().collect()
    }

    /// Errors for renderers that only Salt has, and warnings for the plug-ins of its daemons.
    pub fn unsupported(&self) -> Vec<Diagnostic> {
        let is_own = |name: &str| {
            let function = format!("{name}.render");
            self.plugins().is_ok_and(|it| it.mention(PluginFolder::Renderers, &function))
        };
        let renderers = self
            .states
            .roots_in_use()
            .chain(self.pillar.environments.roots_in_use())
            .flat_map(|it| unsupported::renderers(it, is_own));
        let found: Vec<_> =
            renderers.chain(self.states.roots_in_use().flat_map(unsupported::plugins)).collect();
        self.if_complete(Ok(found)).unwrap_or_else(|shortage| shortage)
    }

    /// The decoded text behind a location's file.
    pub fn source_text(&self, file: &str) -> Option<Arc<str>> {
        self.all_roots().find_map(|roots| roots.text_of(file))
    }

    /// The files of the user's roots that have been looked at so far, as locations name them.
    pub fn files_used(&self) -> Vec<Arc<str>> {
        self.all_roots().flat_map(Roots::files_used).collect()
    }

    /// A result that rests on a listing with files missing is wrong, whatever it says.
    fn if_complete<T>(&self, result: Result<T, Vec<Diagnostic>>) -> Result<T, Vec<Diagnostic>> {
        self.check_complete().map_err(|fault| vec![fault]).and(result)
    }

    fn check_complete(&self) -> Result<(), Diagnostic> {
        self.all_roots().try_for_each(Roots::check_complete)
    }

    fn all_roots(&self) -> impl Iterator<Item = &Roots> {
        self.states.roots().chain(self.pillar.environments.roots())
    }

    fn roots(&self) -> &Roots {
        &self.states.usual().1.roots
    }

    fn session(&self, scope: &Scope) -> Arc<Session> {
        Session::new(&self.states, scope.clone())
    }
}
