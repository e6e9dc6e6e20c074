//! Joins fragments into one file as they arrive, and fills in their references.

use std::fmt::Write;
use std::ops::Range;

use cranelift_entity::SecondaryMap;
use indexmap::IndexSet;
use omplower_ir::limits::SPLAT_TEXT;
use omplower_ir::{Diagnostic, Module, Placement, Symbol};
use rustc_hash::FxBuildHasher;

use crate::debug_info::CompileUnit;
use crate::library::Namesakes;
use crate::names::{Quoted, push_identifier, push_quoted};
use crate::references::Reference;
use crate::splats::{self, Splat};
use crate::{Fragment, Options, automatic, debug_info, types};

type Table = IndexSet<String, FxBuildHasher>;

/// A `.ll` file in the making.
pub struct Assembler {
    out: String,
    /// How many fragments have been appended, and for how many there should be room.
    appended: usize,
    expected: usize,
    has_definitions: bool,
    dwarf_version: Option<u8>,
    compile_unit: Option<CompileUnit>,
    namesakes: Namesakes,
    structs: Table,
    // These come last in the file.
    declarations: Table,
    attribute_groups: Table,
    metadata: String,
    nodes: u32,
    /// The text that splats have needed so far.
    splat_bytes: u64,
    /// The error for where that passed the limit. From there on, none is written out.
    excess: Option<Diagnostic>,
}

/// A fragment, and what its references stand for in the file.
struct Part<'a> {
    fragment: &'a Fragment,
    linked: &'a Module,
    placement: &'a Placement,
    /// How each symbol is spelt, as a range of `spellings`.
    names: SecondaryMap<Symbol, Range<usize>>,
    spellings: String,
    structs: Vec<usize>,
    attribute_groups: Vec<usize>,
    first_node: u32,
}

impl Assembler {
    /// Starts the file for `whole`, which need not have been lowered yet, with room for so many
    /// `fragments`.
    pub fn new(whole: &Module, fragments: usize, options: &Options) -> Self {
        let source = Quoted(whole.file_path(debug_info::main_file(whole)));
        let triple = Quoted(options.target.triple());
        let layout = Quoted(types::data_layout(&options.target));
        let mut metadata = String::new();
        let unit = options
            .dwarf_version
            .map(|_| CompileUnit::new(whole, &options.directory, &mut metadata));
        let (compile_unit, nodes) = unit.map_or((None, 0), |(unit, nodes)| (Some(unit), nodes));
        let namesakes = Namesakes::new(whole);
        let automatic = automatic::lists(whole, |symbol| {
            let mut spelling = String::new();
            push_identifier(&mut spelling, namesakes.name_of(whole, symbol));
            spelling
        });
        Self {
            out: format!(
                "source_filename = {source}\ntarget datalayout = {layout}\ntarget triple = {triple}\n\n"
            ),
            appended: 0,
            expected: fragments,
            has_definitions: false,
            dwarf_version: options.dwarf_version,
            compile_unit,
            namesakes,
            structs: Table::default(),
            declarations: Table::from_iter([automatic]),
            attribute_groups: Table::default(),
            metadata,
            nodes,
            splat_bytes: 0,
            excess: None,
        }
    }

    /// Appends the `fragment` of the next unit, whose symbols have their places in `linked`.
    pub fn append(&mut self, fragment: &Fragment, linked: &Module, placement: &Placement) {
        self.make_room(fragment);
        let (names, spellings, structs, attribute_groups) = Default::default();
        let first_node = self.nodes;
        let mut part = Part {
            fragment,
            linked,
            placement,
            names,
            spellings,
            structs,
            attribute_groups,
            first_node,
        };
        self.name_symbols(&mut part);
        self.define_structs(&mut part);
        for attributes in &fragment.attribute_groups {
            let attributes = self.filled(&part, attributes);
            part.attribute_groups.push(self.attribute_groups.insert_full(attributes).0);
        }
        self.definitions(&part);

        for declaration in &fragment.declarations {
            let declaration = self.filled(&part, declaration);
            self.declarations.insert(declaration);
        }
        let metadata = self.filled(&part, &fragment.metadata.text);
        self.metadata += &metadata;
        if let Some(unit) = &mut self.compile_unit {
            fragment
                .statics
                .iter()
                .for_each(|&(variable, node)| unit.add_static(variable, first_node + node.0));
        }
        self.nodes += fragment.metadata.count;
    }

    /// Takes the text so far, which [`Self::finish`] then leaves out.
    pub fn take_text(&mut self) -> String {
        std::mem::take(&mut self.out)
    }

    /// The text of the file.
    ///
    /// # Errors
    ///
    /// If its splats are too long to write out.
    pub fn finish(mut self) -> Result<String, Diagnostic> {
        if let Some(error) = self.excess {
            return Err(error);
        }
        if let Some(unit) = self.compile_unit.take() {
            unit.finish(&mut self.out, &mut self.metadata);
        }
        self.out.extend(self.declarations.iter().map(String::as_str));
        if !self.attribute_groups.is_empty() {
            self.out.push('\n');
        }
        for (number, attributes) in self.attribute_groups.iter().enumerate() {
            _ = writeln!(self.out, "attributes #{number} = {{{attributes} }}");
        }
        self.flags_and_metadata();
        Ok(self.out)
    }

