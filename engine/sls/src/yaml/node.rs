use saltmarsh_model::Value;

/// A value that knows where in its document it starts.
#[derive(Clone, Debug)]
pub struct Node {
    pub offset: usize,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Scalar(Value),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

impl Node {
    /// For data that came without positions.
    pub fn from_value(value: Value) -> Self {
        let kind = match value {
            Value::List(items) => Kind::List(items.into_iter().map(Self::from_value).collect()),
            Value::Map(map) => {
                let entry = |(key, value)| (Self::from_value(key), Self::from_value(value));
                Kind::Map(map.into_iter().map(entry).collect())
            }
            scalar => Kind::Scalar(scalar),
        };
        Self { offset: 0, kind }
    }

    pub fn into_value(self) -> Value {
        match self.kind {
            Kind::Scalar(value) => value,
            Kind::List(items) => items.into_iter().map(Self::into_value).collect(),
            Kind::Map(entries) => {
                let entry = |(key, value): (Self, Self)| (key.into_value(), value.into_value());
                Value::Map(entries.into_iter().map(entry).collect())
            }
        }
    }

    pub fn as_scalar(&self) -> Option<&Value> {
        if let Kind::Scalar(value) = &self.kind { Some(value) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        self.as_scalar()?.as_str()
    }

    pub fn is_null(&self) -> bool {
        self.as_scalar().is_some_and(Value::is_null)
    }

    /// Python's falsehood: a document that is so counts as an empty one.
    pub fn is_empty(&self) -> bool {
        match &self.kind {
            Kind::Scalar(value) => !value.is_truthy(),
            Kind::List(items) => items.is_empty(),
            Kind::Map(entries) => entries.is_empty(),
        }
    }

    /// What this is, for a message.
    pub fn describe(&self) -> &'static str {
        match &self.kind {
            Kind::Scalar(value) => value.kind(),
            Kind::List(_) => "a list",
            Kind::Map(_) => "a mapping",
        }
    }

    /// Roughly the bytes that a copy takes, and how deep it nests.
    pub fn measure(&self) -> (usize, usize) {
        let add = |(bytes, depth): (usize, usize), child: &Self| {
            let (more, below) = child.measure();
            (bytes + more, depth.max(below + 1))
        };
        let own = size_of::<Self>();
        match &self.kind {
            Kind::Scalar(Value::String(text)) => (own + text.len(), 0),
            Kind::Scalar(Value::Bytes(bytes)) => (own + bytes.len(), 0),
            Kind::Scalar(_) => (own, 0),
            Kind::List(items) => items.iter().fold((own, 1), add),
            Kind::Map(entries) => entries.iter().flat_map(|(a, b)| [a, b]).fold((own, 1), add),
        }
    }
}
