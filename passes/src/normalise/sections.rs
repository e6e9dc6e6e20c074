//! `sections` is a worksharing loop whose iterations choose a section each.

use omplower_ir::{
    Bound, Build, Builder, CancelKind, Case, Clause, Clauses, Def, Dimension, Directive, Level,
    Loop, Op, Region, Type, Walk, key,
};

use crate::analysis::children;
use crate::rewrite::absorb;

pub(super) fn sections(b: &mut Builder, clauses: &mut Clauses, list: Region) {
    let module = b.module();
    let sections: Vec<Region> =
        module.insts(list).flat_map(|inst| module[inst].op.regions()).collect();
    for inst in sections.iter().flat_map(|&section| children(module, section)).collect::<Vec<_>>() {
        for (_, clauses) in b.module_mut()[inst].op.directives_mut() {
            if clauses.get(key::Kind) == Some(&CancelKind::Sections) {
                clauses.take(key::Kind);
                clauses.push(Clause::Kind(CancelKind::For));
            }
        }
    }
    let number = b.module_mut().new_param(Type::I32);
    b.named("section", number);

    let done = Op::Yield { value: None };
    let body = b.region(done.clone(), |b| {
        let case = |position| Case {
            constant: b.int(Type::I32, position as i64),
            to: b.block("section", &[]).into(),
        };
        let cases: Vec<Case> = (0..sections.len()).map(case).collect();
        let none = b.block("no_section", &[]);
        b.emit(Op::Switch { value: number, default: none.into(), cases: cases.clone() });
        for (case, &section) in cases.iter().zip(&sections) {
            b.switch_to(case.to.block);
            absorb(b, section, &done);
        }
        b.switch_to(none);
    });

    let (start, end) = (b.int(Type::I32, 0), b.int(Type::I32, sections.len() as i64));
    let dimensions = vec![Dimension::new(Def(number), start, Bound::Exclusive, end, None)];
    let mut clauses = std::mem::take(clauses);
    clauses.push(Clause::Origin(Directive::Sections));
    let levels = vec![Level { directive: Directive::For, clauses }];
    b.emit(Op::Loop(Box::new(Loop { dimensions, levels, body, scan: None })));
}
