//! The instruction set. Scalar and vector operations mean what LLVM's of the same name do.

use crate::{
    Access, Atomic, Block, Category, Construct, Flags, FunctionFlags, Loop, LoopHints,
    MemoryEffects, Module, Ordering, Signature, Symbol, Type, TypeData, Value,
};

forms! {
    /// What an instruction does, with its operands.
    pub enum Op {
        Unary { op: UnaryOp, flags: Flags, value: Value },
        Binary { op: BinaryOp, flags: Flags, lhs: Value, "," rhs: Value },
        /// `lhs * rhs + addend`, rounded once.
        Fma { "fma" flags: Flags, lhs: Value, "," rhs: Value, "," addend: Value },
        Icmp { "icmp" predicate: IntPredicate, lhs: Value, "," rhs: Value },
        Fcmp { "fcmp" flags: Flags, predicate: FloatPredicate, lhs: Value, "," rhs: Value },
        Cast { op: CastOp, flags: Flags, value: Value, "to" to: Type },
        Select { "select" flags: Flags, condition: Value, "," then: Value, "," otherwise: Value },
        /// `value`, or if that is undefined, any one value of its type.
        Freeze { "freeze" value: Value },
        /// An `i64`: the size of the widest vector registers of the processor that runs it.
        VectorBytes = "vectorbytes",

        /// A member of an array or struct value.
        Extract { "extract" aggregate: Value, "," path: Vec<u32> },
        /// `aggregate` with one member replaced.
        Insert { "insert" aggregate: Value, "," value: Value, "," path: Vec<u32> },
        ExtractLane { "extractlane" vector: Value, "," lane: Value },
        InsertLane { "insertlane" vector: Value, "," value: Value, "," lane: Value },
        /// The listed lanes of `lhs` and `rhs` laid end to end.
        Shuffle { "shuffle" lhs: Value, "," rhs: Value, "," lanes: Vec<u32> },

        /// Stack space that lasts until the innermost region ends. Unless `count` varies, there
        /// is one slot for each run of that region, however often the instruction is reached.
        Alloca { "alloca" ty: Type, ["count"] count: Option<Value>, ["align"] align: Option<u32> },
        StackSave = "stacksave",
        StackRestore { "stackrestore" saved: Value },
        /// An address: the first index counts whole `ty`s from `base`, the others select members.
        Gep { "gep" ["inbounds"] inbounds: bool, ty: Type, "," base: Value, "," indices: Vec<Value> },
        Load { "load" ty: Type, "," address: Value, access: Access },
        Store { "store" value: Value, "," address: Value, access: Access },
        /// Copies or fills `bytes` bytes. The source of a `memset` is an `i8`.
        Bulk { op: BulkOp, to: Value, "," source: Value, "," bytes: Value, access: Access },
        /// Combines `value` into memory atomically, and gives what was there.
        Rmw { "rmw" op: RmwOp, address: Value, "," value: Value, ordering: Ordering },
        /// Stores `new` if memory holds `expected`, atomically, and gives what was there.
        Cas {
            "cas" address: Value, "," expected: Value, "," new: Value,
            success: Ordering, failure: Ordering
        },
        Fence { "fence" ordering: Ordering },

        Call(call: Box<Call>),
        Try(attempt: Box<Try>),
        /// Goes on unwinding with an exception that a [`Try`] has given. Nothing after it runs.
        Resume { "resume" exception: Value },
        Asm(asm: Box<Asm>),

        Jump { "jump" to: Edge, hints: Option<Box<LoopHints>> },
        Branch {
            "branch" condition: Value, "," then: Edge, "," otherwise: Edge,
            hints: Option<Box<LoopHints>>
        },
        Switch { "switch" value: Value, "," default: Edge, "[" cases: Vec<Case>; "]" },
        Return { "return" value: Option<Value> },
        Unreachable = "unreachable",
        /// Ends an iteration of a loop, an atomic update or a step of a recipe.
        Yield { "yield" value: Option<Value> },
        /// Ends the region of any other construct.
        Terminator = "terminator",

        /// The address of the current thread's copy of a global.
        Threadprivate { "omp.threadprivate" global: Symbol },
        /// An `i64` that tells of the current thread's place.
        Query { "omp.query" question: Question },
        Atomic(atomic: Box<Atomic>),
        Loop(nest: Box<Loop>),
        Construct(construct: Box<Construct>),
    }
}

