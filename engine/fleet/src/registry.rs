//! Every execution function: what templates call as `salt[...]`, and what `module.run` calls.

use std::sync::LazyLock;

pub use saltmarsh_model::execution::{Declaration, Kind};

use crate::hosts::{master, outside, web};

/// Sorted by name. A few names are declared both on the controller and on the host, in that order.
static ALL: LazyLock<Vec<Declaration>> = LazyLock::new(|| {
    let mut all = saltmarsh_sls::declarations();
    all.extend(master::declarations());
    all.extend(outside::declarations());
    all.push(web::declaration());
    all.extend(saltmarsh_host_modules::functions::declarations());
    all.extend(saltmarsh_host_states::changing_declarations());
    all.sort_by_key(|function| function.name);
    all
});

/// Each function once, in order of name.
pub fn all() -> impl Iterator<Item = &'static Declaration> {
    ALL.chunk_by(|one, next| one.name == next.name).map(|alike| &alike[0])
}

/// The function that a template gets by this name.
pub fn for_templates(name: &str) -> Option<&'static Declaration> {
    named(name).find(|function| !matches!(function.kind, Kind::ChangesHost))
}

/// The function that a runner answers by this name: for a guard, or for `saltmarsh run`.
pub fn on_host(name: &str) -> Option<&'static Declaration> {
    named(name).find(|function| matches!(function.kind, Kind::ReadsHost(_) | Kind::RunsCommand(_)))
}

pub(crate) fn exists(name: &str) -> bool {
    named(name).next().is_some()
}

/// Whether only `module.run`, or a state in Python, can call it.
pub(crate) fn changes_host(name: &str) -> bool {
    exists(name) && for_templates(name).is_none()
}

fn named(name: &str) -> impl Iterator<Item = &'static Declaration> {
    let first = ALL.partition_point(|function| function.name < name);
    ALL[first..].iter().take_while(move |function| function.name == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_declared_twice_only_for_the_controller_and_the_host() {
        for alike in ALL.chunk_by(|one, next| one.name == next.name).filter(|it| it.len() > 1) {
            let kinds: Vec<Kind> = alike.iter().map(|function| function.kind).collect();
            assert!(matches!(kinds[..], [Kind::Controller, Kind::ReadsHost(_)]), "{alike:?}");
        }
    }

    #[test]
    fn no_template_or_guard_gets_a_function_that_changes_the_host() {
        assert!(all().any(|function| function.name == "service.restart"));
        assert!(for_templates("service.restart").or(on_host("service.restart")).is_none());
        assert!(for_templates("service.status").and(on_host("service.status")).is_some());
    }
}
