//! Makes each index of a DO CONCURRENT in an OpenACC construct a variable of its own.
//!
//! ```text
//! !$acc kernels                                    !$acc kernels
//! do concurrent (integer :: j=1:n, i=1:m, i > j)   block; integer :: j'; integer :: i'
//!   BODY                                      =>   !$acc loop auto collapse(2)
//! end do                                           do j' = 1, n; do i' = 1, m
//!                                                    if (.not. (i' > j')) cycle
//!                                                    BODY'
//!                                                  end do; end do; end block
//! ```
//!
//! flang looks each name in a construct up again from outside. An index then becomes the outer
//! variable of its name, with that one's type, and flang crashes if there is none. It also drops the
//! mask, and cannot find an index from within a further directive. It gets plain loops right.
//!
//! Fresh names are enough for a FORALL, and for a loop that has a locality or that no gang runs.

use super::Listing;
use super::names::{FreshNames, uses};
use super::statement::{Do, Statement, is_in_name, parenthesised};
use crate::flang::hlfir::source::split;

const COMPUTE: [&str; 3] = ["parallel", "kernels", "serial"];
const DATA: [&str; 2] = ["data", "host_data"];

/// Functions that tell an integer's kind, each with its divisor. A program may hide any of them, and
/// a module most often hides the last.
const KIND_INQUIRIES: [(&str, u8); 3] = [("bit_size", 8), ("storage_size", 8), ("kind", 1)];

/// Tells whether there was such a loop.
pub fn run(listing: &mut Listing) -> bool {
    let statements = std::mem::take(&mut listing.statements);
    let is_unused = |name| statements.iter().all(|it| uses(&it.code, name).is_empty());
    let inquiry = KIND_INQUIRIES.into_iter().find(|it| is_unused(it.0));
    let mut rewriter = Rewriter {
        fresh: &mut listing.fresh,
        inquiry: inquiry.unwrap_or(KIND_INQUIRIES[0]),
        done: Vec::new(),
        open: Vec::new(),
        directive: None,
        is_changed: false,
    };
    let mut statements = statements.into_iter().peekable();
    while let Some(statement) = statements.next() {
        let last = rewriter.add(statement);
        rewriter.close_loops(&last, |directive| statements.next_if(|it| is_end_of(directive, it)));
    }
    listing.statements = rewriter.done.into_iter().flatten().collect();
    rewriter.is_changed
}

struct Rewriter<'l> {
    fresh: &'l mut FreshNames,
    /// One of [`KIND_INQUIRIES`] that the source does not name.
    inquiry: (&'static str, u8),
    /// What has come of each statement so far.
    done: Vec<Vec<Statement>>,
    /// The constructs around the next statement, from the outermost.
    open: Vec<Construct>,
    /// Where in `done` a `loop` directive is that waits for its loop.
    directive: Option<usize>,
    is_changed: bool,
}

enum Construct {
    Compute,
    Data,
    Scope,
    Forall(Renamings),
    Loop(Loop),
}

/// The name of each index, and its fresh one.
type Renamings = Vec<(String, String)>;

#[derive(Default)]
struct Loop {
    /// Where its DO statement is in `done`.
    start: usize,
    end_label: Option<u32>,
    /// Where its directive is in `done`, and how many loops that stands for.
    directive: Option<(usize, usize)>,
    renamings: Renamings,
    /// How many plain loops have taken the place of a DO CONCURRENT.
    depth: usize,
    /// Those of the BLOCK that is to go around it.
    declarations: Vec<Statement>,
}

