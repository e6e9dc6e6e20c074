//! Prints a lowered module as LLVM assembly. This crate knows nothing of OpenMP.
//!
//! The output is one dialect that clang 16 and later accept for every [`Target`]. It states no
//! data layout, since clang would override it; every alignment is explicit instead. It assumes
//! nothing of where symbols bind, so it suits executables and shared libraries alike.

#[macro_use]
mod print;

mod attributes;
mod constants;
mod debug_info;
mod functions;
mod instructions;
mod intrinsics;
mod library;
mod metadata;
mod names;
mod splats;
mod symbols;
mod types;

use omplower_ir::{Diagnostic, Loc, Lowered, Module, Target};

use crate::attributes::AttributeGroups;
use crate::debug_info::DebugInfo;
use crate::functions::Edges;
use crate::intrinsics::Intrinsics;
use crate::library::Namesakes;
use crate::metadata::Metadata;
use crate::names::{Locals, Quoted};
use crate::splats::Splats;
use crate::types::Types;

/// What to generate code for.
#[derive(Clone, Debug)]
pub struct Options {
    /// The machine that the code will run on.
    pub target: Target,
    /// The version of DWARF in which to describe functions and source lines, if at all.
    pub dwarf_version: Option<u8>,
    /// Whether `clang -fsanitize=thread` should instrument the functions.
    pub sanitize_thread: bool,
}

/// The text of a `.ll` file for `module`.
///
/// # Errors
///
/// If its splats are too long to write out.
pub fn emit(module: &Lowered, options: &Options) -> Result<String, Diagnostic> {
    let mut emitter = Emitter::new(module, options);
    emitter.symbols();
    emitter.splats.check(module)?;
    emitter.intrinsic_declarations();
    emitter.attribute_groups();
    emitter.metadata();
    Ok(emitter.finish())
}

/// The text so far, and the tables of what it refers to. Each file adds its own methods.
struct Emitter<'m> {
    module: &'m Module,
    options: &'m Options,
    out: String,
    /// The place of what is being printed.
    loc: Loc,
    types: Types,
    splats: Splats,
    namesakes: Namesakes,
    locals: Locals<'m>,
    edges: Edges<'m>,
    intrinsics: Intrinsics,
    attribute_groups: AttributeGroups,
    metadata: Metadata,
    debug_info: Option<DebugInfo>,
}

impl<'m> Emitter<'m> {
    fn new(module: &'m Module, options: &'m Options) -> Self {
        let mut metadata = Metadata::new(module);
        let debug_info = options.dwarf_version.map(|_| DebugInfo::new(module, &mut metadata));
        Self {
            module,
            options,
            out: String::new(),
            loc: Loc::default(),
            types: Types::new(module),
            splats: Splats::default(),
            namesakes: Namesakes::new(module),
            locals: Locals::default(),
            edges: Edges::default(),
            intrinsics: Intrinsics::default(),
            attribute_groups: AttributeGroups::default(),
            metadata,
            debug_info,
        }
    }

    /// Puts in front what LLVM must read first, and is known only now.
    fn finish(mut self) -> String {
        let source = Quoted(self.module.file_path(debug_info::main_file(self.module)));
        let triple = Quoted(self.options.target.triple());
        let types = self.types.definitions();
        let header = format!("source_filename = {source}\ntarget triple = {triple}\n\n{types}");
        self.out.insert_str(0, &header);
        self.out
    }
}
