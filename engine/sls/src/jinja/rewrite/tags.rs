//! A template's `{{ }}` and `{% %}` tags as tokens. Positions are indexes into a tag's tokens.

use std::ops::Range;

use minijinja::machinery::{Token, tokenize};
use minijinja::syntax::SyntaxConfig;

const OPERATOR_WORDS: [&str; 7] = ["and", "or", "not", "in", "is", "if", "else"];

pub struct Lexeme<'a> {
    pub token: Token<'a>,
    pub range: Range<usize>,
    /// For a bracket, the position of its other half.
    partner: Option<usize>,
}

/// The delimiters are not among the tokens.
pub struct Tag<'a> {
    pub is_statement: bool,
    pub tokens: Vec<Lexeme<'a>>,
}

/// Stops at a lexical error, and leaves out tags with unpaired brackets: minijinja reports both.
pub fn scan(text: &str) -> Vec<Tag<'_>> {
    let (mut tags, mut tokens, mut open) = (Vec::new(), Vec::<Lexeme<'_>>::new(), Vec::new());
    let mut paired = true;
    for (token, span) in tokenize(text, false, SyntaxConfig::default()).map_while(Result::ok) {
        let mut partner = None;
        match token {
            Token::TemplateData(_) | Token::BlockStart | Token::VariableStart => continue,
            Token::BlockEnd | Token::VariableEnd => {
                let is_statement = matches!(token, Token::BlockEnd);
                let tag = Tag { is_statement, tokens: std::mem::take(&mut tokens) };
                tags.extend((paired && open.is_empty() && !tag.tokens.is_empty()).then_some(tag));
                (paired, open) = (true, Vec::new());
                continue;
            }
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => open.push(tokens.len()),
            Token::ParenClose | Token::BracketClose | Token::BraceClose => {
                partner = open.pop();
                let position = tokens.len();
                match partner.and_then(|opener| tokens.get_mut(opener)) {
                    Some(opener) => opener.partner = Some(position),
                    None => paired = false,
                }
            }
            _ => {}
        }
        let range = span.start_offset as usize..span.end_offset as usize;
        tokens.push(Lexeme { token, range, partner });
    }
    tags
}

impl<'a> Tag<'a> {
    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    pub fn token(&self, at: usize) -> Option<&Token<'a>> {
        self.tokens.get(at).map(|lexeme| &lexeme.token)
    }

    pub fn before(&self, at: usize) -> Option<&Token<'a>> {
        self.token(at.checked_sub(1)?)
    }

    /// An identifier that is not an attribute or a filter's name.
    pub fn word(&self, at: usize) -> Option<&'a str> {
        match (self.before(at), self.token(at)?) {
            (Some(Token::Dot | Token::Pipe), _) => None,
            (_, Token::Ident(word)) => Some(word),
            _ => None,
        }
    }

    /// `if` in `{% if x %}`; empty in a `{{ }}` tag.
    pub fn keyword(&self) -> &'a str {
        self.word(0).filter(|_| self.is_statement).unwrap_or_default()
    }

    pub fn start(&self) -> usize {
        self.span(0..1).start
    }

    pub fn end(&self) -> usize {
        self.span(0..self.len()).end
    }

    /// The text from the first of some tokens to the last. With none, the place where they would be.
    pub fn span(&self, tokens: Range<usize>) -> Range<usize> {
        let last = self.tokens.get(tokens.end.min(self.len()).saturating_sub(1));
        let end = last.map_or(0, |last| last.range.end);
        self.tokens.get(tokens.start).map_or(end, |first| first.range.start.min(end))..end
    }

    pub fn partner(&self, at: usize) -> Option<usize> {
        self.tokens.get(at)?.partner
    }

    /// The positions in `tokens` that are not within brackets. A group counts as its opener.
    pub fn outermost(&self, tokens: Range<usize>) -> impl Iterator<Item = usize> {
        let next = |at: &usize| Some(self.partner(*at).unwrap_or(*at).max(*at) + 1);
        std::iter::successors(Some(tokens.start), next).take_while(move |at| *at < tokens.end)
    }

    pub fn find_word(&self, from: usize, words: &[&str]) -> Option<usize> {
        self.outermost(from..self.len())
            .find(|at| self.word(*at).is_some_and(|it| words.contains(&it)))
    }

    pub fn find_assign(&self, tokens: Range<usize>) -> Option<usize> {
        self.outermost(tokens).find(|at| matches!(self.token(*at), Some(Token::Assign)))
    }

    /// The non-empty runs between the outermost commas.
    pub fn split_commas(&self, tokens: Range<usize>) -> Vec<Range<usize>> {
        let commas = self
            .outermost(tokens.clone())
            .filter(|at| matches!(self.token(*at), Some(Token::Comma)));
        let mut start = tokens.start;
        let runs =
            commas.chain([tokens.end]).map(|end| std::mem::replace(&mut start, end + 1)..end);
        runs.filter(|run| !run.is_empty()).collect()
    }

    /// Whether the word at `at` is syntax, such as `and` or the statement's keyword.
    pub fn is_reserved(&self, at: usize) -> bool {
        self.is_statement && at == 0 || self.word(at).is_some_and(|it| OPERATOR_WORDS.contains(&it))
    }

    /// Whether a value ends just before `at`, which makes a `[` a subscript and a `-` binary.
    pub fn follows_value(&self, at: usize) -> bool {
        match self.before(at) {
            Some(Token::Ident(_)) => !self.is_reserved(at - 1),
            Some(Token::ParenClose | Token::BracketClose | Token::BraceClose) => true,
            Some(Token::Str(_) | Token::String(_)) => true,
            Some(Token::Int(_) | Token::Int128(_) | Token::Float(_)) => true,
            _ => false,
        }
    }
}
