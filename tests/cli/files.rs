//! What the command does with files, links, devices and pipes.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};

use libtest_mimic::Trial;

use crate::support::{self, Outcome};
use crate::text::ILL_TYPED;
use crate::{Folder, ODD_NAME, PI};

pub fn trials() -> Vec<Trial> {
    trials![[];
        unusable_inputs_say_why,
        a_failure_leaves_the_output_alone,
        an_input_is_never_the_output,
        links_and_permissions_survive,
        devices_and_streams_are_written_in_place,
        a_closed_pipe_ends_quietly,
        odd_names_are_only_names,
    ]
}

fn unusable_inputs_say_why(folder: &Folder) -> Outcome {
    folder.run("absent.omp")?.exits(1)?.says("cannot read `absent.omp`: No such file")?;
    folder.run(".")?.exits(1)?.says("directory")?;
    folder.run("solver.F90")?.exits(1)?.says("omplower fc")?;
    folder.write("latin.omp", b"// fine\n// caf\xe9\n")?;
    folder.run("latin.omp")?.exits(1)?.says("0xe9 is not valid UTF-8")?.says("latin.omp:2:7")?;
    Ok(())
}

fn a_failure_leaves_the_output_alone(folder: &Folder) -> Outcome {
    folder.write("bad.omp", ILL_TYPED)?;
    folder.write("out.ll", "old")?;
    for args in ["bad.omp", "absent.omp", "build bad.omp"] {
        folder.run(&format!("{args} -o out.ll"))?.exits(1)?;
        folder.run(&format!("{args} -o new.ll"))?.exits(1)?;
    }
    assert_eq!(folder.read("out.ll")?, "old");
    assert_eq!(folder.listing()?, ["bad.omp", "out.ll"]);
    folder.pipe(PI, "- -o absent/out.ll")?.exits(1)?.says("cannot write `absent/out.ll`")?;
    Ok(())
}

fn an_input_is_never_the_output(folder: &Folder) -> Outcome {
    folder.write("pi.omp", PI)?;
    symlink("pi.omp", folder.path("soft"))?;
    fs::hard_link(folder.path("pi.omp"), folder.path("hard"))?;
    for args in ["pi.omp -o ./pi.omp", "pi.omp -o soft", "pi.omp -o hard", "build pi.omp -o pi.omp"]
    {
        folder.run(args)?.exits(1)?.says("is also an input")?;
    }
    folder.pipe(PI, "- -o stdin")?.exits(1)?.says("is also an input")?;
    assert_eq!(folder.read("pi.omp")?, PI);
    Ok(())
}

fn links_and_permissions_survive(folder: &Folder) -> Outcome {
    let mode = |name| Outcome::Ok(fs::metadata(folder.path(name))?.permissions().mode() & 0o777);
    folder.write("deep/old.ll", "old")?;
    fs::set_permissions(folder.path("deep/old.ll"), Permissions::from_mode(0o640))?;
    for (link, file) in [("deep/to-old", "old.ll"), ("deep/to-new", "new.ll")] {
        symlink(file, folder.path(link))?;
        folder.pipe(PI, &format!("- -o {link}"))?.exits(0)?;
        assert!(folder.path(link).is_symlink());
        assert!(folder.read(&format!("deep/{file}"))?.contains("@main"));
    }
    assert_eq!(mode("deep/old.ll")?, 0o640);
    assert_eq!(mode("deep/new.ll")?, mode("stdin")?);
    symlink("loop", folder.path("loop"))?;
    folder.pipe(PI, "- -o loop")?.exits(1)?.says("cannot write `loop`")?;
    Ok(())
}

fn devices_and_streams_are_written_in_place(folder: &Folder) -> Outcome {
    folder.pipe(PI, "- -o /dev/null")?.exits(0)?;
    assert!(fs::metadata("/dev/null")?.file_type().is_char_device());
    folder.write("pi.omp", PI)?;
    folder.write("log", "first\n")?;
    let log = File::options().append(true).open(folder.path("log"))?;
    assert!(folder.omplower("pi.omp -o /dev/stdout").stdout(log).status()?.success());
    assert_eq!(folder.read("log")?, format!("first\n{}", folder.run("pi.omp")?.stdout));
    Ok(())
}

fn a_closed_pipe_ends_quietly(folder: &Folder) -> Outcome {
    folder.write("pi.omp", PI)?;
    for args in ["pi.omp", "fingerprint pi.omp", "completions bash", "--help"] {
        let (_, writer) = std::io::pipe()?;
        let output = folder.omplower(args).stdout(writer).output()?;
        assert!(output.status.success() && output.stderr.is_empty(), "{args}: {output:?}");
    }
    Ok(())
}

fn odd_names_are_only_names(folder: &Folder) -> Outcome {
    let (input, output) = (format!("{ODD_NAME}.omp"), format!("{ODD_NAME}.ll"));
    folder.write(&input, PI)?;
    support::succeed(folder.omplower("-o").args([&output, &input]))?;
    assert_eq!(folder.listing()?, [output, input]);
    Ok(())
}