records! {
    /// A direct or indirect call.
    pub struct Call {
        "call" flags: Flags,
        callee: Value,
        "(" args: Vec<Value>,
        /// Needed unless `callee` names a function, whose own signature is the default.
        ")" [":"] signature: Option<Signature>,
        attributes: FunctionFlags,
        memory: Option<MemoryEffects>,
    }

    /// A call after which the block goes on even if an exception leaves the callee.
    ///
    /// It gives a struct of the outcome, the exception and any result. The outcome is 0 if the
    /// callee has returned, `n` if the `n`th of the `catches` matches, and -1 if none does.
    pub struct Try {
        "try" call: Call,
        /// Constants that the personality routine knows, or `null` for any exception.
        ["catch"] catches: Vec<Value>,
    }

    /// Inline assembly, with LLVM's syntax for the text and the constraints.
    pub struct Asm {
        /// It only computes its result from its operands, so LLVM may move or drop it.
        "asm" ["pure"] pure: bool,
        text: String,
        "," constraints: String,
        "(" args: Vec<Value>,
        ")" ["->"] result: Option<Type>,
    }

    /// Where a `switch` goes for one constant.
    pub struct Case {
        constant: Value,
        ":" to: Edge,
    }
}

structs! {
    /// A successor, and the values for its parameters. The text form puts them in parentheses.
    pub struct Edge {
        block: Block,
        args: Arguments,
    }
}

keywords! {
    /// An operation on one number.
    pub enum UnaryOp {
        Abs = "abs",
        Ctpop = "ctpop",
        /// Defined for zero.
        Ctlz = "ctlz",
        /// Defined for zero.
        Cttz = "cttz",
        Bswap = "bswap",
        Fneg = "fneg",
        Fabs = "fabs",
        Sqrt = "sqrt",
        Floor = "floor",
        Ceil = "ceil",
        /// Rounds towards zero.
        Ftrunc = "ftrunc",
        /// Rounds halves away from zero.
        Round = "round",
        Sin = "sin",
        Cos = "cos",
        Exp = "exp",
        Log = "log",
    }

    /// An operation on two numbers of one type.
    pub enum BinaryOp {
        Add = "add",
        Sub = "sub",
        Mul = "mul",
        Sdiv = "sdiv",
        Udiv = "udiv",
        Srem = "srem",
        Urem = "urem",
        And = "and",
        Or = "or",
        Xor = "xor",
        Shl = "shl",
        Lshr = "lshr",
        Ashr = "ashr",
        Smin = "smin",
        Smax = "smax",
        Umin = "umin",
        Umax = "umax",
        Fadd = "fadd",
        Fsub = "fsub",
        Fmul = "fmul",
        Fdiv = "fdiv",
        Frem = "frem",
        /// LLVM's `minnum`.
        Fmin = "fmin",
        /// LLVM's `maxnum`.
        Fmax = "fmax",
        Copysign = "copysign",
        Pow = "pow",
    }

    /// A comparison of integers or pointers.
    pub enum IntPredicate {
        Eq = "eq", Ne = "ne",
        Slt = "slt", Sle = "sle", Sgt = "sgt", Sge = "sge",
        Ult = "ult", Ule = "ule", Ugt = "ugt", Uge = "uge",
    }

    /// A comparison of floats: `o` is false if either is a NaN, and `u` is true.
    pub enum FloatPredicate {
        Oeq = "oeq", Ogt = "ogt", Oge = "oge", Olt = "olt", Ole = "ole", One = "one", Ord = "ord",
        Ueq = "ueq", Ugt = "ugt", Uge = "uge", Ult = "ult", Ule = "ule", Une = "une", Uno = "uno",
    }

    /// A conversion.
    pub enum CastOp {
        Trunc = "trunc",
        Zext = "zext",
        Sext = "sext",
        Fptrunc = "fptrunc",
        Fpext = "fpext",
        Fptosi = "fptosi",
        Fptoui = "fptoui",
        FptosiSat = "fptosi_sat",
        FptouiSat = "fptoui_sat",
        Sitofp = "sitofp",
        Uitofp = "uitofp",
        Ptrtoint = "ptrtoint",
        Inttoptr = "inttoptr",
        Bitcast = "bitcast",
    }

    /// An operation on a run of bytes.
    pub enum BulkOp {
        Memcpy = "memcpy",
        Memmove = "memmove",
        Memset = "memset",
    }

    /// What `omp.query` asks.
    pub enum Question {
        ThreadNumber = "thread_number",
        TeamSize = "team_size",
        TeamNumber = "team_number",
        LeagueSize = "league_size",
        /// How many `parallel`s are around it.
        Level = "level",
        /// The size that a new team would have with no `num_threads`.
        MaxThreads = "max_threads",
    }

    /// How `rmw` combines its operand with memory.
    pub enum RmwOp {
        Xchg = "xchg",
        Add = "add", Sub = "sub", And = "and", Or = "or", Xor = "xor",
        Smin = "smin", Smax = "smax", Umin = "umin", Umax = "umax",
        Fadd = "fadd", Fsub = "fsub",
    }
}

