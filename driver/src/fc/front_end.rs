//! Gets a module from Fortran.
//!
//! flang writes its high-level MLIR, and lowers it while we look it over. If that needs a repair,
//! a second flang lowers what we have made of it. A few faults are mended in the source instead.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::{env, fs};

use omplower_import::{Edit, Mended};
use omplower_ir::{Diagnostic, Module};

use super::blame::{Search, before_crash};
use super::compilation::Compilation;
use super::piped::{Flang, Outcome, Stage};
use super::rewritten::Rewritten;
use super::{sources, type_tables};
use crate::error::Context;
use crate::session::Session;
use crate::{Error, Result, Source};

/// Lets flang copy variables for a `target`, in a way that is not yet its default.
const TARGET_COPIES: &str = "--enable-delayed-privatization-staging";
/// Keeps flang from making an `acc.loop` of a DO that has no directive.
const PLAIN_LOOPS: &str = "--openacc-do-loop-to-acc-loop=false";

/// What flang says when it refuses a file that it takes with an option.
const REMEDIES: [(&str, &str); 4] = [
    ("unstructured do loop in acc kernels", PLAIN_LOOPS),
    ("DO CONCURRENT with locality spec inside ACC", PLAIN_LOOPS),
    ("symbol in OpenACC compute region", "--openacc-remap-symbols=false"),
    ("not yet implemented", TARGET_COPIES),
];

/// flang writes its last MLIR even when its own passes have failed. It says this first.
const PASSES_FAILED: &str = "Lowering to LLVM IR failed";

/// Names repairs to leave out, with commas between them, so as to see whether flang still needs them.
const SKIPPED_REPAIRS: &str = "OMPLOWER_SKIP_REPAIRS";

/// Keeps its files in `folder`, and shows flang's diagnostics.
pub fn module(fortran: Compilation, folder: &Path, session: &mut Session) -> Result<Module> {
    let skipped = env::var(SKIPPED_REPAIRS).unwrap_or_default();
    let skipped: Vec<String> = skipped.split(',').map(str::to_owned).collect();
    let name = format!("{} (as MLIR)", fortran.input.display());
    let (original, rewritten) =
        (fortran.input.clone(), Rewritten::mended(&fortran, &skipped, folder, session));
    let mut front_end = FrontEnd {
        fortran,
        original,
        rewritten: None,
        refusal: None,
        folder,
        options: Vec::new(),
        starts: 0,
        session,
    };
    if let Some(rewritten) = rewritten {
        front_end.read_instead(rewritten)?;
    }
    let mlir = loop {
        if let Some(mlir) = front_end.attempt(&skipped)? {
            break Source::new(name, mlir.into())?;
        }
    };
    session.observer.generated(&mlir);
    Ok(omplower_import::import_without(&mlir.text, &mlir.name, &skipped)?)
}

struct FrontEnd<'f, 'o> {
    fortran: Compilation,
    /// The user's source, which is the input of `fortran` unless it has been `rewritten`.
    original: PathBuf,
    rewritten: Option<Rewritten>,
    /// What the last edits of the source were to avoid.
    refusal: Option<Diagnostic>,
    folder: &'f Path,
    /// Those for MLIR that this source has turned out to need.
    options: Vec<&'static str>,
    /// How often flang has been started. Each has a folder of its own.
    starts: u32,
    session: &'f mut Session<'o>,
}

impl FrontEnd<'_, '_> {
    /// flang's last MLIR, or nothing if the options have changed and it must start again.
    fn attempt(&mut self, skipped: &[String]) -> Result<Option<String>> {
        let mut flang = self.start(&self.fortran.clone())?;
        let hlfir = match flang.wait_for(Stage::HighLevel)? {
            Outcome::Wrote(hlfir) => hlfir,
            Outcome::Exited(status) => {
                let said = String::from_utf8_lossy(&flang.messages);
                let mut remedies = REMEDIES.iter().filter(|it| said.contains(it.0));
                if remedies.any(|&(_, option)| self.adopt(option)) {
                    return Ok(None);
                }
                // flang crashes in making an `acc.loop` of a DO CONCURRENT that has had to stay one.
                if self.fortran.job.has("-fopenacc")
                    && before_crash(&flang.messages).is_some()
                    && self.adopt(PLAIN_LOOPS)
                {
                    return Ok(None);
                }
                return Err(match self.refusal.take() {
                    Some(refusal) => refusal.into(),
                    None => self.failure(&flang.messages, status),
                });
            }
        };
        if self.lacks_tables(&hlfir) {
            return Ok(None);
        }
        let mended = self.mend(&hlfir, skipped);
        match mended.inspect_err(|_| self.relay(&flang.messages))? {
            Mended::NeedsEdits(edits, refusal) => self.edit(&edits, *refusal).map(|()| None),
            Mended::Unchanged => self.finish(flang, Vec::new()),
            Mended::Changed(text) => {
                let messages = std::mem::take(&mut flang.messages);
                drop(flang);
                let path = self.folder.join("mended.mlir");
                fs::write(&path, text).cannot("write", &path)?;
                let flang = self.start(&self.fortran.resumed(path))?;
                self.finish(flang, messages)
            }
        }
    }

