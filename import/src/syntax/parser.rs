//! Builds the tree, in one pass over the source.

use std::collections::VecDeque;

use bumpalo::Bump;
use omplower_ir::limits::REGION_DEPTH;
use omplower_ir::{Code, parallel};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::pieces::{Piece, pieces};
use super::scan::{self, Until};
use super::{Argument, Attr, Block, Entry, File, Flag, Name, Names, Operation, Region};
use crate::error::{Error, Result, excerpt};

/// How many regions are around a member of the module.
const MODULE_DEPTH: usize = 1;

/// Parses alias definitions around one top-level operation, into `arenas`.
pub fn parse<'a>(source: &'a str, arenas: &'a mut Vec<Bump>) -> Result<File<'a>> {
    let pieces = pieces(source);
    arenas.resize_with(1 + pieces.len(), Bump::new);
    let (arena, others) = arenas.split_first_mut().expect("there is one more than for the pieces");
    let mut parser = Parser::new(source, arena, Names::new(source.len()));
    parallel::in_order(
        pieces.iter().zip(others),
        |(piece, arena)| parse_piece(source, piece, arena),
        |members| parser.parsed_ahead.extend(members),
    );

    let mut aliases = FxHashMap::default();
    parser.aliases(&mut aliases)?;
    let module = parser.operation()?;
    parser.aliases(&mut aliases)?;
    let resources = parser.resources()?;
    if !parser.rest.is_empty() {
        return Err(parser.expected("the end of the file, after its one `builtin.module`"));
    }
    Ok(File { module, aliases, resources, names: parser.names })
}

/// The operations of a piece, and the state in which they leave the parser of the whole source.
struct Members<'a> {
    /// The length of the source from the first of them on.
    from: usize,
    operations: Vec<Operation<'a>>,
    rest: &'a str,
    line: u32,
    line_start: usize,
    names: Names<'a>,
}

/// Parses `piece` as members of the module. Any error is left for the whole source to report.
fn parse_piece<'a>(source: &'a str, piece: &Piece, arena: &'a mut Bump) -> Option<Members<'a>> {
    *arena = Bump::with_capacity(piece.bytes.len());
    let mut parser = Parser::new(&source[piece.bytes.clone()], arena, Names::new(source.len()));
    (parser.line, parser.depth) = (piece.first_line, MODULE_DEPTH);
    let mut operations = Vec::new();
    while parser.peek() == Some(b'"') {
        operations.push(parser.operation().ok()?);
    }
    let beyond = source.len() - piece.bytes.end;
    parser.names.are_all_numbers().then(|| Members {
        from: source.len() - piece.start(),
        operations,
        rest: &source[piece.bytes.end - parser.rest.len()..],
        line: parser.line,
        line_start: parser.line_start + beyond,
        names: parser.names,
    })
}

