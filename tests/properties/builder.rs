//! No sequence of builder calls makes the builder or the compiler panic.

use libtest_mimic::Trial;
use omplower::Module;
use omplower::ir::{
    BinaryOp, Block, Bound, Build, Builder, CastOp, Clause, Def, Dimension, Directive,
    IntPredicate, Level, Loop, Op, Part, Region, Shape, Signature, Symbol, Type, Value, Walk,
};
use omplower_testgen::programs;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::{for_all, module_of, survives};

/// Which method to call, and a choice for each argument.
type Step = (u8, [Index; 4]);

pub fn trials() -> Vec<Trial> {
    let steps = vec((0..20u8, any::<[Index; 4]>()), 0..8);
    vec![Trial::test("builder::any_calls", move || {
        for_all(60, (programs(), vec(steps, 1..20)), |(program, sequences)| {
            let base = module_of(&program);
            for steps in sequences {
                let (mut module, mut ids) = (base.clone(), Ids::of(&base));
                let signature = Signature::new(&[Type::I64, Type::PTR, Type::I1], None);
                module.define_function("built", signature, |b, params| {
                    ids.own.extend(params);
                    ids.run(b, &steps);
                });
                survives(&module)?;
            }
            Ok(())
        })
    })]
}

/// What the arguments are taken from. Most of it belongs to other functions.
struct Ids {
    own: Vec<Value>,
    values: Vec<Value>,
    types: Vec<Type>,
    blocks: Vec<Block>,
    regions: Vec<Region>,
    symbols: Vec<Symbol>,
    clauses: Vec<Clause>,
}

impl Ids {
    fn of(module: &Module) -> Self {
        let mut regions: Vec<Region> = module.bodies().into_iter().map(|(_, body)| body).collect();
        let (mut values, mut clauses) = (Vec::new(), vec![Clause::Nowait]);
        for inst in regions.clone().into_iter().flat_map(|body| module.nested_insts(body)) {
            module[inst].op.walk(&mut |part| match part {
                Part::Use(value) | Part::Def(value) => values.push(value),
                Part::Region(region) => regions.push(region),
                _ => {}
            });
            if let Op::Construct(construct) = &module[inst].op {
                clauses.extend(construct.clauses.iter().cloned());
            }
        }
        let blocks = regions.iter().flat_map(|&region| module[region].blocks.clone()).collect();
        let (types, symbols) = (module.types().collect(), module.symbols().to_vec());
        Self { own: Vec::new(), values, types, blocks, regions, symbols, clauses }
    }

    /// Mostly a value of the function being built, so that some modules get past the verifier.
    fn value(&self, choice: Index) -> Value {
        *choice.get(if choice.index(1000).is_multiple_of(8) { &self.values } else { &self.own })
    }

    /// A call that takes a body puts the rest of the steps in it.
    fn run(&mut self, b: &mut Builder<'_>, steps: &[Step]) {
        let Some((&(method, [first, second, third, fourth]), rest)) = steps.split_first() else {
            return;
        };
        let ([x, y, z], ty) =
            ([first, second, third].map(|it| self.value(it)), *fourth.get(&self.types));
        let mut directives =
            Directive::ALL.iter().copied().cycle().skip(fourth.index(Directive::ALL.len()));
        let mut directive =
            |shape| directives.find(|it| it.shape() == shape).expect("each shape has one");
        let clauses = (first.index(3) == 0).then(|| second.get(&self.clauses).clone());
        match method {
            0 => self.own.push(b.alloca(ty)),
            1 => self.own.push(b.load(ty, x)),
            2 => b.store(x, y),
            3 => self.own.push(b.binary(*fourth.get(BinaryOp::ALL), x, y)),
            4 => self.own.push(b.cast(*third.get(CastOp::ALL), x, ty)),
            5 => self.own.push(b.resize(x, ty)),
            6 => self.own.push(b.icmp(IntPredicate::Slt, x, 1.5)),
            7 => self.own.push(b.gep(ty, x, y)),
            8 => self.own.push(b.operand(ty, -1)),
            9 => self.own.extend(b.call(*fourth.get(&self.symbols), &[x, y][..third.index(3)])),
            10 => self.blocks.push(b.block("new", &[ty][..third.index(2)])),
            11 => b.switch_to(*fourth.get(&self.blocks)),
            12 => b.branch(x, *third.get(&self.blocks), *fourth.get(&self.blocks)),
            13 => b.ret((third.index(2) == 0).then_some(x)),
            14 => b.construct(directive(Shape::Standalone), clauses, None),
            15 => return b.inside(*fourth.get(&self.regions), |b| self.run(b, rest)),
            16 => return b.if_then(x, |b| self.run(b, rest)),
            17 => return b.for_range(x, y, |b, _| self.run(b, rest)),
            18 => {
                let body = b.region(Op::Terminator, |b| self.run(b, rest));
                return b.construct(directive(Shape::Block), clauses, Some(body));
            }
            _ => {
                let index_type = b.ty(x);
                let index = Def(b.module_mut().new_param(index_type));
                let step = (third.index(2) == 0).then_some(z);
                let dimensions = vec![Dimension::new(index, x, Bound::Exclusive, y, step)];
                let levels = vec![Level {
                    directive: directive(Shape::Level),
                    clauses: clauses.into_iter().collect(),
                }];
                let body = b.region(Op::Yield { value: None }, |b| self.run(b, rest));
                b.emit(Op::Loop(Box::new(Loop { dimensions, levels, body, scan: None })));
                return;
            }
        }
        self.run(b, rest);
    }
}
