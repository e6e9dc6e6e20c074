//! What version 1 becomes. `tests/run/version1` has whole programs.

use crate::parse;

#[track_caller]
fn upgrades(version: &str, old_body: &str, new_body: &str) {
    let file = |version: &str, body: &str| {
        let declaration = "func @__kmpc_set_thread_limit(ptr, i32, i32)";
        parse(&format!("{version} {declaration} func @f(%x: ptr) {{ {body} return }}")).to_string()
    };
    assert_eq!(file(version, old_body), file("version 2", new_body));
}

#[test]
fn a_scope_with_an_origin_is_a_block() {
    let block = "omp.block private(i64 %x -> %own) lenient { terminator }";
    let scope = |wait| {
        format!("omp.scope {wait} private(i64 %x -> %own) origin(omp.allocate) {{ terminator }}")
    };
    upgrades("version 1", &scope("nowait"), block);
    upgrades("version 1", &scope(""), &format!("{block} omp.barrier"));
}

#[test]
fn a_target_has_directives_of_its_own() {
    upgrades(
        "version 1",
        "omp.task if(false) origin(omp.target) {
           call @__kmpc_set_thread_limit(null, 0, 3)
           omp.parallel origin(omp.target) { terminator }
           terminator
         }",
        "omp.target_task if(false) lenient {
           omp.initial_thread lenient thread_limit(i32 3) { terminator }
           terminator
         }",
    );
}

#[test]
fn sections_are_cancelled_as_the_loop_that_they_became() {
    upgrades(
        "version 1",
        "omp.for %i: i32 = 0 to 2 origin(omp.sections) { omp.cancel kind(sections) yield }",
        "omp.for %i: i32 = 0 to 2 origin(omp.sections) private_originals lenient {
           omp.cancel kind(for)
           yield
         }",
    );
}

#[test]
fn a_region_that_somebody_wrote_by_hand_stays_a_team() {
    let region = "omp.parallel origin(omp.target) { terminator }";
    upgrades("", region, "omp.parallel origin(omp.target) lenient { terminator }");
    upgrades("version 1", region, "omp.initial_thread lenient { terminator }");
}

#[test]
fn what_has_no_origin_stays() {
    let body = "omp.scope nowait { terminator } omp.task { terminator }";
    upgrades("version 1", body, body);
}
