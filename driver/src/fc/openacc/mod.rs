//! The `openacc` module and its header, which flang lacks.

use std::fs;
use std::process::Command;

use super::compilation::Compilation;
use crate::Result;
use crate::error::Context;
use crate::session::Session;

const HEADER: &str = include_str!("openacc_lib.h");
const MODULE: &str = "module openacc\n  include 'openacc_lib.h'\nend module\n";

/// Lets `compilation` find `openacc_lib.h` and the module, which this builds once for a session.
pub fn provide_library(compilation: &mut Compilation, session: &mut Session) -> Result {
    // A module in a folder that `-I` names would not count as intrinsic.
    let [headers, modules] = ["include", "modules"].map(|name| session.workspace.path(name));
    let source = headers.join("openacc.f90");
    if !modules.exists() {
        for folder in [&headers, &modules] {
            fs::create_dir(folder).cannot("make", folder)?;
        }
        for (path, text) in [(&headers.join("openacc_lib.h"), HEADER), (&source, MODULE)] {
            fs::write(path, text).cannot("write", path)?;
        }
        let mut flang = Command::new(&compilation.job.program);
        session
            .run(flang.args(["-fc1", "-fsyntax-only", "-module-dir"]).arg(&modules).arg(source))?;
    }
    let args = &mut compilation.job.args;
    args.extend(["-I".into(), headers.into(), "-fintrinsic-modules-path".into(), modules.into()]);
    Ok(())
}
