use minijinja::Error;
use saltmarsh_model::{Map, Value as Data};

use crate::jinja::call::{Argument, Call, Function, Outcome, carry, fail};
use crate::jinja::value::{self, Dict, List, Value};
use crate::render::Document;
use crate::{json, limits, yaml};

pub const FILTERS: &[(&str, Function)] = &[
    ("json", to_json),
    ("tojson", to_html_safe_json),
    ("yaml", to_yaml),
    ("yaml_encode", yaml_encode),
    ("yaml_dquote", |call| Ok(yaml::double_quoted(&call.subject()?.printed()?, false).into())),
    ("yaml_squote", |call| Ok(yaml::single_quoted(&call.subject()?.printed()?).into())),
    ("dict_to_sls_yaml_params", as_arguments),
    ("python", to_python),
    ("pprint", to_python),
    ("load_yaml", |call| load_yaml(&call.subject()?.printed()?)),
    ("load_json", |call| load_json(&call.subject()?.printed()?)),
    ("load_text", |call| call.subject()?.printed().map(Value::from)),
    // These chose between Python 2's two kinds of string.
    ("json_encode_list", unchanged),
    ("json_encode_dict", unchanged),
    ("json_decode_list", unchanged),
    ("json_decode_dict", unchanged),
];

fn unchanged(call: &Call<'_>) -> Outcome {
    Ok(call.subject()?.value())
}

pub fn write_json(subject: Argument<'_>, options: &Map) -> Result<String, Error> {
    let data = subject.data()?;
    let style = json::Style { limit: Some(limits::RENDERED_BYTES), ..Default::default() };
    style.with(options).and_then(|style| style.write(&data)).map_err(fail)
}

fn to_json(call: &Call<'_>) -> Outcome {
    let [subject, sort_keys, indent] = call.bind(["value", "sort_keys?", "indent?"])?;
    let options =
        Map::new().with("sort_keys", sort_keys.flag_or(true)).with("indent", indent.data()?);
    write_json(subject, &options).map(Value::from)
}

fn to_html_safe_json(call: &Call<'_>) -> Outcome {
    let ([subject, indent], others) = call.bind_some(["value", "indent?"])?;
    let mut options = Map::new().with("ensure_ascii", true).with("indent", indent.data()?);
    options.extend(value::keywords_to_data(others)?);
    let escape = |text: String, it: char| text.replace(it, &format!("\\u{:04x}", u32::from(it)));
    Ok("<>&'".chars().fold(write_json(subject, &options)?, escape).into())
}

fn write_yaml(subject: &Value, flow: Option<bool>) -> Outcome {
    let style = yaml::Style { flow, sort_keys: false, allow_unicode: true, ..Default::default() };
    Ok(style.write(&value::to_sorted_data(subject)?).into())
}

fn to_yaml(call: &Call<'_>) -> Outcome {
    let [subject, flow] = call.bind(["value", "flow_style?"])?;
    write_yaml(&subject.value(), (!flow.or(true).is_none()).then(|| flow.flag_or(true)))
}

fn as_arguments(call: &Call<'_>) -> Outcome {
    let [subject, flow] = call.bind(["value", "flow_style?"])?;
    let entries = subject.dict()?.pairs().into_iter().map(|pair| Dict::build([pair], false));
    write_yaml(&List::build(entries.collect::<Result<Vec<_>, _>>()?)?, Some(flow.flag()))
}

fn yaml_encode(call: &Call<'_>) -> Outcome {
    let subject = call.subject()?;
    match subject.data()? {
        Data::String(text) => Ok(yaml::double_quoted(&text, false).into()),
        Data::List(_) | Data::Map(_) => Err(subject.expected("a single value")),
        _ => write_yaml(&subject.value(), None),
    }
}

fn to_python(call: &Call<'_>) -> Outcome {
    Ok(format!("{:#}", value::to_sorted_data(&call.subject()?.value())?).into())
}

pub fn load_yaml(text: &str) -> Outcome {
    let root = yaml::parse(text).map_err(|fault| carry(Document::fault_in_string(text, fault)))?;
    Ok(value::from_data(&root.into_value()))
}

pub fn load_json(text: &str) -> Outcome {
    let data = json::load(text).map_err(|error| fail(format!("invalid JSON: {error}")))?;
    Ok(value::from_data(&data))
}
