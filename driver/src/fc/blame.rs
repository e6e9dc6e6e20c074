//! Says what has made flang crash, or refuse its own MLIR, by trying it without one thing at a time.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use omplower_ir::{Code, Diagnostic, Location};

use super::compilation::Compilation;
use super::gaps;
use super::piped::{Flang, Outcome, Stage};
use crate::Error;
use crate::session::Session;

/// How the report of a crash starts. What follows is of use only to LLVM's authors.
const CRASH_REPORT: &str = "PLEASE submit a bug report";
/// flang says this after it has written MLIR that breaks MLIR's rules.
const INVALID_MLIR: &str = "verification of lowering to FIR failed";

const NEWER_OPENMP: &str = "-fopenmp-version=52";
/// How the flags start that flang can do without.
const OPTIONAL_FLAGS: [&str; 5] =
    ["-O", "-debug-info-kind", "-fdo-concurrent", "-fstack-arrays", "-frepack"];

/// The search for a directive ends after this long.
const PATIENCE: Duration = Duration::from_secs(10);

/// `messages` up to the report of a crash, if there is one.
pub fn before_crash(messages: &[u8]) -> Option<String> {
    String::from_utf8_lossy(messages).split_once(CRASH_REPORT).map(|(before, _)| before.to_owned())
}

/// The error for a crash in LLVM's passes, whose report may name the function.
pub fn back_end_crash(fortran: &Compilation, messages: &[u8]) -> Error {
    let report = String::from_utf8_lossy(messages);
    let function = report.rsplit_once("on function ").and_then(|(_, rest)| rest.lines().next());
    let subject = function.map_or(String::new(), |name| format!("the function {name} of "));
    let message = format!("LLVM crashed in making code for {subject}`{}`", fortran.input.display());
    with_hint(Diagnostic::error(Code::Tool, message), "another `-O` level or `-march` may avoid it")
}

pub struct Search<'s, 'o> {
    pub fortran: &'s Compilation,
    /// The user's source, from which the input of `fortran` may have been made.
    pub original: &'s Path,
    /// Those for MLIR with which flang has failed.
    pub options: &'s [&'s str],
    pub folder: PathBuf,
    pub session: &'s mut Session<'o>,
}

#[derive(PartialEq)]
enum Verdict {
    Works,
    Crashes,
    Refuses,
}

impl Search<'_, '_> {
    /// Passes on what flang has said, and gives a better error than that it failed, if there is one.
    pub fn explain(&mut self, messages: &[u8]) -> Option<Error> {
        let (said, crash) = (String::from_utf8_lossy(messages), before_crash(messages));
        self.session.relay(crash.as_ref().map_or(messages, String::as_bytes));
        if let Some((message, hint)) = gaps::find(&said) {
            let is_of_declaration = message.contains("a declared reduction");
            let mut error = Diagnostic::error(Code::Tool, message);
            error.location = stated_location(&said);
            if is_of_declaration {
                let line = error.location.as_ref().map_or(0, |it| it.line);
                let mut places: Vec<_> =
                    self.declared_reductions().into_iter().map(|it| it.0).collect();
                // flang names the directive, its procedure, or something after it.
                let next = places.iter().position(|it| it.line >= line);
                error.location =
                    next.map(|it| places.remove(it)).or(places.pop()).or(error.location);
            }
            return Some(with_hint(error, hint));
        }
        if crash.is_none() && !said.contains(INVALID_MLIR) {
            return None;
        }
        let (input, verb) =
            (self.original.display(), if crash.is_some() { "crashed" } else { "failed" });
        let mut error =
            Diagnostic::error(Code::Tool, format!("flang {verb} in compiling `{input}`"));
        error.location = stated_location(&said);

        if self.fortran.job.has("-fopenmp")
            && self.works_with(|args| args.push(NEWER_OPENMP.into()))
        {
            return Some(with_hint(error, &format!("add `{NEWER_OPENMP}`, with which it works")));
        }
        crash?;
        let is_operator = |it: &(Location, String)| !it.1.starts_with(char::is_alphabetic);
        if let Some((location, name)) = self.declared_reductions().into_iter().find(is_operator) {
            let message =
                format!("flang cannot compile a declared reduction of the operator `{name}`");
            let hint =
                "give it a name such as `plus`, here and in each `reduction` clause that uses it";
            return Some(with_hint(Diagnostic::error(Code::Tool, message).at(location), hint));
        }
        for flag in self.fortran.job.args.clone() {
            let text = flag.to_string_lossy();
            if OPTIONAL_FLAGS.iter().any(|it| text.starts_with(it))
                && self.works_with(|args| args.retain(|it| *it != flag))
            {
                let flag = if text.starts_with("-debug") { "-g" } else { &text };
                return Some(with_hint(
                    error,
                    &format!("leave out `{flag}`, without which it works"),
                ));
            }
        }
        Some(match self.guilty_directive() {
            Some(location) => with_hint(
                error.at(location),
                "it works without this directive, so try other clauses",
            ),
            None => error.into(),
        })
    }

    fn works_with(&mut self, change: impl FnOnce(&mut Vec<OsString>)) -> bool {
        let mut changed = self.fortran.clone();
        change(&mut changed.job.args);
        self.try_out(&changed) == Verdict::Works
    }