impl Rewriter<'_> {
    /// Gives back the statement as it was.
    fn add(&mut self, original: Statement) -> Statement {
        let mut statement = original.clone();
        for construct in self.open.iter().rev() {
            if let Construct::Forall(renamings) | Construct::Loop(Loop { renamings, .. }) =
                construct
            {
                rename(&mut statement, renamings);
            }
        }
        if let Some(text) = statement.acc() {
            self.follow_directive(&text);
        } else if let Some(start) = statement.as_do() {
            let statements = self.open_loop(statement, &start);
            self.done.push(statements);
            return original;
        } else if statement.opens_scope() {
            self.open.push(Construct::Scope);
        } else if statement.closes_scope() {
            self.open.pop_if(|it| matches!(it, Construct::Scope));
        } else if statement.ends("forall") {
            self.open.pop_if(|it| matches!(it, Construct::Forall(_)));
        } else {
            self.follow_forall(&mut statement);
        }
        self.done.push(vec![statement]);
        original
    }

    fn follow_directive(&mut self, text: &str) {
        let is_one_of = |text: &str, words: &[&str]| words.iter().any(|it| text.starts_with(it));
        if is_loop_directive(text) {
            self.directive = Some(self.done.len());
        } else if is_one_of(text, &COMPUTE) {
            self.open.push(Construct::Compute);
        } else if is_one_of(text, &DATA) {
            self.open.push(Construct::Data);
        } else if let Some(ended) = text.strip_prefix("end")
            && (is_one_of(ended, &COMPUTE) || is_one_of(ended, &DATA))
        {
            self.open.pop_if(|it| matches!(it, Construct::Compute | Construct::Data));
        }
    }

    fn is_run_by_gangs(&self) -> bool {
        self.open.iter().any(|it| {
            matches!(it, Construct::Compute | Construct::Loop(Loop { directive: Some(_), .. }))
        })
    }

    fn is_in_construct(&self) -> bool {
        self.is_run_by_gangs() || self.open.iter().any(|it| matches!(it, Construct::Data))
    }

    /// A FORALL that states no type has that of the outer variable anyway.
    fn follow_forall(&mut self, statement: &mut Statement) {
        let (name, text) = statement.named();
        let action = text.strip_prefix("if").and_then(parenthesised).map_or(&*text, |it| it.1);
        let Some((header, rest)) = action.strip_prefix("forall").and_then(Header::parse) else {
            return;
        };
        let mut renamings = Renamings::new();
        if header.ty.is_some() && self.is_in_construct() {
            renamings = self.fresh_names(&header);
            let (condition, mut body) =
                (&text[..text.len() - action.len()], statement.beside(rest));
            rename(&mut body, &renamings);
            let header = header.renamed(&renamings, statement);
            *statement.edit() = format!("{name}{condition} FORALL ({header}) {}", body.code);
        }
        if rest.is_empty() {
            self.open.push(Construct::Forall(renamings));
        }
    }

    fn fresh_names(&mut self, header: &Header<'_>) -> Renamings {
        self.is_changed = true;
        header.indices.iter().map(|it| (it.name.to_owned(), self.fresh.make(it.name))).collect()
    }

    /// Gives what is to stand for the DO `statement`.
    fn open_loop(&mut self, mut statement: Statement, start: &Do) -> Vec<Statement> {
        let directive = self.directive.take().map(|it| (it, stated_depth(&self.done[it][0])));
        let stated = directive.map(|(position, depth)| (position, depth.unwrap_or(1)));
        let header = start.control.strip_prefix("concurrent").and_then(Header::parse);
        // Hints such as `!dir$ unroll` must stay just before the DO statement.
        let is_hint =
            |it: &mut Vec<Statement>| it.len() == 1 && it[0].squeezed().starts_with("!dir$");
        let mut statements: Vec<_> =
            std::iter::from_fn(|| self.done.pop_if(is_hint)).flatten().collect();
        statements.reverse();
        let (position, end_label) = (self.done.len(), start.end);
        let new = Loop { start: position, end_label, directive: stated, ..Loop::default() };
        self.open.push(Construct::Loop(new));
        let Some((header, locality)) = header.filter(|_| self.is_in_construct()) else {
            statements.push(statement);
            return statements;
        };

        let renamings = self.fresh_names(&header);
        let label = end_label.map_or(String::new(), |it| it.to_string());
        let keyword = format!("{}DO {label}", start.name);
        let is_collapsed = self.declare(&header, &renamings, &statement);
        let locality = self.without_outer_indices(locality);
        if locality.is_empty() && self.is_run_by_gangs() && header.is_rectangular() {
            let depth = header.indices.len();
            let collapse = if depth > 1 { format!(" COLLAPSE({depth})") } else { String::new() };
            match directive {
                Some((position, None)) => *self.done[position][0].edit() += &collapse,
                Some(_) => {}
                None if is_collapsed => {}
                None => {
                    statements.insert(0, statement.beside(format!("!$acc loop auto{collapse}")))
                }
            }
            let mut loops = header.plain_loops(&keyword, &renamings, &statement);
            loops[0].label = statement.label;
            statements.extend(loops);
            self.innermost_loop().depth = depth;
            if let Some(test) = header.test_of_mask(&renamings, &statement) {
                statements.push(test);
                self.collapse_no_further();
            }
        } else {
            let header = header.renamed(&renamings, &statement);
            *statement.edit() = format!("{keyword} CONCURRENT ({header}) {locality}");
            statements.push(statement);
        }
        self.innermost_loop().renamings = renamings;
        statements
    }

    /// flang takes the index of an outer `loop` for no variable in SHARED, where it changes nothing.
    /// DEFAULT(NONE) would then miss it.
    fn without_outer_indices(&self, mut locality: &str) -> String {
        let is_index = |name: &str| {
            self.open.iter().any(|it| {
                matches!(it, Construct::Loop(it) if it.renamings.iter().any(|it| it.1 == name))
            })
        };
        let (mut kept, mut has_dropped) = (String::new(), false);
        while let Some(open) = locality.find('(')
            && let Some((list, rest)) = parenthesised(&locality[open..])
        {
            let (word, mut names) = (locality[..open].to_ascii_uppercase(), split(list, ','));
            if word == "SHARED" && names.iter().any(|it| is_index(it)) {
                names.retain(|it| !is_index(it));
                has_dropped = true;
            }
            if !names.is_empty() {
                kept += &format!("{word}({})", names.join(","));
            }
            locality = rest;
        }
        if has_dropped { kept.replace("DEFAULT(none)", "") } else { kept }
    }

    /// Nothing may stand between collapsed loops. If a `collapse` may reach past the open ones, it
    /// is left with the loop that it stands before.
    fn collapse_no_further(&mut self) {
        let mut levels = 0;
        for construct in self.open.iter_mut().rev() {
            let Construct::Loop(outer) = construct else { break };
            levels += outer.depth.max(1);
            let Some((position, depth)) = &mut outer.directive else { continue };
            let directive = &mut self.done[*position][0];
            if levels < *depth
                && let Some(start) = directive.code.to_ascii_uppercase().find("COLLAPSE(")
                && let Some((_, rest)) = parenthesised(&directive.code[start + "COLLAPSE".len()..])
            {
                *depth = outer.depth.max(1);
                *directive.edit() = format!("{}COLLAPSE({depth}){rest}", &directive.code[..start]);
            }
            break;
        }
    }

    fn innermost_loop(&mut self) -> &mut Loop {
        match self.open.last_mut() {
            Some(Construct::Loop(innermost)) => innermost,
            _ => unreachable!("a loop has just been opened"),
        }
    }

    /// Declares the indices of the innermost loop around it. If the directive of an outer loop
    /// stands for it too, they go around that one, and this tells so.
    fn declare(&mut self, header: &Header<'_>, renamings: &Renamings, place: &Statement) -> bool {
        let (mut owner, mut levels) = (self.open.len() - 1, 0);
        for (position, construct) in self.open.iter().enumerate().rev() {
            let Construct::Loop(outer) = construct else { break };
            if position + 1 < self.open.len() {
                levels += outer.depth.max(1);
            }
            if let Some((_, depth)) = outer.directive {
                owner = if levels < depth { position } else { owner };
                break;
            }
        }
        if let Construct::Loop(owner) = &mut self.open[owner] {
            let declare = |(old, new): &(String, String)| {
                place.beside(format!("{} :: {new}", header.ty(old, self.inquiry)))
            };
            owner.declarations.extend(renamings.iter().map(declare));
        }
        owner + 1 < self.open.len()
    }

    /// Ends the loops of which `last` is the last statement.
    fn close_loops(
        &mut self,
        last: &Statement,
        mut end_of: impl FnMut(&Statement) -> Option<Statement>,
    ) {
        let mut is_innermost = true;
        while let Some(Construct::Loop(ended)) = self.open.pop_if(|it| match it {
            Construct::Loop(Loop { end_label: None, .. }) => is_innermost && last.ends("do"),
            Construct::Loop(Loop { end_label, .. }) => *end_label == last.label,
            _ => false,
        }) {
            let mut after = vec![last.beside("END DO"); ended.depth.saturating_sub(1)];
            if !is_innermost && self.done.last().is_some_and(|it| it.len() > 1) {
                // It shares its last statement with an inner loop, and that is no longer the last.
                self.done[ended.start].iter_mut().for_each(drop_end_label);
                after.push(last.beside("END DO"));
            }
            after.extend(ended.directive.and_then(|it| end_of(&self.done[it.0][0])));
            if !ended.declarations.is_empty() {
                let first = &mut self.done[ended.directive.map_or(ended.start, |it| it.0)];
                let label = first.iter_mut().find_map(|it| it.label.take());
                let block = Statement { label, ..first[0].beside("BLOCK") };
                first.splice(..0, [block].into_iter().chain(ended.declarations));
                after.push(last.beside("END BLOCK"));
            }
            self.done.last_mut().into_iter().for_each(|it| it.append(&mut after));
            is_innermost = false;
        }
    }
}

