//! Gives an entity a name that nothing else has, so that flang cannot take it for another.

use std::ops::Range;

use super::statement::{Part, Statement, is_in_name};
use crate::flang::hlfir::source::split;

/// A fresh name is the old one, a mark that the source does not hold, a number and `_`.
pub struct FreshNames {
    mark: String,
    count: u32,
}

impl FreshNames {
    pub fn unlike(source: &[u8]) -> Self {
        let source = String::from_utf8_lossy(source).to_ascii_lowercase();
        let mut mark = "_own".to_owned();
        while source.contains(&mark) {
            mark.push('q');
        }
        Self { mark, count: 0 }
    }

    pub fn make(&mut self, old: &str) -> String {
        self.count += 1;
        format!("{old}{}0{}_", self.mark, self.count)
    }

    /// `text` with each fresh name as it was.
    pub fn undo(&self, text: &str) -> String {
        let mut parts = text.split(&self.mark);
        let mut undone = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let after = part.trim_start_matches(|it: char| it.is_ascii_digit());
            match after.strip_prefix('_').filter(|_| part.starts_with('0')) {
                Some(rest) => undone += rest,
                // It is of a module's making.
                None => undone.extend([&self.mark, part]),
            }
        }
        undone
    }
}

impl Statement {
    /// Calls the variable or constant `old` by the name `new`.
    pub fn rename(&mut self, old: &str, new: &str) {
        let mut places = uses(&self.code, old);
        if self.is_directive() {
            // The other words are those of clauses, as in `reduction(max: x)`.
            places.retain(|place| match open_parentheses(&self.code[..place.start]).len() {
                0 => false,
                1 => !self.code[place.end..].trim_start().starts_with(':'),
                _ => true,
            });
        }
        places.retain(|place| match self.part {
            Part::Code => true,
            Part::Type => !is_declared(&self.code[..place.start]),
            Part::Interface => false,
        });
        let is_use = self.code.starts_with("USE") && self.code.contains("ONLY:");
        for place in places.into_iter().rev() {
            let (before, after) = (self.code[..place.start].trim_end(), &self.code[place.end..]);
            if is_use && !after.trim_start().starts_with("=>") {
                if !before.ends_with("=>") {
                    self.edit().insert_str(place.start, &format!("{new} => "));
                }
            } else {
                self.edit().replace_range(place, new);
            }
        }
    }
}

/// Whether a declaration that starts with `before` goes on with the name of what it declares.
fn is_declared(before: &str) -> bool {
    open_parentheses(before).is_empty()
        && split(before, ',').last().is_some_and(|it| split(it, '=').len() == 1)
}

/// Where `code` has `name`, other than as a component, a keyword, an operator or a part of a number.
pub fn uses(code: &str, name: &str) -> Vec<Range<usize>> {
    let (mut found, mut position) = (Vec::new(), 0);
    while let Some(first) = code[position..].chars().next() {
        let (before, rest) = code.split_at(position);
        let length = rest.find(|it| !is_in_name(it)).unwrap_or(rest.len());
        if length == 0 {
            position += operator_length(rest).unwrap_or(first.len_utf8());
            continue;
        }
        let (word, after) = rest.split_at(length);
        let follows_point =
            before.strip_suffix('.').is_some_and(|it| it.ends_with(|it: char| it.is_ascii_digit()));
        let place = if first.is_ascii_digit() || first == '_' || follows_point {
            // The kind of `1.0_wp`.
            word.find('_').map(|it| position + it + 1..position + length)
        } else if after.starts_with('\'') {
            // That of `wide_'text'`.
            word.ends_with('_').then(|| position..position + length - 1)
        } else {
            Some(position..position + length)
        };
        found.extend(place.filter(|it| {
            code[it.clone()] == *name
                && !before.trim_end().ends_with('%')
                && !is_keyword(before, after)
        }));
        position += length;
    }
    found
}

/// That of an operator such as `.and.`, if `text` starts with one.
fn operator_length(text: &str) -> Option<usize> {
    let word = text.strip_prefix('.')?.trim_start();
    let after = word.trim_start_matches(|it: char| it.is_ascii_alphabetic());
    let rest = after.trim_start().strip_prefix('.').filter(|_| after.len() < word.len())?;
    Some(text.len() - rest.len())
}

/// Whether the word between `before` and `after` is the keyword of an argument.
fn is_keyword(before: &str, after: &str) -> bool {
    let is_set = after.trim_start().strip_prefix('=').is_some_and(|it| !it.starts_with(['=', '>']));
    let Some(&open) = open_parentheses(before).last() else { return false };
    let callee = before[..open].rsplit(|it| !is_in_name(it)).next().unwrap_or_default();
    is_set
        && before.trim_end().ends_with(['(', ','])
        && callee.starts_with(|it: char| it.is_ascii_lowercase())
}

/// Where those are that `text` does not close.
fn open_parentheses(text: &str) -> Vec<usize> {
    let mut open = Vec::new();
    for (position, parenthesis) in text.match_indices(['(', ')', '[', ']']) {
        if matches!(parenthesis, "(" | "[") { open.push(position) } else { _ = open.pop() }
    }
    open
}

#[cfg(test)]
mod tests {
    use super::*;

    fn renamed(code: &str, old: &str) -> String {
        let mut statement = crate::flang::listing::text::read_unparsed(code.as_bytes()).remove(0);
        statement.rename(old, "NEW");
        statement.code
    }

    #[test]
    fn only_the_variable_is_renamed() {
        for (code, old, expected) in [
            ("a(i)%i = f(i=i, j=ii)+i", "i", "a(NEW)%i = f(i=NEW, j=ii)+NEW"),
            ("k = 1 .op.op.op.2", "op", "k = 1 .op.NEW.op.2"),
            ("x = 1.e0+e0+2._e0+3_e0", "e0", "x = 1.e0+NEW+2._NEW+3_NEW"),
            ("k = z'0'+z", "z", "k = z'0'+NEW"),
            ("a = [(i,i=1,3)]", "i", "a = [(NEW,NEW=1,3)]"),
            ("IF (p) FORALL(i=1:2) a(i) = 0", "i", "IF (p) FORALL(NEW=1:2) a(NEW) = 0"),
            ("IF (p) PRINT *, print", "print", "IF (p) PRINT *, NEW"),
            ("USE :: m, ONLY: i, j => i", "i", "USE :: m, ONLY: NEW => i, j => i"),
            ("!$OMP DO REDUCTION(max: max)", "max", "!$OMP DO REDUCTION(max: NEW)"),
        ] {
            assert_eq!(renamed(code, old), expected);
        }
    }

    #[test]
    fn fresh_names_can_be_undone() {
        let mut fresh = FreshNames::unlike(b"my_own01_");
        let name = fresh.make("i");
        assert_eq!(fresh.undo(&format!("my_own01_ {name}")), "my_own01_ i");
    }
}
