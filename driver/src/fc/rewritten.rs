//! Fortran that has been mended, for flang to read in place of the user's.

use std::fs;
use std::path::Path;

use omplower_import::{Dialect, Listing};

use super::compilation::Compilation;
use super::sources;
use crate::Result;
use crate::error::Context;
use crate::session::Session;

pub struct Rewritten {
    pub listing: Listing,
    /// What the preprocessor has said of the source.
    pub messages: Vec<u8>,
    /// What was last written for flang.
    text: String,
}

impl Rewritten {
    /// The input of `fortran` as it stands, unless the preprocessor fails on it.
    pub fn unchanged(fortran: &Compilation, session: &Session) -> Option<Self> {
        let output = sources::preprocessed(fortran, session).filter(|it| it.status.success())?;
        let dialect = Dialect {
            openmp: fortran.job.has("-fopenmp") || fortran.job.has("-fopenmp-simd"),
            openacc: fortran.job.has("-fopenacc"),
            escapes: fortran.job.has("-fbackslash"),
        };
        let listing = Listing::new(&output.stdout, &dialect);
        Some(Self { listing, messages: output.stderr, text: String::new() })
    }

    /// The same, if it needs one of the repairs that come before flang's first try.
    pub fn mended(fortran: &Compilation, skipped: &[String], session: &Session) -> Option<Self> {
        if !fortran.job.has("-fopenacc")
            || sources::is_plain(fortran)
                && !Listing::may_need_mending(&sources::in_lower_case(fortran)?)
        {
            return None;
        }
        let mut rewritten = Self::unchanged(fortran, session)?;
        rewritten.listing.mend(skipped).then_some(rewritten)
    }

    /// Saves it in `folder`, and has `fortran` read that.
    pub fn replace_input(&mut self, fortran: &mut Compilation, folder: &Path) -> Result {
        let (folder, text) = (folder.join("rewritten"), self.listing.text());
        fs::create_dir_all(&folder).cannot("make", &folder)?;
        // Its ending says which form it has.
        fortran.input = folder.join(fortran.input.file_name().unwrap_or_default());
        fortran.job.args.extend(["-nocpp".into(), "-ffixed-line-length=0".into()]);
        self.text = String::from_utf8_lossy(&text).into_owned();
        fs::write(&fortran.input, text).cannot("write", &fortran.input)
    }

    /// The lines that come from the file at `path`, which may be one of several spellings.
    pub fn read(&self, path: &str) -> String {
        sources::lines_from(&self.text, path.as_ref(), sources::absolute)
    }
}
