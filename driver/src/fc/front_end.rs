//! Gets a module from Fortran.
//!
//! flang writes its high-level MLIR, and lowers it while we look it over. If that needs a repair,
//! a second flang lowers what we have made of it.

use std::fmt::Display;
use std::path::Path;
use std::{env, fs};

use omplower_import::Mended;
use omplower_ir::Module;

use super::blame::Search;
use super::compilation::Compilation;
use super::piped::{Flang, Outcome, Stage};
use super::sources;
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
pub fn module(fortran: &Compilation, folder: &Path, session: &mut Session) -> Result<Module> {
    let skipped = env::var(SKIPPED_REPAIRS).unwrap_or_default();
    let skipped: Vec<String> = skipped.split(',').map(str::to_owned).collect();
    let mlir = FrontEnd { fortran, folder, options: Vec::new(), session }.last_mlir(&skipped)?;
    let mlir = Source::new(format!("{} (as MLIR)", fortran.input.display()), mlir)?;
    session.observer.generated(&mlir);
    Ok(omplower_import::import_without(&mlir.text, &mlir.name, &skipped)?)
}

struct FrontEnd<'f, 'o> {
    fortran: &'f Compilation,
    folder: &'f Path,
    /// Those for MLIR that this source has turned out to need.
    options: Vec<&'static str>,
    session: &'f mut Session<'o>,
}

impl FrontEnd<'_, '_> {
    fn last_mlir(&mut self, skipped: &[String]) -> Result<Vec<u8>> {
        loop {
            let folder = self.folder.join(self.options.len().to_string());
            let mut flang = Flang::start(self.fortran, &self.options, &folder, self.session)?;
            let hlfir = match flang.wait_for(Stage::HighLevel)? {
                Outcome::Wrote(hlfir) => hlfir,
                Outcome::Exited(status) => {
                    let said = String::from_utf8_lossy(&flang.messages);
                    let mut remedies = REMEDIES.iter().filter(|it| said.contains(it.0));
                    if remedies.any(|&(_, option)| self.adopt(option)) {
                        continue;
                    }
                    return Err(self.failure(&flang.messages, status));
                }
            };
            let mended = self.mend(&hlfir, skipped);
            match mended.inspect_err(|_| self.session.relay(&flang.messages))? {
                Mended::NeedsPlainLoops if self.adopt(PLAIN_LOOPS) => {}
                Mended::NeedsPlainLoops => {
                    return Err(self.failure(&flang.messages, "it drops a mask of DO CONCURRENT"));
                }
                Mended::Unchanged => return self.finish(flang),
                Mended::Changed(text) => {
                    self.session.relay(&flang.messages);
                    drop(flang);
                    let (path, folder) =
                        (self.folder.join("mended.mlir"), self.folder.join("mended"));
                    fs::write(&path, text).cannot("write", &path)?;
                    let flang =
                        Flang::start(&self.fortran.resumed(path), &[], &folder, self.session)?;
                    return self.finish(flang);
                }
            }
        }
    }

    /// Adds `option`, and tells whether it is new.
    fn adopt(&mut self, option: &'static str) -> bool {
        let is_new = !self.options.contains(&option);
        if is_new {
            self.options.push(option);
        }
        is_new
    }

    fn mend(&self, hlfir: &[u8], skipped: &[String]) -> Result<Mended> {
        let (name, mut expanded) = (format!("{} (as HLFIR)", self.fortran.input.display()), None);
        let mut read = |path: &str| sources::read(self.fortran, path, &mut expanded, self.session);
        Ok(omplower_import::mend_hlfir(&String::from_utf8_lossy(hlfir), &name, &mut read, skipped)?)
    }

    fn finish(&mut self, mut flang: Flang) -> Result<Vec<u8>> {
        match flang.wait_for(Stage::Last)? {
            Outcome::Exited(status) => Err(self.failure(&flang.messages, status)),
            Outcome::Wrote(_)
                if String::from_utf8_lossy(&flang.messages).contains(PASSES_FAILED) =>
            {
                Err(self.failure(&flang.messages, "in its own passes"))
            }
            Outcome::Wrote(mlir) => {
                self.session.relay(&flang.messages);
                Ok(mlir)
            }
        }
    }

    fn failure(&mut self, messages: &[u8], cause: impl Display) -> Error {
        let Self { fortran, folder, options, session } = self;
        let mut search = Search { fortran, options, folder: folder.join("blame"), session };
        search.explain(messages).unwrap_or_else(|| Error::failed(&fortran.job.program, cause))
    }
}