/// What the parentheses of a DO CONCURRENT or a FORALL hold, squeezed.
struct Header<'h> {
    ty: Option<&'h str>,
    indices: Vec<Index<'h>>,
    mask: Option<&'h str>,
}

struct Index<'h> {
    name: &'h str,
    /// The first value, the last, and perhaps a step.
    bounds: Vec<&'h str>,
}

impl<'h> Header<'h> {
    /// The one with which `text` starts, and what follows it.
    fn parse(text: &'h str) -> Option<(Self, &'h str)> {
        let (inside, rest) = parenthesised(text)?;
        let ty = Some(split(inside, ':')[0]).filter(|it| inside[it.len()..].starts_with("::"));
        let mut items = split(&inside[ty.map_or(0, |it| it.len() + 2)..], ',');
        let mask = items.pop_if(|it| split(it, ':').len() == 1);
        let index = |item: &'h str| {
            let (name, bounds) = item.split_once('=')?;
            name.chars().all(is_in_name).then(|| Index { name, bounds: split(bounds, ':') })
        };
        let indices: Vec<_> = items.into_iter().map(index).collect::<Option<_>>()?;
        (!indices.is_empty()).then_some((Self { ty, indices, mask }, rest))
    }

    /// That of the index `name`. Unless one is stated, it is what the name has outside the loop.
    /// An implied DO finds that out without declaring or using a variable.
    fn ty(&self, name: &str, (inquiry, divisor): (&str, u8)) -> String {
        let outer = || format!("INTEGER({inquiry}([({name}, {name} = 1, 1)])/{divisor})");
        self.ty.map_or_else(outer, str::to_owned)
    }

    /// Whether no bound uses an index. flang is to refuse one that does.
    fn is_rectangular(&self) -> bool {
        let mut bounds = self.indices.iter().flat_map(|it| &it.bounds);
        bounds.all(|bound| self.indices.iter().all(|it| uses(bound, it.name).is_empty()))
    }

    /// Its text, with fresh names.
    fn renamed(&self, renamings: &Renamings, place: &Statement) -> String {
        let ty = self.ty.map_or(String::new(), |it| format!("{it} :: "));
        let controls = self.indices.iter().map(|it| format!("{}={}", it.name, it.bounds.join(":")));
        let items: Vec<_> = controls.chain(self.mask.map(str::to_owned)).collect();
        let mut items = place.beside(items.join(","));
        rename(&mut items, renamings);
        format!("{ty}{}", items.code)
    }

    /// Its DO statements. The innermost starts with `keyword`, which has
    /// the name and the label of the loop, so that a CYCLE still goes on to the next iteration.
    fn plain_loops(
        &self,
        keyword: &str,
        renamings: &Renamings,
        place: &Statement,
    ) -> Vec<Statement> {
        let mut statements = Vec::new();
        for (index, (_, fresh)) in self.indices.iter().zip(renamings) {
            let keyword = if statements.len() + 1 == self.indices.len() { keyword } else { "DO" };
            statements
                .push(place.beside(format!("{keyword} {fresh} = {}", index.bounds.join(", "))));
        }
        statements
    }

    fn test_of_mask(&self, renamings: &Renamings, place: &Statement) -> Option<Statement> {
        let mut test = place.beside(format!("IF (.NOT. ({})) CYCLE", self.mask?));
        rename(&mut test, renamings);
        Some(test)
    }
}

