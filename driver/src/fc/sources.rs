//! The text of a Fortran source and of the modules that it uses, for what flang's MLIR does not say.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, Read};
use std::path::{self, Path, PathBuf};
use std::process::{Output, Stdio};

use super::compilation::Compilation;
use crate::Result;
use crate::error::Context;
use crate::session::Session;

/// flang takes files with these endings to be in free form, and does not expand their macros.
const PLAIN_ENDINGS: [&str; 5] = ["f90", "f95", "f03", "f08", "f18"];

/// A pipe can be read only once, so this copies such an input into `folder`, and has `fortran` read that.
pub fn keep_piped_input(fortran: &mut Compilation, folder: &Path) -> Result {
    let (input, mut bytes) = (fortran.input.clone(), Vec::new());
    let name = if input.as_os_str() == "-" {
        io::stdin().read_to_end(&mut bytes).cannot("read", "<stdin>")?;
        "standard input".into()
    } else if fs::metadata(&input).is_ok_and(|it| !it.is_file() && !it.is_dir()) {
        bytes = fs::read(&input).cannot("read", &input)?;
        path::absolute(&input).cannot("find", &input)?.to_string_lossy().into_owned()
    } else {
        return Ok(());
    };
    // Its ending says which form it has, and the marker gives messages the name that the user knows.
    let (folder, marker) = (folder.join("piped"), format!("#line 1 \"{name}\"\n"));
    fortran.input = folder.join(input.file_name().unwrap_or_default());
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    fs::create_dir(&folder).cannot("make", &folder)?;
    fs::write(&fortran.input, [marker.as_bytes(), text].concat())
        .cannot("write", &fortran.input)?;
    // flang looks for included files beside the source first.
    let beside = Path::new(".").join(input.parent().unwrap_or(&input));
    fortran.job.args.splice(1..1, ["-I".into(), beside.into()]);
    Ok(())
}

/// The input of `fortran` as it stands.
pub fn in_lower_case(fortran: &Compilation) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(&fortran.input).ok()?).to_ascii_lowercase())
}

/// The input of `fortran`, and each file that it may include, in lower case and in no order.
pub fn with_included_files(fortran: &Compilation) -> String {
    let (mut pending, mut seen, mut all) =
        (vec![fortran.input.clone()], HashSet::new(), String::new());
    while let Some(path) = pending.pop() {
        let Some(bytes) = seen.insert(resolved(&path)).then(|| fs::read(&path).ok()).flatten()
        else {
            continue;
        };
        let text = String::from_utf8_lossy(&bytes);
        for line in text.lines().filter(|it| it.to_ascii_lowercase().contains("include")) {
            let Some(name) = line.split(['"', '\'', '<', '>']).nth(1) else { continue };
            let folders = search_path(fortran).chain(path.parent()).chain(fortran.input.parent());
            pending.extend(folders.map(|folder| folder.join(name)).filter(|it| it.is_file()));
        }
        all += &text.to_ascii_lowercase();
    }
    all
}

/// The file at `path`, which `fortran` compiles or includes, as free-form text. `NAME.mod`
/// stands for the file of a module.
///
/// `expanded` keeps what the preprocessor has made, if it has had to run.
pub fn read(
    fortran: &Compilation,
    path: &str,
    expanded: &mut Option<String>,
    session: &Session,
) -> Option<String> {
    if let Some(module) = path.strip_suffix(".mod") {
        return module_file(fortran, module);
    }
    // If the input has markers, `path` may be what it was made from, with macros yet to be expanded.
    if is_plain(fortran)
        && !includes_data(fortran)
        && let Some(text) = without_markers(path.as_ref())
    {
        return Some(text);
    }
    if expanded.is_none() {
        *expanded =
            Some(String::from_utf8_lossy(&preprocessed(fortran, session)?.stdout).into_owned());
    }
    expanded.as_deref().map(|text| lines_from(text, path.as_ref(), resolved))
}

