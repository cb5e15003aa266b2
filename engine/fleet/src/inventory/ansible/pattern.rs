//! Host patterns: a name with ranges such as `[01:20]` or `[a:f:2]`, and perhaps a port.

use std::net::Ipv6Addr;

const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
const MAX_LENGTH: usize = 1024;
const TOO_MANY: &str = "it makes too many hosts";

/// Gives the names, unless there are more than `most`, and the port.
pub(super) fn expand(pattern: &str, most: usize) -> Result<(Vec<String>, Option<u16>), String> {
    let (mut rest, port) = split_port(pattern)?;
    if rest.contains('[') && rest.len() > MAX_LENGTH {
        return Err(format!("a name with a range is longer than the limit of {MAX_LENGTH} bytes"));
    }
    let mut names = vec![String::new()];
    while let Some((head, tail)) = rest.split_once('[') {
        let refuse = |cause: &str| match cause {
            TOO_MANY => format!("bad range in `{pattern}`: {cause}; the limit is {most}"),
            _ => format!("bad range in `{pattern}`: {cause}"),
        };
        let (range, tail) = tail.split_once(']').ok_or_else(|| refuse("`]` is missing"))?;
        let items = items_of(range, most / names.len()).map_err(refuse)?;
        let extend = |name| items.iter().map(move |item| format!("{name}{head}{item}"));
        names = names.iter().flat_map(extend).collect();
        rest = tail;
    }
    Ok((names.into_iter().map(|name| name + rest).collect(), port))
}

fn split_port(pattern: &str) -> Result<(&str, Option<u16>), String> {
    let split = pattern.rsplit_once(':').filter(|(_, port)| !port.contains(']'));
    let Some((name, port)) = split else { return Ok((pattern, None)) };
    let bracketed = name.strip_prefix('[').and_then(|name| name.strip_suffix(']'));
    let ipv6 = bracketed.filter(|inner| inner.parse::<Ipv6Addr>().is_ok());
    let outside_ranges = name.split('[').filter_map(|part| part.rsplit(']').next());
    if outside_ranges.collect::<String>().contains(':') {
        // An IPv6 address without brackets has no port.
        return Ok((pattern, None));
    }
    let port = port.parse().map_err(|_| format!("`{pattern}` has no port number after its `:`"))?;
    Ok((ipv6.unwrap_or(name), Some(port)))
}

fn items_of(range: &str, most: usize) -> Result<Vec<String>, &'static str> {
    let (first, last, step) = match range.split(':').collect::<Vec<_>>()[..] {
        [first, last] => (first, last, "1"),
        [first, last, step] => (first, last, step),
        _ => return Err("write [first:last] or [first:last:step]"),
    };
    let first = if first.is_empty() { "0" } else { first };
    let step = step.parse().ok().filter(|step| *step > 0).ok_or("the step must be 1 or more")?;
    let letter = |bound: &str| LETTERS.find(bound).filter(|_| bound.len() == 1);
    let letters = letter(first).zip(letter(last));
    let (from, to) = letters
        .or_else(|| first.parse().ok().zip(last.parse().ok()))
        .ok_or("its ends must be two numbers or two letters")?;
    if to.checked_sub(from).ok_or("it runs backwards")? / step >= most {
        return Err(TOO_MANY);
    }
    let width = if first.len() > 1 && first.starts_with('0') { first.len() } else { 0 };
    if width > 0 && (last.len() != width || width > 20) {
        return Err("with leading zeros, both ends need the same number of digits");
    }
    let show = |index: usize| match letters {
        Some(_) => LETTERS.chars().skip(index).take(1).collect(),
        None => format!("{index:0width$}"),
    };
    Ok((from..=to).step_by(step).map(show).collect())
}
