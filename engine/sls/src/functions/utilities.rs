//! Small functions that need neither the roots nor the host.

use saltmarsh_model::Diagnostic;

use super::Table;
use crate::jinja::call::{Call, Outcome, fail};
use crate::jinja::filters::{encoding, network, random, serializers, text, time};
use crate::jinja::value::{self, Value};
use crate::render::Session;
use crate::yaml;

pub const FUNCTIONS: Table = &[
    ("file.basename", |_, call| Ok(split_path(call.bind(["path"])?[0].text()?).1.into())),
    ("file.dirname", |_, call| Ok(split_path(call.bind(["path"])?[0].text()?).0.into())),
    ("file.normpath", |_, call| Ok(text::normalize_path(call.bind(["path"])?[0].text()?).into())),
    ("file.join", |_, call| join_path(call)),
    ("hashutil.base64_b64encode", |_, call| encoding::base64_encode(call)),
    ("hashutil.base64_b64decode", |_, call| encoding::base64_decode(call)),
    ("hashutil.base64_encodestring", |_, call| {
        Ok(encoding::base64_lines(call.bind(["instr"])?[0].bytes()?))
    }),
    ("hashutil.base64_decodestring", |_, call| encoding::base64_decode(call)),
    ("hashutil.md5_digest", |_, call| encoding::hash(call, "md5")),
    ("hashutil.sha256_digest", |_, call| encoding::hash(call, "sha256")),
    ("hashutil.sha512_digest", |_, call| encoding::hash(call, "sha512")),
    ("hashutil.digest", |_, call| digest(call, ["instr", "checksum?"], "md5")),
    ("hashutil.hmac_compute", |_, call| encoding::hmac_compute(call)),
    ("hashutil.hmac_signature", |_, call| encoding::hmac_matches(call)),
    ("random.hash", |_, call| digest(call, ["value", "algorithm?"], "sha512")),
    ("random.get_str", |_, call| random::string(call)),
    ("random.rand_int", |_, call| random::integer(call)),
    ("network.calc_net", |_, call| calc_net(call)),
    ("network.ip_in_subnet", |_, call| in_subnet(call)),
    ("network.is_private", |_, call| address_is(call, "private")),
    ("network.is_loopback", |_, call| address_is(call, "loopback")),
    ("slsutil.serialize", |_, call| serialize(call)),
    ("slsutil.deserialize", |_, call| deserialize(call)),
    ("slsutil.boolstr", |_, call| boolstr(call)),
    ("status.time", |_, call| time::now(call)),
    ("test.ping", |_, call| call.bind([]).map(|[]| true.into())),
    ("test.true", |_, call| call.bind([]).map(|[]| true.into())),
    ("test.false", |_, call| call.bind([]).map(|[]| false.into())),
    ("test.echo", |_, call| Ok(call.bind(["text"])?[0].value())),
    ("test.exception", |_, call| {
        Err(fail(call.bind(["message?"])?[0].or("Test Exception").to_string()))
    }),
    ("log.debug", |_, call| log(call)),
    ("log.info", |_, call| log(call)),
    ("log.warning", |session, call| warn(session, call)),
    ("log.error", |session, call| warn(session, call)),
    ("log.critical", |session, call| warn(session, call)),
    ("log.exception", |session, call| warn(session, call)),
];

/// Salt does not show these levels either, unless asked to.
fn log(call: &Call<'_>) -> Outcome {
    call.bind(["message"]).map(|_| true.into())
}

fn warn(session: &Session, call: &Call<'_>) -> Outcome {
    let [message] = call.bind(["message"])?;
    session.warn(Diagnostic::warning(format!("{}: {}", call.name, message.printed()?)));
    Ok(true.into())
}

/// Python's `os.path.split`.
fn split_path(path: &str) -> (&str, &str) {
    let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    (Some(folder.trim_end_matches('/')).filter(|it| !it.is_empty()).unwrap_or(folder), name)
}

fn join_path(call: &Call<'_>) -> Outcome {
    call.keywords_only().bind([])?;
    let parts = call.positional.iter().map(|part| {
        part.as_str()
            .ok_or_else(|| fail(format!("`file.join` takes text, not {}", value::describe(part))))
    });
    Ok(parts.collect::<Result<std::path::PathBuf, _>>()?.to_string_lossy().into())
}

fn digest(call: &Call<'_>, parameters: [&'static str; 2], default: &str) -> Outcome {
    let [text, algorithm] = call.bind(parameters)?;
    encoding::digest(algorithm.text_or(default)?, text.bytes()?).map(Value::from)
}

fn calc_net(call: &Call<'_>) -> Outcome {
    let [address, mask] = call.bind(["ip_addr", "netmask?"])?;
    let mask = mask.some().map(|mask| format!("/{}", mask.value())).unwrap_or_default();
    Ok(network::required(&format!("{}{mask}", address.text()?))?.trunc().to_string().into())
}

fn in_subnet(call: &Call<'_>) -> Outcome {
    let [address, subnet] = call.bind(["ip_addr", "cidr"])?;
    Ok(network::required(subnet.text()?)?.contains(&network::required(address.text()?)?).into())
}

fn address_is(call: &Call<'_>, property: &str) -> Outcome {
    let [address] = call.bind(["ip_addr"])?;
    network::has_property(network::required(address.text()?)?.addr(), property).map(Value::from)
}

fn serialize(call: &Call<'_>) -> Outcome {
    let ([format, subject], options) = call.bind_some(["serializer", "obj"])?;
    let options = value::keywords_to_data(options)?;
    match format.text()? {
        "json" => serializers::write_json(subject, &options).map(Value::from),
        "yaml" => {
            let style = yaml::Style { sort_keys: false, ..Default::default() }.with(&options);
            Ok(style.map_err(fail)?.write(&value::to_sorted_data(&subject.value())?).into())
        }
        _ => Err(format.invalid("must be json or yaml")),
    }
}

fn deserialize(call: &Call<'_>) -> Outcome {
    let [format, text] = call.bind(["serializer", "stream_or_string"])?;
    match format.text()? {
        "json" => serializers::load_json(text.text()?),
        "yaml" => serializers::load_yaml(text.text()?),
        _ => Err(format.invalid("must be json or yaml")),
    }
}

fn boolstr(call: &Call<'_>) -> Outcome {
    let [subject, yes, no] = call.bind(["value", "true?", "false?"])?;
    Ok(if subject.flag() { yes.or("true") } else { no.or("false") })
}
