//! Random signatures, most of whose types are small enough for registers.

use fastrand::Rng;
use omplower::ir::{Arch, Module, Os, Target, Type, TypeData};

/// Signatures, and a module that holds nothing but their types.
pub struct Suite {
    pub module: Module,
    pub cases: Vec<Case>,
}

pub struct Case {
    pub args: Vec<Type>,
    /// If the function is variadic, how many of the arguments are named.
    pub named: Option<usize>,
    pub result: Type,
}

impl Suite {
    /// How many values arrive in all. Only C can define a variadic function.
    pub fn checks(&self) -> usize {
        let directions = |case: &Case| if case.named.is_some() { 1 } else { 2 };
        self.cases.iter().map(|case| (case.args.len() + 1) * directions(case)).sum()
    }
}

/// Decides the bytes of argument `position` of a case. The result comes after the arguments.
pub fn seed(case: usize, position: usize) -> usize {
    case * 100 + position
}

/// The type as which C passes a variadic argument.
pub fn promoted(ty: Type) -> Type {
    match ty {
        Type::I1 | Type::I8 | Type::I16 => Type::I32,
        Type::F32 => Type::F64,
        _ => ty,
    }
}

pub fn generate(seed: u64, count: usize, target: &Target) -> Suite {
    let integers = vec![Type::I1, Type::I8, Type::I16, Type::I32, Type::I64, Type::I128, Type::PTR];
    let mut floats = vec![Type::F16, Type::F32, Type::F32, Type::F64, Type::F64];
    floats.extend((target.os() == Os::Linux).then_some(Type::F128));
    floats.extend((target.arch() == Arch::X86_64).then_some(Type::F80));
    let families = [[&integers[..], &floats].concat(), integers, floats];

    let mut generator = Generator { rng: Rng::with_seed(seed), module: Module::new() };
    // Signatures from one family use up its registers.
    let cases =
        families.iter().cycle().take(count).map(|scalars| generator.case(scalars)).collect();
    Suite { module: generator.module, cases }
}

struct Generator {
    rng: Rng,
    module: Module,
}

impl Generator {
    fn case(&mut self, scalars: &[Type]) -> Case {
        let args: Vec<Type> = (0..self.rng.usize(1..=12)).map(|_| self.value(scalars)).collect();
        let named = self.one_in(2).then(|| self.rng.usize(1..=args.len()));
        // `va_start` is undefined after a parameter of a type that is promoted.
        let named = named.filter(|&named| promoted(args[named - 1]) == args[named - 1]);
        Case { args, named, result: self.value(scalars) }
    }

    fn value(&mut self, scalars: &[Type]) -> Type {
        match self.rng.u32(0..40) {
            0..2 => self.wide_vector(),
            // Beside other members, its place in C would depend on the target.
            2..4 => {
                let vector = self.wide_vector();
                self.aggregate(&mut |_| vector, 1)
            }
            4 => {
                let vector = self.module.vector_type(Type::F32, 4);
                self.aggregate(&mut |_| vector, 1)
            }
            5..16 => self.leaf(scalars),
            16..24 => {
                let leaf = self.leaf(scalars);
                self.aggregate(&mut |_| leaf, 2)
            }
            _ => self.aggregate(&mut |this| this.leaf(scalars), 2),
        }
    }

    fn aggregate(&mut self, leaf: &mut dyn FnMut(&mut Self) -> Type, depth: u32) -> Type {
        let mut member = |this: &mut Self| match depth > 0 && this.one_in(5) {
            true => this.aggregate(leaf, depth - 1),
            false => leaf(this),
        };
        if self.one_in(5) {
            let element = member(self);
            return self.module.array_type(element, self.rng.u64(1..=5));
        }
        let count = self.pick(&[0, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4]);
        let fields = (0..count).map(|_| member(self)).collect();
        let packed = self.one_in(8);
        self.module.intern_type(TypeData::Struct { fields, packed })
    }

    fn wide_vector(&mut self) -> Type {
        let (lane, lanes) =
            self.pick(&[(Type::F64, 4), (Type::F64, 3), (Type::I32, 8), (Type::F32, 16)]);
        self.module.vector_type(lane, lanes)
    }

    fn leaf(&mut self, scalars: &[Type]) -> Type {
        let scalar = self.pick(scalars);
        let size = self.module.layout(scalar).size;
        let lanes = self.pick(&[1, 2, 3, 4, 8]);
        let can_be_lane = size <= 8 && ![Type::I1, Type::PTR].contains(&scalar);
        if can_be_lane && size * u64::from(lanes) <= 16 && self.one_in(5) {
            return self.module.vector_type(scalar, lanes);
        }
        scalar
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_in(&mut self, chances: u32) -> bool {
        self.rng.u32(..chances) == 0
    }
}
