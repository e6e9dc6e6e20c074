//! The statements of the Fortran itself, for the few facts that flang drops before it writes MLIR.

use rustc_hash::FxHashMap;

/// Gives the file at a path as free-form text: the file itself, or what the preprocessor makes of
/// it, in which `#line N` gives the next line its number. The path `NAME.mod` stands for the file of a
/// module, wherever that is.
pub type ReadSource<'r> = &'r mut dyn FnMut(&str) -> Option<String>;

const SENTINELS: [&str; 2] = ["!$omp", "!$acc"];

/// How the calls end of the functions that may not need their first argument at run time.
const INQUIRIES: [&str; 8] =
    ["size(", "shape(", "bound(", "len(", "kind(", "huge(", "tiny(", "epsilon("];

/// A statement or directive, in lower case and without blanks, comments or what strings hold.
#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    pub first_line: u32,
    pub last_line: u32,
    /// That of a directive starts with its sentinel, as in `!$ompdo`.
    pub text: String,
}

pub struct Source<'r> {
    read: ReadSource<'r>,
    files: FxHashMap<String, Vec<Statement>>,
}

impl<'r> Source<'r> {
    pub fn new(read: ReadSource<'r>) -> Self {
        Self { read, files: FxHashMap::default() }
    }

    /// Every statement of a file.
    pub fn whole(&mut self, path: &str) -> &[Statement] {
        let read = || (self.read)(path).map_or_else(Vec::new, |text| statements(&text));
        self.files.entry(path.to_owned()).or_insert_with(read)
    }

    /// The statement at a line and those that follow it, each time that the source passes the line.
    /// A file may be included twice with other macros, or be made from a template.
    pub fn readings(&mut self, path: &str, line: u32) -> Vec<&[Statement]> {
        let (all, mut found) = (self.whole(path), Vec::new());
        let is_there = |it: &Statement| (it.first_line..=it.last_line).contains(&line);
        for (position, statement) in all.iter().enumerate() {
            // Statements that share a line are one reading of it. A directive shares none.
            let follows = position > 0 && is_there(&all[position - 1]) && !statement.is_directive();
            if is_there(statement) && !follows {
                found.push(&all[position..]);
            }
        }
        if found.is_empty() {
            found.push(&all[all.iter().take_while(|it| it.last_line < line).count()..]);
        }
        found
    }
}

impl Statement {
    pub fn is_directive(&self) -> bool {
        self.text.starts_with("!$")
    }

    /// The words in it that may be variables whose values it needs. That leaves out components, the
    /// keywords of arguments, and the subjects of inquiries.
    pub fn operands(&self) -> Vec<&str> {
        let (mut found, mut start) = (Vec::new(), 0);
        for word in self.text.split(|it: char| !it.is_alphanumeric() && it != '_') {
            let (before, after) = (&self.text[..start], &self.text[start + word.len()..]);
            let is_keyword =
                before.ends_with(['(', ',']) && after.starts_with('=') && !after.starts_with("==");
            let is_inquired = INQUIRIES.iter().any(|it| before.ends_with(it));
            if word.starts_with(char::is_alphabetic)
                && !before.ends_with('%')
                && !is_keyword
                && !is_inquired
            {
                found.push(word);
            }
            start += word.len() + after.chars().next().map_or(0, char::len_utf8);
        }
        found
    }

    /// What stands before the first parenthesis.
    pub fn head(&self) -> &str {
        self.text.split('(').next().unwrap_or("")
    }

    /// What the parentheses after each `word` enclose, if they stand in no others.
    pub fn arguments(&self, word: &str) -> Vec<&str> {
        let (mut found, mut open) = (Vec::new(), 0);
        for (position, character, depth) in nesting(&self.text) {
            match (character, depth) {
                ('(', 0) => open = position,
                (')', 0) if self.text[..open].ends_with(word) => {
                    found.push(&self.text[open + 1..position]);
                }
                _ => {}
            }
        }
        found
    }

    /// The items of every clause called `word`.
    pub fn items(&self, word: &str) -> Vec<&str> {
        self.arguments(word).into_iter().flat_map(|list| split(list, ',')).collect()
    }
}

/// The parts of `text` between those `separator`s that stand in no brackets.
pub fn split(text: &str, separator: char) -> Vec<&str> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for (position, character, depth) in nesting(text) {
        if character == separator && depth == 0 {
            parts.push(&text[start..position]);
            start = position + 1;
        }
    }
    parts.push(&text[start..]);
    parts
}

/// Each character, where it is, and how many pairs of brackets are around it.
fn nesting(text: &str) -> impl Iterator<Item = (usize, char, i32)> {
    let mut depth = 0;
    text.char_indices().map(move |(position, character)| {
        depth -= i32::from(matches!(character, ')' | ']'));
        let around = depth;
        depth += i32::from(matches!(character, '(' | '['));
        (position, character, around)
    })
}

