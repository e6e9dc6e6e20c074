//! A valid program that is broken in a known way, at any place, gets the error of that rule.

use libtest_mimic::Trial;
use omplower::Module;
use omplower::ir::{
    Block, Clause, ClauseKind, Clauses, Code, Construct, Directive, Inst, Loc, Occurs, Op,
    Operator, Type, Walk,
};
use omplower_testgen::programs;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::support::Outcome;
use crate::{config, module_of};

/// An instruction, and where it stands.
#[derive(Clone, Copy)]
struct Site {
    block: Block,
    position: usize,
    inst: Inst,
}

/// Breaks the module at the site, or else leaves it as it is and gives `None`.
type Break = fn(&mut Module, Site) -> Option<()>;

const BREAKS: &[(Code, Break)] = &[
    (Code::Terminator, |module, site| {
        module[site.inst].op.is_terminator().then(|| _ = module[site.block].insts.pop())
    }),
    (Code::RegionExit, |module, site| {
        let op = &mut module[site.inst].op;
        (*op == Op::Yield { value: None }).then(|| *op = Op::Terminator)
    }),
    (Code::Dominance, |module, site| {
        let (result, next) =
            (module[site.inst].result?, module[site.block].insts[site.position + 1]);
        let mut is_used = false;
        module[next].op.each_use(|value| is_used |= value == result);
        let swap = is_used && !module[next].op.is_terminator();
        swap.then(|| module[site.block].insts.swap(site.position, site.position + 1))
    }),
    (Code::OutOfScope, |module, site| {
        let Op::Loop(nest) = &module[site.inst].op else { return None };
        let op = Op::Alloca { ty: Type::I8, count: Some(nest.dimensions[0].index.0), align: None };
        insert(module, site.block, site.position + 1, op)
    }),
    (Code::BranchTarget, |module, site| {
        let inner = *module[site.inst].op.regions().first()?;
        let block = module[inner]
            .blocks
            .iter()
            .find(|&&block| module.terminator(block).is_some_and(Op::is_region_exit));
        let exit = *module[*block?].insts.last()?;
        module[exit].op = Op::Jump { to: site.block.into(), hints: None };
        Some(())
    }),
    (Code::TypeMismatch, |module, site| {
        let half = module.float(Type::F64, 0.5);
        let Op::Store { address, .. } = &mut module[site.inst].op else { return None };
        *address = half;
        Some(())
    }),
    (Code::ArgumentCount, |module, site| {
        let Op::Call(call) = &mut module[site.inst].op else { return None };
        (call.args.len() == 1).then(|| call.args.clear())
    }),
    (Code::ClauseNotAllowed, |module, site| {
        let (directive, clauses) = directive(module, site)?;
        (!directive.clauses().contains(&ClauseKind::Nowait)).then(|| clauses.push(Clause::Nowait))
    }),
    (Code::RepeatedClause, |module, site| {
        let (_, clauses) = directive(module, site)?;
        let at = clauses.iter().position(|clause| clause.kind().occurs() == Occurs::Once)?;
        let once = clauses[at].clone();
        clauses.insert(at, once);
        Some(())
    }),
    (Code::MissingClause, |module, site| {
        directive(module, site)?.1.take_flag(ClauseKind::Kind).then_some(())
    }),
    (Code::ClauseValue, |module, site| {
        let none = module.int(Type::I32, 0);
        let clauses = clauses_of(Directive::Parallel, module, site)?;
        clauses.take_flag(ClauseKind::NumThreads);
        clauses.push(Clause::NumThreads(none));
        Some(())
    }),
    (Code::ClauseConflict, |module, site| {
        let (_, clauses) = directive(module, site)?;
        clauses.has(ClauseKind::Copyprivate).then(|| clauses.push(Clause::Nowait))
    }),
    (Code::ReductionOperator, |module, site| {
        directive(module, site)?.1.iter_mut().find_map(|clause| match clause {
            Clause::Reduction(reduction) => {
                reduction.operator = reduction.operator.xor(Some(Operator::Add));
                Some(())
            }
            _ => None,
        })
    }),
    (Code::LoopBounds, |module, site| {
        let Op::Loop(mut nest) = module[site.inst].op.clone() else { return None };
        nest.dimensions[0].step = Some(module.zero(module.ty(nest.dimensions[0].start)));
        module[site.inst].op = Op::Loop(nest);
        Some(())
    }),
    (Code::LoopLevels, |module, site| {
        let Op::Loop(nest) = &mut module[site.inst].op else { return None };
        let has_no_copies =
            nest.levels.iter().all(|level| level.clauses.iter().all(|it| it.binding().is_none()));
        (nest.levels.len() > 1 && has_no_copies).then(|| nest.levels.reverse())
    }),
    (Code::Nesting, |module, site| {
        let holders = [Directive::For, Directive::Single, Directive::Task, Directive::Critical];
        directive(module, site).filter(|(directive, _)| holders.contains(directive))?;
        put_inside(module, site, Directive::Barrier)
    }),
    (Code::Sections, |module, site| {
        clauses_of(Directive::Parallel, module, site)?;
        put_inside(module, site, Directive::Section)
    }),
    (Code::CriticalDeadlock, |module, site| {
        clauses_of(Directive::Critical, module, site).filter(|clauses| clauses.is_empty())?;
        put_inside(module, site, Directive::Critical)
    }),
    (Code::OrderedLoop, |module, site| {
        clauses_of(Directive::For, module, site)?.take_flag(ClauseKind::Ordered).then_some(())
    }),
    (Code::TargetCapture, |module, site| {
        let clauses = clauses_of(Directive::Target, module, site)?;
        let outside = clauses.get(omplower::ir::key::Capture)?.outside;
        let (body, address) = (module[site.inst].op.regions()[0], module.zero(Type::PTR));
        module.as_constant(outside).is_none().then_some(())?;
        insert(
            module,
            module.entry(body),
            0,
            Op::Store { value: outside, address, access: Default::default() },
        )
    }),
];

