//! Valid programs pass through every stage intact.

use std::fs;

use libtest_mimic::Trial;
use omplower::ir::{Code, Fingerprint, Part, Walk};
use omplower::{Diagnostics, Emit, Module, Options, compile, parse};
use omplower_testgen::{module, programs};
use proptest::collection::vec;
use proptest::{prop_assert, prop_assert_eq, prop_assert_ne};

use crate::mutation::{edits, samples};
use crate::support::{LLVM_AS, Outcome, succeed, trial};
use crate::{LEVELS, for_all, module_of};

pub fn trials() -> Vec<Trial> {
    vec![
        Trial::test("stages::each_verifies_and_round_trips", each_verifies_and_round_trips),
        Trial::test("stages::same_input_gives_same_bytes", same_input_gives_same_bytes),
        Trial::test("stages::variables_change_no_code", variables_change_no_code),
        Trial::test("stages::no_warning_is_false", no_warning_is_false),
        trial("stages::llvm_accepts_the_output", &[LLVM_AS], llvm_accepts_the_output),
        Trial::test("fingerprint::ignores_names", fingerprint_ignores_names),
        Trial::test("fingerprint::covers_every_field", fingerprint_covers_every_field),
    ]
}

fn fingerprints(module: &Module) -> Vec<Fingerprint> {
    module.symbols().iter().map(|&symbol| module.fingerprint(symbol)).collect()
}

fn each_verifies_and_round_trips() -> Outcome {
    for_all(80, programs(), |program| {
        let passes = LEVELS.map(|level| [(level, Emit::Optimised), (level, Emit::Lowered)]);
        for &(opt_level, emit) in [(LEVELS[0], Emit::Ir)].iter().chain(passes.as_flattened()) {
            let options = Options { opt_level, emit, ..Options::default() };
            let module = compile(module_of(&program), &options)?.module;
            module.check()?;
            let text = format!("{module:#}");
            let parsed = parse(&text, "printed.omp")?;
            prop_assert_eq!(format!("{parsed:#}"), text);
            prop_assert_eq!(fingerprints(&parsed), fingerprints(&module));
        }
        Ok(())
    })
}

fn same_input_gives_same_bytes() -> Outcome {
    for_all(60, programs(), |program| {
        let text = module_of(&program).to_string();
        for opt_level in LEVELS {
            let options = Options { opt_level, debug_info: true, ..Options::default() };
            let [first, second] = [(); 2].map(|()| compile(parse(&text, "same.omp")?, &options));
            let (first, second) = (first?, second?);
            prop_assert_eq!((first.text, first.remarks), (second.text, second.remarks));
        }
        Ok(())
    })
}

fn variables_change_no_code() -> Outcome {
    let instructions = |text: &str, options: &Options| -> Result<Vec<String>, Diagnostics> {
        let assembly = compile(parse(text, "same.omp")?, options)?.text;
        let lines =
            assembly.lines().filter(|line| line.starts_with("  ") && !line.contains("@llvm.dbg."));
        Ok(lines.map(|line| line.split(", !").next().unwrap_or(line).to_owned()).collect())
    };
    for_all(60, programs(), |program| {
        let described = format!("{:#}", module_of(&program));
        // A description is one line, with any that are indented further.
        let mut depth_of_description = None;
        let is_kept = |line: &&str| {
            let (rest, depth) = (line.trim_start(), line.len() - line.trim_start().len());
            depth_of_description = depth_of_description
                .filter(|&known| depth > known)
                .or(rest.starts_with("describe ").then_some(depth));
            depth_of_description.is_none()
        };
        let bare = described.lines().filter(is_kept).collect::<Vec<_>>().join("\n");
        prop_assert_ne!(bare.lines().count(), described.lines().count());
        for opt_level in LEVELS {
            let [plain, debug] = [false, true].map(|debug_info| Options {
                opt_level,
                debug_info,
                ..Options::default()
            });
            prop_assert_eq!(instructions(&bare, &plain)?, instructions(&described, &debug)?);
        }
        Ok(())
    })
}

