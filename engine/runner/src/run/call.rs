/// How a step is to be run.
#[derive(Clone, Default)]
pub struct StepCall {
    pub step: usize,
    /// A look ahead for a `prereq`, which neither changes nor forecasts anything.
    pub peek: bool,
    pub react: bool,
    /// Dry run: what must come about for the step to run or react.
    pub caveat: Option<String>,
    /// Dry run: the caveat is a failure, so later states should not count on this one.
    pub unlikely: bool,
    /// How many of the next steps may share its package transaction.
    pub followers: usize,
}
