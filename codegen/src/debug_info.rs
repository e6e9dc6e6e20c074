//! Tells debuggers where each function and instruction comes from.

use omplower_ir::{File, Linking, Loc, Module, Symbol};
use rustc_hash::FxHashMap;

use crate::Emitter;
use crate::metadata::{Metadata, Node};
use crate::names::Quoted;
use crate::references::Reference;

/// The nodes that locations refer to.
pub(crate) struct DebugInfo {
    function_type: Node,
    files: Files,
    subprogram: Node,
    /// The current function, as the scope for its instructions from each file.
    scopes: FxHashMap<File, Node>,
}

#[derive(Default)]
struct Files(FxHashMap<File, Node>);

impl Files {
    fn node(&mut self, module: &Module, metadata: &mut Metadata, file: File) -> Node {
        *self.0.entry(file).or_insert_with(|| {
            let path = Quoted(module.file_path(file));
            metadata.node(format_args!(r#"!DIFile(filename: {path}, directory: "")"#))
        })
    }
}

/// The first file that a symbol is said to come from.
pub(crate) fn main_file(module: &Module) -> File {
    let mut files = module.symbols().iter().map(|&symbol| module[symbol].loc.file);
    files.find(|&file| file != File::default()).unwrap_or_default()
}

/// How many nodes [`compile_unit`] defines. They come first in the file.
pub(crate) const UNIT_NODES: u32 = 2;
pub(crate) const UNIT: &str = "!1";

/// The nodes that describe the whole module.
pub(crate) fn compile_unit(module: &Module) -> String {
    let path = Quoted(module.file_path(main_file(module)));
    // `LineTablesOnly` would leave out the functions, and a debugger their prologues' ends.
    format!(
        "!0 = !DIFile(filename: {path}, directory: \"\")\n\
         {UNIT} = distinct !DICompileUnit(language: DW_LANG_C99, file: !0, \
         producer: \"omplower\", emissionKind: FullDebug, nameTableKind: None)\n"
    )
}

impl DebugInfo {
    pub fn new(metadata: &mut Metadata) -> Self {
        let function_type = metadata.node(format_args!("!DISubroutineType(types: !{{}})"));
        let (files, subprogram, scopes) = Default::default();
        Self { function_type, files, subprogram, scopes }
    }
}

impl Emitter<'_> {
    /// Describes the function whose header is being printed.
    pub(crate) fn subprogram(&mut self, symbol: Symbol, linking: &Linking) {
        let Some(info) = &mut self.debug_info else { return };
        let (name, unit) = (Reference::QuotedName(symbol), Reference::CompileUnit);
        let function_type = info.function_type;
        let Loc { file: source, line, .. } = self.module[symbol].loc;
        let file = info.files.node(self.module, &mut self.metadata, source);
        let local = if linking.is_local() { " | DISPFlagLocalToUnit" } else { "" };
        let subprogram = self.metadata.node(format_args!(
            "distinct !DISubprogram(name: {name}, scope: {file}, file: {file}, line: {line}, \
             type: {function_type}, scopeLine: {line}, spFlags: DISPFlagDefinition{local}, \
             unit: {unit})"
        ));
        info.subprogram = subprogram;
        info.scopes = FxHashMap::from_iter([(source, subprogram), (File::default(), subprogram)]);
        put!(self, " !dbg ", subprogram);
    }

    /// Ends the line of an instruction from `loc`.
    #[inline]
    pub(crate) fn end_line(&mut self, loc: Loc) {
        if self.debug_info.is_some() {
            self.location(loc);
        }
        put!(self, "\n");
    }

    fn location(&mut self, loc: Loc) {
        if let Some(DebugInfo { files, subprogram, scopes, .. }) = &mut self.debug_info {
            let scope = *scopes.entry(loc.file).or_insert_with(|| {
                let file = files.node(self.module, &mut self.metadata, loc.file);
                self.metadata.node(format_args!(
                    "!DILexicalBlockFile(scope: {subprogram}, file: {file}, discriminator: 0)"
                ))
            });
            // LLVM keeps 16 bits of a column.
            let column = u16::try_from(loc.column).map_or(0, u32::from);
            put!(self, ", !dbg !DILocation(line: ", loc.line, ", column: ", column);
            put!(self, ", scope: ", scope, ")");
        }
    }
}
