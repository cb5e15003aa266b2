//! The URLs of sources.

pub fn is_web(url: &str) -> bool {
    url.starts_with("http://") || url.starts_with("https://")
}

/// A `salt://` URL without the environment that it names, and that environment.
pub fn split_environment(url: &str) -> (&str, Option<&str>) {
    let (bare, environment) = url.split_once("?saltenv=").or(url.split_once("?env=")).unzip();
    (bare.unwrap_or(url), environment)
}

/// For messages: without the credentials, and without the query, which often holds a token.
pub fn without_secrets(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://").filter(|_| is_web(url)) else {
        return url.to_owned();
    };
    let rest = credentials(url).and_then(|secret| rest.get(secret.len() + 1..)).unwrap_or(rest);
    format!("{scheme}://{}", rest.split(['?', '#']).next().unwrap_or_default())
}

/// The `user:password` before the server's name.
pub fn credentials(url: &str) -> Option<&str> {
    let (_, rest) = url.split_once("://").filter(|_| is_web(url))?;
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    // What looks like a bad port is the start of a password that should have been escaped.
    let port = authority.rsplit([']', '@']).next().and_then(|server| server.split_once(':'));
    let is_cut_short = port.is_some_and(|(_, port)| port.parse::<u16>().is_err());
    if is_cut_short { rest } else { authority }.rsplit_once('@').map(|(secret, _)| secret)
}

/// The credentials of every URL in `text`, such as a line of apt's or a requirement of pip's.
pub fn all_credentials(text: &str) -> impl Iterator<Item = &str> {
    let urls = text.match_indices("http").map(|(start, _)| &text[start..]);
    // A password with a space is not valid, but it is a password all the same.
    urls.filter_map(|url| credentials(url.split_whitespace().next()?).or_else(|| credentials(url)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_and_queries_are_left_out() {
        for (url, shown) in [
            ("https://ann:p@ss@example.com/a?token=x", "https://example.com/a"),
            ("https://ann:p/ss@example.com/a", "https://example.com/a"),
            ("http://[::1]:80/@scope/a", "http://[::1]:80/@scope/a"),
            ("salt://a?saltenv=base", "salt://a?saltenv=base"),
        ] {
            assert_eq!(without_secrets(url), shown);
        }
    }
}
