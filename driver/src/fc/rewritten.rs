//! Fortran that has been mended, for flang to read in place of the user's.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use omplower_import::{Dialect, Listing};

use super::compilation::Compilation;
use super::sources;
use crate::Result;
use crate::error::Context;
use crate::session::Session;

/// To flang, `none` is a million columns, and it pads a continued string to as many.
const ANY_LENGTH: &str = "-ffixed-line-length=1000000000";

pub struct Rewritten {
    pub listing: Listing,
    /// What the preprocessor has said of the source.
    pub messages: Vec<u8>,
    /// What was last written for flang.
    text: String,
    /// The flag for the form of that text, if it is not that of the input.
    form: Option<&'static str>,
}

impl Rewritten {
    /// The input of `fortran` as it stands, unless the preprocessor or the parser fails on it.
    pub fn unchanged(fortran: &Compilation, folder: &Path, session: &Session) -> Option<Self> {
        let mut rewritten = Self::preprocessed(fortran, session)?;
        rewritten.parse(fortran, folder, session).then_some(rewritten)
    }

    fn preprocessed(fortran: &Compilation, session: &Session) -> Option<Self> {
        let output = sources::preprocessed(fortran, session).filter(|it| it.status.success())?;
        let dialect = Dialect {
            openmp: fortran.job.has("-fopenmp") || fortran.job.has("-fopenmp-simd"),
            openacc: fortran.job.has("-fopenacc"),
            escapes: fortran.job.has("-fbackslash"),
        };
        let listing = Listing::new(&output.stdout, &dialect);
        Some(Self { listing, messages: output.stderr, text: String::new(), form: None })
    }

    /// Tells whether flang could parse it. `!dir$ fixed` may have changed its form, and the
    /// preprocessor does not say.
    fn parse(&mut self, fortran: &Compilation, folder: &Path, session: &Session) -> bool {
        let text = self.listing.text_to_parse();
        for form in [None, Some("-ffixed-form")] {
            let mut parser = fortran.with_action("-fdebug-unparse-no-sema");
            if read_instead(&mut parser, &text, form, folder.join("parsed")).is_ok()
                && let Ok(output) =
                    session.capture(parser.command().args(["-o", "-"]).stdout(Stdio::piped()))
                && output.status.success()
            {
                self.listing.learn(&output.stdout);
                self.form = form;
                return true;
            }
        }
        false
    }

    /// The same, if it needs one of the repairs that come before flang's first try.
    pub fn mended(
        fortran: &Compilation,
        skipped: &[String],
        folder: &Path,
        session: &Session,
    ) -> Option<Self> {
        if fortran.job.has("-fopenmp-simd") && !fortran.job.has("-fopenmp") {
            let text = sources::with_included_files(fortran);
            if text.lines().any(sources::may_be_data)
                && let Some(mut rewritten) = Self::unchanged(fortran, folder, session)
                && rewritten.listing.mend_for_simd()
            {
                rewritten.listing.mend(skipped);
                return Some(rewritten);
            }
        }
        if !fortran.job.has("-fopenacc")
            || sources::is_plain(fortran)
                && !Listing::may_need_mending(&sources::in_lower_case(fortran)?)
        {
            return None;
        }
        let mut rewritten = Self::preprocessed(fortran, session)?;
        if !rewritten.listing.may_change() {
            return None;
        }
        // What flang cannot parse, it is to refuse in its own words.
        let is_parsed = rewritten.parse(fortran, folder, session);
        (!is_parsed || rewritten.listing.mend(skipped)).then_some(rewritten)
    }

    /// Saves it in `folder`, and has `fortran` read that.
    pub fn replace_input(&mut self, fortran: &mut Compilation, folder: &Path) -> Result {
        let text = self.listing.text();
        self.text = String::from_utf8_lossy(&text).into_owned();
        read_instead(fortran, &text, self.form, folder.join("rewritten"))
    }

    /// The lines that come from the file at `path`, which may be one of several spellings.
    pub fn read(&self, path: &str) -> String {
        sources::lines_from(&self.text, path.as_ref(), sources::absolute)
    }
}

/// Saves `text` in `folder` as the input of `fortran`.
fn read_instead(
    fortran: &mut Compilation,
    text: &[u8],
    form: Option<&str>,
    folder: PathBuf,
) -> Result {
    fs::create_dir_all(&folder).cannot("make", &folder)?;
    // Its ending says which form it has.
    fortran.input = folder.join(fortran.input.file_name().unwrap_or_default());
    let flags = ["-nocpp", ANY_LENGTH].into_iter().chain(form);
    fortran.job.args.extend(flags.map(Into::into));
    fs::write(&fortran.input, text).cannot("write", &fortran.input)
}
