//! The functions that rewritten templates call.

use std::sync::Arc;

use minijinja::formatting::{FormatStyle, format};
use minijinja::value::{Kwargs, Object};
use minijinja::{Environment, Error, State};

use super::call::{Call, Outcome, defined, fail};
use super::methods;
use super::value::{self, Dict, Value};

pub fn register(environment: &mut Environment<'static>) {
    environment.add_function("__own", |value: &Value| value::own(value));
    environment.add_function("__iterate", iterate);
    environment.add_function("__variadic", |inner: Value, varargs: bool, kwargs: bool| {
        Value::from_object(Variadic { inner, varargs, kwargs })
    });
    environment.add_filter("__percent", percent);
    environment.add_filter("__attribute", attribute);
}

fn iterate(iterable: &Value) -> Outcome {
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
    operands
        .map(|(left, right)| Value::from(left - right * (left / right).floor()))
        .ok_or_else(failed)
}

pub fn printf(text: &str, arguments: &[Value]) -> Outcome {
    if arguments.iter().any(Value::is_undefined) {
        return Err(fail("a value to format is undefined"));
    }
    format(FormatStyle::Printf, text, arguments).map(Value::from)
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
