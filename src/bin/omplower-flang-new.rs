//! `omplower fc` in one word, for build systems.
//!
//! fpm chooses its flags by a compiler's name, and before 0.13 takes only `flang-new` for LLVM's.

use std::env;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let error = match env::current_exe().and_then(|this| this.canonicalize()) {
        Ok(this) => Command::new(this.with_file_name("omplower"))
            .arg("fc")
            .args(env::args_os().skip(1))
            .exec(),
        Err(error) => error,
    };
    let _ = writeln!(io::stderr(), "error: cannot run the `omplower` beside this command: {error}");
    ExitCode::FAILURE
}
