//! Joins fragments into one file, and fills in their references.

use std::fmt::Write;
use std::ops::Range;

use cranelift_entity::SecondaryMap;
use indexmap::IndexSet;
use omplower_ir::limits::SPLAT_TEXT;
use omplower_ir::{Diagnostic, Loc, Module, Placement, Symbol};
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::library::Namesakes;
use crate::names::{Quoted, push_identifier, push_quoted};
use crate::references::Reference;
use crate::splats::{self, Splat};
use crate::{Fragment, Options, debug_info};

/// The text of a `.ll` file, from the fragment of each unit of `module`, which needs only headers.
///
/// # Errors
///
/// If its splats are too long to write out.
pub fn assemble(
    module: &Module,
    fragments: Vec<(Fragment, Placement)>,
    options: &Options,
) -> Result<String, Diagnostic> {
    let mut assembler = Assembler::new(module, options);
    let number = |(fragment, placement)| assembler.number(fragment, placement);
    let parts: Vec<Part> = fragments.into_iter().map(number).collect();
    // Names are longer than their references.
    let length: usize = parts.iter().map(|part| part.fragment.length()).sum();
    assembler.out.reserve(length + length / 4);

    assembler.header();
    assembler.definitions(&parts);
    if let Some(loc) = assembler.excess {
        return Err(splats::too_long(module, loc));
    }
    assembler.declarations(&parts);
    assembler.attribute_groups();
    assembler.metadata(&parts);
    Ok(assembler.out)
}

/// A fragment, and what its numbers are in the whole file.
struct Part {
    fragment: Fragment,
    placement: Placement,
    structs: Vec<usize>,
    attribute_groups: Vec<usize>,
    first_node: u32,
}

struct Assembler<'m> {
    module: &'m Module,
    options: &'m Options,
    out: String,
    namesakes: Namesakes,
    /// How each symbol is spelt, as a range of `spellings`.
    names: SecondaryMap<Symbol, Range<usize>>,
    spellings: String,
    structs: IndexSet<String, FxBuildHasher>,
    attribute_groups: IndexSet<String, FxBuildHasher>,
    nodes: u32,
    /// The text that splats have needed so far.
    splat_bytes: u64,
    /// Where that passed the limit. From there on, none is written out.
    excess: Option<Loc>,
}

impl<'m> Assembler<'m> {
    fn new(module: &'m Module, options: &'m Options) -> Self {
        let namesakes = Namesakes::new(module);
        let (mut names, mut spellings) = (SecondaryMap::new(), String::new());
        for &symbol in module.symbols() {
            let renamed = namesakes.renamed.get(&symbol).map(String::as_str);
            let start = spellings.len();
            push_identifier(&mut spellings, renamed.unwrap_or(module[symbol].name()));
            names[symbol] = start..spellings.len();
        }
        Self {
            module,
            options,
            out: String::new(),
            namesakes,
            names,
            spellings,
            structs: IndexSet::default(),
            attribute_groups: IndexSet::default(),
            nodes: if options.dwarf_version.is_some() { debug_info::UNIT_NODES } else { 0 },
            splat_bytes: 0,
            excess: None,
        }
    }

    /// Gives the structs and attribute groups of `fragment` the numbers of their equals, or new ones.
    fn number(&mut self, fragment: Fragment, placement: Placement) -> Part {
        let (structs, attribute_groups, first_node) = (Vec::new(), Vec::new(), self.nodes);
        self.nodes += fragment.metadata.count;
        let mut part = Part { fragment, placement, structs, attribute_groups, first_node };
        // A struct comes after those that it contains, so they have their numbers.
        for body in &part.fragment.structs {
            self.append(&part, body);
            part.structs.push(self.structs.insert_full(std::mem::take(&mut self.out)).0);
        }
        for attributes in &part.fragment.attribute_groups {
            self.append(&part, attributes);
            let number = self.attribute_groups.insert_full(std::mem::take(&mut self.out)).0;
            part.attribute_groups.push(number);
        }
        part
    }

