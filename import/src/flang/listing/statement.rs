//! A statement of a listing, and the part that it plays in the nesting of constructs.

use std::rc::Rc;

use crate::flang::hlfir::source::split;

#[derive(Clone)]
pub struct Statement {
    pub file: Rc<str>,
    pub line: u32,
    /// How many characters stood before it in its line.
    pub indent: usize,
    pub label: Option<u32>,
    /// Each string is replaced by its number, as in `'3'`. A directive starts with its sentinel.
    /// Once flang has parsed it, only names are in lower case.
    pub code: String,
    /// The user's spelling of `code`, until that is changed.
    pub verbatim: Option<String>,
    pub part: Part,
}

/// What a statement is part of, where that changes the meaning of its names.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Code,
    /// The definition of a derived type, which declares components.
    Type,
    /// An interface block that has imported nothing, and so sees no outer names.
    Interface,
}

/// A DO statement, in lower case and without blanks.
pub struct Do {
    /// That of the construct with its colon, or nothing.
    pub name: String,
    /// The label of its last statement.
    pub end: Option<u32>,
    pub control: String,
}

impl Statement {
    /// Another at the same place.
    pub fn beside(&self, code: impl Into<String>) -> Self {
        Self { label: None, code: code.into(), verbatim: None, file: self.file.clone(), ..*self }
    }

    /// Its code, to be changed.
    pub fn edit(&mut self) -> &mut String {
        self.verbatim = None;
        &mut self.code
    }

    pub fn is_directive(&self) -> bool {
        self.code.starts_with('!')
    }

    /// In lower case and without blanks, which mean nothing in fixed form.
    pub fn squeezed(&self) -> String {
        self.code.split_whitespace().collect::<String>().to_ascii_lowercase()
    }

    /// What follows the sentinel of a directive of OpenACC, squeezed.
    pub fn acc(&self) -> Option<String> {
        self.squeezed().strip_prefix("!$acc").map(str::to_owned)
    }

    /// The name of its construct with the colon, or nothing, and then the rest. Both are squeezed.
    pub fn named(&self) -> (String, String) {
        let mut name = self.squeezed();
        let length = name.find(|it| !is_in_name(it)).unwrap_or(0);
        let has_name = name[length..].starts_with(':') && !name[length..].starts_with("::");
        let rest = name.split_off(if has_name { length + 1 } else { 0 });
        (name, rest)
    }

    pub fn as_do(&self) -> Option<Do> {
        let (name, text) = self.named();
        let text = text.strip_prefix("do")?;
        let control = text.trim_start_matches(|it: char| it.is_ascii_digit());
        let end = text[..text.len() - control.len()].parse().ok();
        let control = control.trim_start_matches(',');
        let is_do = match split(control, '=')[..] {
            [_] => {
                control.is_empty()
                    || ["while(", "concurrent("].iter().any(|it| control.starts_with(it))
            }
            [index, bounds] => index.chars().all(is_in_name) && split(bounds, ',').len() > 1,
            _ => false,
        };
        is_do.then(|| Do { name, end, control: control.to_owned() })
    }

    /// Whether it starts a BLOCK, an ASSOCIATE or a SELECT, which may give names new meanings.
    pub fn opens_scope(&self) -> bool {
        let text = self.named().1;
        let starts = ["associate(", "selecttype(", "selectrank(", "selectcase("];
        text == "block"
            || starts.iter().any(|it| text.starts_with(it)) && split(&text, '=').len() == 1
    }

    pub fn closes_scope(&self) -> bool {
        ["block", "associate", "select"].into_iter().any(|construct| self.ends(construct))
    }

    /// Whether it is the END statement of such a `construct`.
    pub fn ends(&self, construct: &str) -> bool {
        let text = self.squeezed();
        let name = text.strip_prefix("end").and_then(|it| it.strip_prefix(construct));
        name.is_some_and(|it| it.chars().all(is_in_name))
    }
}

pub fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$' | '@')
}

/// What the parentheses with which `text` starts enclose, and what follows them.
pub fn parenthesised(text: &str) -> Option<(&str, &str)> {
    let (inside, mut depth) = (text.strip_prefix('(')?, 1);
    let end = inside.find(|it| {
        depth += i32::from(it == '(') - i32::from(it == ')');
        depth == 0
    })?;
    Some((&inside[..end], &inside[end + 1..]))
}
