//! What the builder makes, compared with the same program in the text form.

use omplower_ir::{
    Allocate, Build, Builder, Captured, Code, DependKind, Lastprivate, MapKind, Module, Operator,
    Ordering, Range, ScanKind, ScanPhase, ScheduleKind, Signature, Storage, Symbol, Type, Variable,
    clauses, directives,
};

/// Asserts that `module` is valid, and the same as `text` but for names and locations.
#[track_caller]
fn assert_module(module: &Module, text: &str) {
    module.check().unwrap();
    let expected = omplower_ir::parse(text, "expected.omp").unwrap();
    let fingerprints = |module: &Module| -> Vec<_> {
        let describe =
            |&symbol: &Symbol| (module[symbol].name().to_owned(), module.fingerprint(symbol));
        module.symbols().iter().map(describe).collect()
    };
    assert_eq!(fingerprints(module), fingerprints(&expected), "the builder made\n{module}");
}

/// Compares the bodies of two functions that take the address `%x` of an `i64`.
#[track_caller]
fn assert_builds(build: impl FnOnce(&mut Builder<'_>, Variable), text: &str) {
    let mut module = Module::new();
    module.define_function("f", Signature::new(&[Type::PTR], None), |b, params| {
        build(b, Variable::plain(Type::I64, params[0]));
    });
    assert_module(&module, &format!("func @f(%x: ptr) {{\n{text}\nreturn\n}}"));
}

#[test]
fn variables_are_slots() {
    assert_builds(
        |b, x| {
            let local = b.variable("local", Type::F32, 1.5);
            b.update(local, |b, old| b.fadd(old, 1));
            let row = b.array("row", Type::I16, 8);
            let third = b.element(row, 2);
            b.set(third, 7);
            let pair = b.module_mut().struct_type(&[Type::I8, Type::I32]);
            let second = b.field(Variable::plain(pair, x.address), 1);
            b.get(second);
        },
        "%local = alloca f32
         store f32 1.5, %local
         %old = load f32, %local
         %new = fadd %old, 1.0
         store %new, %local
         %row = alloca i16 count 8
         %third = gep i16, %row, 2
         store i16 7, %third
         %second = gep {i8, i32}, %x, i32 0, i32 1
         %got = load i32, %second",
    );
}

#[test]
fn levels_stack_and_copies_chain() {
    assert_builds(
        |b, x| {
            let mut threads = b
                .begin(directives::For)
                .with(clauses::Schedule((ScheduleKind::Dynamic, 4)))
                .with(clauses::Nowait);
            let part = threads.reduction(Operator::Add, x);
            let mut lanes = threads.level(directives::Simd).with(clauses::Simdlen(8));
            let part = lanes.reduction(Operator::Add, part);
            lanes.each(1, 9, |b, i| b.set(part, i));
        },
        "omp.for %i: i64 = 1 to 9 schedule(dynamic, i64 4) nowait reduction(add i64 %x -> %a)
             omp.simd simdlen(8) reduction(add i64 %a -> %b) {
           store %i, %b
           yield
         }",
    );
}

#[test]
fn nests_have_a_range_for_each_index() {
    assert_builds(
        |b, x| {
            let [zero, nine, down] = [0, 9, -3].map(|number| b.int(Type::I64, number));
            let ranges = [Range::to(zero, nine), Range::through(nine, zero).step(down)];
            let mut nest = b.begin(directives::For);
            let binding = nest.binding(x);
            nest.with(clauses::Lastprivate(Lastprivate {
                first: true,
                conditional: false,
                binding,
            }))
            .nest(&ranges, |b, indices| b.set(binding.variable(), indices[1]));
        },
        "omp.for %i: i64 = 0 to 9, %j: i64 = 9 through 0 step -3 lastprivate(first i64 %x -> %a) {
           store %j, %a
           yield
         }",
    );
}

#[test]
fn scans_have_two_phases() {
    assert_builds(
        |b, x| {
            let range = Range::to(b.int(Type::I64, 0), b.int(Type::I64, 9));
            let mut scan = b.begin(directives::For);
            let total = scan.scan_reduction(Operator::Max, x);
            scan.scan(range, ScanKind::Exclusive, |b, phase, i| match phase {
                ScanPhase::Input => b.set(total, i),
                ScanPhase::Output => _ = b.get(total),
            });
        },
        "omp.for %i: i64 = 0 to 9 reduction(inscan max i64 %x -> %a) {
           store %i, %a
           yield
         } scan exclusive {
           %total = load i64, %a
           yield
         }",
    );
}

#[test]
fn tasks_depend_and_reduce() {
    assert_builds(
        |b, x| {
            let seed = b.variable("seed", Type::I8, 1);
            let group = b.begin(directives::Taskgroup);
            group.with(clauses::TaskReduction((Operator::Mul, x))).body(|b| {
                let mut task = b.begin(directives::Task).with(clauses::Depend((DependKind::In, x)));
                let (part, _) = (task.in_reduction(Operator::Mul, x), task.firstprivate(seed));
                task.body(|b| b.set(part, 2));
                b.begin(directives::Taskwait).emit();
            });
        },
        "%seed = alloca i8
         store i8 1, %seed
         omp.taskgroup task_reduction(mul i64 %x) {
           omp.task depend(in %x) in_reduction(mul i64 %x -> %a) firstprivate(i8 %seed -> %b) {
             store i64 2, %a
             terminator
           }
           omp.taskwait
           terminator
         }",
    );
}