struct Parser<'a> {
    rest: &'a str,
    line: u32,
    /// The length of `rest` where the current line began.
    line_start: usize,
    depth: usize,
    arena: &'a Bump,
    names: Names<'a>,
    parsed_ahead: VecDeque<Members<'a>>,
    // Stacks on which lists grow until their length is known, and they move to the arena.
    operands: Vec<Name>,
    entries: Vec<Entry<'a>>,
    operations: Vec<Operation<'a>>,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, arena: &'a Bump, names: Names<'a>) -> Self {
        let (parsed_ahead, operands, entries, operations) = Default::default();
        let (rest, line, line_start, depth) = (text, 1, text.len(), 0);
        Self {
            rest,
            line,
            line_start,
            depth,
            arena,
            names,
            parsed_ahead,
            operands,
            entries,
            operations,
        }
    }

    /// Takes the members that start here, if they have been parsed already.
    fn take_members(&mut self) -> bool {
        while let Some(members) = self.parsed_ahead.pop_front_if(|it| it.from >= self.rest.len()) {
            if members.from == self.rest.len() {
                self.operations.extend(members.operations);
                self.names.include(&members.names);
                (self.rest, self.line, self.line_start) =
                    (members.rest, members.line, members.line_start);
                return true;
            }
        }
        false
    }

    fn aliases(&mut self, aliases: &mut FxHashMap<&'a str, Attr<'a>>) -> Result<()> {
        while let Some(b'#' | b'!') = self.peek() {
            let name = self.word(1);
            self.expect("=")?;
            aliases.insert(name, Attr::new(self.stretch(Until::Newline)?));
        }
        Ok(())
    }

    /// Reads `{-# dialect_resources: { builtin: { name: "0x..", .. } } #-}`, if it is there.
    fn resources(&mut self) -> Result<FxHashMap<&'a str, Attr<'a>>> {
        if self.peek() != Some(b'{') || !self.rest.starts_with("{-#") {
            return Ok(FxHashMap::default());
        }
        let sections = Attr::new(self.stretch(Until::Balanced)?).items();
        self.peek();
        let entries = sections.flat_map(Attr::items).flat_map(Attr::items);
        let pairs = entries.filter_map(|entry| entry.text().rsplit_once(':'));
        Ok(pairs.map(|(name, data)| (name.trim_ascii(), Attr::new(data))).collect())
    }

    fn operation(&mut self) -> Result<Operation<'a>> {
        let first_entry = self.entries.len();
        let mut operation = self.head()?;
        if self.eat("(") {
            operation.regions = self.regions()?;
        }
        self.tail(&mut operation)?;
        operation.entries = self.arena.alloc_slice_fill_iter(self.entries.drain(first_entry..));
        Ok(operation)
    }

    /// The part of an operation before its regions.
    fn head(&mut self) -> Result<Operation<'a>> {
        let has_result = self.peek() == Some(b'%');
        let (line, column) = (self.line, (self.line_start - self.rest.len() + 1) as u32);
        let result = if has_result { Some(self.result()?) } else { None };
        let name = match self.peek() {
            Some(b'"') => self.string()?,
            Some(b'a'..=b'z') => return Err(Error::custom_form(self.word(0))),
            _ => return Err(self.expected("an operation")),
        };

        self.expect("(")?;
        self.separated(")", |parser| parser.name().map(|name| parser.operands.push(name)))?;
        let operands = self.arena.alloc_slice_fill_iter(self.operands.drain(..));
        let mut successors = Vec::new();
        if self.eat("[") {
            self.separated("]", |parser| parser.label().map(|label| successors.push(label)))?;
        }
        if self.eat("<{") {
            self.separated("}", Self::entry)?;
            self.expect(">")?;
        }
        Ok(Operation {
            name,
            result,
            result_type: "",
            operands,
            operand_types: "",
            successors: self.arena.alloc_slice_copy(&successors),
            entries: &[],
            regions: &[],
            location: None,
            line,
            column,
        })
    }

    /// The part of an operation after its regions.
    fn tail(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        if self.eat("{") {
            self.separated("}", Self::entry)?;
        }
        self.expect(":")?;
        operation.operand_types = self.parenthesised()?;
        self.expect("->")?;
        operation.result_type = self.stretch(Until::Space)?;
        operation.location = self.location()?;
        Ok(())
    }

    /// `%name =`, or `%name:2 =` as in FIR, which conversion refuses with better advice.
    fn result(&mut self) -> Result<Name> {
        let name = self.name()?;
        if self.eat(":") {
            self.word(0);
        }
        self.expect("=")?;
        Ok(name)
    }

    fn entry(&mut self) -> Result<()> {
        let key = match self.peek() {
            Some(b'"') => self.string()?,
            Some(byte) if scan::is_in_word(byte) => self.word(0),
            _ => return Err(self.expected("the name of an attribute")),
        };
        let value = if self.eat("=") { self.stretch(Until::Comma)? } else { &key[key.len()..] };
        self.entries.push(Entry { key, value: Attr::new(value), consumed: Flag::default() });
        Ok(())
    }

    fn regions(&mut self) -> Result<&'a [Region<'a>]> {
        // The module's region and a function's do not count.
        if self.depth == REGION_DEPTH + 2 {
            let message = format!("regions nest more than {REGION_DEPTH} deep");
            return Err(Error::new(Code::Limit, self.rest, message));
        }
        self.depth += 1;
        let mut regions: SmallVec<[_; 1]> = smallvec![self.region()?];
        while self.eat(",") {
            regions.push(self.region()?);
        }
        self.expect(")")?;
        self.depth -= 1;
        Ok(self.arena.alloc_slice_fill_iter(regions))
    }

    fn region(&mut self) -> Result<Region<'a>> {
        self.expect("{")?;
        let mut blocks = SmallVec::<[_; 1]>::new();
        while !self.eat("}") {
            let mut block = self.block_header()?;
            let first = self.operations.len();
            while !matches!(self.peek(), Some(b'^' | b'}')) {
                if self.depth == MODULE_DEPTH && self.take_members() {
                    continue;
                }
                let operation = self.operation()?;
                self.operations.push(operation);
            }
            block.operations = self.arena.alloc_slice_fill_iter(self.operations.drain(first..));
            blocks.push(block);
        }
        Ok(Region { blocks: self.arena.alloc_slice_fill_iter(blocks) })
    }

    fn block_header(&mut self) -> Result<Block<'a>> {
        let (mut label, mut arguments) = ("", Vec::new());
        if self.peek() == Some(b'^') {
            label = self.label()?;
            if self.eat("(") {
                self.separated(")", |parser| parser.argument().map(|it| arguments.push(it)))?;
            }
            self.expect(":")?;
        }
        Ok(Block { label, arguments: self.arena.alloc_slice_fill_iter(arguments), operations: &[] })
    }

    fn argument(&mut self) -> Result<Argument<'a>> {
        let name = self.name()?;
        self.expect(":")?;
        let ty = self.stretch(Until::Space)?;
        self.location()?;
        Ok(Argument { name, ty })
    }

    fn location(&mut self) -> Result<Option<&'a str>> {
        self.eat("loc").then(|| self.parenthesised()).transpose()
    }

    fn name(&mut self) -> Result<Name> {
        if self.peek() != Some(b'%') {
            return Err(self.expected("a value"));
        }
        let spelling = self.word(1);
        Ok(self.names.intern(spelling))
    }

    fn label(&mut self) -> Result<&'a str> {
        if self.peek() == Some(b'^') { Ok(self.word(1)) } else { Err(self.expected("a block")) }
    }

    /// Items with commas between them, and then `close`.
    #[inline(always)]
    fn separated(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if self.eat(close) {
            return Ok(());
        }
        item(self)?;
        while self.eat(",") {
            item(self)?;
        }
        self.expect(close)
    }

    /// What stands between quotes, with its escapes as they are.
    fn string(&mut self) -> Result<&'a str> {
        let length = scan::quoted(self.rest)?;
        Ok(&self.advance(length)[1..length - 1])
    }

    /// What stands between parentheses.
    fn parenthesised(&mut self) -> Result<&'a str> {
        if self.peek() != Some(b'(') {
            return Err(self.expected("`(`"));
        }
        let text = self.stretch(Until::Balanced)?;
        Ok(&text[1..text.len() - 1])
    }

    #[inline]
    fn stretch(&mut self, until: Until) -> Result<&'a str> {
        self.peek();
        let stretch = scan::stretch(self.rest, until)?;
        if stretch.length == 0 {
            return Err(self.expected("a type or attribute"));
        }
        let text = self.advance(stretch.length);
        if stretch.has_newline {
            self.line += text.matches('\n').count() as u32;
            self.line_start = self.rest.len() + text.rsplit('\n').next().map_or(0, str::len);
        }
        Ok(text.trim_ascii_end())
    }

    /// An identifier, after a sigil of that many bytes.
    #[inline]
    fn word(&mut self, sigil: usize) -> &'a str {
        self.advance(sigil + scan::word(&self.rest.as_bytes()[sigil..]))
    }

    // Inlined so that each token is compared as a constant.
    #[inline(always)]
    fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected_token(token)) }
    }

    #[inline(always)]
    fn eat(&mut self, token: &str) -> bool {
        self.peek();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    /// Skips white space and comments, and gives the next byte.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        let starts_token = |byte: u8| byte > b' ' && byte != b'/';
        match *self.rest.as_bytes() {
            [byte, ..] if starts_token(byte) => return Some(byte),
            [b' ', byte, ..] if starts_token(byte) => self.rest = &self.rest[1..],
            _ => self.skip_trivia(),
        }
        self.rest.bytes().next()
    }

    fn skip_trivia(&mut self) {
        loop {
            self.advance(
                self.rest.bytes().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r')).count(),
            );
            if let Some(next_line) = self.rest.strip_prefix('\n') {
                (self.rest, self.line, self.line_start) =
                    (next_line, self.line + 1, next_line.len());
            } else if self.rest.starts_with("//") {
                self.advance(self.rest.find(['\n', '\r']).unwrap_or(self.rest.len()));
            } else {
                return;
            }
        }
    }

    #[inline]
    fn advance(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    #[cold]
    fn expected_token(&self, token: &str) -> Error {
        self.expected(&format!("`{token}`"))
    }

    #[cold]
    fn expected(&self, what: &str) -> Error {
        let found = match excerpt(self.rest).split_ascii_whitespace().next() {
            Some(word) => format!("`{}`", word.escape_debug()),
            None => "the end of the file".to_owned(),
        };
        Error::malformed(self.rest, format!("expected {what}, found {found}"))
    }
}