    /// Fails with `refusal` if the source is none the better for `edits`.
    fn edit(&mut self, edits: &[Edit], refusal: Diagnostic) -> Result {
        let rewritten = self
            .rewritten
            .take()
            .or_else(|| Rewritten::unchanged(&self.fortran, self.folder, self.session));
        let Some(mut rewritten) = rewritten else { return Err(refusal.into()) };
        if !rewritten.listing.edit(edits) {
            return Err(refusal.into());
        }
        self.refusal = Some(refusal);
        self.read_instead(rewritten)
    }

    fn read_instead(&mut self, rewritten: Rewritten) -> Result {
        let rewritten = self.rewritten.insert(rewritten);
        self.session.relay(&std::mem::take(&mut rewritten.messages));
        rewritten.replace_input(&mut self.fortran, self.folder)
    }

    /// flang's MLIR or messages, as if it had read the user's source. Its path is replaced where
    /// `end` follows it.
    fn as_users(&self, text: String, end: &str) -> String {
        let Some(rewritten) = &self.rewritten else { return text };
        let [ours, users] =
            [&self.fortran.input, &self.original].map(|it| format!("{}{end}", it.display()));
        rewritten.listing.with_users_names(&text).replace(&ours, &users)
    }

    fn users_messages(&self, messages: &[u8]) -> Vec<u8> {
        self.as_users(String::from_utf8_lossy(messages).into_owned(), "").into_bytes()
    }

    fn relay(&mut self, messages: &[u8]) {
        let messages = self.users_messages(messages);
        self.session.relay(&messages);
    }

    fn start(&mut self, compilation: &Compilation) -> Result<Flang> {
        self.starts += 1;
        let folder = self.folder.join(self.starts.to_string());
        Flang::start(compilation, &self.options, &folder, self.session)
    }

    /// Whether `mlir` needs tables of types that flang was told to leave out. Next time it is not.
    fn lacks_tables(&mut self, mlir: &str) -> bool {
        (type_tables::are_named_in(mlir) || type_tables::may_be_read(mlir))
            && type_tables::put_back(&mut self.fortran)
    }

    /// Adds `option`, and tells whether it is new.
    fn adopt(&mut self, option: &'static str) -> bool {
        let is_new = !self.options.contains(&option);
        if is_new {
            self.options.push(option);
        }
        is_new
    }

    fn mend(&self, hlfir: &str, skipped: &[String]) -> Result<Mended> {
        let (name, mut expanded) = (format!("{} (as HLFIR)", self.original.display()), None);
        let mut read = |path: &str| match &self.rewritten {
            Some(rewritten) if !path.ends_with(".mod") => Some(rewritten.read(path)),
            _ => sources::read(&self.fortran, path, &mut expanded, self.session),
        };
        Ok(omplower_import::mend_hlfir(hlfir, &name, &mut read, skipped)?)
    }

    /// Lets `flang` go on to its last MLIR. `messages` are what another has said of the source.
    fn finish(&mut self, mut flang: Flang, mut messages: Vec<u8>) -> Result<Option<String>> {
        let outcome = flang.wait_for(Stage::Last)?;
        messages.append(&mut flang.messages);
        let cause = match outcome {
            Outcome::Exited(status) => status.to_string(),
            Outcome::Wrote(_) if String::from_utf8_lossy(&messages).contains(PASSES_FAILED) => {
                "in its own passes".to_owned()
            }
            Outcome::Wrote(mlir) if self.lacks_tables(&mlir) => return Ok(None),
            Outcome::Wrote(mlir) => {
                self.relay(&messages);
                // A string of the program ends in `\00`, and must keep its length.
                return Ok(Some(self.as_users(mlir, "\"")));
            }
        };
        if type_tables::put_back(&mut self.fortran) {
            return Ok(None);
        }
        Err(self.failure(&messages, cause))
    }

    fn failure(&mut self, messages: &[u8], cause: impl Display) -> Error {
        let messages = &self.users_messages(messages);
        let Self { fortran, original, folder, options, session, .. } = self;
        let mut search =
            Search { fortran, original, options, folder: folder.join("blame"), session };
        search.explain(messages).unwrap_or_else(|| Error::failed(&fortran.job.program, cause))
    }
}