pub fn trials() -> Vec<Trial> {
    let test =
        |&(code, apply)| Trial::test(format!("breakage::{code}"), move || is_caught(code, apply));
    BREAKS.iter().map(test).collect()
}

fn is_caught(code: Code, apply: Break) -> Outcome {
    let mut config = config(12);
    config.max_global_rejects = config.cases.saturating_mul(1000);
    let inputs = (programs(), any::<Index>());
    Ok(proptest::test_runner::TestRunner::new(config).run(&inputs, |(program, first)| {
        let mut module = module_of(&program);
        let mut sites = sites(&module);
        let first = first.index(sites.len());
        sites.rotate_left(first);
        prop_assume!(sites.into_iter().any(|site| apply(&mut module, site).is_some()));
        let errors = module.check().err().map_or(Vec::new(), |errors| errors.0);
        prop_assert!(errors.iter().any(|error| error.code == code), "{errors:?}\n{module}");
        Ok(())
    })?)
}

fn sites(module: &Module) -> Vec<Site> {
    let mut regions: Vec<_> = module.bodies().into_iter().map(|(_, body)| body).collect();
    let mut sites = Vec::new();
    while let Some(region) = regions.pop() {
        for &block in &module[region].blocks {
            for (position, &inst) in module[block].insts.iter().enumerate() {
                sites.push(Site { block, position, inst });
                regions.extend(module[inst].op.regions());
            }
        }
    }
    sites
}

/// The construct at the site, or the first level of the loop there.
fn directive(module: &mut Module, site: Site) -> Option<(Directive, &mut Clauses)> {
    match &mut module[site.inst].op {
        Op::Construct(construct) => Some((construct.directive, &mut construct.clauses)),
        Op::Loop(nest) => {
            nest.levels.first_mut().map(|level| (level.directive, &mut level.clauses))
        }
        _ => None,
    }
}

fn clauses_of(wanted: Directive, module: &mut Module, site: Site) -> Option<&mut Clauses> {
    directive(module, site)
        .filter(|(directive, _)| *directive == wanted)
        .map(|(_, clauses)| clauses)
}

fn insert(module: &mut Module, block: Block, position: usize, op: Op) -> Option<()> {
    let inst = module.new_inst(op, Loc::default());
    module[block].insts.insert(position, inst);
    Some(())
}

/// Starts the body at the site with an empty construct.
fn put_inside(module: &mut Module, site: Site, directive: Directive) -> Option<()> {
    let outer = module.entry(module[site.inst].op.regions()[0]);
    let body = (directive != Directive::Barrier).then(|| module.new_region(&[]));
    body.and_then(|body| insert(module, module.entry(body), 0, Op::Terminator));
    let construct = Construct { directive, clauses: Clauses::default(), body };
    insert(module, outer, 0, Op::Construct(Box::new(construct)))
}
