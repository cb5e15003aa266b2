//! `show pillar KEY`, and with `--origin` the places that set it.

use indexmap::IndexMap;
use saltmarsh_fleet::list_hosts;
use saltmarsh_model::{Diagnostic, Map, Value};
use saltmarsh_secrets::Secrets;
use saltmarsh_sls::{PillarOrigins, PillarSetting, PillarSource};

use super::gathered;
use crate::arguments::Format;
use crate::commands::{CommandError, Context};
use crate::exit::Exit;
use crate::output::{Output, Style, Text, heading};

pub async fn value(context: &mut Context<'_>, key: &str) -> Result<Exit, CommandError> {
    let (project, output) = (context.project, context.output);
    let format = project.settings.format(Format::DATA)?;
    let gather = async |hosts: &[usize]| {
        project.fleet.render(hosts, |_, _, scope| Ok(scope.facts.pillar.clone())).await
    };
    let (pillars, exit) = gathered(context, format, gather).await?;
    let found = find_all(pillars.iter().map(|(host, it)| (*host, &**it)), key, exit, output)?;
    let entry =
        |(host, found): (&str, Found)| (host.to_owned(), redacted(found.value, output.secrets()));
    output.value(format, &Value::Map(found.into_iter().map(entry).collect()));
    Ok(exit)
}

pub async fn origins(context: &mut Context<'_>, key: Option<&str>) -> Result<Exit, CommandError> {
    let (project, output) = (context.project, context.output);
    let format = project.settings.format(Format::DATA)?;
    let gather = async |hosts: &[usize]| project.fleet.pillar_origins(hosts).await;
    let (traced, exit) = gathered(context, format, gather).await?;
    let pillars = traced.iter().map(|(host, origins)| (*host, &origins.pillar));
    let found = key.map(|key| find_all(pillars, key, exit, output)).transpose()?;

    let inventory = project.settings.inventory.as_ref().map(|path| path.display().to_string());
    let (mut data, mut texts) = (Map::new(), IndexMap::<Text, Vec<&str>>::new());
    for (host, origins) in &traced {
        let mut listing =
            Listing { origins, inventory: inventory.as_deref(), output, leaves: Vec::new() };
        match found.as_ref().map(|found| found.get(host)) {
            None => origins.pillar.iter().for_each(|(key, value)| listing.add(&[key], value)),
            Some(Some(found)) => listing.add(&found.path, found.whole),
            Some(None) => continue,
        }
        texts.entry(listing.text()).or_default().push(host);
        data.set(*host, listing.data());
    }
    if format != Format::Text {
        output.data(format, &data);
        return Ok(exit);
    }
    for (body, hosts) in texts {
        let mut text = output.text();
        text.put(Style::Strong, &heading(&hosts)).end_line().append(&body);
        output.result(text.already_redacted());
    }
    Ok(exit)
}

struct Found<'a> {
    value: &'a Value,
    /// The keys as far as the first list, which is set as a whole, and what they lead to.
    path: Vec<&'a Value>,
    whole: &'a Value,
}

/// It is an error if no host has the key, and worth a warning if some lack it.
fn find_all<'a>(
    pillars: impl Iterator<Item = (&'a str, &'a Map)>,
    key: &str,
    exit: Exit,
    output: &Output,
) -> Result<IndexMap<&'a str, Found<'a>>, Diagnostic> {
    let (mut found, mut without, mut near) = (IndexMap::new(), Vec::new(), Vec::new());
    for (host, pillar) in pillars {
        match find(pillar, key) {
            Ok(value) => drop(found.insert(host, value)),
            Err(others) => {
                without.push(host);
                near.extend(others);
            }
        }
    }
    if found.is_empty() && exit == Exit::Done {
        let fault = Diagnostic::error(format!("no host has the pillar key `{key}`"));
        return Err(fault.suggest(key, near.iter().map(String::as_str)));
    } else if !without.is_empty() {
        output.warning(&format!("there is no `{key}` in the pillar of {}", list_hosts(without)));
    }
    Ok(found)
}

