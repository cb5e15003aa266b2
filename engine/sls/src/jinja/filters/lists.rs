use minijinja::Error;
use minijinja::value::ValueKind;

use super::sorting::attribute_of;
use crate::jinja::call::{Call, Function, Outcome};
use crate::jinja::methods::text::joined;
use crate::jinja::value::{self, List, Value, check_count, tuple};

pub const FILTERS: &[(&str, Function)] = &[
    ("list", |call| List::build(call.subject()?.items()?)),
    ("join", join),
    ("batch", batch),
    ("slice", slice),
    ("flatten", flatten),
    ("sequence", sequence),
    ("is_list", |call| Ok(value::is_list(&call.subject()?.value()).into())),
    ("is_iter", |call| Ok(is_collection(&call.subject()?.value()).into())),
    ("exactly_n_true", exactly_true),
    ("exactly_one_true", exactly_true),
    ("substring_in_list", substring_in_list),
    ("zip", |call| zip(call, false)),
    ("zip_longest", |call| zip(call, true)),
    ("compress", compress),
    ("product", product),
    ("permutations", |call| choose(call, |chosen, next| !chosen.contains(&next))),
    ("combinations", |call| choose(call, |chosen, next| chosen.last() < Some(&next))),
    ("combinations_with_replacement", |call| {
        choose(call, |chosen, next| chosen.last() <= Some(&next))
    }),
];

fn is_collection(value: &Value) -> bool {
    value::is_sequence(value) || value.kind() == ValueKind::Map
}

fn join(call: &Call<'_>) -> Outcome {
    let [items, by, attribute] = call.bind(["value", "d?", "attribute?"])?;
    let parts: Result<Vec<_>, _> =
        items.items()?.iter().map(|it| attribute_of(it, attribute)).collect();
    joined(&parts?, &value::to_text(&by.or(""))?)
}

fn batch(call: &Call<'_>) -> Outcome {
    let [items, size, fill] = call.bind(["value", "linecount", "fill_with?"])?;
    let (mut items, size) = (items.items()?, size.size_or(1)?.max(1));
    if let Some(fill) = fill.some() {
        check_count(size)?;
        items.resize(items.len().next_multiple_of(size), fill.value());
    }
    List::build(items.chunks(size).map(<[Value]>::to_vec))
}

fn slice(call: &Call<'_>) -> Outcome {
    let [items, count, fill] = call.bind(["value", "slices", "fill_with?"])?;
    let (items, count) = (items.items()?, count.size_or(1)?.max(1));
    check_count(count)?;
    let (size, longer) = (items.len() / count, items.len() % count);
    let mut rest = items.into_iter();
    List::build((0..count).map(|index| {
        let filler = fill.some().filter(|_| index >= longer).map(|it| it.value());
        rest.by_ref().take(size + usize::from(index < longer)).chain(filler).collect::<Vec<_>>()
    }))
}

fn flatten(call: &Call<'_>) -> Outcome {
    fn gather(
        items: Vec<Value>,
        levels: i64,
        keep_nulls: bool,
        into: &mut Vec<Value>,
    ) -> Result<(), Error> {
        for item in items {
            if levels > 0 && value::is_sequence(&item) {
                gather(value::items(&item)?, levels - 1, keep_nulls, into)?;
            } else if keep_nulls
                || !item.is_none() && !matches!(item.as_str(), Some("None" | "null"))
            {
                into.push(item);
            }
        }
        check_count(into.len())
    }
    let [items, levels, keep_nulls] = call.bind(["data", "levels?", "preserve_nulls?"])?;
    let mut flat = Vec::new();
    gather(items.items()?, levels.integer_or(i64::MAX)?, keep_nulls.flag(), &mut flat)?;
    List::build(flat)
}

fn sequence(call: &Call<'_>) -> Outcome {
    let subject = call.subject()?.value();
    if is_collection(&subject) { Ok(subject) } else { List::build([subject]) }
}

fn exactly_true(call: &Call<'_>) -> Outcome {
    let [items, amount] = call.bind(["iterable", "amount?"])?;
    Ok((items.items()?.iter().filter(|it| it.is_true()).count() == amount.size_or(1)?).into())
}

fn substring_in_list(call: &Call<'_>) -> Outcome {
    let [part, items] = call.bind(["string_to_search_for", "list_to_search"])?;
    let part = part.text()?;
    Ok(items.items()?.iter().filter_map(Value::as_str).any(|it| it.contains(part)).into())
}

fn all_lists(call: &Call<'_>) -> Result<Vec<Vec<Value>>, Error> {
    call.positional.iter().map(value::items).collect()
}

fn zip(call: &Call<'_>, longest: bool) -> Outcome {
    let options = call.keywords_only();
    let [fill] = options.bind(["fillvalue?"])?;
    let lists = all_lists(call)?;
    let lengths = lists.iter().map(Vec::len);
    let length = if longest { lengths.max() } else { lengths.min() }.unwrap_or(0);
    let row =
        |at| tuple(lists.iter().map(|list| list.get(at).cloned().unwrap_or_else(|| fill.value())));
    List::build((0..length).map(row))
}

fn compress(call: &Call<'_>) -> Outcome {
    let [items, selectors] = call.bind(["data", "selectors"])?;
    let pairs = items.items()?.into_iter().zip(selectors.items()?);
    List::build(pairs.filter(|(_, selector)| selector.is_true()).map(|(item, _)| item))
}

/// One row for each way to take an item from each list in turn, as far as `allows` agrees.
fn rows(lists: &[&[Value]], allows: fn(&[usize], usize) -> bool) -> Outcome {
    let (mut rows, mut work) = (vec![Vec::new()], 0_usize);
    for (done, list) in lists.iter().enumerate() {
        work = work.saturating_add(rows.len().saturating_mul(list.len()).saturating_mul(done + 1));
        check_count(work)?;
        let longer = rows.iter().flat_map(|row: &Vec<usize>| {
            (0..list.len())
                .filter(|next| allows(row, *next))
                .map(|next| [row, &[next][..]].concat())
        });
        rows = longer.collect();
    }
    List::build(
        rows.iter().map(|row| {
            tuple(row.iter().zip(lists).filter_map(|(at, list)| list.get(*at).cloned()))
        }),
    )
}

fn product(call: &Call<'_>) -> Outcome {
    let options = call.keywords_only();
    let [repeat] = options.bind(["repeat?"])?;
    let lists = all_lists(call)?;
    let count = lists.len().saturating_mul(repeat.size_or(1)?);
    check_count(count)?;
    rows(&lists.iter().map(Vec::as_slice).cycle().take(count).collect::<Vec<_>>(), |_, _| true)
}

fn choose(call: &Call<'_>, allows: fn(&[usize], usize) -> bool) -> Outcome {
    let [items, count] = call.bind(["iterable", "r?"])?;
    let items = items.items()?;
    let count = count.size_or(items.len() as i64)?;
    check_count(count).and_then(|()| rows(&vec![items.as_slice(); count], allows))
}