fn no_warning_is_false() -> Outcome {
    for_all(600, programs(), |program| {
        let warnings = omplower::check(module_of(&program))?;
        prop_assert!(warnings.iter().all(|it| it.code == Code::ErrorDirective), "{warnings:?}");
        Ok(())
    })
}

/// Covers the targets and options with which no program is run.
fn llvm_accepts_the_output() -> Outcome {
    let triples =
        vec!["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu", "aarch64-apple-darwin"];
    let choices =
        (proptest::sample::select(triples), proptest::array::uniform3(proptest::bool::ANY));
    let folder = tempfile::tempdir()?;
    for_all(16, (vec(programs(), 1..16), choices), |(programs, (triple, switches))| {
        let ([optimised, debug_info, sanitize_thread], target) = (switches, triple.parse()?);
        let module = module(&programs, &target);
        let (target, opt_level) = (Some(target), LEVELS[usize::from(optimised)]);
        let options =
            Options { target, opt_level, debug_info, sanitize_thread, ..Options::default() };
        let assembly = folder.path().join("programs.ll");
        fs::write(&assembly, compile(module, &options)?.text)?;
        let verdict = succeed(LLVM_AS.command().arg(assembly)).and_then(|it| it.quietly());
        prop_assert_eq!(verdict.err().and_then(|it| it.message().map(str::to_owned)), None);
        Ok(())
    })
}

/// Gives every value and block the same name.
fn rename(module: &mut Module) {
    let mut regions: Vec<_> =
        module.symbols().iter().flat_map(|&symbol| module[symbol].definition.regions()).collect();
    while let Some(region) = regions.pop() {
        for block in module[region].blocks.clone() {
            module[block].name = Some("same".into());
            let mut values = module[block].params.clone();
            for &inst in &module[block].insts {
                values.extend(module[inst].result);
                module[inst].op.walk(&mut |part| match part {
                    Part::Def(value) => values.push(value),
                    Part::Region(inner) => regions.push(inner),
                    _ => {}
                });
            }
            values.into_iter().for_each(|value| module.set_name(value, "same"));
        }
    }
}

fn fingerprint_ignores_names() -> Outcome {
    for_all(150, programs(), |program| {
        let original = module_of(&program);
        let mut renamed = original.clone();
        rename(&mut renamed);
        let text = renamed.to_string();
        prop_assert_ne!(&text, &original.to_string());
        // Parsing it also gives other locations, and another order in the arenas.
        prop_assert_eq!(fingerprints(&parse(&text, "renamed.omp")?), fingerprints(&original));
        Ok(())
    })
}

/// Changes one word. If that changes a valid module in more than its names, a fingerprint changes.
fn fingerprint_covers_every_field() -> Outcome {
    let without_names = |text: &str| {
        let mut module = parse(text, "edited.omp").ok()?;
        rename(&mut module);
        // A block that nothing reaches does not count, and a new edge can leave one so.
        let reached =
            |&(_, body): &_| module.reverse_postorder(body).len() == module[body].blocks.len();
        module.bodies().iter().all(reached).then_some(module)
    };
    for_all(30, (samples(&[]), vec(edits(), 40)), |(text, edits)| {
        let original = without_names(&text).expect("a generated program parses");
        let (printed, hashes) = (original.to_string(), fingerprints(&original));
        for edit in edits {
            let Some(edited) = without_names(&edit.of_one_word(&text)) else { continue };
            let has_same_symbols = edited
                .symbols()
                .iter()
                .map(|&it| edited[it].name())
                .eq(original.symbols().iter().map(|&it| original[it].name()));
            if has_same_symbols && edited.to_string() != printed {
                prop_assert_ne!(&fingerprints(&edited), &hashes, "{}", edited);
            }
        }
        Ok(())
    })
}
