//! Salt's orchestrate files.
