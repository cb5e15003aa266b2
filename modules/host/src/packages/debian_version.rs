//! The order of Debian's versions, `[epoch:]upstream[-revision]`.

use std::cmp::Ordering;

pub(super) fn compare(a: &str, b: &str) -> Ordering {
    let pairs = parts(a).into_iter().zip(parts(b));
    pairs.fold(Ordering::Equal, |order, (a, b)| order.then_with(|| compare_part(a, b)))
}

fn parts(version: &str) -> [&str; 3] {
    let (epoch, rest) = version.split_once(':').unwrap_or(("", version));
    let (upstream, revision) = rest.rsplit_once('-').unwrap_or((rest, ""));
    [epoch, upstream, revision]
}

/// Runs of other characters and runs of digits are compared in turn.
fn compare_part(mut a: &str, mut b: &str) -> Ordering {
    while !a.is_empty() || !b.is_empty() {
        match next_runs(&mut a).cmp(&next_runs(&mut b)) {
            Ordering::Equal => {}
            decided => return decided,
        }
    }
    Ordering::Equal
}

/// Takes the next text and number off `rest`, in a form that sorts as they do.
fn next_runs<'a>(rest: &mut &'a str) -> (Vec<i64>, usize, &'a str) {
    let (text, tail) = rest.split_at(rest.find(|c: char| c.is_ascii_digit()).unwrap_or(rest.len()));
    let (digits, tail) =
        tail.split_at(tail.find(|c: char| !c.is_ascii_digit()).unwrap_or(tail.len()));
    *rest = tail;
    // A tilde sorts before the end of the text, then come letters, then everything else.
    let weight = |byte: u8| match byte {
        b'~' => -1,
        letter if letter.is_ascii_alphabetic() => i64::from(letter),
        other => i64::from(other) + 256,
    };
    let digits = digits.trim_start_matches('0');
    (text.bytes().map(weight).chain([0]).collect(), digits.len(), digits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_as_dpkg_does() {
        let rising = ["1.0~~", "1.0~rc1", "1.0", "1.0-1", "1.0a", "1.0+b1", "1.9", "1.10", "1:0.1"];
        for (at, older) in rising.iter().enumerate() {
            for newer in &rising[at + 1..] {
                assert_eq!(compare(older, newer), Ordering::Less, "{older} {newer}");
            }
        }
        assert_eq!(compare("0:1.01-0", "1.1"), Ordering::Equal);
    }
}
