//! Straightens control flow.
//!
//! ```text
//!   branch true, ^a, ^b
//! ^a:
//!   branch %c, ^join(%x), ^skip     =>      %r = select %c, %x, %y
//! ^skip:                                    return %r
//!   jump ^join(%y)
//! ^join(%r):
//!   return %r
//! ```
//!
//! A branch on a constant becomes a jump, and one whose arms do nothing but pass values becomes
//! `select`s. A parameter that always gets one value is that value. A block joins the only one that
//! leads to it.

use omplower_ir::{Block, Build, Builder, Edge, Inst, Loc, Module, Op, Region, Value, Walk};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Analyses, Changed, is_thread_local};
use crate::findings::Findings;
use crate::rewrite::remove_params;

/// A branch that would need more `select`s stays.
const MOST_SELECTS: usize = 8;

pub(crate) fn run(module: &mut Module, analyses: &Analyses, _: &mut Findings) -> Changed {
    Changed::Everything.only_if(straighten(module, analyses.body))
}

/// Tells whether anything under `body` has changed.
pub(crate) fn straighten(module: &mut Module, body: Region) -> bool {
    let (mut regions, mut changed) = (vec![body], false);
    while let Some(region) = regions.pop() {
        if module[region].blocks.len() > 1 {
            let count = module[region].blocks.len();
            for block in module[region].blocks.clone() {
                changed |= decide_branch(module, region, block);
            }
            module[region].blocks = module.reverse_postorder(region);
            changed |= remove_redundant_params(module, region);
            join_blocks(module, region);
            changed |= module[region].blocks.len() < count;
        }
        let ops = module.insts(region).map(|inst| &module[inst].op);
        regions.extend(ops.filter(|op| op.is_construct()).flat_map(Walk::regions));
    }
    changed
}

/// Ends `block` in a jump, if its branch needs none.
fn decide_branch(module: &mut Module, region: Region, block: Block) -> bool {
    let last = last_of(module, block);
    module.settle_inst(last);
    let to = match &module[last].op {
        Op::Branch { condition, then, otherwise, hints: None } => match module.as_int(*condition) {
            Some(0) => otherwise.clone(),
            Some(_) => then.clone(),
            None => return select_arguments(module, region, block),
        },
        Op::Switch { value, default, cases } if module.as_int(*value).is_some() => cases
            .iter()
            .find(|case| case.constant == *value)
            .map_or(default, |case| &case.to)
            .clone(),
        _ => return false,
    };
    module[last].op = Op::Jump { to, hints: None };
    true
}

fn select_arguments(module: &mut Module, region: Region, block: Block) -> bool {
    let last = last_of(module, block);
    let &Op::Branch { condition, ref then, ref otherwise, .. } = &module[last].op else {
        return false;
    };
    let (then, otherwise) = (past_empty_block(module, then), past_empty_block(module, otherwise));
    let pairs = || then.args.iter().zip(&otherwise.args);
    if then.block != otherwise.block || pairs().filter(|(a, b)| a != b).count() > MOST_SELECTS {
        return false;
    }
    let (to, pairs): (Block, Vec<(Value, Value)>) =
        (then.block, pairs().map(|(&a, &b)| (a, b)).collect());
    let loc: Loc = module[last].loc;
    module[block].insts.pop();
    let mut b = Builder::new(module, region, loc);
    b.switch_to(block);
    let choose =
        |(yes, no): (Value, Value)| if yes == no { yes } else { b.select(condition, yes, no) };
    let args: Vec<Value> = pairs.into_iter().map(choose).collect();
    b.jump(to, &args);
    true
}

/// Where `edge` leads on to, if its block only jumps.
fn past_empty_block<'m>(module: &'m Module, edge: &'m Edge) -> &'m Edge {
    match (&module[edge.block].insts[..], module.terminator(edge.block)) {
        ([_], Some(Op::Jump { to, hints: None })) if edge.args.is_empty() => to,
        _ => edge,
    }
}

fn remove_redundant_params(module: &mut Module, region: Region) -> bool {
    let blocks = module[region].blocks.clone();
    let terminators: Vec<Inst> = blocks.iter().map(|&block| last_of(module, block)).collect();
    let mut args_of: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    for edge in terminators.iter().flat_map(|&inst| module[inst].op.edges()) {
        for (&param, &arg) in module[edge.block].params.iter().zip(&edge.args) {
            args_of.entry(param).or_default().push(arg);
        }
    }
    let params: Vec<Value> =
        blocks[1..].iter().flat_map(|&block| module[block].params.clone()).collect();
    let mut redundant = FxHashSet::default();
    // Backwards too, since a loop's parameter may only pass through the loops inside it.
    for &param in params.iter().chain(params.iter().rev()) {
        let mut others =
            args_of[&param].iter().map(|&arg| module.resolve(arg)).filter(|&arg| arg != param);
        if let Some(only) = others.next()
            && others.all(|arg| arg == only)
            // As a constant, it would be the address of whichever thread uses it.
&& !is_thread_local(module, only)
&& redundant.insert(param)
        {
            module.replace_value(param, only);
        }
    }
    if !redundant.is_empty() {
        remove_params(module, &terminators, &|param| redundant.contains(&param));
    }
    !redundant.is_empty()
}

fn join_blocks(module: &mut Module, region: Region) {
    let mut ways_in: FxHashMap<Block, u32> = FxHashMap::default();
    for next in module[region].blocks.iter().flat_map(|&block| module.successors(block)) {
        *ways_in.entry(next).or_default() += 1;
    }
    let mut blocks = std::mem::take(&mut module[region].blocks);
    blocks.retain(|&block| {
        while let Some(&Op::Jump { to: Edge { block: next, .. }, hints: None }) =
            module.terminator(block)
            && ways_in[&next] == 1
            && module[next].params.is_empty()
        {
            let rest = std::mem::take(&mut module[next].insts);
            module[block].insts.pop();
            module[block].insts.extend(rest);
        }
        !module[block].insts.is_empty()
    });
    module[region].blocks = blocks;
}

fn last_of(module: &Module, block: Block) -> Inst {
    *module[block].insts.last().expect("a block ends in a terminator")
}