/// Whether the input is in free form, and gives the preprocessor nothing to do but INCLUDE lines.
pub fn is_plain(fortran: &Compilation) -> bool {
    fortran.input.extension().is_some_and(|it| PLAIN_ENDINGS.iter().any(|known| it == *known))
        && !fortran.job.has("-cpp")
        && !fortran.job.has("-ffixed-form")
        && without_markers(&fortran.input).is_some()
}

pub fn preprocessed(fortran: &Compilation, session: &Session) -> Option<Output> {
    let mut command = fortran.with_action("-E").command();
    command.args(["-fpreprocess-include-lines", "-o", "-"]);
    session.capture(command.stdout(Stdio::piped())).ok()
}

/// Those lines of the preprocessor's output that come from the file at `path`, and their markers.
/// Two paths are of one file if they have the same `spelling`.
///
/// The DATA statements of the files that it includes stand on the last line before it goes on.
pub fn lines_from(expanded: &str, path: &Path, spelling: fn(&Path) -> PathBuf) -> String {
    let (wanted, mut is_wanted, mut text) = (spelling(path), true, String::new());
    let (mut included_data, mut is_included) = (Vec::<String>::new(), false);
    for line in expanded.split_inclusive('\n') {
        let marker = line.strip_prefix("#line \"").and_then(|it| it.rsplit_once("\" "));
        if let Some((file, _)) = marker {
            is_wanted = spelling(file.as_ref()) == wanted;
            // A statement that has been mended is given to a file that is not there.
            is_included = !is_wanted && !text.is_empty() && Path::new(file).is_file();
        }
        match (marker, included_data.last_mut()) {
            (Some((_, number)), _) if is_wanted => {
                let before = number.trim().parse().map_or(0, |it: u32| it.saturating_sub(1));
                text.extend(included_data.drain(..).map(|it| format!("#line {before}\n{it}")));
                text.extend(["#line ", number]);
            }
            (Some(_), _) => {}
            (None, _) if is_wanted => text += line,
            (None, Some(data)) if data.trim_end().ends_with('&') => *data += line,
            (None, _) if is_included && may_be_data(line) => included_data.push(line.to_owned()),
            (None, _) => {}
        }
    }
    text
}

pub fn may_be_data(line: &str) -> bool {
    let mut statements =
        line.split(';').map(|it| it.trim_start_matches(|it: char| !it.is_alphabetic()));
    statements.any(|it| it.get(..4).is_some_and(|word| word.eq_ignore_ascii_case("data")))
}

/// Whether a file that `fortran` includes may hold a DATA statement.
fn includes_data(fortran: &Compilation) -> bool {
    let count = |text: &str| text.lines().filter(|it| may_be_data(it)).count();
    count(&with_included_files(fortran)) > in_lower_case(fortran).map_or(0, |it| count(&it))
}

pub fn absolute(path: &Path) -> PathBuf {
    path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

/// One spelling for each file. A marker may name a file that is not there.
fn resolved(path: &Path) -> PathBuf {
    let path = absolute(path);
    let within =
        |start: &Path| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?));
    path.ancestors().find_map(within).unwrap_or(path)
}

/// The text of a file in which no line is for the preprocessor.
fn without_markers(path: &Path) -> Option<String> {
    let text = String::from_utf8_lossy(&fs::read(path).ok()?).into_owned();
    text.lines().all(|line| !line.trim_start().starts_with('#')).then_some(text)
}

fn module_file(fortran: &Compilation, module: &str) -> Option<String> {
    let mut name = OsString::from(module);
    name.push(fortran.job.value("-module-suffix").unwrap_or(".mod".as_ref()));
    let mut files = search_path(fortran).filter_map(|folder| fs::read(folder.join(&name)).ok());
    files.next().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// Where flang looks for files: in the current folder, and then in those that the flags name.
fn search_path(fortran: &Compilation) -> impl Iterator<Item = &Path> {
    let job = &fortran.job;
    let included = job.args.windows(2).filter(|pair| pair[0] == "-I").map(|pair| &*pair[1]);
    [OsStr::new(".")].into_iter().chain(included).chain(job.value("-module-dir")).map(Path::new)
}
