//! What a reviewer can ask of a compiled job.
