//! Python's calling convention, for filters, methods and `salt[...]` functions alike.

use minijinja::value::ValueKind;
use minijinja::{Error, State};

pub use super::errors::{carry, fail};
use super::value::{self, Dict, Value};

pub type Outcome = Result<Value, Error>;
pub type Keyword = (Value, Value);
pub type Function = fn(&Call<'_>) -> Outcome;

/// For a filter or a method, the subject is the first positional argument.
pub struct Call<'a> {
    pub name: &'a str,
    pub positional: &'a [Value],
    pub keywords: Vec<Keyword>,
}

impl<'a> Call<'a> {
    pub fn new(name: &'a str, arguments: &'a [Value]) -> Self {
        match arguments.split_last() {
            Some((last, positional)) if last.is_kwargs() => {
                let pairs = last.as_object().and_then(|keywords| keywords.try_iter_pairs());
                Self { name, positional, keywords: pairs.into_iter().flatten().collect() }
            }
            _ => Self { name, positional: arguments, keywords: Vec::new() },
        }
    }

    /// Matches the arguments to parameters. A name that ends in `?` is optional.
    pub fn bind<const N: usize>(
        &self,
        names: [&'static str; N],
    ) -> Result<[Argument<'_>; N], Error> {
        if self.positional.len() > N {
            return Err(fail(format!("`{}` was given too many arguments", self.name)));
        }
        let (bound, extra) = self.bind_some(names)?;
        match extra.first() {
            Some((key, _)) => Err(fail(format!("`{}` has no argument `{key}`", self.name))),
            None => Ok(bound),
        }
    }

    /// Like `bind`, but allows more positional arguments and returns the other keywords.
    pub fn bind_some<const N: usize>(
        &self,
        names: [&'static str; N],
    ) -> Result<([Argument<'_>; N], Vec<&Keyword>), Error> {
        let mut given = self.positional.iter();
        let mut bound = names.map(|name| Argument {
            function: self.name,
            name: name.trim_end_matches('?'),
            given: given.next(),
        });
        let mut extra = Vec::new();
        for keyword in &self.keywords {
            match bound.iter_mut().find(|it| keyword.0.as_str() == Some(it.name)) {
                Some(twice) if twice.given.is_some() => return Err(twice.invalid("is given twice")),
                Some(argument) => argument.given = Some(&keyword.1),
                None => extra.push(keyword),
            }
        }
        let mut parameters = bound.iter().zip(names);
        match parameters.find(|(it, name)| it.given.is_none() && !name.ends_with('?')) {
            Some((missing, _)) => Err(missing.invalid("is missing")),
            None => Ok((bound, extra)),
        }
    }

    /// The one argument of a function that takes nothing else.
    pub fn subject(&self) -> Result<Argument<'_>, Error> {
        self.bind(["value"]).map(|[subject]| subject)
    }

    /// For a function that takes any number of positional arguments, and options by name.
    pub fn keywords_only(&self) -> Self {
        Self { name: self.name, positional: &[], keywords: self.keywords.clone() }
    }

    /// For a function that takes any keywords as data.
    pub fn positional_only(&self) -> Self {
        Self { name: self.name, positional: self.positional, keywords: Vec::new() }
    }

    pub fn after(&self, count: usize) -> &'a [Value] {
        self.positional.get(count..).unwrap_or_default()
    }
}

/// Fails on an undefined value with the engine's message, which names the variable. An inline
/// `if` without `else` is undefined too, but counts as empty text.
pub fn defined(state: &State<'_, '_>, value: &Value) -> Outcome {
    if value.is_undefined() { minijinja::filters::string(state, value) } else { Ok(value.clone()) }
}

#[derive(Clone, Copy)]
pub struct Argument<'a> {
    function: &'a str,
    name: &'static str,
    given: Option<&'a Value>,
}

impl<'a> Argument<'a> {
    pub fn invalid(self, problem: &str) -> Error {
        fail(format!("`{}`: the argument `{}` {problem}", self.function, self.name))
    }

    pub fn expected(self, what: &str) -> Error {
        self.invalid(&format!("must be {what}, but is {}", value::describe(&self.value())))
    }

    /// `None` if it was left out.
    pub fn value(self) -> Value {
        self.or(())
    }

    pub fn or(self, default: impl Into<Value>) -> Value {
        self.given.cloned().unwrap_or_else(|| default.into())
    }

    pub fn given(self) -> Option<&'a Value> {
        self.given
    }

    /// Neither left out nor `None`.
    pub fn some(self) -> Option<Self> {
        self.given.is_some_and(|value| !value.is_none()).then_some(self)
    }

    pub fn flag(self) -> bool {
        self.flag_or(false)
    }

    pub fn flag_or(self, default: bool) -> bool {
        self.given.map_or(default, Value::is_true)
    }

    pub fn text(self) -> Result<&'a str, Error> {
        self.given.and_then(Value::as_str).ok_or_else(|| self.expected("text"))
    }

    pub fn text_or(self, default: &'a str) -> Result<&'a str, Error> {
        self.some().map_or(Ok(default), Self::text)
    }

    /// Python's `str()`.
    pub fn printed(self) -> Result<String, Error> {
        value::to_text(&self.value())
    }

    pub fn bytes(self) -> Result<&'a [u8], Error> {
        self.given.and_then(Value::as_bytes).ok_or_else(|| self.expected("text"))
    }

    pub fn integer(self) -> Result<i64, Error> {
        let whole = self.given.filter(|it| it.is_integer() || it.kind() == ValueKind::Bool);
        whole.and_then(Value::as_i64).ok_or_else(|| self.expected("a whole number"))
    }

    pub fn integer_or(self, default: i64) -> Result<i64, Error> {
        self.some().map_or(Ok(default), Self::integer)
    }

    /// A size, such as a width. A negative one counts as zero.
    pub fn size_or(self, default: i64) -> Result<usize, Error> {
        let size = usize::try_from(self.integer_or(default)?).unwrap_or(0);
        value::check_size(size).map(|()| size)
    }

    pub fn number(self) -> Result<f64, Error> {
        self.given.and_then(value::to_float).ok_or_else(|| self.expected("a number"))
    }

    /// What a `for` loop would see.
    pub fn items(self) -> Result<Vec<Value>, Error> {
        let iterable = self.given.filter(|it| value::is_iterable(it));
        value::items(iterable.ok_or_else(|| self.expected("a list"))?)
    }

    pub fn dict(self) -> Result<&'a Dict, Error> {
        self.given.and_then(Dict::of).ok_or_else(|| self.expected("a mapping"))
    }

    pub fn data(self) -> Result<saltmarsh_model::Value, Error> {
        value::to_data(&self.value())
    }
}

pub fn find<F: Copy>(table: &[(&str, F)], name: &str) -> Option<F> {
    table.iter().find(|(known, _)| *known == name).map(|(_, function)| *function)
}

/// What a Python function returns when it has nothing to return.
pub fn none<T>(_: T) -> Value {
    Value::from(())
}