impl UnaryOp {
    /// Whether it works on floats rather than integers.
    pub fn is_float(self) -> bool {
        use UnaryOp::*;
        match self {
            Abs | Ctpop | Ctlz | Cttz | Bswap => false,
            Fneg | Fabs | Sqrt | Floor | Ceil | Ftrunc | Round | Sin | Cos | Exp | Log => true,
        }
    }
}

impl BinaryOp {
    /// Whether it works on floats rather than integers.
    pub fn is_float(self) -> bool {
        use BinaryOp::*;
        match self {
            Add | Sub | Mul | Sdiv | Udiv | Srem | Urem | And | Or | Xor | Shl | Lshr | Ashr => {
                false
            }
            Smin | Smax | Umin | Umax => false,
            Fadd | Fsub | Fmul | Fdiv | Frem | Fmin | Fmax | Copysign | Pow => true,
        }
    }

    /// Whether the operands may be swapped.
    #[doc(hidden)]
    pub fn is_commutative(self) -> bool {
        use BinaryOp::*;
        matches!(self, Add | Mul | And | Or | Xor | Smin | Smax | Umin | Umax | Fadd | Fmul)
    }
}

/// The values that an [`Edge`] passes: a vector of one word, which keeps every instruction small.
///
/// Make one with `into` from an array, a slice or a `Vec`, or with `collect`.
pub type Arguments = thin_vec::ThinVec<Value>;

impl Call {
    /// A call that has no flags, and the signature of the function that `callee` names.
    pub fn new(callee: Value, args: Vec<Value>) -> Self {
        let (flags, attributes) = Default::default();
        Self { flags, callee, args, signature: None, attributes, memory: None }
    }
}

impl Try {
    /// The member of the result that tells how the call has ended, an `i32`.
    pub const OUTCOME: u32 = 0;
    /// The member that `resume` takes: the unwinder's pointer, and the personality routine's `i32`.
    pub const EXCEPTION: u32 = 1;
    /// The member that holds what the callee has returned.
    pub const RESULT: u32 = 2;
}

impl From<Block> for Edge {
    fn from(block: Block) -> Self {
        Self { block, args: Arguments::new() }
    }
}

impl Op {
    /// Whether this ends a block.
    #[inline]
    pub fn is_terminator(&self) -> bool {
        self.category() == Category::Terminator
    }

    /// Whether this leaves the region of a construct or recipe.
    #[inline]
    pub fn is_region_exit(&self) -> bool {
        matches!(self, Op::Yield { .. } | Op::Terminator)
    }

    /// Whether this belongs to OpenMP or OpenACC, so that lowering must replace it.
    #[inline]
    pub fn is_construct(&self) -> bool {
        self.category() == Category::Construct
    }

    /// The call that a `call` or a `try` makes.
    #[inline]
    pub fn call(&self) -> Option<&Call> {
        match self {
            Op::Call(call) => Some(call),
            Op::Try(attempt) => Some(&attempt.call),
            _ => None,
        }
    }

    /// Like [`Self::call`], for a call that is to be changed.
    #[doc(hidden)]
    pub fn call_mut(&mut self) -> Option<&mut Call> {
        match self {
            Op::Call(call) => Some(call),
            Op::Try(attempt) => Some(&mut attempt.call),
            _ => None,
        }
    }

