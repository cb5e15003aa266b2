//! `http.*`: asks a URL from the host, and checks the answer. That is never a change.

pub mod query;
pub mod wait_for_successful_query;

use std::path::PathBuf;
use std::time::Duration;

use saltmarsh_model::arguments::{ArgumentError, Secret, Url};
use saltmarsh_model::pattern::{Flags, Pattern};
use saltmarsh_model::{Failure, FailureKind, Map, arguments, duration};
use saltmarsh_network_modules::http::{self, Method, Request, Response};
use saltmarsh_network_modules::{RemoteAction, RemoteActor, RemoteObserver, Reply, Result, Server};

arguments! {
    pub struct Check {
        /// The URL, as the host sees the network.
        name: Url,
        /// The status that counts as success, or a list. Without it or `match`, any 2xx.
        status: Vec<String>,
        /// `pcre` if `status` is a regular expression; else `string` or `list`.
        status_type: String = "string".to_owned(),
        /// Text that the body must hold.
        r#match: Option<String>,
        /// `pcre` if `match` is a regular expression; else `string`.
        match_type: String = "string".to_owned(),
        /// A dry run sends only GET, HEAD and OPTIONS.
        method: String = "GET".to_owned(),
        /// The body to send.
        data: Option<String>,
        /// Headers to send.
        header_dict: Map,
        /// Headers to send, each as `Name: value`.
        header_list: Vec<String>,
        /// For basic authentication.
        username: Option<String>,
        /// For basic authentication.
        password: Secret<Option<String>>,
        /// Check the server's certificate against the host's CA bundle.
        verify_ssl: bool = true,
        /// A file on the host to use as that bundle.
        ca_bundle: Option<PathBuf>,
        /// A client certificate on the host, for a method that only looks: a list of its file and its
        /// key's. The key stays on the host.
        cert: Vec<PathBuf>,
    }
}

impl Check {
    fn request(&self) -> std::result::Result<Request, ArgumentError> {
        let refuse = |argument: &str, cause: &str| {
            ArgumentError::new(argument, format!("argument `{argument}`: {cause}"))
        };
        for (argument, given) in
            [("status_type", &self.status_type), ("match_type", &self.match_type)]
        {
            if !(matches!(given.as_str(), "string" | "pcre")
                || argument == "status_type" && given == "list")
            {
                return Err(refuse(argument, &format!("expected string or pcre, found {given}")));
            }
        }
        let listed = self.header_list.iter().map(|line| {
            line.split_once(':').map(|(name, value)| (name.into(), value.trim().into()))
        });
        let mapped = self
            .header_dict
            .iter()
            .map(|(name, value)| Some((name.to_string(), value.to_string())));
        let is_safe = self.method.to_uppercase().parse().is_ok_and(|it: Method| it.is_safe());
        if !self.cert.is_empty() && (self.cert.len() != 2 || !is_safe) {
            return Err(refuse("cert", "expected two files, and a method such as GET"));
        }
        Ok(Request {
            method: self
                .method
                .to_uppercase()
                .parse()
                .map_err(|_| refuse("method", "it is not an HTTP method"))?,
            url: http::parse_url(&self.name).map_err(|cause| refuse("name", &cause))?,
            headers: listed
                .chain(mapped)
                .collect::<Option<_>>()
                .ok_or_else(|| refuse("header_list", "a header has no colon"))?,
            credentials: self
                .username
                .clone()
                .map(|user| (user, self.password.0.clone().unwrap_or_default())),
            body: self.data.clone().unwrap_or_default().into_bytes(),
            verify: self.verify_ssl,
            ca_bundle: self.ca_bundle.clone(),
        })
    }

    /// Whether asking only looks, so that a dry run may do it.
    fn only_looks(&self) -> bool {
        self.request().is_ok_and(|request| Method::is_safe(&request.method))
    }

    fn goal(&self) -> String {
        let status = (!self.status.is_empty()).then(|| format!(" {}", self.status.join(" or ")));
        let body = self.r#match.as_ref().map(|wanted| format!(" with `{wanted}`"));
        format!("{} answers{}{}", self.name, status.unwrap_or_default(), body.unwrap_or_default())
    }

    /// The request as an action, for a method that may change something.
    fn action(&self) -> Result<RemoteAction> {
        Ok(RemoteAction::Http(Box::new(self.request()?)))
    }

    /// Asks once, with a method that only looks. `Some` says what was wrong with the answer.
    async fn observe(
        &self,
        host: &dyn RemoteObserver,
        timeout: Duration,
    ) -> Result<Option<String>> {
        let identity = self.cert.first().cloned().zip(self.cert.last().cloned());
        self.obstacle(http::send_as(host, self.request()?, identity), timeout).await
    }

    /// The same, with any method.
    async fn perform(&self, actor: &RemoteActor, timeout: Duration) -> Result<Option<String>> {
        let action = self.action()?;
        let exchange = async {
            match actor.perform(&action, &Server::None).await {
                Ok(Reply::Http(response)) => Ok(response),
                Ok(_) => Err(Failure::new("the request was not sent")),
                Err(error) => Err(error.into_failure()),
            }
        };
        self.obstacle(exchange, timeout).await
    }

    async fn obstacle(
        &self,
        exchange: impl Future<Output = Result<Response>>,
        timeout: Duration,
    ) -> Result<Option<String>> {
        match tokio::time::timeout(timeout, exchange).await {
            Ok(Ok(response)) => self.judge(&response),
            Ok(Err(failure)) if failure.kind == FailureKind::Drifted => Err(failure),
            Ok(Err(failure)) if failure.kind != FailureKind::Stopped => Ok(Some(failure.message)),
            _ => Ok(Some(format!("no answer within {}", duration::describe(timeout)))),
        }
    }

    fn judge(&self, response: &Response) -> Result<Option<String>> {
        let search = |pattern: &str, text: &str| -> std::result::Result<bool, Failure> {
            Pattern::new(pattern, Flags::NONE)?.is_match(text)
        };
        let (status, body) = (response.status.to_string(), String::from_utf8_lossy(&response.body));
        let status_fits = match self.status.as_slice() {
            [] => self.r#match.is_some() || (200..300).contains(&response.status),
            patterns if self.status_type == "pcre" => search(&patterns.join("|"), &status)?,
            wanted => wanted.contains(&status),
        };
        let body_fits = match &self.r#match {
            Some(pattern) if self.match_type == "pcre" => search(pattern, &body)?,
            Some(wanted) => body.contains(wanted),
            None => true,
        };
        let start = saltmarsh_model::cut::start(body.trim().lines().next().unwrap_or_default(), 80);
        Ok(match (status_fits, body_fits) {
            (true, true) => None,
            (false, _) => Some(format!("the status was {status}")),
            (true, false) => Some(format!("the status was {status}, but the body began `{start}`")),
        })
    }
}
