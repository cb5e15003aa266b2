//! `match.*`: whether this host fits a target.

use minijinja::Error;

use super::declare::{Table, functions};
use super::lookup::merge_over;
use crate::jinja::call::{Argument, Call, Outcome, fail};
use crate::jinja::value::{self, Value};
use crate::render::Session;
use crate::{Facts, Target};

pub const FUNCTIONS: Table = functions! {
    /// Whether the host fits a compound target.
    "match.compound"("tgt, minion_id?") => |session, call| by_id(session, call);
    /// Whether the host's id fits a wildcard.
    "match.glob"("tgt, minion_id?") => |session, call| by_id(session, call);
    /// Whether the host's id is in a list.
    "match.list"("tgt, minion_id?") => |session, call| by_id(session, call);
    /// Whether the host's id fits a regular expression.
    "match.pcre"("tgt, minion_id?") => |session, call| by_id(session, call);
    /// Whether the host has an address in a network.
    "match.ipcidr"("tgt, minion_id?") => |session, call| by_id(session, call);
    /// Whether a grain fits, as in `os:Deb*`.
    "match.grain"("tgt, delimiter?") => |session, call| by_data(session, call);
    /// As `match.grain`, with a regular expression.
    "match.grain_pcre"("tgt, delimiter?") => |session, call| by_data(session, call);
    /// Whether a pillar value fits, as in `role:web*`.
    "match.pillar"("tgt, delimiter?") => |session, call| by_data(session, call);
    /// As `match.pillar`, with a regular expression.
    "match.pillar_pcre"("tgt, delimiter?") => |session, call| by_data(session, call);
    /// The first entry whose key is a target that the host fits.
    "match.filter_by"("lookup, tgt_type?, minion_id?, merge?, merge_lists?, default?")
        => |session, call| filter_by(session, call);
    /// The keys whose list has a target that the host fits, or none.
    "match.search_by"("lookup, tgt_type?, minion_id?") => |session, call| search_by(session, call);
};

fn matcher<'a>(call: &Call<'a>) -> &'a str {
    call.name.trim_start_matches("match.")
}

fn matches(
    session: &Session,
    matcher: &str,
    target: &Value,
    id: Argument<'_>,
) -> Result<bool, Error> {
    let text = if value::is_sequence(target) {
        let words = value::items(target)?.iter().map(Value::to_string).collect::<Vec<_>>();
        words.join(if matcher == "compound" { " " } else { "," })
    } else {
        value::to_text(target)?
    };
    let target = session.resolve(Target::parse_as(matcher, &text).map_err(fail)?);
    let facts = &session.scope.facts;
    Ok(match id.some() {
        Some(id) => target.matches(&Facts { id: id.printed()?, ..facts.clone() }),
        None => target.matches(facts),
    })
}

fn by_id(session: &Session, call: &Call<'_>) -> Outcome {
    let [target, id] = call.bind(["tgt", "minion_id?"])?;
    matches(session, matcher(call), &target.value(), id).map(Value::from)
}

fn by_data(session: &Session, call: &Call<'_>) -> Outcome {
    let [target, delimiter] = call.bind(["tgt", "delimiter?"])?;
    let target = Target::parse_delimited(matcher(call), target.text()?, delimiter.text_or(":")?);
    Ok(target.map_err(fail)?.matches(&session.scope.facts).into())
}

fn filter_by(session: &Session, call: &Call<'_>) -> Outcome {
    let [table, matcher, id, merge, merge_lists, default] =
        call.bind(["lookup", "tgt_type?", "minion_id?", "merge?", "merge_lists?", "default?"])?;
    let default = default.or("default");
    for (target, entry) in table.dict()?.pairs().into_iter().filter(|(key, _)| *key != default) {
        if matches(session, matcher.text_or("compound")?, &target, id)? {
            return merge_over(Some(entry), merge, merge_lists.flag());
        }
    }
    Ok(table.dict()?.get(&default).into())
}

/// The keys whose list of targets has one that fits.
fn search_by(session: &Session, call: &Call<'_>) -> Outcome {
    let [table, matcher, id] = call.bind(["lookup", "tgt_type?", "minion_id?"])?;
    let mut found = Vec::new();
    for (key, targets) in table.dict()?.pairs() {
        for target in value::items(&targets)? {
            if matches(session, matcher.text_or("compound")?, &target, id)? {
                found.push(key);
                break;
            }
        }
    }
    if found.is_empty() { Ok(Value::from(())) } else { value::List::build(found) }
}
