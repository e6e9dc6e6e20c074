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
            }
            let end = text.iter().position(|&byte| byte == b'\n').map_or(text.len(), |at| at + 1);
            let line;
            (line, text) = text.split_at(end);
            let readable = String::from_utf8_lossy(line);
            if let Some(triple) = readable.strip_prefix("Target: ") {
                plan.triple = triple.trim_end().to_owned();
            } else if ["error: ", "warning: ", "note: "].iter().any(|kind| readable.contains(kind))
            {
                plan.messages.extend(line);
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

impl Job {
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.args);
        command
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
        assert_eq!(plan, Plan { triple: "x86_64-pc-linux-gnu".into(), messages, jobs });
    }
}
