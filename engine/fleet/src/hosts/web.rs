//! `http.query` for templates.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use saltmarsh_host_modules::functions::bind;
use saltmarsh_model::arguments::Arguments;
use saltmarsh_model::execution::{Declaration, Kind};
use saltmarsh_model::wire::HostCall;
use saltmarsh_model::{Failure, FailureKind, Map, Value, arguments, duration};
use saltmarsh_network_modules::http::{self, Origin, Request, Response};
use saltmarsh_network_modules::{Result, Stream};
use saltmarsh_sls::{json, yaml};

use super::{Fleet, Phase};
use crate::link::Link;
use crate::run::dial::dial;
use crate::workers;

pub const NAME: &str = "http.query";

pub fn declaration() -> Declaration {
    let arguments = "url, *, method?, params?, data?, header_dict?, header_list?, username?, \
        password?, verify_ssl?, ca_bundle?, raise_error?, status?, headers?, text?, decode?, \
        decode_type?, decode_body?, timeout?";
    let doc = "Asks a URL from the host, or in pillar from the controller. Gives its `body`, and \
        if asked its `status`, `headers` and decoded `dict`; or else an `error`.";
    Declaration::new(NAME, arguments, doc, Kind::Fleet)
}

arguments! {
    struct Query {
        url: String,
        method: String = "GET".to_owned(),
        params: Map,
        data: Option<Value>,
        header_dict: Map,
        header_list: Vec<String>,
        username: Option<String>,
        password: Option<String>,
        verify_ssl: bool = true,
        ca_bundle: Option<PathBuf>,
        raise_error: bool = true,
        status: bool = false,
        headers: bool = false,
        text: bool = false,
        decode: bool = false,
        decode_type: String = "auto".to_owned(),
        decode_body: bool = true,
        timeout: Duration = Duration::from_secs(60),
        // It chooses one of Python's libraries.
        _backend | backend: Option<String>,
    }
}

pub fn query(
    fleet: &Fleet,
    host: usize,
    phase: Phase,
    arguments: &[Value],
    keywords: &Map,
) -> Result<Value> {
    let query = Query::parse(&bind(&["url"], arguments, keywords)?)?;
    query.password.iter().for_each(|password| fleet.secrets().add(password));
    let (request, timeout) = (query.request()?, query.timeout);
    let Some(link) = fleet.link(host) else { return Ok(query.stand_in().into()) };
    let origin = (phase != Phase::Pillar).then(|| FromHost { link: Arc::clone(link), timeout });
    let exchange = async move {
        let exchange = http::query(origin.as_ref().map(|it| it as &dyn Origin), request);
        tokio::time::timeout(timeout, exchange).await.unwrap_or_else(|_| {
            Err(Failure::new(format!("no answer within {}", duration::describe(timeout))))
        })
    };
    match workers::wait(exchange).ok_or_else(|| Failure::stopped("the render was abandoned"))? {
        Ok((response, headers)) => query.answer(response, headers).map(Value::from),
        // A host that is lost says nothing of the server.
        Err(failure) if link.problem().is_some() => Err(failure),
        Err(failure) => {
            let answer = if query.status { Map::new().with("status", 0) } else { Map::new() };
            Ok(answer.with("error", failure.message).into())
        }
    }
}

fn form(fields: &Map) -> String {
    let pairs = fields.iter().flat_map(|(name, value)| {
        let values = value.as_list().unwrap_or(std::slice::from_ref(value));
        values.iter().map(move |value| (name.to_string(), value.to_string()))
    });
    http::form(pairs)
}