fn statements(text: &str) -> Vec<Statement> {
    // A directive that the flags leave off is a comment, which may stand among the lines of another.
    let (mut found, mut readers) = (Vec::<Statement>::new(), <[LineReader; 3]>::default());
    let mut number = 0;
    for line in text.trim_start_matches('\u{feff}').lines() {
        number += 1;
        if let Some(next) = line.strip_prefix("#line ") {
            number = next.trim().parse().map_or(number, |next: u32| next.saturating_sub(1));
            // The preprocessor wraps a long statement onto lines that belong to the next ones.
            if let Some(wrapped) = found.last_mut().filter(|it| it.first_line <= number) {
                wrapped.last_line = wrapped.last_line.min(number);
            }
        } else {
            let line = line.trim().to_ascii_lowercase();
            let model = SENTINELS.iter().position(|it| line.starts_with(it));
            let reader = &mut readers[model.unwrap_or(SENTINELS.len())];
            found.extend(reader.read(&line, number));
        }
    }
    found
}

/// Joins continuation lines.
#[derive(Default)]
struct LineReader {
    first_line: u32,
    text: String,
    /// The mark that has opened a string.
    quote: Option<char>,
}

impl LineReader {
    /// The statements that `line` ends, which is trimmed and in lower case.
    fn read(&mut self, line: &str, number: u32) -> Vec<Statement> {
        if self.text.is_empty() {
            self.first_line = number;
        }
        let mut code = line.strip_prefix("!$ ").or(line.strip_prefix("!$&")).unwrap_or(line);
        if let Some(sentinel) = SENTINELS.iter().find(|it| code.starts_with(*it)) {
            code = &code[sentinel.len()..];
            if self.text.is_empty() {
                self.text += sentinel;
            }
        }

        let (mut ended, mut last) = (Vec::new(), None);
        for character in code.chars().filter(|it| !it.is_whitespace()) {
            match (self.quote, character) {
                (Some(quote), _) if character == quote => self.quote = None,
                (Some(_), _) | (None, '&') => {}
                (None, '!') => break,
                (None, '"' | '\'') => self.quote = Some(character),
                (None, ';') => ended.push(self.end(number)),
                (None, _) => self.text.push(character),
            }
            last = Some(character);
        }
        if last.is_some_and(|last| last != '&') {
            self.quote = None;
            ended.push(self.end(number));
        }
        ended
    }

    fn end(&mut self, last_line: u32) -> Statement {
        let first_line = std::mem::replace(&mut self.first_line, last_line);
        Statement { first_line, last_line, text: std::mem::take(&mut self.text) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(text: &str) -> Vec<(u32, String)> {
        statements(text).into_iter().map(|it| (it.last_line, it.text)).collect()
    }

    #[test]
    fn continuations_are_joined_and_comments_dropped() {
        let text = "\u{feff}  !$OMP Parallel copyin(/a/, & ! first\r\n! note\r\n\t!$omp& B)\r\nx = ';!(' ; y = 1";
        let expected = [(3, "!$ompparallelcopyin(/a/,b)"), (4, "x="), (4, "y=1")];
        assert_eq!(texts(text), expected.map(|(line, text)| (line, text.to_owned())));
    }

    #[test]
    fn directives_of_two_models_may_take_turns() {
        let text = "!$acc parallel &\n!$omp parallel &\n!$acc copy(a)\n!$omp shared(a)";
        let expected = [(3, "!$accparallelcopy(a)"), (4, "!$ompparallelshared(a)")];
        assert_eq!(texts(text), expected.map(|(line, text)| (line, text.to_owned())));
    }

    #[test]
    fn markers_number_the_lines() {
        let text = "#line 7\na = 1\n#line 9\nc = 1\n#line 20\nd = 1";
        assert_eq!(texts(text).iter().map(|it| it.0).collect::<Vec<_>>(), [7, 9, 20]);
    }

    #[test]
    fn a_wrapped_statement_gives_back_the_lines_after_it() {
        let text = "#line 7\na = &\n1 + &\n2\n#line 8\nb = 1\n#line 3\nc = 1";
        assert_eq!(texts(text).iter().map(|it| it.0).collect::<Vec<_>>(), [7, 8, 3]);
    }

    #[test]
    fn operands_are_the_words_whose_values_are_needed() {
        let text = "if(a==1e3)b%c(d)=f(dim=g,size(h))".to_owned();
        assert_eq!(
            Statement { first_line: 1, last_line: 1, text }.operands(),
            ["if", "a", "b", "d", "f", "g", "size"]
        );
    }

    #[test]
    fn items_come_from_every_clause_of_one_name() {
        let text = "!$ompdoif(copyin(z))copyin(a,b(1,2))private(c)copyin(/d/)".to_owned();
        assert_eq!(
            Statement { first_line: 1, last_line: 1, text }.items("copyin"),
            ["a", "b(1,2)", "/d/"]
        );
    }
}
