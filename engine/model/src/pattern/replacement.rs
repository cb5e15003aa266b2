//! Python's replacement templates: `\1`, `\g<name>` and the usual escapes.

use fancy_regex::Captures;

use super::syntax::group_number;

pub(super) struct Replacement(Vec<Piece>);

enum Piece {
    Character(char),
    Group(usize),
}

impl Replacement {
    /// `groups` has the name of each group in the pattern, or an empty one.
    pub fn parse(template: &str, groups: &[String]) -> Result<Self, String> {
        let group = |name: &str| {
            let number = name.parse().ok().filter(|number| *number <= groups.len());
            (number.or_else(|| group_number(groups, name).filter(|_| !name.is_empty())))
                .map(Piece::Group)
                .ok_or_else(|| format!("the pattern has no group {name}"))
        };
        let mut pieces = Vec::new();
        let mut input = template.chars().peekable();
        while let Some(character) = input.next() {
            if character != '\\' {
                pieces.push(Piece::Character(character));
                continue;
            }
            let octal: String = input.clone().take(3).take_while(|c| c.is_digit(8)).collect();
            if (octal.starts_with('0') || octal.len() == 3)
                && let Ok(code) = u8::from_str_radix(&octal, 8)
            {
                input.nth(octal.len() - 1);
                pieces.push(Piece::Character(code.into()));
                continue;
            }
            let piece = match input.next().ok_or("it ends with a backslash")? {
                'g' if input.next_if_eq(&'<').is_some() => {
                    group(&input.by_ref().take_while(|c| *c != '>').collect::<String>())?
                }
                digit @ '1'..='9' => {
                    let second = input.next_if(char::is_ascii_digit);
                    group(&std::iter::once(digit).chain(second).collect::<String>())?
                }
                other => match control(other) {
                    Some(control) => Piece::Character(control),
                    None if other.is_ascii_alphabetic() => {
                        return Err(format!("\\{other} is not an escape; write \\\\{other}"));
                    }
                    None => {
                        pieces.push(Piece::Character('\\'));
                        Piece::Character(other)
                    }
                },
            };
            pieces.push(piece);
        }
        Ok(Self(pieces))
    }

    /// Stops once `out` is longer than `limit`.
    pub fn expand(&self, groups: &Captures<'_, str>, out: &mut String, limit: usize) {
        for piece in &self.0 {
            if out.len() > limit {
                return;
            }
            match piece {
                Piece::Character(character) => out.push(*character),
                Piece::Group(number) => *out += groups.get(*number).map_or("", |it| it.as_str()),
            }
        }
    }
}

fn control(letter: char) -> Option<char> {
    let mut known = "abfnrtv\\".chars().zip("\x07\x08\x0c\n\r\t\x0b\\".chars());
    known.find(|(name, _)| *name == letter).map(|(_, character)| character)
}