impl Query {
    fn request(&self) -> Result<Request> {
        let refuse =
            |argument, cause: &str| Failure::new(format!("argument `{argument}`: {cause}"));
        let mut url = self.url.clone();
        if !self.params.is_empty() {
            url.push(if url.contains('?') { '&' } else { '?' });
            url += &form(&self.params);
        }
        let mut headers = Vec::new();
        for line in &self.header_list {
            let no_colon = || refuse("header_list", "a header has no colon");
            let (name, value) = line.split_once(':').ok_or_else(no_colon)?;
            headers.push((name.to_owned(), value.trim().to_owned()));
        }
        headers.extend(self.header_dict.iter().map(|it| (it.0.to_string(), it.1.to_string())));
        let has_type = headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        if self.data.is_some() && !has_type {
            headers.push(("Content-Type".into(), "application/x-www-form-urlencoded".into()));
        }
        let method = self.method.to_uppercase().parse();
        Ok(Request {
            method: method.map_err(|_| refuse("method", "it is not an HTTP method"))?,
            url: http::parse_url(&url).map_err(|cause| refuse("url", &cause))?,
            headers,
            credentials: (self.username.clone())
                .map(|user| (user, self.password.clone().unwrap_or_default())),
            body: match &self.data {
                None => Vec::new(),
                Some(Value::Bytes(bytes)) => bytes.clone(),
                Some(Value::Map(fields)) => form(fields).into(),
                Some(text) => text.to_string().into(),
            },
            verify: self.verify_ssl,
            ca_bundle: self.ca_bundle.clone(),
        })
    }

    fn answer(&self, response: Response, headers: Vec<(String, String)>) -> Result<Map> {
        let Response { status, body } = response;
        if body.len() >= http::MAX_BODY {
            return Err(Failure::new("the answer is larger than the limit of 8 MiB"));
        }
        let body = match String::from_utf8(body) {
            Ok(text) if self.decode_body => Value::from(text),
            Ok(text) => Value::Bytes(text.into()),
            Err(error) => Value::Bytes(error.into_bytes()),
        };
        if self.raise_error && !(200..300).contains(&status) {
            let error = format!("HTTP {status}: {}", http::reason(status));
            return Ok(Map::new().with("status", status).with("error", error).with("body", body));
        }
        let content_type = headers.iter().find(|(name, _)| name == "Content-Type");
        let format = match self.decode_type.as_str() {
            "auto" => content_type.map_or("json", |(_, value)| {
                ["xml", "json", "yaml"].into_iter().find(|it| value.contains(it)).unwrap_or("plain")
            }),
            format => format,
        };
        let mut answer = Map::new().with("body", body.clone());
        if self.status {
            answer.set("status", status);
        }
        if self.headers {
            answer.set("headers", Map::from_iter(headers.clone()));
        }
        let unreadable = |cause: String| Failure::new(format!("the body is not {format}: {cause}"));
        let text = body.as_str().unwrap_or_default();
        match format {
            _ if !self.decode => {}
            "json" => {
                answer.set("dict", json::load(text).map_err(|it| unreadable(it.to_string()))?)
            }
            "yaml" => {
                answer.set("dict", yaml::load(text, "").map_err(|it| unreadable(it.message))?)
            }
            "plain" => answer.set("text", body.clone()),
            _ => return Err(Failure::new(format!("cannot decode {format}, only json and yaml"))),
        }
        Ok(if self.text { answer.with("text", body) } else { answer })
    }

    /// For `check`, which connects to nothing.
    fn stand_in(&self) -> Map {
        let asked = [
            (true, "body", Value::from("")),
            (self.status, "status", 200.into()),
            (self.headers, "headers", Map::new().into()),
            (self.decode, "dict", Map::new().into()),
            (self.text, "text", "".into()),
        ];
        asked.into_iter().filter_map(|(is_asked, key, it)| is_asked.then_some((key, it))).collect()
    }
}

struct FromHost {
    link: Arc<Link>,
    timeout: Duration,
}

#[async_trait]
impl Origin for FromHost {
    async fn dial(&self, name: &str, port: u16) -> Result<Box<dyn Stream>> {
        Ok(Box::new(dial(Arc::clone(&self.link), name.to_owned(), port, self.timeout).await?))
    }

    async fn read_file(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        match self.link.ask_value(HostCall::ReadFile(path.to_owned()), self.timeout).await {
            Ok(Value::Bytes(contents)) => Ok(Some(contents)),
            Err(failure) if failure.kind != FailureKind::Missing => Err(failure),
            _ => Ok(None),
        }
    }
}
