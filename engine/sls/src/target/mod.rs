//! Target expressions: which hosts a top file entry, a requisite or `--target` means.

mod data;
mod groups;
mod parse;

use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;
use saltmarsh_model::{Value, wildcard};

use crate::Facts;
use crate::pattern::Pattern;
use data::Query;
pub(crate) use groups::NodeGroups;

#[derive(Clone, Debug)]
pub struct Target(Expression);

#[derive(Clone, Debug)]
enum Expression {
    All(Vec<Expression>),
    Any(Vec<Expression>),
    Not(Box<Expression>),
    /// A glob on the host's id, or the name of one of its groups.
    Word(String),
    List(Vec<String>),
    Regex(Pattern),
    Group(String),
    /// What a node group stands for.
    Named(Arc<Expression>),
    Subnet(IpNet),
    Grain(Query),
    Pillar(Query),
}

const ADDRESS_GRAINS: [&str; 2] = ["ipv4", "ipv6"];

impl Target {
    /// Reads Salt's compound syntax.
    pub fn parse(text: &str) -> Result<Self, String> {
        parse::compound(text).map(Self)
    }

    /// Reads `text` for the matcher that a top file's `match:` or a `tgt_type` names.
    pub fn parse_as(matcher: &str, text: &str) -> Result<Self, String> {
        Self::parse_delimited(matcher, text, ":")
    }

    pub(crate) fn parse_delimited(matcher: &str, text: &str, by: &str) -> Result<Self, String> {
        parse::matcher(matcher, text, by).map(Self)
    }

    pub fn matches(&self, facts: &Facts) -> bool {
        self.0.matches(facts)
    }

    /// For facts that are known only in part: `None` if the answer hangs on the rest.
    /// `knows_grain` is asked of top-level names, and `*` stands for all of them.
    pub fn decide(
        &self,
        facts: &Facts,
        knows_grain: &dyn Fn(&str) -> bool,
        knows_pillar: bool,
    ) -> Option<bool> {
        self.0.decide(&|term| {
            let known = match term {
                Expression::Grain(query) => knows_grain(query.first_key()),
                Expression::Subnet(_) => ADDRESS_GRAINS.into_iter().all(knows_grain),
                Expression::Pillar(_) => knows_pillar,
                _ => true,
            };
            known.then(|| term.matches(facts))
        })
    }
}

impl Expression {
    fn matches(&self, facts: &Facts) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.matches(facts)),
            Self::Any(parts) => parts.iter().any(|part| part.matches(facts)),
            Self::Not(inner) => !inner.matches(facts),
            Self::Named(inner) => inner.matches(facts),
            Self::Word(word) => {
                *word == facts.id
                    || wildcard::matches(word, &facts.id)
                    || facts.groups.contains(word)
            }
            Self::List(ids) => ids.contains(&facts.id),
            Self::Regex(pattern) => pattern.matches_start(&facts.id) == Ok(true),
            Self::Group(name) => facts.groups.contains(name),
            Self::Subnet(subnet) => (ADDRESS_GRAINS.iter())
                .filter_map(|grain| facts.grains.field(grain).and_then(Value::as_list))
                .flatten()
                .filter_map(|address| address.as_str()?.parse::<IpAddr>().ok())
                .any(|address| subnet.contains(&address)),
            Self::Grain(query) => query.matches(&facts.grains),
            Self::Pillar(query) => query.matches(&facts.pillar),
        }
    }

    fn decide(&self, term: &impl Fn(&Self) -> Option<bool>) -> Option<bool> {
        // One decisive part settles it, whatever the unknown ones are.
        let combine = |parts: &[Self], decisive: bool| {
            let answers: Vec<Option<bool>> = parts.iter().map(|part| part.decide(term)).collect();
            let found = answers.contains(&Some(decisive));
            (found || !answers.contains(&None)).then_some(found == decisive)
        };
        match self {
            Self::All(parts) => combine(parts, false),
            Self::Any(parts) => combine(parts, true),
            Self::Not(inner) => inner.decide(term).map(|matches| !matches),
            Self::Named(inner) => inner.decide(term),
            _ => term(self),
        }
    }
}
