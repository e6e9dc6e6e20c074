//! Asks clang or flang what it would do, so that we need not know its flags or its folders.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use omplower_ir::Target;

use crate::session::Session;
use crate::{Error, Result};

/// The answer of a driver to `-###`.
#[derive(Debug, Default, PartialEq)]
pub struct Plan {
    triple: String,
    /// What the driver says of itself, and of the installations that it has found.
    pub banner: Vec<u8>,
    /// The driver's warnings and errors.
    pub messages: Vec<u8>,
    pub jobs: Vec<Job>,
}

/// One run of a program.
#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub program: PathBuf,
    pub args: Vec<OsString>,
}

impl Plan {
    /// The jobs keep their intermediate files in the session's folder.
    pub fn new(driver: &Path, args: &[impl AsRef<OsStr>], session: &mut Session) -> Result<Self> {
        let mut command = Command::new(driver);
        let output = session.capture(command.arg("-###").args(args).stdout(Stdio::null()))?;
        let plan = Self::parse(&output.stderr);
        if !output.status.success() {
            session.relay(&plan.messages);
            return Err(Error::failed(driver, output.status));
        }
        Ok(plan)
    }

    pub fn target(&self) -> Result<Target> {
        Ok(self.triple.parse()?)
    }

    fn parse(mut text: &[u8]) -> Self {
        let mut plan = Self::default();
        while !text.is_empty() {
            if let Some(program) = take_word(&mut text) {
                let args = std::iter::from_fn(|| take_word(&mut text)).collect();
                plan.jobs.push(Job { program: program.into(), args });
                text = text.strip_prefix(b"\n").unwrap_or(text);
                continue;
            }
            let end = text.iter().position(|&byte| byte == b'\n').map_or(text.len(), |at| at + 1);
            let line;
            (line, text) = text.split_at(end);
            let readable = String::from_utf8_lossy(line);
            if let Some(triple) = readable.strip_prefix("Target: ") {
                plan.triple = triple.trim_end().to_owned();
            }
            if ["error: ", "warning: ", "note: "].iter().any(|kind| readable.contains(kind)) {
                plan.messages.extend(line);
            } else {
                plan.banner.extend(line);
            }
        }
        plan
    }
}

/// Takes a space and a word in double quotes, within which a backslash escapes any byte.
fn take_word(text: &mut &[u8]) -> Option<OsString> {
    let mut bytes = text.strip_prefix(b" \"")?.iter();
    let mut word = Vec::new();
    loop {
        match *bytes.next()? {
            b'"' => break,
            b'\\' => word.push(*bytes.next()?),
            byte => word.push(byte),
        }
    }
    *text = bytes.as_slice();
    Some(OsString::from_vec(word))
}

/// The reverse of [`take_word`].
fn put_quoted(line: &mut Vec<u8>, word: &OsStr) {
    line.extend(b" \"");
    for &byte in word.as_bytes() {
        if b"\"\\$".contains(&byte) {
            line.push(b'\\');
        }
        line.push(byte);
    }
    line.push(b'"');
}

impl Job {
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.args);
        command
    }

    /// The job as a driver prints it for `-v`, from which CMake learns the libraries.
    pub fn to_line(&self) -> Vec<u8> {
        let mut line = Vec::new();
        put_quoted(&mut line, self.program.as_os_str());
        for arg in &self.args {
            let is_special = |byte: &u8| byte.is_ascii_whitespace() || b"\"'\\$".contains(byte);
            if arg.is_empty() || arg.as_bytes().iter().any(is_special) {
                put_quoted(&mut line, arg);
            } else {
                line.push(b' ');
                line.extend(arg.as_bytes());
            }
        }
        line.push(b'\n');
        line
    }

    pub fn has(&self, flag: &str) -> bool {
        self.args.iter().any(|arg| arg == flag)
    }

    /// The rest of each argument that starts with `prefix`.
    pub fn joined(&self, prefix: &str) -> impl Iterator<Item = &OsStr> {
        let rests =
            self.args.iter().filter_map(|arg| arg.as_bytes().strip_prefix(prefix.as_bytes()));
        rests.map(OsStr::from_bytes)
    }

    /// The argument after the last `flag`.
    pub fn value(&self, flag: &str) -> Option<&OsStr> {
        let at = self.args.iter().rposition(|arg| arg == flag)?;
        self.args.get(at + 1).map(OsString::as_os_str)
    }

    /// Whether this runs the linker, which alone is told of folders for libraries.
    pub fn links(&self) -> bool {
        self.joined("-L").next().is_some()
    }

    /// Where a linker looks for libraries.
    pub fn library_folders(&self) -> Vec<PathBuf> {
        self.joined("-L").map(PathBuf::from).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_keep_every_byte() {
        let plan = Plan::parse(
            b"flang version 22\nTarget: x86_64-pc-linux-gnu\nflang: warning: unused\n \
              \"/bin/flang\" \"a \\\"b\\\" \\$\\\\\" \"two\nlines\xff\" \"\"\n \"ld\"\n",
        );
        let args = [&b"a \"b\" $\\"[..], b"two\nlines\xff", b""].map(OsStr::from_bytes);
        let jobs = vec![
            Job { program: "/bin/flang".into(), args: args.map(OsString::from).into() },
            Job { program: "ld".into(), args: Vec::new() },
        ];
        let messages = b"flang: warning: unused\n".to_vec();
        let banner = b"flang version 22\nTarget: x86_64-pc-linux-gnu\n".to_vec();
        assert_eq!(
            plan.jobs[0].to_line(),
            b" \"/bin/flang\" \"a \\\"b\\\" \\$\\\\\" \"two\nlines\xff\" \"\"\n"
        );
        assert_eq!(plan, Plan { triple: "x86_64-pc-linux-gnu".into(), banner, messages, jobs });
    }
}
