//! Reading pillar, grains and configuration.

use minijinja::Error;
use saltmarsh_model::wildcard;

use super::declare::{Table, functions};
use crate::jinja::call::{Argument, Call, Outcome, fail};
use crate::jinja::value::{self, Dict, List, Value, tree};
use crate::render::Session;
use crate::site::BASE;

pub const FUNCTIONS: Table = functions! {
    /// The value at a path such as `web:port`, or else the default. `merge` lays the value over the
    /// default.
    "pillar.get"("key, default?, merge?, merge_nested_lists?, delimiter?, pillarenv?, saltenv?, unmask?")
        => |session, call| pillar_get(session, call);
    /// Another name for `pillar.get`.
    "pillar.fetch"("key, default?, merge?, merge_nested_lists?, delimiter?, pillarenv?, saltenv?, unmask?")
        => |session, call| pillar_get(session, call);
    /// A mapping of the given paths to their values.
    "pillar.item"("*keys, default?, delimiter?") => |session, call| item(session.pillar(), call);
    /// The whole pillar, or as `pillar.item` if paths are given.
    "pillar.items"("*keys") => |session, call| all(session.pillar(), call);
    /// Another name for `pillar.items`.
    "pillar.data"("*keys") => |session, call| all(session.pillar(), call);
    /// The whole pillar, or one top-level value.
    "pillar.raw"("key?") => |session, call| raw(session.pillar(), call);
    /// The keys of the pillar, or of the mapping at a path.
    "pillar.keys"("key?, delimiter?") => |session, call| keys(session.pillar(), call);
    /// Another name for `pillar.keys`.
    "pillar.ls"("key?, delimiter?") => |session, call| keys(session.pillar(), call);
    /// As `grains.filter_by`, by a value of the pillar.
    "pillar.filter_by"("lookup_dict, pillar, merge?, default?, base?")
        => |session, call| filter_by(session.pillar(), call, "pillar");
    /// The grain at a path such as `dns:domain`, or else the default.
    "grains.get"("key, default?, delimiter?, ordered?")
        => |session, call| grains_get(session.grains(), call);
    /// Another name for `grains.get`.
    "grains.fetch"("key, default?, delimiter?, ordered?")
        => |session, call| grains_get(session.grains(), call);
    /// A mapping of the given grains to their values.
    "grains.item"("*keys, default?, delimiter?") => |session, call| item(session.grains(), call);
    /// All grains, or as `grains.item` if names are given.
    "grains.items"("*keys") => |session, call| all(session.grains(), call);
    /// The names of the grains.
    "grains.ls"("key?, delimiter?") => |session, call| keys(session.grains(), call);
    /// Whether the grain exists.
    "grains.has_value"("key") => |session, call| has_value(session.grains(), call);
    /// Whether the grain and the value are the same as text.
    "grains.equals"("key, value") => |session, call| equals(session.grains(), call);
    /// The entry whose key matches a grain, by default `os_family`. It lies over the entry `base`,
    /// and under `merge`.
    "grains.filter_by"("lookup_dict, grain?, merge?, default?, base?")
        => |session, call| filter_by(session.grains(), call, "grain?");
    /// The value at a path in `opts`, the grains or the pillar, tried in that order.
    "config.get"("key, default?, delimiter?, merge?, omit_opts?, omit_pillar?, omit_master?, omit_grains?")
        => |session, call| config_get(session, call);
    /// As `config.get`, for a top-level key.
    "config.option"("value, default?, omit_opts?, omit_grains?, omit_pillar?, omit_master?")
        => |session, call| config_option(session, call);
};

fn find(root: &Value, key: Argument<'_>, delimiter: Argument<'_>) -> Result<Option<Value>, Error> {
    tree::traverse(root, &key.value(), delimiter.text_or(":")?)
}

/// A host has one pillar in a run, so only the environment that this came from can be asked for.
fn check_pillarenv(session: &Session, name: Argument<'_>) -> Result<(), Error> {
    let site = &session.environments.site;
    let sole = site.chosen_pillarenv().or((site.pillar.len() < 2).then_some(BASE));
    match name.some() {
        Some(name) if Some(name.text()?) != sole => {
            Err(name
                .invalid("must be the environment that the whole pillar is from; use --pillarenv"))
        }
        _ => Ok(()),
    }
}

