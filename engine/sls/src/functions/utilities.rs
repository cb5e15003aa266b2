//! Small functions that need neither the roots nor the host.

use saltmarsh_model::Diagnostic;

use super::declare::{Table, functions};
use crate::jinja::call::{Call, Outcome, fail};
use crate::jinja::filters::{encoding, network, random, serializers, text, time};
use crate::jinja::value::{self, Value};
use crate::render::Session;
use crate::yaml;

pub const FUNCTIONS: Table = functions! {
    /// The last part of a path.
    "file.basename"("path") => |_, call| Ok(split_path(call.bind(["path"])?[0].text()?).1.into());
    /// A path without its last part.
    "file.dirname"("path") => |_, call| Ok(split_path(call.bind(["path"])?[0].text()?).0.into());
    /// A path with `.`, `..` and doubled slashes worked out.
    "file.normpath"("path")
        => |_, call| Ok(text::normalize_path(call.bind(["path"])?[0].text()?).into());
    /// The parts as one path.
    "file.join"("*parts") => |_, call| join_path(call);
    /// Text in base64, on one line.
    "hashutil.base64_b64encode"("instr") => |_, call| encoding::base64_encode(call);
    /// Decodes base64.
    "hashutil.base64_b64decode"("instr") => |_, call| encoding::base64_decode(call);
    /// Text in base64, broken into lines.
    "hashutil.base64_encodestring"("instr") => |_, call| {
        Ok(encoding::base64_lines(call.bind(["instr"])?[0].bytes()?))
    };
    /// Decodes base64.
    "hashutil.base64_decodestring"("instr") => |_, call| encoding::base64_decode(call);
    /// The MD5 of a text, in hexadecimal.
    "hashutil.md5_digest"("instr") => |_, call| encoding::hash(call, "md5");
    /// The SHA-256 of a text, in hexadecimal.
    "hashutil.sha256_digest"("instr") => |_, call| encoding::hash(call, "sha256");
    /// The SHA-512 of a text, in hexadecimal.
    "hashutil.sha512_digest"("instr") => |_, call| encoding::hash(call, "sha512");
    /// The hash of a text, by default MD5.
    "hashutil.digest"("instr, checksum?") => |_, call| digest(call, ["instr", "checksum?"], "md5");
    /// The HMAC-SHA256 of a text.
    "hashutil.hmac_compute"("string, shared_secret") => |_, call| encoding::hmac_compute(call);
    /// Whether a text has this HMAC-SHA256.
    "hashutil.hmac_signature"("string, shared_secret, challenge_hmac")
        => |_, call| encoding::hmac_matches(call);
    /// The hash of a value, by default SHA-512.
    "random.hash"("value, algorithm?") => |_, call| digest(call, ["value", "algorithm?"], "sha512");
    /// Random text, new at every call.
    "random.get_str"("length?, chars?, lowercase?, uppercase?, digits?, punctuation?")
        => |_, call| random::string(call);
    /// A random integer. A `seed` is refused, as it would not give Salt's result.
    "random.rand_int"("start?, end?, seed?") => |_, call| random::integer(call);
    /// The network that an address is in.
    "network.calc_net"("ip_addr, netmask?") => |_, call| calc_net(call);
    /// Whether an address is in a network.
    "network.ip_in_subnet"("ip_addr, cidr") => |_, call| in_subnet(call);
    /// Whether an address is private.
    "network.is_private"("ip_addr") => |_, call| address_is(call, "private");
    /// Whether an address is a loopback address.
    "network.is_loopback"("ip_addr") => |_, call| address_is(call, "loopback");
    /// Data as `json` or `yaml` text. Other keywords are options for the format.
    "slsutil.serialize"("serializer, obj") => |_, call| serialize(call);
    /// The data in `json` or `yaml` text.
    "slsutil.deserialize"("serializer, stream_or_string") => |_, call| deserialize(call);
    /// One of two texts, by whether the value is true.
    "slsutil.boolstr"("value, true?, false?") => |_, call| boolstr(call);
    /// The controller's time, in a `strftime` format.
    "status.time"("format?") => |_, call| time::now(call);
    /// True.
    "test.ping"("") => |_, call| call.bind([]).map(|[]| true.into());
    /// True.
    "test.true"("") => |_, call| call.bind([]).map(|[]| true.into());
    /// False.
    "test.false"("") => |_, call| call.bind([]).map(|[]| false.into());
    /// Its argument.
    "test.echo"("text") => |_, call| Ok(call.bind(["text"])?[0].value());
    /// Fails the render with this message.
    "test.exception"("message?") => |_, call| {
        Err(fail(call.bind(["message?"])?[0].or("Test Exception").to_string()))
    };
    /// Shows nothing.
    "log.debug"("message") => |_, call| log(call);
    /// Shows nothing.
    "log.info"("message") => |_, call| log(call);
    /// In an SLS, shows the message as a warning.
    "log.warning"("message") => |session, call| warn(session, call);
    /// In an SLS, shows the message as a warning.
    "log.error"("message") => |session, call| warn(session, call);
    /// In an SLS, shows the message as a warning.
    "log.critical"("message") => |session, call| warn(session, call);
    /// In an SLS, shows the message as a warning.
    "log.exception"("message") => |session, call| warn(session, call);
};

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
