//! Reads the output of flang's preprocessor into statements, and writes them out again.

use std::rc::Rc;

use super::statement::{Part, Statement, is_in_name};

/// The flags that decide how a source is read.
pub struct Dialect {
    /// Whether OpenMP's directives and conditional lines count.
    pub openmp: bool,
    /// The same, for OpenACC.
    pub openacc: bool,
    /// Whether a backslash in a string starts an escape.
    pub escapes: bool,
}

impl Dialect {
    /// That of what flang's parser prints.
    const UNPARSED: Self = Self { openmp: true, openacc: true, escapes: false };
}

/// Fixed form keeps these columns for a label and the mark of a continuation.
const MARGIN: usize = 6;

/// The statements, and the strings that they number.
pub fn read(preprocessed: &[u8], dialect: &Dialect) -> (Vec<Statement>, Vec<Vec<u8>>) {
    let (mut statements, mut strings) = (Vec::new(), Vec::new());
    for Line { file, number, text } in joined_lines(preprocessed, dialect) {
        let code = without_strings(&text, dialect, &mut strings);
        for part in code.split(';').filter(|it| !it.trim().is_empty()) {
            let unlabelled = part.trim_start().trim_start_matches(|it: char| it.is_ascii_digit());
            let label = part[..part.len() - unlabelled.len()].trim().parse().ok();
            let indent = part.len() - unlabelled.trim_start().len();
            let (file, code) = (file.clone(), unlabelled.trim().to_owned());
            let (line, verbatim, part) = (number, None, Part::Code);
            statements.push(Statement { file, line, indent, label, code, verbatim, part });
        }
    }
    (statements, strings)
}

pub fn write(statements: &[Statement], strings: &[Vec<u8>]) -> Vec<u8> {
    let mut text = Vec::new();
    for statement in statements {
        let Statement { file, line, indent, label, .. } = statement;
        let code = statement.verbatim.as_ref().unwrap_or(&statement.code);
        text.extend(format!("#line \"{file}\" {line}\n").bytes());
        if !statement.is_directive() {
            let label = label.map_or(String::new(), |it| it.to_string());
            text.extend(format!("{label:width$}", width = MARGIN.max(*indent)).bytes());
        }
        text.extend(with_strings(code, strings));
        text.push(b'\n');
    }
    text
}

/// The statements that flang has printed from its parse tree. Its strings are the numbers of ours.
pub fn read_unparsed(unparsed: &[u8]) -> Vec<Statement> {
    let (mut statements, numbers) = read(unparsed, &Dialect::UNPARSED);
    for statement in &mut statements {
        let code = String::from_utf8_lossy(&with_strings(&statement.code, &numbers)).into_owned();
        statement.code = code.replace('"', "'");
    }
    statements
}

fn with_strings(code: &str, strings: &[Vec<u8>]) -> Vec<u8> {
    let mut text = Vec::new();
    for (position, part) in code.split('\'').enumerate() {
        match part.parse::<usize>() {
            Ok(number) if position % 2 == 1 => text.extend(&strings[number]),
            _ => text.extend(part.bytes()),
        }
    }
    text
}

/// `path` without the characters that flang does not read back from a `#line`.
pub fn quotable(path: &str) -> String {
    path.replace(['"', '\\'], "?")
}

/// A line with its continuations.
struct Line {
    file: Rc<str>,
    number: u32,
    text: Vec<u8>,
}

fn joined_lines(preprocessed: &[u8], dialect: &Dialect) -> Vec<Line> {
    let (mut lines, mut file, mut next) = (Vec::<Line>::new(), Rc::<str>::from(""), 1);
    for line in preprocessed.split(|&it| it == b'\n') {
        if let Some(marker) = line.strip_prefix(b"#line ") {
            let marker = String::from_utf8_lossy(marker);
            let (name, number) = marker.rsplit_once("\" ").unwrap_or(("", &marker));
            file = name.strip_prefix('"').map_or(file, |it| quotable(it).into());
            next = number.trim().parse().unwrap_or(next);
            continue;
        }
        let number = next;
        next += 1;
        let Some((sentinel, code)) = live_part(line, dialect) else { continue };
        let continued = code.trim_ascii_start().strip_prefix(b"&");
        match lines.last_mut() {
            Some(last) if continued.is_some() || last.text.ends_with(b"&") => {
                last.text.pop_if(|it| *it == b'&');
                last.text.extend(continued.unwrap_or(code));
            }
            _ => lines.push(Line { file: file.clone(), number, text: [sentinel, code].concat() }),
        }
    }
    lines
}

