//! Gives an entity a name that nothing else has, so that flang cannot take it for another.

use std::ops::Range;

use super::statement::{Statement, is_in_name, parenthesised};
use crate::flang::hlfir::source::split;

/// After these words, a parenthesis holds no arguments, so a name before `=` is no keyword.
const NOT_CALLS: [&str; 4] = ["concurrent", "forall", "parameter", "data"];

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
        if places.is_empty() {
            return;
        }
        let text = self.squeezed();
        if self.label.is_some() && text.starts_with("format(") && !text.contains('=') {
            return;
        }
        if self.is_directive() {
            // The other words are those of clauses, as in `gang(dim: 1)`.
            places.retain(|place| match open_parentheses(&self.code[..place.start]).len() {
                0 => false,
                1 => !self.code[place.end..].trim_start().starts_with(':'),
                _ => true,
            });
        }
        places.retain(|place| !self.is_syntax(place));
        let is_use = text.starts_with("use") && text.contains(",only:");
        for place in places.into_iter().rev() {
            let (before, after) = (self.code[..place.start].trim_end(), &self.code[place.end..]);
            if is_use && !after.trim_start().starts_with("=>") {
                if !before.ends_with("=>") {
                    self.code.insert_str(place.start, &format!("{new} => "));
                }
            } else {
                self.code.replace_range(place, new);
            }
        }
    }

    /// Whether the word at `place` says what statement this is, or is an attribute. Fortran reserves
    /// no words.
    fn is_syntax(&self, place: &Range<usize>) -> bool {
        let (before, after) = (self.code[..place.start].trim(), self.code[place.end..].trim());
        let lower = before.to_ascii_lowercase();
        let condition = lower.strip_prefix("if").and_then(|it| parenthesised(it.trim_start()));
        let is_first = before.is_empty() || condition.is_some_and(|(_, rest)| rest.is_empty());
        if is_first && !after.contains("::") {
            return after.starts_with(is_in_name) || split(after, '=').len() == 1;
        }
        let is_attribute = open_parentheses(before).is_empty()
            && !before.contains('[')
            && split(after, ':').get(1) == Some(&"");
        is_attribute || before.eq_ignore_ascii_case("end")
    }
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
            code[it.clone()].eq_ignore_ascii_case(name)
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
    let callee = before[..open].trim_end().to_ascii_lowercase();
    // The parentheses of a statement are its first, unless it follows an IF.
    let is_statement = open_parentheses(&callee).is_empty()
        && NOT_CALLS.iter().any(|it| callee.ends_with(it))
        && !callee.contains("call")
        && !callee.rsplit(')').next().is_some_and(|it| it.contains('='));
    is_set
        && before.trim_end().ends_with(['(', ','])
        && callee.ends_with(is_in_name)
        && !is_statement
}

/// Where those are that `text` does not close.
fn open_parentheses(text: &str) -> Vec<usize> {
    let mut open = Vec::new();
    for (position, parenthesis) in text.match_indices(['(', ')']) {
        if parenthesis == "(" { open.push(position) } else { _ = open.pop() }
    }
    open
}

#[cfg(test)]
mod tests {
    use super::*;

    fn renamed(code: &str, old: &str) -> String {
        let (file, code) = ("p.f90".into(), code.to_owned());
        let mut statement = Statement { file, line: 1, indent: 0, label: Some(1), code };
        statement.rename(old, "NEW");
        statement.code
    }

    #[test]
    fn only_the_variable_is_renamed() {
        for (code, old, expected) in [
            ("a(I)%i = f(i=i, j = ii) + i", "i", "a(NEW)%i = f(i=NEW, j = ii) + NEW"),
            ("if (1.eq.eq.and.eq.eq.2) k = 1", "eq", "if (1.eq.NEW.and.NEW.eq.2) k = 1"),
            ("x = 1.e0 + e0 + 2._e0 + 3_e0", "e0", "x = 1.e0 + NEW + 2._NEW + 3_NEW"),
            ("k = z'0' + z", "z", "k = z'0' + NEW"),
            ("a = [(i, i = 1, 3)]", "i", "a = [(NEW, NEW = 1, 3)]"),
            ("if (p) forall (i=1:2) a(i) = 0", "i", "if (p) forall (NEW=1:2) a(NEW) = 0"),
            ("x = my_data(i=i)", "i", "x = my_data(i=NEW)"),
            ("real, target :: target(2)", "target", "real, target :: NEW(2)"),
            ("if (p) print *, print", "print", "if (p) print *, NEW"),
            ("if (p) q(1) = 2", "q", "if (p) NEW(1) = 2"),
            ("end block", "block", "end block"),
            ("stop stop", "stop", "stop NEW"),
            ("v(::2) = [real :: v(1)]", "v", "NEW(::2) = [real :: NEW(1)]"),
            ("format(a, 1x)", "a", "format(a, 1x)"),
            ("use m, only: i, j => i", "i", "use m, only: NEW => i, j => i"),
            ("!$acc loop gang(dim: dim)", "dim", "!$acc loop gang(dim: NEW)"),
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
