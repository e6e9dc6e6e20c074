//! What a repair works on.

use omplower_ir::Location;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::Error;
use crate::flang::hlfir::source::{Source, Statement};
use crate::flang::hlfir::tree::{Op, Tree, Value};
use crate::flang::listing::Edit;
use crate::syntax::File;

/// How the names end of the clauses that repairs read.
const CLAUSES: [&str; 9] = [
    "copyin",
    "private",
    "firstprivate",
    "lastprivate",
    "shared",
    "default",
    "defaultmap",
    "reduction",
    "linear",
];

pub struct Program<'r, 'a> {
    pub tree: Tree<'a>,
    pub needed_edits: Option<(Vec<Edit>, Error)>,
    /// The variables of modules that have been seen to go by their own names.
    pub unrenamed: FxHashSet<Op>,
    file: &'a File<'a>,
    source: Source<'r>,
    /// What flang has defined at the top level, by `@name`.
    symbols: FxHashMap<String, Op>,
    /// The top-level operations that are of OpenMP or OpenACC, or hold something that is.
    directed: Vec<Op>,
    /// The functions that repairs have declared.
    declared: FxHashSet<String>,
    last_number: u32,
}

impl<'r, 'a> Program<'r, 'a> {
    pub fn new(file: &'a File<'a>, tree: Tree<'a>, source: Source<'r>) -> Self {
        let members = &tree[tree.entry(Tree::MODULE)].ops;
        let symbols = members.iter().map(|&op| (format!("@{}", tree[op].string("sym_name")), op));
        let is_directive =
            |&op: &Op| matches!(tree[op].name.split_once('.'), Some(("omp" | "acc", _)));
        let directed =
            members.iter().filter(|&&op| tree.with_all_inside(op).iter().any(is_directive));
        let (symbols, directed) = (symbols.collect(), directed.copied().collect());
        let declared = FxHashSet::default();
        Self {
            tree,
            needed_edits: None,
            unrenamed: FxHashSet::default(),
            file,
            source,
            symbols,
            directed,
            declared,
            last_number: 0,
        }
    }

    /// The operations with one of these names, in those top-level ones that have directives.
    pub fn all(&self, names: &[&str]) -> Vec<Op> {
        let mut found = self.everything();
        found.retain(|&op| names.contains(&self.tree[op].name));
        found
    }

    pub fn everything(&self) -> Vec<Op> {
        self.directed.iter().flat_map(|&op| self.tree.with_all_inside(op)).collect()
    }

    /// Lets later repairs find a new top-level operation.
    pub fn add_directed(&mut self, op: Op) {
        self.directed.push(op);
    }

    /// What defines `@name`.
    pub fn symbol(&self, reference: &str) -> Option<Op> {
        self.symbols.get(reference).copied()
    }

    /// A name for a new symbol.
    pub fn fresh_name(&mut self, stem: &str) -> String {
        self.last_number += 1;
        format!("omplower.{stem}.{}", self.last_number)
    }

    pub fn location(&self, op: Op) -> Option<Location> {
        let (file, line, column) = self.file.first_place(self.tree[op].location?)?;
        Some(Location { file: file.into_owned(), line, column })
    }

    /// The statement that `op` comes from, and those after it. None if the source cannot be read.
    pub fn statements(&mut self, op: Op) -> &[Statement] {
        match self.location(op) {
            Some(location) => self.source.readings(&location.file, location.line)[0],
            None => &[],
        }
    }

    /// Every statement of the file that `op` comes from.
    pub fn whole_file(&mut self, op: Op) -> &[Statement] {
        self.location(op).map_or(&[], |location| self.source.whole(&location.file))
    }

    /// The statements of the file that flang has written for a module.
    pub fn module_file(&mut self, module: &str) -> &[Statement] {
        self.source.whole(&format!("{module}.mod"))
    }

    /// The directive that `op` comes from. That of `single` has the clauses of its end too.
    pub fn directive(&mut self, op: Op) -> Option<Statement> {
        // flang gives `sections` and `parallel sections` the location of the statement before them.
        let mut sections = self.tree.find(op, &["omp.sections"]).into_iter();
        let is_sections = self.tree[op].name == "omp.sections";
        let may_be_combined = self.tree[op].name == "omp.parallel"
            && sections.next().is_some_and(|it| self.location(it) == self.location(op));
        let foreign = if self.tree[op].name.starts_with("acc.") { "!$omp" } else { "!$acc" };
        let is_combined = |it: &&Statement| it.text.starts_with("!$ompparallelsections");
        let directive_of = |statements: &[Statement]| {
            if (is_sections || may_be_combined)
                && let Some(next) = statements
                    .iter()
                    .find(|it| is_combined(it) || it.text.starts_with("!$ompsections"))
                && (is_sections || is_combined(&next))
            {
                return Some(next.clone());
            }
            let start = statements.iter().position(|it| !it.text.starts_with(foreign))?;
            statements[start].is_directive().then(|| with_end_clauses(&statements[start..]))
        };
        let location = self.location(op)?;
        let readings = self.source.readings(&location.file, location.line);
        let readings = readings.into_iter().filter_map(directive_of).collect();
        self.choose(op, readings)
    }