    /// Takes the fragments to come to be like those so far, so that the text is seldom moved.
    fn make_room(&mut self, fragment: &Fragment) {
        self.appended += 1;
        let with_margin = |bytes: usize| bytes.saturating_add(bytes / 8);
        let needed = with_margin(fragment.text.len()) + self.out.len();
        if needed > self.out.capacity() {
            let bytes = needed + self.metadata.len() + fragment.metadata.text.len();
            let guess = (bytes / self.appended).saturating_mul(self.expected);
            // It is only a guess, and may be far too much.
            _ = self.out.try_reserve(guess.max(needed) - self.out.len());
        }
    }

    fn name_symbols(&self, part: &mut Part) {
        for &symbol in &part.fragment.symbols {
            let linked = part.placement.linked(symbol);

            let start = part.spellings.len();
            push_identifier(&mut part.spellings, self.namesakes.name_of(part.linked, linked));
            part.names[symbol] = start..part.spellings.len();
        }
    }

    /// Gives the structs of `part` the numbers of their equals, and defines those that are new.
    fn define_structs(&mut self, part: &mut Part) {
        let known = self.structs.len();
        // A struct comes after those that it contains, so they have their numbers.
        for body in &part.fragment.structs {
            let body = self.filled(part, body);
            part.structs.push(self.structs.insert_full(body).0);
        }
        for (number, body) in self.structs.iter().enumerate().skip(known) {
            _ = writeln!(self.out, "%struct.{number} = type {body}");
        }
        if self.structs.len() > known {
            self.out.push('\n');
        }
    }

    /// Appends the globals and then the functions for which no other unit's have been chosen.
    fn definitions(&mut self, part: &Part) {
        let Fragment { text, globals, functions, .. } = part.fragment;
        let mut globals = &globals[..];
        if let Some(mut unit) = self.compile_unit.take_if(|unit| unit.holds_globals()) {
            for (global, range) in
                std::mem::take(&mut globals).iter().filter(|it| part.placement.defines(it.0))
            {
                unit.hold(part.placement.linked(*global), self.filled(part, &text[range.clone()]));
            }
            self.compile_unit = Some(unit);
        }
        for (definitions, gap) in [(globals, ""), (&functions[..], "\n")] {
            for (_, range) in definitions.iter().filter(|it| part.placement.defines(it.0)) {
                if std::mem::replace(&mut self.has_definitions, true) {
                    self.out += gap;
                }
                self.fill(part, &text[range.clone()]);
            }
        }
    }

    fn flags_and_metadata(&mut self) {
        let mut flags = vec![r#"i32 8, !"PIC Level", i32 2"#.to_owned()];
        self.out.push('\n');
        if let Some(version) = self.dwarf_version {
            _ = writeln!(self.out, "!llvm.dbg.cu = !{{{}}}", debug_info::UNIT);
            flags.push(format!(r#"i32 7, !"Dwarf Version", i32 {version}"#));
            flags.push(r#"i32 2, !"Debug Info Version", i32 3"#.to_owned());
        }
        let nodes = (self.nodes..).take(flags.len());
        let nodes: Vec<String> = nodes.map(|number| format!("!{number}")).collect();
        _ = write!(self.out, "!llvm.module.flags = !{{{}}}\n\n{}", nodes.join(", "), self.metadata);
        for (node, flag) in nodes.iter().zip(flags) {
            _ = writeln!(self.out, "{node} = !{{{flag}}}");
        }
    }

    /// What [`Self::fill`] appends, kept out of the file.
    fn filled(&mut self, part: &Part, text: &str) -> String {
        let file = std::mem::replace(&mut self.out, String::with_capacity(text.len()));
        self.fill(part, text);
        std::mem::replace(&mut self.out, file)
    }

    /// Appends `text` of `part`, with its references filled in.
    fn fill(&mut self, part: &Part, mut text: &str) {
        while let Some((before, reference, after)) = Reference::split(text) {
            self.out.push_str(before);
            self.reference(part, reference);
            text = after;
        }
        self.out.push_str(text);
    }

    fn reference(&mut self, part: &Part, reference: Reference) {
        match reference {
            Reference::Name(symbol) => self.out += &part.spellings[part.names[symbol].clone()],
            Reference::QuotedName(symbol) => {
                let name = part.linked[part.placement.linked(symbol)].name();
                push_quoted(&mut self.out, name.as_bytes());
            }
            Reference::Struct(number) => self.numbered("%struct.", part.structs[number as usize]),
            Reference::AttributeGroup(number) => {
                self.numbered("#", part.attribute_groups[number as usize]);
            }
            Reference::Node(number) => self.numbered("!", part.first_node + number),

            Reference::Splat(number) => self.splat(part, &part.fragment.splats[number as usize]),
            Reference::ReplacedBuiltins => self.out += &self.namesakes.unavailable,
        }
    }

    #[inline]
    fn numbered(&mut self, prefix: &str, number: impl itoa::Integer) {
        self.out += prefix;
        self.out += itoa::Buffer::new().format(number);
    }

    fn splat(&mut self, part: &Part, Splat { member, length, loc }: &Splat) {
        let start = self.out.len();
        self.fill(part, member);
        self.out += ", ";
        let rest = ((self.out.len() - start) as u64).saturating_mul(length - 1);
        self.splat_bytes = self.splat_bytes.saturating_add(rest);
        if self.splat_bytes > SPLAT_TEXT {
            self.excess.get_or_insert_with(|| splats::too_long(part.linked, *loc));
            return;
        }
        let end = self.out.len() + rest as usize;
        self.out.reserve(rest as usize);
        while self.out.len() < end {
            let bytes = (self.out.len() - start).min(end - self.out.len());
            self.out.extend_from_within(start..start + bytes);
        }
        self.out.truncate(end - ", ".len());
    }
}
