//! Tells which functions the libmvec has that a program will be linked with.
//!
//! glibc has added them over many releases, and a call to one that it lacks would not link.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use omplower_ir::{Flags, Module, Op, Target};
use omplower_pipeline::{Library, OptLevel, Options};

use crate::libraries::Search;
use crate::session::Session;
use crate::{Result, Tool};

/// What [`Options::libmvec_functions`] should be for `module`, if `driver` links it under `args`.
pub fn functions_for(
    module: &Module,
    options: &Options,
    driver: Tool,
    args: &[OsString],
    session: &mut Session,
) -> Result<Option<Vec<String>>> {
    let is_open = options.libmvec_functions.is_none() && options.opt_level != OptLevel::O0;
    if !is_open || !(options.vector_maths || approximates(module)) {
        return Ok(options.libmvec_functions.clone());
    }
    let target = options.target.clone().or(module.target.clone()).map_or_else(Target::host, Ok)?;
    let driver = session.toolchain.find(driver)?;
    let search = Search::with_args(&driver, &target, &choosing_libc(args), session)?;
    let library = search.find(Library::Libmvec, session);
    Ok(Some(library.map_or(Vec::new(), |file| functions_in(&file))))
}

fn approximates(module: &Module) -> bool {
    let mut insts = module.bodies().into_iter().flat_map(|(_, body)| module.nested_insts(body));
    insts.any(|inst| match &module[inst].op {
        Op::Unary { flags, .. } | Op::Binary { flags, .. } => flags.contains(Flags::AFN),
        Op::Call(call) => call.flags.contains(Flags::AFN),
        _ => false,
    })
}

/// Those of a driver's `args` that choose another C library.
fn choosing_libc(args: &[OsString]) -> Vec<OsString> {
    let chooses = |&(at, arg): &(usize, &OsString)| {
        arg.as_encoded_bytes().starts_with(b"--sysroot") || at > 0 && args[at - 1] == "--sysroot"
    };
    args.iter().enumerate().filter(chooses).map(|(_, arg)| arg.clone()).collect()
}

/// The functions that the libmvec in the file `library` has.
///
/// Each function has a symbol for two `double`s, such as `_ZGVbN2vv_pow`.
pub fn functions_in(library: &Path) -> Vec<String> {
    let bytes = fs::read(library).unwrap_or_default();
    let function = |string: &[u8]| {
        let symbol = str::from_utf8(string.strip_prefix(b"_ZGV")?).ok()?;
        let (form, name) = symbol.split_once('_')?;
        form.contains("N2v").then(|| name.to_owned())
    };
    bytes.split(|&byte| byte == 0).filter_map(function).collect()
}