#[test]
fn atomics_have_every_kind() {
    assert_builds(
        |b, x| {
            let acquire = clauses::MemoryOrder(Ordering::Acquire);
            let seen = b.begin(directives::Atomic).with(acquire).read(x);
            b.begin(directives::Atomic).write(x, 1);
            b.begin(directives::Atomic).update(x, |b, old| b.add(old, seen));
            b.begin(directives::Atomic).fetch_update(x, Captured::New, |_, old| old);
            b.begin(directives::Atomic).compare(x, seen, 2);
        },
        "%seen = omp.atomic i64, %x memory_order(acquire) read
         omp.atomic i64, %x write 1
         omp.atomic i64, %x update %old: i64 {
           %new = add %old, %seen
           yield %new
         }
         %after = omp.atomic i64, %x update capture new %same: i64 { yield %same }
         %was = omp.atomic i64, %x compare %seen, 2",
    );
}

#[test]
fn target_regions_get_their_values_through_clauses() {
    assert_builds(
        |b, x| {
            let value = b.get(x);
            let mut target = b.begin(directives::Target);
            let (x, value) = (target.map(MapKind::From, x), target.capture(value));
            target.body(|b| b.set(x, value));
        },
        "%value = load i64, %x
         omp.target map(from i64 %x -> %a) capture(%value -> %b: i64) {
           store %b, %a
           terminator
         }",
    );
}

#[test]
fn openacc_is_built_like_openmp() {
    assert_builds(
        |b, x| {
            b.begin(directives::AccData).with(clauses::Copy([x])).body(|b| {
                let gangs = b.begin(directives::AccParallel).with(clauses::NumGangs([4]));
                let mut gangs = gangs.with(clauses::Async(1));
                let part = gangs.reduction(Operator::Add, x);
                gangs.body(|b| {
                    b.begin(directives::AccLoop).with(clauses::Vector(None)).each(0, 9, |b, i| {
                        b.begin(directives::AccAtomic).write(part, i);
                    });
                });
            });
        },
        "acc.data copy(%x) {
           acc.parallel num_gangs(4) async(1) reduction(add i64 %x -> %a) {
             acc.loop %i: i64 = 0 to 9 vector {
               acc.atomic i64, %a write %i
               yield
             }
             terminator
           }
           terminator
         }",
    );
}

#[test]
fn sections_nest() {
    assert_builds(
        |b, x| {
            let mut sections = b.begin(directives::Sections);
            let last = sections.lastprivate(x);
            sections.body(|b| b.begin(directives::Section).body(|b| b.set(last, 1)));
        },
        "omp.sections lastprivate(i64 %x -> %a) {
           omp.section {
             store i64 1, %a
             terminator
           }
           terminator
         }",
    );
}

#[test]
fn allocated_variables_last_for_the_body() {
    assert_builds(
        |b, _| {
            let mut scope = b.begin(directives::Allocate);
            let from = Allocate { allocator: None, align: Some(64) };
            let variable = scope.variable(Storage::Type(Type::F64), from);
            scope.body(|b| b.set(variable, 0));
        },
        "omp.allocate variable(f64 -> %a allocate(align 64)) {
           store f64 0.0, %a
           terminator
         }",
    );
}

#[test]
fn a_declared_function_can_call_itself_and_end_in_both_branches() {
    let mut module = Module::new();
    let signature = Signature::new(&[Type::I1], Some(Type::I32));
    let itself = module.declare_function("f", signature.clone());
    module.define_function("f", signature, |b, params| {
        let again = b.call(itself, params);
        b.if_else(params[0], |b| b.ret(again), |b| b.ret(again));
    });
    assert_eq!(module.symbols(), [itself]);
    module.check().unwrap();
}

#[test]
fn a_forgotten_return_is_reported_where_the_builder_was() {
    let mut module = Module::new();
    module.define_function("f", Signature::new(&[], Some(Type::I32)), |b, _| {
        b.at("main.lang", 3, 7);
        b.variable("x", Type::I32, 0);
    });
    let errors = module.check().unwrap_err().0;
    assert_eq!(errors[0].location.as_ref().unwrap().to_string(), "main.lang:3:7");
}

#[test]
fn a_second_definition_is_reported() {
    let mut module = Module::new();
    for _ in 0..2 {
        module.define_function("f", Signature::default(), |_, _| {});
    }
    assert_eq!(module.check().unwrap_err().0[0].code, Code::DuplicateName);
}

#[test]
fn a_string_gives_up_its_name() {
    let mut module = Module::new();
    let string = module.string("text");
    let global = module.declare_global(".str", Type::I32);
    assert_ne!(string, global.address);
    assert_eq!(module.find_symbol(".str"), module.as_symbol(global.address));
    module.check().unwrap();
}