/// As `pillar.get`. The error has the keys that could stand in place of the missing part.
fn find<'a>(pillar: &'a Map, key: &str) -> Result<Found<'a>, Vec<String>> {
    let entry = |map: &'a Map, part: &str| {
        let named = |(key, _): &(&Value, &Value)| key.to_string() == part;
        map.get_key_value(&Value::from(part)).or_else(|| map.iter().find(named))
    };
    let parts = Vec::from_iter(key.split(':'));
    let others = |map: &Map, place: usize| {
        let with = |it: &Value| {
            let it = it.to_string();
            [&parts[..place], &[it.as_str()], &parts[place + 1..]].concat().join(":")
        };
        Vec::from_iter(map.keys().map(with))
    };
    let (first, value) = entry(pillar, parts[0]).ok_or_else(|| others(pillar, 0))?;
    let mut found = Found { value, path: vec![first], whole: value };
    for (place, part) in parts.iter().enumerate().skip(1) {
        found.value = match found.value {
            Value::Map(map) => {
                let (key, value) = entry(map, part).ok_or_else(|| others(map, place))?;
                if found.path.len() == place {
                    found.path.push(key);
                    found.whole = value;
                }
                value
            }
            Value::List(items) => {
                let within = items.iter().find_map(|item| Some(entry(item.as_map()?, part)?.1));
                within.or_else(|| item(items, part)).ok_or_else(Vec::new)?
            }
            _ => return Err(Vec::new()),
        };
    }
    Ok(found)
}

fn item<'a>(items: &'a [Value], index: &str) -> Option<&'a Value> {
    match index.strip_prefix('-') {
        Some(back) => items.get(items.len().checked_sub(back.parse().ok()?)?),
        None => items.get(index.parse::<usize>().ok()?),
    }
}

fn redacted(value: &Value, secrets: &Secrets) -> Value {
    let mut value = value.clone();
    secrets.value(&mut value);
    value
}

/// One host's values, each with its key and its settings.
struct Listing<'a> {
    origins: &'a PillarOrigins,
    inventory: Option<&'a str>,
    output: &'a Output,
    leaves: Vec<(String, &'a Value, Vec<PillarSetting>)>,
}

impl<'a> Listing<'a> {
    /// Mappings merge, so each of their values has an origin of its own.
    fn add(&mut self, path: &[&'a Value], value: &'a Value) {
        if let Some(map) = value.as_map().filter(|map| !map.is_empty()) {
            return map.iter().for_each(|(key, inner)| self.add(&[path, &[key]].concat(), inner));
        }
        let keys = path.iter().map(|key| self.redacted(key).to_string());
        let key = Vec::from_iter(keys).join(":");
        self.leaves.push((key, value, self.origins.settings(path, value)));
    }

    fn redacted(&self, value: &Value) -> Value {
        redacted(value, self.output.secrets())
    }

    fn text(&self) -> Text {
        let shown = |value| {
            let value = self.redacted(value);
            serde_json::to_string(&value).unwrap_or_else(|_| value.to_string())
        };
        let mut text = Text::default();
        for (key, value, settings) in &self.leaves {
            text.plain(&format!("  {key}: {}", shown(value))).end_line();
            for setting in settings {
                let place = match &setting.source {
                    PillarSource::File(location) => location.to_string(),
                    PillarSource::Inventory => {
                        format!("the inventory {}", self.inventory.unwrap_or_default())
                    }
                    _ => "--pillar, or `pillar` in the settings".into(),
                };
                let (style, verb) = if setting.holds {
                    (Style::Added, "set by")
                } else {
                    (Style::Faint, "overrides")
                };
                text.plain("      ").put(style, &format!("{verb:9} {place}"));
                if !setting.holds || setting.value != **value {
                    text.plain(&format!("  {}", shown(&setting.value)));
                }
                text.end_line();
            }
        }
        text
    }

    fn data(&self) -> Value {
        let place = |setting: &PillarSetting| {
            let (source, file, line) = match &setting.source {
                PillarSource::File(at) => {
                    ("file", Some(&*at.file), Some(at.line).filter(|it| *it > 0))
                }
                PillarSource::Inventory => ("inventory", self.inventory, None),
                _ => ("override", None, None),
            };
            let place = Map::new().with("source", source).with("file", file).with("line", line);
            place.with("value", self.redacted(&setting.value))
        };
        let leaf = |(key, value, settings): &(String, &Value, Vec<PillarSetting>)| {
            let places = |holds| {
                settings.iter().filter(|it| it.holds == holds).map(place).collect::<Value>()
            };
            let leaf = Map::new().with("key", key).with("value", self.redacted(value));
            leaf.with("set_by", places(true)).with("overrides", places(false))
        };
        self.leaves.iter().map(leaf).collect()
    }
}
