//! Under `-fopenmp-simd`, takes out the directives of a procedure in which a DATA statement follows one.
//!
//! flang drops the values of such a statement in a construct, and then the construct itself, so no
//! repair of HLFIR would see it. What remains of the directives is only advice.

use super::Listing;
use super::statement::Statement;

/// Tells whether there were any.
pub fn run(listing: &mut Listing) -> bool {
    let is_openmp = |it: &Statement| it.squeezed().starts_with("!$omp");
    let is_data = |it: &Statement| {
        let text = it.squeezed();
        text.starts_with("data") && text.ends_with('/')
    };
    let ends_procedure = |it: &Statement| {
        matches!(&*it.squeezed(), "end" | "contains")
            || ["subroutine", "function", "procedure", "program"].iter().any(|unit| it.ends(unit))
    };
    let mut kept = Vec::new();
    for procedure in listing.statements.split_inclusive(ends_procedure) {
        let is_suspect = procedure.iter().skip_while(|it| !is_openmp(it)).any(is_data);
        kept.extend(procedure.iter().filter(|it| !(is_suspect && is_openmp(it))).cloned());
    }
    let is_changed = kept.len() < listing.statements.len();
    listing.statements = kept;
    is_changed
}