    fn header(&mut self) {
        let source = Quoted(self.module.file_path(debug_info::main_file(self.module)));
        let triple = Quoted(self.options.target.triple());
        _ = writeln!(self.out, "source_filename = {source}\ntarget triple = {triple}\n");
        for (number, body) in self.structs.iter().enumerate() {
            _ = writeln!(self.out, "%struct.{number} = type {body}");
        }
        if !self.structs.is_empty() {
            self.out.push('\n');
        }
    }

    /// Appends the globals, then the functions.
    fn definitions(&mut self, parts: &[Part]) {
        let start = self.out.len();
        for part in parts {
            part.defined(&part.fragment.globals).for_each(|global| self.append(part, global));
        }
        for part in parts {
            for function in part.defined(&part.fragment.functions) {
                if self.out.len() > start {
                    self.out.push('\n');
                }
                self.append(part, function);
            }
        }
    }

    fn declarations(&mut self, parts: &[Part]) {
        let mut seen = FxHashSet::default();
        for part in parts {
            for declaration in part.fragment.declarations.iter().filter(|it| seen.insert(*it)) {
                self.append(part, declaration);
            }
        }
    }

    fn attribute_groups(&mut self) {
        if !self.attribute_groups.is_empty() {
            self.out.push('\n');
        }
        for (number, attributes) in self.attribute_groups.iter().enumerate() {
            _ = writeln!(self.out, "attributes #{number} = {{{attributes} }}");
        }
    }

    /// Appends the module's flags, and every node.
    fn metadata(&mut self, parts: &[Part]) {
        let (mut flags, mut unit) =
            (vec![r#"i32 8, !"PIC Level", i32 2"#.to_owned()], String::new());
        self.out.push('\n');
        if let Some(version) = self.options.dwarf_version {
            _ = writeln!(self.out, "!llvm.dbg.cu = !{{{}}}", debug_info::UNIT);
            flags.push(format!(r#"i32 7, !"Dwarf Version", i32 {version}"#));
            flags.push(r#"i32 2, !"Debug Info Version", i32 3"#.to_owned());
            unit = debug_info::compile_unit(self.module);
        }
        let nodes = (self.nodes..).take(flags.len());
        let nodes: Vec<String> = nodes.map(|number| format!("!{number}")).collect();
        _ = write!(self.out, "!llvm.module.flags = !{{{}}}\n\n{unit}", nodes.join(", "));
        parts.iter().for_each(|part| self.append(part, &part.fragment.metadata.text));
        for (node, flag) in nodes.iter().zip(flags) {
            _ = writeln!(self.out, "{node} = !{{{flag}}}");
        }
    }

    /// Appends `text` of `part`, with its references filled in.
    fn append(&mut self, part: &Part, mut text: &str) {
        while let Some((before, reference, after)) = Reference::split(text) {
            self.out.push_str(before);
            self.fill_in(part, reference);
            text = after;
        }
        self.out.push_str(text);
    }

    fn fill_in(&mut self, part: &Part, reference: Reference) {
        match reference {
            Reference::Name(symbol) => {
                self.out += &self.spellings[self.names[part.placement.linked(symbol)].clone()];
            }
            Reference::QuotedName(symbol) => {
                let name = self.module[part.placement.linked(symbol)].name();
                push_quoted(&mut self.out, name.as_bytes());
            }
            Reference::Struct(number) => self.numbered("%struct.", part.structs[number as usize]),
            Reference::AttributeGroup(number) => {
                self.numbered("#", part.attribute_groups[number as usize]);
            }
            Reference::Node(number) => self.numbered("!", part.first_node + number),
            Reference::CompileUnit => self.out += debug_info::UNIT,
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
        self.append(part, member);
        self.out += ", ";
        let rest = ((self.out.len() - start) as u64).saturating_mul(length - 1);
        self.splat_bytes = self.splat_bytes.saturating_add(rest);
        if self.splat_bytes > SPLAT_TEXT {
            self.excess.get_or_insert(*loc);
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

impl Part {
    /// The text of each of `symbols` for which no other unit's has been chosen.
    fn defined<'p>(
        &'p self,
        symbols: &'p [(Symbol, Range<usize>)],
    ) -> impl Iterator<Item = &'p str> {
        let chosen = symbols.iter().filter(|(symbol, _)| self.placement.defines(*symbol));
        chosen.map(|(_, range)| &self.fragment.text[range.clone()])
    }
}
