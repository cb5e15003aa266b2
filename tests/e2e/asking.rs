//! `show file`, `show pillar --origin` and `doc`.
