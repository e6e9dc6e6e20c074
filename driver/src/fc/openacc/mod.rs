//! What `-fopenacc` adds: the `openacc` module, and the passes that flang does not yet run itself.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::compilation::Compilation;
use crate::Result;
use crate::error::Context;
use crate::session::Session;

const HEADER: &str = include_str!("openacc_lib.h");
const MODULE: &str = "module openacc\n  include 'openacc_lib.h'\nend module\n";

/// These make each region use its own copies, and give the variables that no clause names their
/// roles. The second would take a section's variable for unnamed unless the first has run. flang
/// does not convert the loops in recipes.
const PASSES: &str = "--pass-pipeline=builtin.module(\
    func.func(openacc-legalize-data-values),\
    acc-initialize-fir-analyses,acc-implicit-data,\
    func.func(openacc-legalize-data-values),\
    acc.private.recipe(cfg-conversion),\
    acc.firstprivate.recipe(cfg-conversion),\
    acc.reduction.recipe(cfg-conversion))";

/// flang says this if a plain DO in `kernels` has a branch such as CYCLE, unless plain loops are
/// left as they are.
const UNSTRUCTURED: &str = "unstructured do loop in acc kernels";
const KEEP_PLAIN_LOOPS: [&str; 2] = ["-mmlir", "--openacc-do-loop-to-acc-loop=false"];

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

/// Turns Fortran into MLIR that is ready for flang's other passes, and gives the job that runs them.
pub fn prepare(fortran: &Compilation, folder: &Path, session: &mut Session) -> Result<Compilation> {
    let mut name = fortran.input.file_stem().unwrap_or_default().to_owned();
    name.push(".mlir");
    let (first, input) = (folder.join("hlfir"), folder.join(name));
    high_level_mlir(fortran, &first, session)?;
    let mlir = fs::read_to_string(&first).cannot("read", &first)?;
    fs::write(&first, without_recipe_assignments(&mlir)).cannot("write", &first)?;
    let mut optimiser = Command::new(fortran.job.program.with_file_name("fir-opt"));
    optimiser.args([PASSES, "--mlir-print-debuginfo"]).arg(first).arg("-o").arg(&input);
    session.run(&mut optimiser)?;
    Ok(Compilation { language: "mlir".into(), input, ..fortran.clone() })
}

/// The importer makes its own copies, and flang fails on some assignments in its recipes for them.
fn without_recipe_assignments(mlir: &str) -> String {
    let mut in_recipe = false;
    let is_kept = |line: &&str| {
        if let Some(member) =
            line.strip_prefix("  ").filter(|it| it.starts_with(char::is_alphabetic))
        {
            in_recipe = member.starts_with("acc.firstprivate.recipe");
        }
        !(in_recipe && line.trim_start().starts_with("hlfir.assign "))
    };
    mlir.split_inclusive('\n').filter(is_kept).collect()
}

fn high_level_mlir(fortran: &Compilation, output: &Path, session: &mut Session) -> Result {
    let mut command = fortran.with_action("-emit-hlfir").command();
    command.args(["-mmlir", "--mlir-print-debuginfo", "-o"]).arg(output);
    command.args(["-mmlir", "--enable-delayed-privatization-staging"]);
    let mut ran = session.capture(command.args(session.colour_flag()))?;
    if !ran.status.success() && String::from_utf8_lossy(&ran.stderr).contains(UNSTRUCTURED) {
        ran = session.capture(command.args(KEEP_PLAIN_LOOPS))?;
    }
    session.conclude(&command, &ran)
}