/// The sentinel of a directive and the rest of `line`, unless that is blank or the flags leave it off.
fn live_part<'l>(line: &'l [u8], dialect: &Dialect) -> Option<(&'l [u8], &'l [u8])> {
    let (start, rest) = line.split_at(line.len().min(5));
    let (is_live, sentinel, code) = match &start.to_ascii_lowercase()[..] {
        b"!$omp" => (dialect.openmp, start, rest),
        b"!$acc" => (dialect.openacc, start, rest),
        b"!@acc" => (dialect.openacc, &b""[..], rest),
        [b'!', b'$', b' ' | b'&' | b'0'..=b'9', ..] => (dialect.openmp, &b""[..], &line[2..]),
        [b'!', ..] => (true, start, rest),
        _ => (true, &b""[..], line),
    };
    (is_live && !code.trim_ascii().is_empty()).then_some((sentinel, code))
}

/// Moves each string or Hollerith constant of `text` to `strings`, and leaves its number in quotes.
fn without_strings(text: &[u8], dialect: &Dialect, strings: &mut Vec<Vec<u8>>) -> String {
    let (mut code, mut rest) = (String::new(), text);
    // As in flang's prescanner: the digits in `do 10 h = 1, 2` and `real*8 h` count no characters.
    let (mut may_count, mut has_slash) = (true, false);
    while let [first, ..] = rest {
        let (string, length) = match (first, hollerith_length(rest)) {
            (b'\'' | b'"', _) => quoted(rest, dialect),
            // A label is no count.
            (_, Some(length)) if may_count && !is_at_start(&code) => {
                (rest[..length].to_vec(), length)
            }
            _ => {
                has_slash = *first == b'/' || has_slash && *first != b';';
                may_count = match first {
                    b' ' => may_count,
                    b'*' => has_slash,
                    _ => !first.is_ascii_alphabetic(),
                };
                let (token, others) = rest.split_at(token_length(rest));
                code.extend(token.iter().copied().map(char::from));
                rest = others;
                continue;
            }
        };
        may_count = true;
        code += &format!("'{}'", strings.len());
        strings.push(string);
        rest = &rest[length..];
    }
    code
}

fn is_at_start(code: &str) -> bool {
    code.trim_end().chars().next_back().is_none_or(|it| it == ';')
}

/// That of a name, of a number with one letter as in `3X`, or of any other character.
fn token_length(text: &[u8]) -> usize {
    if !text[0].is_ascii_digit() {
        return text.iter().take_while(|&&it| is_in_name(it.into())).count().max(1);
    }
    let digits = text.iter().take_while(|it| it.is_ascii_digit()).count();
    digits + usize::from(text.get(digits).is_some_and(u8::is_ascii_alphabetic))
}

/// The string with which `text` starts, as the user wrote it, and the bytes that it takes in `text`.
/// The preprocessor doubles each backslash that starts no escape.
fn quoted(text: &[u8], dialect: &Dialect) -> (Vec<u8>, usize) {
    let (mut string, mut position) = (vec![text[0]], 1);
    while let Some(&byte) = text.get(position) {
        string.push(byte);
        position += 1;
        if byte == text[0] {
            if text.get(position) != Some(&byte) {
                break;
            }
            string.push(byte);
            position += 1;
        } else if byte == b'\\' && position < text.len() {
            if dialect.escapes {
                string.push(text[position]);
            }
            position += 1;
        }
    }
    (string, position)
}

/// That of a constant such as `3Ha;b`, if `text` starts with one.
fn hollerith_length(text: &[u8]) -> Option<usize> {
    // Fixed form allows blanks in the count.
    let digits = text.iter().take_while(|it| it.is_ascii_digit() || **it == b' ').count();
    let count = str::from_utf8(&text[..digits]).ok().filter(|it| !it.starts_with(' '))?;
    let count: usize = count.replace(' ', "").parse().ok()?;
    let has_mark = text.get(digits)?.eq_ignore_ascii_case(&b'h');
    has_mark.then(|| count.saturating_add(digits + 1).min(text.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(text: &[u8]) -> Vec<u8> {
        let dialect = Dialect { openmp: false, openacc: true, escapes: false };
        let (statements, strings) = read(text, &dialect);
        write(&statements, &strings)
    }

    #[test]
    fn statements_keep_their_lines_and_the_bytes_of_their_strings() {
        let text = b"#line \"p.f\" 3\n10    s = 'a;\xe9&\n     &\\\\'; call f(2h;')\n!$    k = 1\n#line 9\n!$acc co&\n!$acc&py";
        let expected = b"#line \"p.f\" 3\n10    s = 'a;\xe9\\'\n#line \"p.f\" 3\n      call f(2h;')\n#line \"p.f\" 9\n!$acc copy\n";
        assert_eq!(rewritten(text), expected);
    }
}
