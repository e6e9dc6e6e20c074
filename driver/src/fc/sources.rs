//! The text of a Fortran source, for the repairs that must read its directives.

use std::fs;
use std::process::Stdio;

use super::compilation::Compilation;
use crate::session::Session;

/// flang takes files with these endings to be in free form, and does not expand their macros.
const PLAIN_ENDINGS: [&str; 5] = ["f90", "f95", "f03", "f08", "f18"];

/// Free-form text that holds the file at `path`, which `fortran` compiles or includes.
///
/// `expanded` keeps what the preprocessor has made, if it has had to run.
pub fn read(
    fortran: &Compilation,
    path: &str,
    expanded: &mut Option<String>,
    session: &Session,
) -> Option<String> {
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