fn rename(statement: &mut Statement, renamings: &Renamings) {
    renamings.iter().for_each(|(old, new)| statement.rename(old, new));
}

fn is_loop_directive(text: &str) -> bool {
    COMPUTE.iter().find_map(|it| text.strip_prefix(it)).unwrap_or(text).starts_with("loop")
}

/// flang also lets `end parallel` end a `parallel loop`.
fn is_end_of(directive: &Statement, statement: &Statement) -> bool {
    let (Some(start), Some(end)) = (directive.acc(), statement.acc()) else { return false };
    end.strip_prefix("end").is_some_and(|it| start.starts_with(it))
}

/// How many loops `directive` stands for, if it says. A count that is not a number may be any.
fn stated_depth(directive: &Statement) -> Option<usize> {
    let text = directive.squeezed();
    let argument = |clause: &str| {
        let mut starts = text.match_indices(clause).map(|it| it.0);
        let is_clause =
            |&it: &usize| text[..it].matches('(').count() == text[..it].matches(')').count();
        Some(parenthesised(&text[starts.find(is_clause)? + clause.len()..])?.0)
    };
    let collapsed = argument("collapse").map(|it| it.trim_start_matches("force:").parse());
    collapsed.map(|it| it.unwrap_or(usize::MAX)).or(argument("tile").map(|it| split(it, ',').len()))
}

fn drop_end_label(statement: &mut Statement) {
    if let Some(Do { name, end: Some(_), control }) = statement.as_do() {
        *statement.edit() = format!("{name} DO {control}");
    }
}
