//! Lowers the modules of a program, and has clang compile and link them with its other files.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{env, fs, mem};

use omplower_ir::{Module, Target};
use omplower_pipeline::{Emit, Library, OptLevel, Options};

use crate::error::Context;
use crate::libraries::{self, Search, linker_args};
use crate::session::Session;
use crate::source::refuse_fortran;
use crate::workspace::Workspace;
use crate::{Error, Format, Observer, Result, Source, Tool, Toolchain};
use crate::{features, libmvec, libomp_version};

/// We may spell the triple our way; and `omp.simd` only asks for vectors.
pub const QUIET: [&str; 2] = ["-Wno-override-module", "-Wno-pass-failed"];

/// What to build from. The linker gets the inputs in the order in which they are added.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Program {
    inputs: Vec<Input>,
    merges: bool,
    options: Options,
    clang_args: Vec<OsString>,
    library_folders: Vec<PathBuf>,
    library_names: Vec<OsString>,
}

#[derive(Clone, Debug)]
enum Input {
    Module(Box<Module>),
    Source(Source),
    File(PathBuf),
}

impl Program {
    /// Adds a module to lower.
    pub fn module(mut self, module: Module) -> Self {
        self.inputs.push(Input::Module(module.into()));
        self
    }

    /// Adds the text of a module.
    pub fn source(mut self, source: Source) -> Self {
        self.inputs.push(Input::Source(source));
        self
    }

    /// Adds a file that clang takes as it is: C, an object or a library.
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.inputs.push(Input::File(path.into()));
        self
    }

    /// Says whether to [merge](omplower_ir::merge) the modules, so that they are optimised as one.
    /// The linker gets that in place of the first.
    pub fn merge(mut self, merges: bool) -> Self {
        self.merges = merges;
        self
    }

    /// Says how to lower the modules. clang follows the target, `cpu`, level, `debug_info` and
    /// `sanitize_thread` too; `emit` and `passes` do not apply.
    pub fn options(mut self, options: Options) -> Self {
        self.options = Options { emit: Emit::Ll, passes: None, ..options };
        self
    }

    /// Passes an argument to clang, such as `-march=native`.
    pub fn clang_arg(mut self, arg: impl Into<OsString>) -> Self {
        self.clang_args.push(arg.into());
        self
    }

    /// Looks for libraries in a folder, as `-L` does.
    pub fn library_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.library_folders.push(folder.into());
        self
    }

    /// Links with a library, as `-l` does.
    pub fn library(mut self, name: impl Into<OsString>) -> Self {
        self.library_names.push(name.into());
        self
    }
}

/// The kind of file to build.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Product {
    /// A program that starts at `main`.
    Executable,
    /// A library to link with or to load. It finds its runtime libraries by itself.
    SharedLibrary,
    /// One position-independent object, with no library in it.
    Object,
}

/// A file that has been built. It is temporary, so copy it to keep it.
#[derive(Debug)]
pub struct Artifact {
    path: PathBuf,
    _workspace: Workspace,
}

impl Artifact {
    /// Where the file is, until this is dropped.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Toolchain {
    /// Builds `program`.
    pub fn build(
        &self,
        mut program: Program,
        product: Product,
        observer: &mut dyn Observer,
    ) -> Result<Artifact> {
        let mut session = Session::new(self, observer)?;
        let inputs = lower(&mut program, &mut session)?;
        let path = run_clang(&program, product, &inputs, &mut session)?;
        Ok(Artifact { path, _workspace: session.workspace })
    }

    /// Builds an executable, and runs it with `args` and with this process's standard streams.
    pub fn run(
        &self,
        mut program: Program,
        args: &[OsString],
        observer: &mut dyn Observer,
    ) -> Result<ExitStatus> {
        let mut session = Session::new(self, observer)?;
        let inputs = lower(&mut program, &mut session)?;
        if !libraries::is_host(&inputs.target) {
            return Err(Error::foreign(&inputs.target));
        }
        let executable = run_clang(&program, Product::Executable, &inputs, &mut session)?;
        let mut command = session.workspace.foreground(&executable);
        if program.options.sanitize_thread {
            // The accesses of libomp itself would look like races. Later options win.
            let mut options = OsString::from("ignore_noninstrumented_modules=1 ");
            options.push(env::var_os("TSAN_OPTIONS").unwrap_or_default());
            command.env("TSAN_OPTIONS", options);
        }
        command.args(args).status().cannot("run", executable)
    }
}

/// The inputs of a program, in forms that clang takes.
struct Lowered {
    files: Vec<PathBuf>,
    target: Target,
    needs_flang_rt: bool,
    has_mlir: bool,
}

