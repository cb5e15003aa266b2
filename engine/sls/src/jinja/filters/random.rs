//! Random values. They come from the system's generator, since people make passwords of them.

use minijinja::Error;

use super::encoding::digest;
use crate::jinja::call::{Argument, Call, Function, Outcome, fail};
use crate::jinja::value::{List, Value};

pub const FILTERS: &[(&str, Function)] = &[
    ("random", choice),
    ("random_str", string),
    ("random_hash", hash),
    ("rand_str", hash),
    ("random_shuffle", |call| {
        let [items, seed] = call.bind(["value", "seed?"])?;
        sample(items.items()?, usize::MAX, seed)
    }),
    ("random_sample", |call| {
        let [items, size, seed] = call.bind(["value", "size", "seed?"])?;
        sample(items.items()?, size.size_or(0)?, seed)
    }),
];

const MAX_STRING: usize = 65_536;

fn below(bound: usize) -> Result<usize, Error> {
    let random = getrandom::u64().map_err(|error| fail(format!("no randomness: {error}")))?;
    Ok(((u128::from(random) * bound as u128) >> 64) as usize)
}

fn choice(call: &Call<'_>) -> Outcome {
    let items = call.subject()?.items()?;
    Ok(items.get(below(items.len())?).cloned().unwrap_or_default())
}

fn refuse_seed(seed: Argument<'_>) -> Result<(), Error> {
    seed.some().map_or(Ok(()), |seed| {
        Err(seed.invalid("is not supported: it would not give Salt's result"))
    })
}

fn sample(mut items: Vec<Value>, size: usize, seed: Argument<'_>) -> Outcome {
    refuse_seed(seed)?;
    let mut chosen = Vec::new();
    while chosen.len() < size && !items.is_empty() {
        chosen.push(items.swap_remove(below(items.len())?));
    }
    List::build(chosen)
}

pub fn integer(call: &Call<'_>) -> Outcome {
    let [start, end, seed] = call.bind(["start?", "end?", "seed?"])?;
    refuse_seed(seed)?;
    let low = start.integer_or(1)?;
    let span = end.integer_or(10)?.checked_sub(low).and_then(|it| usize::try_from(it).ok());
    Ok((low + below(span.ok_or_else(|| end.invalid("is out of range"))? + 1)? as i64).into())
}

pub fn string(call: &Call<'_>) -> Outcome {
    let [length, characters, lower, upper, digits, punctuation] =
        call.bind(["length?", "chars?", "lowercase?", "uppercase?", "digits?", "punctuation?"])?;
    let wanted = |it: &char| match it {
        'a'..='z' => lower.flag_or(true),
        'A'..='Z' => upper.flag_or(true),
        '0'..='9' => digits.flag_or(true),
        _ => punctuation.flag_or(true),
    };
    let alphabet: Vec<_> = match characters.text_or("")? {
        "" => ('!'..='~').filter(wanted).collect(),
        given => given.chars().collect(),
    };
    let count = Some(length.size_or(20)?).filter(|it| *it <= MAX_STRING);
    let count =
        count.ok_or_else(|| length.invalid(&format!("is over the limit of {MAX_STRING}")))?;
    let pick =
        |_| alphabet.get(below(alphabet.len())?).ok_or_else(|| characters.invalid("is empty"));
    (0..count).map(pick).collect::<Result<String, _>>().map(Value::from)
}

fn hash(call: &Call<'_>) -> Outcome {
    let [size, algorithm] = call.bind(["size?", "hash_type?"])?;
    let bound = usize::try_from(size.integer_or(9_999_999_999)?)
        .map_err(|_| size.invalid("is negative"))?;
    digest(algorithm.text_or("sha256")?, below(bound + 1)?.to_string().as_bytes()).map(Value::from)
}
