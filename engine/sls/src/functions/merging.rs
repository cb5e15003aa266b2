//! Merging and copying mappings.

use super::declare::{Table, functions};
use crate::jinja::call::{Argument, Call, Outcome, fail};
use crate::jinja::value::{self, Dict, List, Value, tree};

pub const FUNCTIONS: Table = functions! {
    /// Merges `src` into `dest`, at all levels.
    "defaults.merge"("dest, src, merge_lists?, in_place?, convert_none?")
        => |_, call| defaults_merge(call);
    /// Lays each value of `dest` over a copy of the defaults.
    "defaults.update"("dest, defaults, merge_lists?, in_place?, convert_none?")
        => |_, call| defaults_update(call);
    /// A copy that shares nothing with the original.
    "defaults.deepcopy"("source") => |_, call| value::deep_copy(&call.bind(["source"])?[0].value());
    /// Merges `upd` into `dest`, and gives `dest`.
    "slsutil.update"("dest, upd, recursive_update?, merge_lists?") => |_, call| update(call);
    /// Two mappings merged. The strategy is `smart`, `recurse`, `overwrite`, `aggregate`, `list` or
    /// `none`.
    "slsutil.merge"("obj_a, obj_b, strategy?, renderer?, merge_lists?") => |_, call| merge(call);
    /// As `slsutil.merge`, for a list of mappings.
    "slsutil.merge_all"("lst, strategy?, renderer?, merge_lists?") => |_, call| merge_all(call);
};

fn as_dict(value: &Value) -> Result<&Dict, minijinja::Error> {
    Dict::of(value)
        .ok_or_else(|| fail(format!("only mappings can be merged, not {}", value::describe(value))))
}

/// The mapping to change: the argument itself, or a copy.
fn destination(argument: Argument<'_>, in_place: bool) -> Outcome {
    match argument.some() {
        None if !in_place => Ok(Dict::empty(false)),
        _ if in_place => argument.dict().map(|_| argument.value()),
        _ => argument.dict().and_then(|_| value::deep_copy(&argument.value())),
    }
}

fn defaults_merge(call: &Call<'_>) -> Outcome {
    let [target, source, merge_lists, in_place, convert_none] =
        call.bind(["dest", "src", "merge_lists?", "in_place?", "convert_none?"])?;
    let target = destination(target, in_place.flag_or(true))?;
    if source.some().is_some() || !convert_none.flag_or(true) {
        tree::update(as_dict(&target)?, source.dict()?, merge_lists.flag())?;
    }
    Ok(target)
}

/// Puts the defaults under each value of a mapping.
fn defaults_update(call: &Call<'_>) -> Outcome {
    let [nodes, defaults, merge_lists, in_place, _convert_none] =
        call.bind(["dest", "defaults", "merge_lists?", "in_place?", "convert_none?"])?;
    let nodes = destination(nodes, in_place.flag_or(true))?;
    for (name, own) in as_dict(&nodes)?.pairs() {
        let node = destination(defaults, false)?;
        if !own.is_none() {
            tree::update(as_dict(&node)?, as_dict(&own)?, merge_lists.flag_or(true))?;
        }
        as_dict(&nodes)?.insert(name, &node)?;
    }
    Ok(nodes)
}

fn update(call: &Call<'_>) -> Outcome {
    let [target, source, recursive, merge_lists] =
        call.bind(["dest", "upd", "recursive_update?", "merge_lists?"])?;
    if recursive.flag_or(true) {
        tree::update(target.dict()?, source.dict()?, merge_lists.flag())?;
    } else {
        for (key, value) in source.dict()?.pairs() {
            target.dict()?.insert(key, &value)?;
        }
    }
    Ok(target.value())
}

fn merge(call: &Call<'_>) -> Outcome {
    let [base, over, strategy, _renderer, merge_lists] =
        call.bind(["obj_a", "obj_b", "strategy?", "renderer?", "merge_lists?"])?;
    base.dict()?;
    by_strategy(&base.value(), over.dict()?, strategy, merge_lists.flag())
}

fn merge_all(call: &Call<'_>) -> Outcome {
    let [all, strategy, _renderer, merge_lists] =
        call.bind(["lst", "strategy?", "renderer?", "merge_lists?"])?;
    let merge =
        |base, over: &Value| by_strategy(&base, as_dict(over)?, strategy, merge_lists.flag());
    all.items()?.iter().try_fold(Dict::empty(false), merge)
}

fn by_strategy(base: &Value, over: &Dict, strategy: Argument<'_>, merge_lists: bool) -> Outcome {
    let own = as_dict(base)?;
    match strategy.text_or("smart")? {
        "smart" | "recurse" => tree::merged(base, over, merge_lists),
        "none" => tree::merged(base, over, false),
        "overwrite" => {
            // As in Salt, this also changes the first argument.
            for (key, value) in over.pairs().into_iter().filter(|(key, _)| own.get(key).is_some()) {
                own.insert(key, &value)?;
            }
            tree::merged(base, over, merge_lists)
        }
        "list" => {
            let paired = own.pairs().into_iter().map(|(key, value)| match over.get(&key) {
                Some(other) => List::build([value, other]).map(|both| (key, both)),
                None => Ok((key, value)),
            });
            Dict::build(paired.collect::<Result<Vec<_>, _>>()?, false)
        }
        // Without the tags of the yamlex renderer, only the top level is aggregated.
        "aggregate" => Dict::build(own.pairs().into_iter().chain(over.pairs()), true),
        _ => Err(strategy.invalid("must be smart, recurse, overwrite, aggregate, list or none")),
    }
}
