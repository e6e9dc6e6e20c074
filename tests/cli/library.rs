//! What the command does, done from Rust.

use std::thread;

use libtest_mimic::Trial;
use omplower::driver::{self, Error, Observer, Product, Program, Toolchain};
use omplower::ir::{Code, Directive, IntPredicate, Op};
use omplower::{Build, Edit, Module, Options, Type, directives};

use crate::Folder;
use crate::support::{self, NATIVE, Outcome};

/// Adds 1 to 100 for each thread of a team, and then forgets the sum.
const COUNT: &str = "func @main() -> i32 {
  %count = alloca i32
  store i32 100, %count
  omp.parallel {
    omp.atomic i32, %count update %old: i32 {
      %new = add %old, 1
      yield %new
    }
    terminator
  }
  store i32 0, %count
  %again = load i32, %count
  return %again
}";

pub fn trials() -> Vec<Trial> {
    let mut all = trials![[]; errors_are_typed];
    all.extend(
        trials![NATIVE; an_edited_module_runs, threads_build_at_once_and_hear_their_own_tools],
    );
    all
}

fn errors_are_typed(_: &Folder) -> Outcome {
    let mut toolchain = Toolchain::default();
    toolchain.clang = Some("absent".into());
    let build = |program| toolchain.build(program, Product::Executable, &mut ()).unwrap_err();
    let count = Program::default().module(omplower::parse(COUNT, "count.omp")?);
    assert!(matches!(build(count.clone()), Error::MissingTool { tool: driver::Tool::Clang, .. }));
    assert!(matches!(build(count.clone().file("a.f90")), Error::Fortran { .. }));
    let options = Options { debug_info: true, dwarf_version: Some(9), ..Options::default() };
    let Error::Invalid(errors) = build(count.options(options)) else {
        return Err("DWARF 9".into());
    };
    assert_eq!(errors.0[0].code, Code::Unsupported);
    Ok(())
}

/// Removes the store of 0, makes each increment 10, and puts a guarded team before each team.
fn my_pass(module: &mut Module) {
    for (_, body) in module.bodies() {
        let count = module[module.insts(body).next().unwrap()].result.unwrap();
        omplower::edit(module, body, |b, inst| match b.module()[inst].op {
            Op::Store { value, .. } if b.module().as_int(value) == Some(0) => Edit::Remove,
            Op::Binary { lhs, .. } => Edit::Replace(b.add(lhs, 10)),
            Op::Construct(ref construct) if construct.directive == Directive::Parallel => {
                let before = b.load(Type::I32, count);
                let is_untouched = b.icmp(IntPredicate::Eq, before, 100);
                b.if_then(is_untouched, |b| {
                    b.begin(directives::Parallel).body(|b| {
                        b.begin(directives::Single).body(|b| {
                            let more = b.add(before, 3);
                            b.store(more, count);
                        });
                    });
                });
                Edit::Keep
            }
            _ => Edit::Keep,
        });
    }
}

fn an_edited_module_runs(folder: &Folder) -> Outcome {
    let ours = Options { passes: Some(vec!["core".parse()?]), ..Options::default() };
    let mut module = omplower::compile(omplower::parse(COUNT, "count.omp")?, &ours)?.module;
    my_pass(&mut module);
    let program = Program::default().module(module);
    let built = Toolchain::from_env().build(program, Product::Executable, &mut ())?;
    for threads in [1, 2, 5] {
        let mut program = folder.command(built.path());
        support::run(program.env("OMP_NUM_THREADS", threads.to_string()))?
            .exits(103 + 10 * threads)?;
    }
    let path = built.path().to_owned();
    drop(built);
    assert!(!path.exists());
    Ok(())
}

struct Log(String);

impl Observer for Log {
    fn tool_said(&mut self, text: &[u8]) {
        self.0 += &String::from_utf8_lossy(text);
    }
}

fn threads_build_at_once_and_hear_their_own_tools(folder: &Folder) -> Outcome {
    let (toolchain, names) = (Toolchain::from_env(), ["first", "second", "third"]);
    let build = |name: &str| {
        folder.write(&format!("{name}.c"), format!("#error {name}")).unwrap();
        let program = Program::default().file(folder.path(format!("{name}.c")));
        let mut log = Log(String::new());
        let outcome = toolchain.build(program, Product::Object, &mut log);
        assert!(matches!(outcome, Err(Error::ToolFailed { .. })), "{outcome:?}");
        assert_eq!(names.map(|it| log.0.contains(it)), names.map(|it| it == name), "{}", log.0);
    };
    thread::scope(|scope| {
        for name in names {
            scope.spawn(move || build(name));
        }
    });
    Ok(())
}
