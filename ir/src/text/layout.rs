//! Lays tokens out in lines. The printer and the formatter share it, and so they agree.

/// A line that grows past this many bytes is wrapped, if it has a place for that.
const WIDTH: usize = 100;

/// What a token means for the layout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Role {
    #[default]
    Inline,
    /// A long line may be wrapped before it.
    Wrap,
    /// It names an item, and stays on the line of the words before it.
    Name,
    /// It starts a line.
    Line,
    /// It starts a line, one level further out.
    Label,
    /// The lines after it are one level further in.
    Open,
    /// It ends a level, and starts a line.
    Close,
}

impl Role {
    /// The role of a token of a template.
    pub fn of(token: &str) -> Option<Self> {
        match token {
            "{" => Some(Self::Open),
            "}" => Some(Self::Close),
            _ => None,
        }
    }
}

#[derive(Default)]
pub(crate) struct Writer {
    text: String,
    level: usize,
    line_start: usize,
    /// The last space at which the current line may be wrapped.
    wrap: Option<usize>,
    after_comment: bool,
}

impl Writer {
    pub fn token(&mut self, role: Role, token: &str) {
        if role == Role::Close {
            self.level -= 1;
        }
        if matches!(role, Role::Line | Role::Label | Role::Close) || self.after_comment {
            self.start_line(role);
        } else if is_spaced(&self.text, token) {
            match role {
                Role::Wrap => self.wrap = Some(self.text.len()),
                Role::Name => self.wrap = None,
                _ => {}
            }
            self.text.push(' ');
        }
        self.text.push_str(token);
        if self.text.len() - self.line_start > WIDTH
            && let Some(space) = self.wrap.take()
        {
            self.text.replace_range(space..=space, &format!("\n{}", self.indent(Role::Wrap)));
            self.line_start = space + 1;
        }
        if role == Role::Open {
            self.level += 1;
        }
    }

    /// Writes a comment on a line of its own, above a token of that role.
    pub fn comment_above(&mut self, role: Role, comment: &str) {
        self.start_line(if role == Role::Close { Role::Line } else { role });
        self.text.push_str(comment);
        self.after_comment = true;
    }

    /// Writes a comment at the end of the current line.
    pub fn comment_beside(&mut self, comment: &str) {
        self.text.extend([" ", comment]);
        self.after_comment = true;
    }

    /// Leaves one line empty before the next, unless that is the first.
    pub fn blank_line(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with('\n') {
            self.text.push('\n');
        }
    }

    /// Goes on with the lines of `other`.
    pub fn append(&mut self, other: &Self) {
        if !other.text.is_empty() {
            self.start_line(Role::Line);
            self.text.push_str(&other.text);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn ends_with(&self, last: char) -> bool {
        self.text.ends_with(last)
    }

    pub fn finish(mut self) -> String {
        self.blank_line();
        self.text
    }

    fn start_line(&mut self, role: Role) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        (self.line_start, self.wrap, self.after_comment) = (self.text.len(), None, false);
        self.text.push_str(&self.indent(role));
    }

    fn indent(&self, role: Role) -> String {
        "  ".repeat(match role {
            Role::Line | Role::Close => self.level,
            Role::Label => self.level - 1,
            Role::Inline | Role::Wrap | Role::Name | Role::Open => self.level + 2,
        })
    }
}

/// Whether a space separates `token` from the text before it.
fn is_spaced(before: &str, token: &str) -> bool {
    match (before.as_bytes().last(), token.as_bytes()[0]) {
        (None | Some(b'(' | b'[' | b'<' | b'{'), _) => false,
        (_, b')' | b']' | b'>' | b'}' | b',' | b':') => false,
        (Some(b':'), first) => !first.is_ascii_digit(),
        (_, first) => first != b'(',
    }
}
