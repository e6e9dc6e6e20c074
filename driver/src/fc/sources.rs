//! The text of a Fortran source and of the modules that it uses, for what flang's MLIR does not say.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::Path;
use std::process::Stdio;

use super::compilation::Compilation;
use crate::session::Session;

/// flang takes files with these endings to be in free form, and does not expand their macros.
const PLAIN_ENDINGS: [&str; 5] = ["f90", "f95", "f03", "f08", "f18"];

/// The input of `fortran` as it stands, unless it is a pipe, which can be read only once.
pub fn in_lower_case(fortran: &Compilation) -> Option<String> {
    let is_file = fs::metadata(&fortran.input).is_ok_and(|it| it.is_file());
    let bytes = if is_file { fs::read(&fortran.input).ok()? } else { return None };
    Some(String::from_utf8_lossy(&bytes).to_ascii_lowercase())
}

/// Free-form text that holds the file at `path`, which `fortran` compiles or includes. `NAME.mod`
/// stands for the file of a module.
///
/// `expanded` keeps what the preprocessor has made, if it has had to run.
pub fn read(
    fortran: &Compilation,
    path: &str,
    expanded: &mut Option<String>,
    session: &Session,
) -> Option<String> {
    if let Some(module) = path.strip_suffix(".mod") {
        return module_file(fortran, module);
    }
    let is_plain =
        fortran.input.extension().is_some_and(|it| PLAIN_ENDINGS.iter().any(|known| it == *known))
            && !fortran.job.has("-cpp")
            && !fortran.job.has("-ffixed-form");
    if is_plain && let Ok(bytes) = fs::read(path) {
        let text = String::from_utf8_lossy(&bytes);
        if !text.lines().any(|line| line.trim_start().starts_with('#')) {
            return Some(text.into_owned());
        }
    }
    if expanded.is_none() {
        let mut command = fortran.with_action("-E").command();
        command.args(["-fpreprocess-include-lines", "-o", "-"]).stdin(Stdio::null());
        let output = session.capture(command.stdout(Stdio::piped())).ok()?;
        *expanded = Some(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    expanded.clone()
}

/// Looks where flang does: in the current folder, and then in those that the flags name.
fn module_file(fortran: &Compilation, module: &str) -> Option<String> {
    let job = &fortran.job;
    let mut name = OsString::from(module);
    name.push(job.value("-module-suffix").unwrap_or(".mod".as_ref()));
    let included = job.args.windows(2).filter(|pair| pair[0] == "-I").map(|pair| &*pair[1]);
    let folders = [OsStr::new(".")].into_iter().chain(included).chain(job.value("-module-dir"));
    let mut files = folders.filter_map(|folder| fs::read(Path::new(folder).join(&name)).ok());
    files.next().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}
