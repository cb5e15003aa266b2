//! Salt's node groups: names for target expressions.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use saltmarsh_model::arguments::FromArgument;
use saltmarsh_model::{Map, Value};

use super::{Expression, Target, parse};
use crate::{Facts, limits};

/// Each with the number of terms that it comes to.
#[derive(Clone, Debug, Default)]
pub struct NodeGroups(HashMap<String, (Arc<Expression>, usize)>);

impl FromArgument for NodeGroups {
    fn kind() -> String {
        "mapping".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        let written = Map::from_argument(value)?.into_iter();
        let written = Map::from_iter(written.map(|(name, target)| (name.to_string(), target)));
        let mut groups = Self::default();
        for name in written.keys() {
            groups.define(&name.to_string(), &written, &mut Vec::new())?;
        }
        Ok(groups)
    }

    fn when_absent() -> Option<Self> {
        Some(Self::default())
    }
}

impl NodeGroups {
    /// Defines `name` after the groups that it names. `open` are those that wait for it.
    fn define(&mut self, name: &str, written: &Map, open: &mut Vec<String>) -> Result<(), String> {
        let Some(target) = written.field(name).filter(|_| !self.0.contains_key(name)) else {
            return Ok(());
        };
        if open.iter().any(|waiting| waiting == name) || open.len() > limits::NESTING {
            return Err(format!("`{name}` is defined by itself, or nests too deep"));
        }
        let mut expression = read(target).map_err(|cause| format!("`{name}`: {cause}"))?;
        open.push(name.to_owned());
        let mut terms = 0;
        for term in terms_of(&mut expression) {
            if let Expression::Group(inner) = term {
                self.define(inner, written, open)?;
            }
            terms += self.substitute(term);
        }
        open.pop();
        if terms > limits::TARGET_WORDS {
            return Err(format!(
                "`{name}` has more than the limit of {} words",
                limits::TARGET_WORDS
            ));
        }
        self.0.insert(name.to_owned(), (Arc::new(expression), terms));
        Ok(())
    }

    /// Returns how many terms it stands for. An inventory's group of the same name still counts.
    fn substitute(&self, term: &mut Expression) -> usize {
        let Expression::Group(name) = term else { return 1 };
        let Some((defined, terms)) = self.0.get(name) else { return 1 };
        *term = Expression::Any(vec![term.clone(), Expression::Named(defined.clone())]);
        *terms
    }

    /// The names of those that a host is in, sorted.
    pub fn of(&self, facts: &Facts) -> Vec<String> {
        let fitting = self.0.iter().filter(|(_, (expression, _))| expression.matches(facts));
        let names = fitting.map(|(name, _)| name).chain(&facts.groups).cloned();
        Vec::from_iter(BTreeSet::from_iter(names))
    }

    pub fn resolve(&self, Target(mut expression): Target) -> Target {
        for term in terms_of(&mut expression) {
            self.substitute(term);
        }
        Target(expression)
    }
}

fn terms_of(expression: &mut Expression) -> Vec<&mut Expression> {
    match expression {
        Expression::All(parts) | Expression::Any(parts) => {
            parts.iter_mut().flat_map(terms_of).collect()
        }
        Expression::Not(inner) => terms_of(inner),
        term => vec![term],
    }
}

/// Words without an operator or a matcher are a list of hosts, or else a regular expression.
fn read(target: &Value) -> Result<Expression, String> {
    let words: Vec<String> = match target {
        Value::List(words) => words.iter().map(Value::to_string).collect(),
        text => String::from_argument(text)?.split_whitespace().map(str::to_owned).collect(),
    };
    let is_syntax = |word: &String| {
        ["and", "or", "not", "(", ")"].contains(&word.as_str()) || word.contains(['*', '@'])
    };
    if words.iter().any(is_syntax) {
        return parse::compound(&words.join(" "));
    }
    let is_regex = words.iter().any(|word| word.contains(['(', '[', '{', '\\', '?']));
    parse::matcher(if is_regex { "pcre" } else { "list" }, &words.join(","), ":")
}