fn lower(program: &mut Program, session: &mut Session) -> Result<Lowered> {
    let mut target = None;
    let mut needs_flang_rt = false;
    let is_mlir = |input: &Input| matches!(input, Input::Source(it) if it.format == Format::Mlir);
    let has_mlir = program.inputs.iter().any(is_mlir);
    if program.merges {
        program.inputs = merged(mem::take(&mut program.inputs))?;
    }
    let mut files = Vec::new();
    for input in mem::take(&mut program.inputs) {
        let module = match input {
            Input::Module(module) => *module,
            Input::Source(source) => source.into_module()?,
            Input::File(path) => {
                refuse_fortran(&path)?;
                path.metadata().cannot("read", &path)?;
                files.push(path);
                continue;
            }
        };
        if target.is_none() {
            target = Some(settle_target(program, module.target.as_ref(), session)?);
        }
        let (options, args) = (&program.options, &program.clang_args);
        let libmvec_functions =
            libmvec::functions_for(&module, options, Tool::Clang, args, session)?;
        let compiled =
            session.compile(module, &Options { libmvec_functions, ..options.clone() })?;
        needs_flang_rt |= compiled.libraries().contains(&Library::FlangRt);
        let file = session.workspace.path(format!("{}.ll", files.len()));
        fs::write(&file, compiled.text).cannot("write", &file)?;
        files.push(file);
    }
    let target = match target {
        Some(target) => target,
        None => settle_target(program, None, session)?,
    };
    Ok(Lowered { files, target, needs_flang_rt, has_mlir })
}

/// The same `inputs`, with one module in place of all.
fn merged(inputs: Vec<Input>) -> Result<Vec<Input>> {
    let first = inputs.iter().position(|input| !matches!(input, Input::File(_)));
    let (mut modules, mut rest) = (Vec::new(), Vec::new());
    for input in inputs {
        match input {
            Input::Module(module) => modules.push(*module),
            Input::Source(source) => modules.push(source.into_module()?),
            Input::File(_) => rest.push(input),
        }
    }
    if let Some(first) = first {
        rest.insert(first, Input::Module(omplower_ir::merge(&modules)?.into()));
    }
    Ok(rest)
}

/// Makes the options and clang's arguments agree on one target, by default that of the `first` module.
fn settle_target(
    program: &mut Program,
    first: Option<&Target>,
    session: &Session,
) -> Result<Target> {
    let Program { options, clang_args, .. } = program;
    let mut target = match (options.target.take(), first) {
        (Some(target), _) => target,
        // The processor that a module names is its own affair.
        (None, Some(first)) => first.triple().parse()?,
        (None, None) => Target::host()?,
    };
    if let Some(cpu) = options.cpu.take() {
        target = target.with_cpu(&cpu)?;
    }
    clang_args.splice(..0, features::cpu_flag(&target));
    let may_add_features = |arg: &OsString| !arg.as_encoded_bytes().starts_with(b"-O");
    if target.features().is_empty() && clang_args.iter().any(may_add_features) {
        let clang = session.toolchain.find(Tool::Clang)?;
        target = features::of_clang(target, &clang, clang_args, session)?;
    }
    options.target = Some(target.clone());
    Ok(target)
}

fn run_clang(
    program: &Program,
    product: Product,
    inputs: &Lowered,
    session: &mut Session,
) -> Result<PathBuf> {
    let (clang, options) = (session.toolchain.find(Tool::Clang)?, &program.options);
    let mut command = Command::new(&clang);
    command.args(libraries::target_flag(&inputs.target)).args(QUIET).args(session.colour_flag());
    command.arg(if options.opt_level == OptLevel::O0 { "-O0" } else { "-O2" });
    command.args(options.debug_info.then_some("-g"));
    command.args(options.sanitize_thread.then_some("-fsanitize=thread"));
    command.args(match product {
        Product::Executable => &[][..],
        Product::SharedLibrary => &["-fPIC", "-shared"],
        Product::Object if inputs.files.len() == 1 => &["-fPIC", "-c"],
        Product::Object => &["-fPIC", "-r", "-nostdlib", "-fno-sanitize-link-runtime"],
    });
    command.args(&inputs.files).args(&program.clang_args);
    if product != Product::Object {
        for folder in &program.library_folders {
            command.arg("-L").arg(folder);
        }
        for name in &program.library_names {
            command.arg("-l").arg(name);
        }
        for arg in runtime_libraries(program, inputs, &clang, session)? {
            command.arg("-Xlinker").arg(arg);
        }
    }
    let built = session.workspace.path("program");
    session.run(command.arg("-o").arg(&built))?;
    if !built.exists() {
        return Err(Error::failed(clang, "it found nothing to compile"));
    }
    Ok(built)
}

/// The files that clang takes as they are may need libomp and libatomic, if the modules do not.
fn runtime_libraries(
    program: &Program,
    inputs: &Lowered,
    clang: &Path,
    session: &mut Session,
) -> Result<Vec<OsString>> {
    let mut args = Vec::new();
    if inputs.needs_flang_rt || inputs.has_mlir {
        match session.toolchain.find_library(Library::FlangRt, &inputs.target) {
            Ok(file) => args.extend(linker_args(&file)),
            Err(error) if inputs.needs_flang_rt => return Err(error),
            // It was only for the objects that flang may have made beside the MLIR.
            Err(_) => {}
        }
    }
    let mut search = Search::like(clang, &inputs.target, session)?;
    search.folders.splice(..0, program.library_folders.iter().cloned());
    let libomp = search.find(Library::Libomp, session)?;
    libomp_version::check(&libomp, &inputs.files)?;
    args.extend(linker_args(&libomp));
    if program.options.sanitize_thread {
        args.extend(linker_args(&search.find(Library::Archer, session)?));
    }
    args.extend(libraries::libatomic(&inputs.target));
    args.push("-lm".into());
    Ok(args)
}
