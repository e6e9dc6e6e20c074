//! Reads the output of flang's preprocessor into statements, and writes them out again.

use std::rc::Rc;

use super::statement::Statement;

/// The flags that decide how a source is read.
pub struct Dialect {
    /// Whether OpenMP's directives and conditional lines count.
    pub openmp: bool,
    /// The same, for OpenACC.
    pub openacc: bool,
    /// Whether a backslash in a string starts an escape.
    pub escapes: bool,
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
            statements.push(Statement { file, line: number, indent, label, code });
        }
    }
    (statements, strings)
}

pub fn write(statements: &[Statement], strings: &[Vec<u8>]) -> Vec<u8> {
    let mut text = Vec::new();
    for statement in statements {
        let Statement { file, line, indent, label, code } = statement;
        text.extend(format!("#line \"{file}\" {line}\n").bytes());
        if !statement.is_directive() {
            let label = label.map_or(String::new(), |it| it.to_string());
            text.extend(format!("{label:width$}", width = MARGIN.max(*indent)).bytes());
        }
        for (position, part) in code.split('\'').enumerate() {
            match part.parse::<usize>() {
                Ok(number) if position % 2 == 1 => text.extend(&strings[number]),
                _ => text.extend(part.bytes()),
            }
        }
        text.push(b'\n');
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
    while let [first, others @ ..] = rest {
        let starts_item = code.trim_end().ends_with(['(', ',', '=', '/', '.', ')'])
            || code.ends_with('*') && code.contains('/');
        let (string, length) = match (first, hollerith_length(rest)) {
            (b'\'' | b'"', _) => quoted(rest, dialect),
            (_, Some(length)) if starts_item => (rest[..length].to_vec(), length),
            _ => {
                code.push(char::from(*first));
                rest = others;
                continue;
            }
        };
        code += &format!("'{}'", strings.len());
        strings.push(string);
        rest = &rest[length..];
    }
    code
}

/// The string with which `text` starts, as the user wrote it, and the bytes that it takes in `text`.
/// The preprocessor doubles each backslash that starts no escape.
fn quoted(text: &[u8], dialect: &Dialect) -> (Vec<u8>, usize) {
    let (mut string, mut position) = (vec![text[0]], 1);
    while let Some(&byte) = text.get(position) {
        string.push(byte);
        position += 1;
        if byte == text[0] {
            break;
        }
        if byte == b'\\' && position < text.len() {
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
    let digits = text.iter().take_while(|it| it.is_ascii_digit()).count();
    let count: usize = str::from_utf8(&text[..digits]).ok()?.parse().ok()?;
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