fn pillar_get(session: &Session, call: &Call<'_>) -> Outcome {
    let [key, default, merge, merge_lists, delimiter, pillarenv, saltenv, _unmask] =
        call.bind([
            "key",
            "default?",
            "merge?",
            "merge_nested_lists?",
            "delimiter?",
            "pillarenv?",
            "saltenv?",
            "unmask?",
        ])?;
    let options = &session.environments.site.options;
    check_pillarenv(session, pillarenv)?;
    if options.pillarenv_from_saltenv {
        check_pillarenv(session, saltenv)?;
    }
    let has_default = call.positional.len() > 1
        || call.keywords.iter().any(|(name, _)| name.as_str() == Some("default"));
    let default = default.or("");
    let merge_lists = merge_lists.flag_or(options.pillar_merge_lists);
    let Some(found) = find(session.pillar(), key, delimiter)? else {
        if options.pillar_raise_on_missing && !has_default {
            return Err(fail(format!("there is no `{}` in the pillar", key.value())));
        }
        return if merge.flag() { value::deep_copy(&default) } else { Ok(default) };
    };
    match Dict::of(&found) {
        Some(found) if merge.flag() && Dict::of(&default).is_some() => {
            tree::merged(&default, found, merge_lists)
        }
        _ if merge.flag() && value::is_list(&default) && value::is_list(&found) => {
            tree::joined(&default, &found)
        }
        _ => Ok(found),
    }
}

fn grains_get(grains: &Value, call: &Call<'_>) -> Outcome {
    let [key, default, delimiter, _ordered] =
        call.bind(["key", "default?", "delimiter?", "ordered?"])?;
    Ok(find(grains, key, delimiter)?.unwrap_or_else(|| default.or("")))
}

fn item(root: &Value, call: &Call<'_>) -> Outcome {
    let options = call.keywords_only();
    let [default, delimiter] = options.bind(["default?", "delimiter?"])?;
    let entries = call.positional.iter().map(|key| {
        let found = tree::traverse(root, key, delimiter.text_or(":")?)?;
        Ok((key.clone(), found.unwrap_or_else(|| default.or(""))))
    });
    Dict::build(entries.collect::<Result<Vec<_>, Error>>()?, false)
}

fn all(root: &Value, call: &Call<'_>) -> Outcome {
    if call.positional.is_empty() { call.bind([]).map(|[]| root.clone()) } else { item(root, call) }
}

fn raw(pillar: &Value, call: &Call<'_>) -> Outcome {
    let [key] = call.bind(["key?"])?;
    let Some(key) = key.some() else { return Ok(pillar.clone()) };
    Ok(Dict::of(pillar).and_then(|it| it.get(&key.value())).unwrap_or_else(|| Dict::empty(false)))
}

fn keys(root: &Value, call: &Call<'_>) -> Outcome {
    let [key, delimiter] = call.bind(["key?", "delimiter?"])?;
    let found = if key.some().is_some() { find(root, key, delimiter)? } else { Some(root.clone()) };
    let dict = found.as_ref().and_then(Dict::of);
    List::build(dict.ok_or_else(|| key.invalid("does not lead to a mapping"))?.keys())
}

fn has_value(grains: &Value, call: &Call<'_>) -> Outcome {
    Ok(tree::traverse(grains, &call.bind(["key"])?[0].value(), ":")?.is_some().into())
}

fn equals(grains: &Value, call: &Call<'_>) -> Outcome {
    let [key, expected] = call.bind(["key", "value"])?;
    let found = tree::traverse(grains, &key.value(), ":")?.unwrap_or_else(|| "".into());
    Ok((value::to_text(&found)? == expected.printed()?).into())
}