    /// That of the `readings` of its line from which `op` comes.
    fn choose(&mut self, op: Op, mut readings: Vec<Statement>) -> Option<Statement> {
        // A template's macro gives all its directives the line of its call.
        let may_make_it = |it: &Statement| may_make(it, self.tree[op].name);
        if readings.iter().any(may_make_it) {
            readings.retain(may_make_it);
        }
        let agree =
            |clause| readings.iter().all(|it| it.items(clause) == readings[0].items(clause));
        if CLAUSES.into_iter().all(agree) {
            return readings.into_iter().next();
        }
        // Each reading has made one such operation, in the same order, unless it can never run.
        let (location, mut twins) = (self.location(op), self.all(&[self.tree[op].name]));
        twins.retain(|&it| self.location(it) == location);
        if twins.len() > readings.len() {
            // flang makes the code of a procedure again for each ENTRY.
            let function =
                |op| self.tree.ancestors(op).find(|&it| self.tree[it].name == "func.func");
            twins.retain(|&it| function(it) == function(op));
        }
        let position =
            twins.iter().position(|&it| it == op).filter(|_| twins.len() == readings.len());
        if position.is_none() {
            let message =
                "this line stands for several directives, and flang does not say which is which";
            let hint = "take out any that can never run, or give each a line of its own";
            self.need(Edit::SeparateReadings, self.refuse(op, message, hint));
        }
        position.map(|it| readings.swap_remove(it))
    }

    /// Asks for the source to be compiled again after `edit`. `refusal` is for when that fails.
    pub fn need(&mut self, edit: Edit, refusal: Error) {
        let (edits, _) = self.needed_edits.get_or_insert((Vec::new(), refusal));
        if !edits.contains(&edit) {
            edits.push(edit);
        }
    }

    pub fn refuse(&self, op: Op, message: impl Into<String>, hint: &str) -> Error {
        let unknown = || Location { file: "unknown".to_owned(), line: 0, column: 0 };
        Error::at(self.location(op).unwrap_or_else(unknown), message).hint(hint)
    }

    /// Declares a subroutine whose arguments have these `types`, unless the file has it already.
    pub fn declare(&mut self, name: &str, types: &str) {
        if self.symbol(&format!("@{name}")).is_none() && self.declared.insert(name.to_owned()) {
            self.tree.define(&format!("func.func private @\"{name}\"({types})"));
        }
    }

    /// Puts the mark called `name` on the variable at `address`, before `op`.
    pub fn mark(&mut self, op: Op, name: &str, address: Value) {
        self.declare(name, "!fir.ref<i8>");
        let mut b = self.tree.before(op);
        let address = b.convert(address, "!fir.ref<i8>");
        b.op("fir.call", &[address], &[("callee", &format!("@\"{name}\""))], &[]);
    }
}

/// Whether `directive` names the construct for which the operation called `name` stands.
fn may_make(directive: &Statement, name: &str) -> bool {
    let (head, word) = (directive.head(), name.split_once('.').map_or(name, |it| it.1));
    let word = if word == "wsloop" { "do" } else { word };
    let others = ["wait", "loop", "group", "yield", "data", "enter", "exit", "update"];
    let is_longer = |rest: &str| {
        matches!(word, "task" | "target") && others.iter().any(|it| rest.starts_with(it))
    };
    head.split_once(word).is_some_and(|(before, rest)| !before.contains("end") && !is_longer(rest))
}

/// The directive with which `statements` start, followed by its `end single` if it is a `single`.
fn with_end_clauses(statements: &[Statement]) -> Statement {
    let (mut directive, mut depth) = (statements[0].clone(), 0);
    let end = statements.iter().find(|it| {
        depth += i32::from(it.text.starts_with("!$ompsingle"));
        depth -= i32::from(it.text.starts_with("!$ompendsingle"));
        depth == 0
    });
    directive.text.extend(end.and_then(|it| it.text.strip_prefix("!$ompendsingle")));
    directive
}