    /// Where each `declare reduction` is, and what it declares.
    fn declared_reductions(&self) -> Vec<(Location, String)> {
        let source = fs::read(&self.fortran.input).unwrap_or_default();
        let source = String::from_utf8_lossy(&source);
        let lines: Vec<&str> = source.lines().collect();
        let declared = |directive: Directive| {
            let words = lines[directive.lines.clone()].iter().filter_map(|it| it.trim().get(5..));
            let mut text = words.collect::<String>().to_ascii_lowercase();
            text.retain(|it| !it.is_whitespace() && it != '&');
            let (name, _) = text.strip_prefix("declarereduction(")?.split_once(':')?;
            Some((directive.location(&lines, &self.fortran.input), name.to_owned()))
        };
        directives(&lines).into_iter().filter_map(declared).collect()
    }

    /// The first directive without which flang does not crash.
    fn guilty_directive(&mut self) -> Option<Location> {
        let (input, start) = (&self.fortran.input, Instant::now());
        let source = fs::read(input).ok()?;
        let source = String::from_utf8_lossy(&source);
        let lines: Vec<&str> = source.lines().collect();
        let directives = directives(&lines);
        for (position, directive) in directives.iter().enumerate().filter(|it| !it.1.is_end) {
            // If it has an end, that must go too. One of the next few is its own.
            let ends = directives[position..].iter().filter(|it| it.is_end).take(3);
            for end in [directive].into_iter().chain(ends) {
                let is_kept =
                    |number| !directive.lines.contains(&number) && !end.lines.contains(&number);
                let kept = lines
                    .iter()
                    .enumerate()
                    .map(|(number, line)| if is_kept(number) { line } else { "" });
                match self.try_text(&kept.collect::<Vec<_>>().join("\n"))? {
                    Verdict::Works => return Some(directive.location(&lines, input)),
                    Verdict::Crashes => break,
                    Verdict::Refuses => {}
                }
            }
            if start.elapsed() > PATIENCE {
                break;
            }
        }
        None
    }

    fn try_text(&mut self, text: &str) -> Option<Verdict> {
        let mut changed = self.fortran.clone();
        let home =
            changed.input.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
        changed.job.args.extend(["-I".into(), home.into()]);
        fs::create_dir_all(&self.folder).ok()?;
        changed.input = self.folder.join(changed.input.file_name()?);
        fs::write(&changed.input, text).ok()?;
        Some(self.try_out(&changed))
    }

    /// The module files of a trial must not take the place of the user's.
    fn try_out(&mut self, compilation: &Compilation) -> Verdict {
        let (mut trial, folder) = (compilation.clone(), self.folder.join("trial"));
        let args = &mut trial.job.args;
        if let Some(position) = args.iter().position(|it| it == "-module-dir") {
            args[position] = "-I".into();
        }
        args.extend(["-I".into(), ".".into(), "-module-dir".into(), folder.clone().into()]);
        let _ = fs::remove_dir_all(&folder);
        let _ = fs::create_dir_all(&self.folder);
        let Ok(mut flang) = Flang::start(&trial, self.options, &folder, self.session) else {
            return Verdict::Refuses;
        };
        let mut stages = [Stage::HighLevel, Stage::Last].into_iter();
        if stages.all(|stage| matches!(flang.wait_for(stage), Ok(Outcome::Wrote(_)))) {
            Verdict::Works
        } else if before_crash(&flang.messages).is_some() {
            Verdict::Crashes
        } else {
            Verdict::Refuses
        }
    }
}

struct Directive {
    lines: std::ops::Range<usize>,
    is_end: bool,
}

impl Directive {
    /// Its place among the `lines` of `input`.
    fn location(&self, lines: &[&str], input: &Path) -> Location {
        let column = lines[self.lines.start].find('$').unwrap_or(1) as u32;
        let (file, line) = place_after(&lines[..self.lines.start], input);
        Location { file, line, column }
    }
}

fn directives(lines: &[&str]) -> Vec<Directive> {
    let mut found: Vec<Directive> = Vec::new();
    for (number, line) in lines.iter().enumerate() {
        let line = line.trim().to_ascii_lowercase();
        let Some(("$omp" | "$acc", rest)) = line.get(1..).and_then(|it| it.split_at_checked(4))
        else {
            continue;
        };
        match found.last_mut() {
            Some(last)
                if !rest.starts_with([' ', '\t', '0'])
                    || lines[last.lines.end - 1].trim_end().ends_with('&') =>
            {
                last.lines.end = number + 1;
            }
            _ => found.push(Directive {
                lines: number..number + 1,
                is_end: rest.trim_start().starts_with("end"),
            }),
        }
    }
    found
}

/// The file and the number of the line that follows `lines`, with which `input` starts.
fn place_after(lines: &[&str], input: &Path) -> (String, u32) {
    let marked = lines.last().and_then(|line| {
        let (file, number) = line.strip_prefix("#line \"")?.rsplit_once("\" ")?;
        Some((file.to_owned(), number.parse().ok()?))
    });
    marked.unwrap_or_else(|| (input.display().to_string(), lines.len() as u32 + 1))
}

/// The first `loc("file":line:column)` in what flang has `said`.
fn stated_location(said: &str) -> Option<Location> {
    let (file, rest) = said.split_once("loc(\"")?.1.split_once("\":")?;
    let (line, column) = rest.split_once(')')?.0.split_once(':')?;
    Some(Location { file: file.to_owned(), line: line.parse().ok()?, column: column.parse().ok()? })
}

fn with_hint(mut error: Diagnostic, hint: &str) -> Error {
    error.hint = Some(hint.into());
    error.into()
}