/// Picks the entry of a table whose key, as a glob, matches a grain or a pillar value.
fn filter_by(root: &Value, call: &Call<'_>, selector: &'static str) -> Outcome {
    let [table, key, merge, default, base] =
        call.bind(["lookup_dict", selector, "merge?", "default?", "base?"])?;
    let table = table.dict()?;
    let candidates = match tree::traverse(root, &key.or("os_family"), ":")? {
        Some(found) if value::is_list(&found) => value::items(&found)?,
        found => Vec::from_iter(found),
    };
    let entry = |key: &Value| table.get(key).filter(|entry| !entry.is_none());
    let matching = candidates.iter().find_map(|candidate| {
        let candidate = candidate.to_string();
        entry(table.keys().iter().find(|key| wildcard::matches(&key.to_string(), &candidate))?)
    });
    let mut chosen = matching.or_else(|| entry(&default.or("default")));
    if let Some(common) = base.some().and_then(|base| entry(&base.value())) {
        chosen = match chosen {
            Some(own) if Dict::of(&common).is_some() => {
                let own = Dict::of(&own)
                    .ok_or_else(|| base.invalid("can only be merged with a mapping"))?;
                Some(tree::merged(&common, own, false)?)
            }
            other => other.or(Some(common)),
        };
    }
    merge_over(chosen, merge, false)
}

/// The `merge` argument of the `filter_by` functions, which changes the chosen entry in place.
pub fn merge_over(chosen: Option<Value>, merge: Argument<'_>, merge_lists: bool) -> Outcome {
    if !merge.flag() {
        return Ok(chosen.into());
    }
    merge.dict()?;
    let Some(chosen) = chosen.filter(|it| !it.is_none()) else { return Ok(merge.value()) };
    let copy = value::deep_copy(&merge.value())?;
    let sides = Dict::of(&chosen).zip(Dict::of(&copy));
    let (target, source) =
        sides.ok_or_else(|| merge.invalid("can only be merged into a mapping"))?;
    tree::update(target, source, merge_lists).map(|()| chosen.clone())
}

/// Where configuration is looked for, with the first to win.
fn layers(session: &Session, omitted: [Argument<'_>; 4]) -> Vec<Value> {
    let master = Dict::of(session.pillar()).and_then(|pillar| pillar.get(&"master".into()));
    let all =
        [Some(session.opts()), Some(session.grains()), Some(session.pillar()), master.as_ref()];
    all.into_iter()
        .zip(omitted)
        .filter(|(_, omit)| !omit.flag())
        .filter_map(|(it, _)| it.cloned())
        .collect()
}

fn config_get(session: &Session, call: &Call<'_>) -> Outcome {
    let [key, default, delimiter, merge, no_opts, no_pillar, no_master, no_grains] =
        call.bind([
            "key",
            "default?",
            "delimiter?",
            "merge?",
            "omit_opts?",
            "omit_pillar?",
            "omit_master?",
            "omit_grains?",
        ])?;
    let mut result: Option<Value> = None;
    for layer in layers(session, [no_opts, no_grains, no_pillar, no_master]) {
        let Some(found) = find(&layer, key, delimiter)? else { continue };
        if merge.some().is_none() || merge.text()? == "overwrite" {
            return through_sdb(session, found);
        }
        result = match result.as_ref().and_then(Dict::of) {
            Some(winner) if Dict::of(&found).is_some() => {
                Some(tree::merged(&found, winner, false)?)
            }
            _ => result.or(Some(value::deep_copy(&found)?)),
        };
    }
    Ok(result.unwrap_or_else(|| default.or("")))
}

/// A setting may say where its value is kept.
fn through_sdb(session: &Session, found: Value) -> Outcome {
    let Some(url) = found.as_str().filter(|it| it.starts_with("sdb://")) else { return Ok(found) };
    Ok(value::from_data(&super::files::ask_host(session, "sdb.get", url)?))
}

fn config_option(session: &Session, call: &Call<'_>) -> Outcome {
    let [key, default, no_opts, no_grains, no_pillar, no_master] = call.bind([
        "value",
        "default?",
        "omit_opts?",
        "omit_grains?",
        "omit_pillar?",
        "omit_master?",
    ])?;
    let layers = layers(session, [no_opts, no_grains, no_pillar, no_master]);
    let found = layers.iter().find_map(|layer| Dict::of(layer)?.get(&key.value()));
    Ok(found.unwrap_or_else(|| default.some().map_or_else(|| "".into(), Argument::value)))
}
