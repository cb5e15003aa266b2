//! The functions that rewritten templates call.

use std::sync::Arc;

use minijinja::value::{Kwargs, Object};
use minijinja::{Environment, Error, State};

use super::call::{Call, Outcome, defined, fail};
use super::formatting::printf;
use super::value::{self, Dict, Value};
use super::{clock, methods};

pub fn register(environment: &mut Environment<'static>) {
    environment.add_function("__own", |state: &mut State<'_, '_>, value: &Value| {
        clock::check(state).and_then(|()| value::own(value))
    });
    environment.add_filter("__compare", compare);
    environment.add_function("__iterate", iterate);
    environment.add_function("__round", super::memory::check);
    environment.add_function("__variadic", |inner: Value, varargs: bool, kwargs: bool| {
        Value::from_object(Variadic { inner, varargs, kwargs })
    });
    environment.add_filter("__percent", percent);
    environment.add_filter("__attribute", attribute);
}

fn iterate(state: &mut State<'_, '_>, iterable: &Value) -> Outcome {
    clock::check(state)?;
    if iterable.is_none() {
        return Err(fail("cannot loop over None"));
    }
    value::own(iterable)
}

/// `left % right`
fn percent(state: &State<'_, '_>, left: &Value, right: &Value) -> Outcome {
    let (left, right) = (defined(state, left)?, defined(state, right)?);
    if let Some(text) = left.as_str() {
        let arguments = if right.is_tuple() { value::items(&right)? } else { vec![right] };
        return printf(text, &arguments);
    }
    let failed = || fail(format!("cannot compute {left} % {right}"));
    if left.is_integer() && right.is_integer() {
        let (left, right) = (i128::try_from(left.clone())?, i128::try_from(right.clone())?);
        let rest = left.checked_rem_euclid(right).ok_or_else(failed)?;
        return Ok(value::from_data(
            &(if right < 0 && rest > 0 { rest + right } else { rest }).into(),
        ));
    }
    let operands = value::to_float(&left).zip(value::to_float(&right).filter(|it| *it != 0.0));
    let (left, right) = operands.ok_or_else(failed)?;
    // The result takes the sign of the divisor.
    let rest = left % right;
    let rest = if rest != 0.0 && (rest < 0.0) != (right < 0.0) { rest + right } else { rest };
    Ok(rest.copysign(right).into())
}

/// `left < right` and its kin. minijinja would put any two values in some order, where Python
/// refuses: `'9' < 10` is a mistake, not an answer.
fn compare(state: &State<'_, '_>, left: &Value, operator: &str, right: &Value) -> Outcome {
    let (left, right) = (value::own(&defined(state, left)?)?, value::own(&defined(state, right)?)?);
    let both = |is: fn(&Value) -> bool| is(&left) && is(&right);
    if !both(|it| value::to_float(it).is_some())
        && !both(|it| it.as_bytes().is_some())
        && !both(value::is_sequence)
    {
        let (left, right) = (value::describe(&left), value::describe(&right));
        return Err(fail(format!("cannot compare {left} with {right}")));
    }
    Ok(Value::from(match operator {
        "<" => left < right,
        "<=" => left <= right,
        ">" => left > right,
        _ => left >= right,
    }))
}

/// `value.name`, where Python would find a method: templates test for one to tell types apart.
fn attribute(state: &State<'_, '_>, value: &Value, name: &str) -> Outcome {
    if methods::exists(value, name) {
        Ok(true.into())
    } else {
        defined(state, value)?.get_attr(name)
    }
}

/// A macro that reads `varargs` or `kwargs`. The rewriter has made those its last parameters.
#[derive(Debug)]
struct Variadic {
    inner: Value,
    varargs: bool,
    kwargs: bool,
}

impl Object for Variadic {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.inner.get_item(key).ok()
    }

    fn call(
        self: &Arc<Self>,
        state: &mut State<'_, '_>,
        arguments: &[Value],
    ) -> Result<Value, Error> {
        let mut declared = value::items(&self.inner.get_attr("arguments")?)?;
        declared.retain(|name| !matches!(name.as_str(), Some("varargs" | "kwargs")));
        let call = Call::new("macro", arguments);
        let kept = if self.varargs { declared.len() } else { usize::MAX };
        let varargs = value::tuple(call.after(kept).to_vec());
        let is_declared = |key: &Value| declared.contains(key) || key.as_str() == Some("caller");
        let (mut keywords, extra): (Vec<_>, _) =
            call.keywords.into_iter().partition(|(key, _)| !self.kwargs || is_declared(key));
        if self.varargs {
            keywords.push(("varargs".into(), varargs));
        }
        if self.kwargs {
            keywords.push(("kwargs".into(), Dict::build(extra, false)?));
        }
        let keywords: Kwargs =
            keywords.into_iter().map(|(key, it)| (key.to_string(), it)).collect();
        let positional = call.positional.iter().take(kept).cloned();
        self.inner.call(state, &positional.chain([keywords.into()]).collect::<Vec<_>>())
    }
}
