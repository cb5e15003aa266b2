use saltmarsh_model::Failure;

/// Why a step against a server did not succeed.
#[derive(Clone, Debug)]
pub enum ServerError {
    /// Waiting may help. The step may have taken effect, so look again before repeating it.
    NotYet(String),
    Fatal(Failure),
}

pub type ServerResult<T> = Result<T, ServerError>;

impl ServerError {
    pub fn fatal(message: impl Into<String>) -> Self {
        Self::Fatal(Failure::new(message))
    }

    pub fn not_yet(reason: impl ToString) -> Self {
        Self::NotYet(reason.to_string())
    }

    /// For a caller that does not wait.
    pub fn into_failure(self) -> Failure {
        match self {
            Self::NotYet(reason) => Failure::new(reason),
            Self::Fatal(failure) => failure,
        }
    }
}

impl From<Failure> for ServerError {
    fn from(failure: Failure) -> Self {
        Self::Fatal(failure)
    }
}

impl std::fmt::Display for ServerError {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::NotYet(reason) => out.write_str(reason),
            Self::Fatal(failure) => failure.fmt(out),
        }
    }
}