    /// The edges that leave a terminator.
    #[inline]
    pub fn edges(&self) -> impl Iterator<Item = &Edge> {
        let (first, second, cases) = match self {
            Op::Jump { to, .. } => (Some(to), None, &[][..]),
            Op::Branch { then, otherwise, .. } => (Some(then), Some(otherwise), &[][..]),
            Op::Switch { default, cases, .. } => (Some(default), None, &cases[..]),
            _ => (None, None, &[][..]),
        };
        first.into_iter().chain(second).chain(cases.iter().map(|case| &case.to))
    }

    /// The edges that leave a terminator, to be changed.
    #[doc(hidden)]
    pub fn edges_mut(&mut self) -> impl Iterator<Item = &mut Edge> {
        let (first, second, cases) = match self {
            Op::Jump { to, .. } => (Some(to), None, &mut [][..]),
            Op::Branch { then, otherwise, .. } => (Some(then), Some(otherwise), &mut [][..]),
            Op::Switch { default, cases, .. } => (Some(default), None, &mut cases[..]),
            _ => (None, None, &mut [][..]),
        };
        first.into_iter().chain(second).chain(cases.iter_mut().map(|case| &mut case.to))
    }
}

impl Module {
    /// The signature by which `call` passes its arguments, if it has one.
    #[doc(hidden)]
    #[inline]
    pub fn call_signature<'a>(&'a self, call: &'a Call) -> Option<&'a Signature> {
        let declared = || Some(&self.function(self.as_symbol(call.callee)?)?.signature);
        call.signature.as_ref().or_else(declared)
    }

    /// The type of the result of `op`, if it has one.
    ///
    /// Where the operands are ill-typed the answer is arbitrary, and the verifier objects.
    pub fn result_type(&mut self, op: &Op) -> Option<Type> {
        Some(match *op {
            Op::Unary { value, .. }
            | Op::Binary { lhs: value, .. }
            | Op::Fma { lhs: value, .. }
            | Op::Select { then: value, .. }
            | Op::Freeze { value }
            | Op::Insert { aggregate: value, .. }
            | Op::InsertLane { vector: value, .. }
            | Op::Rmw { value, .. }
            | Op::Cas { new: value, .. } => self.ty(value),
            Op::Icmp { lhs, .. } | Op::Fcmp { lhs, .. } => match self[self.ty(lhs)] {
                TypeData::Vector { lanes, .. } => self.vector_type(Type::I1, lanes),
                _ => Type::I1,
            },
            Op::Cast { to: ty, .. } | Op::Load { ty, .. } => ty,
            Op::Extract { aggregate, ref path } => {
                let whole = self.ty(aggregate);
                self.member_type(whole, path).unwrap_or(whole)
            }
            Op::ExtractLane { vector, .. } => self.lane_type(self.ty(vector)),
            Op::Shuffle { lhs, ref lanes, .. } => {
                self.vector_type(self.lane_type(self.ty(lhs)), lanes.len() as u32)
            }
            Op::Alloca { .. } | Op::StackSave | Op::Gep { .. } | Op::Threadprivate { .. } => {
                Type::PTR
            }
            Op::Query { .. } | Op::VectorBytes => Type::I64,
            Op::Call(ref call) => self.call_signature(call)?.result?.ty,
            Op::Try(ref attempt) => {
                let result = self.call_signature(&attempt.call).and_then(|it| it.result);
                let mut members = vec![Type::I32, self.struct_type(&[Type::PTR, Type::I32])];
                members.extend(result.map(|result| result.ty));
                self.struct_type(&members)
            }
            Op::Asm(ref asm) => asm.result?,
            Op::Atomic(ref atomic) => atomic.result_type()?,
            Op::StackRestore { .. }
            | Op::Resume { .. }
            | Op::Store { .. }
            | Op::Bulk { .. }
            | Op::Fence { .. }
            | Op::Jump { .. }
            | Op::Branch { .. }
            | Op::Switch { .. }
            | Op::Return { .. }
            | Op::Unreachable
            | Op::Yield { .. }
            | Op::Terminator
            | Op::Loop(_)
            | Op::Construct(_) => return None,
        })
    }
}
