//! What flang says of a derived type: whether its objects need an end, and how they are assigned.

use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::source::{Statement, split};
use crate::flang::hlfir::tree::{Op, Tree};
use crate::flang::types::Layers;
use crate::syntax::Attr;

const BINDING: &str = "fir.dt_entry";
const TYPE: &str = "!fir.type<";

/// As the runtime's table of special procedures numbers them.
const SCALAR_ASSIGNMENT: &str = "1 : i8";
const ELEMENTAL_ASSIGNMENT: &str = "2 : i8";

/// A type-bound `assignment(=)` of one object of a type to another.
pub struct DefinedAssignment<'a> {
    pub callee: Callee<'a>,
    pub dummies: [&'a str; 2],
    pub is_elemental: bool,
}

pub enum Callee<'a> {
    Procedure(&'a str),
    /// The quoted name of a binding, which the dynamic type may override.
    Binding(&'a str),
}

/// That of a subroutine with two arguments.
struct Interface {
    /// For each argument that is a polymorphic scalar, the `t` of its `class(t)`.
    classes: [Option<String>; 2],
    is_elemental: bool,
}

impl Interface {
    /// The one called `name` among `statements`.
    fn find(statements: &[Statement], name: &str) -> Option<Self> {
        // A `procedure(model) :: name` takes the interface of another.
        let model = |name: &&str| statements.iter().find_map(|it| type_of(it, "procedure", name));
        let mut models = std::iter::successors(Some(name), model).take(statements.len());
        let (start, keyword) = models.find_map(|name| {
            let keyword = format!("subroutine{name}");
            Some((statements.iter().position(|it| it.head().ends_with(&keyword))?, keyword))
        })?;
        let header = &statements[start];
        let dummies: [&str; 2] = header.items(&keyword).try_into().ok()?;
        let classes = dummies.map(|dummy| {
            let is_end = |text: &str| text == "end" || text.starts_with("endsubroutine");
            let mut body = statements[start..].iter().take_while(|it| !is_end(&it.text));
            Some(body.find_map(|it| type_of(it, "class", dummy))?.split('(').next()?.to_owned())
        });
        let is_elemental = header.head().trim_end_matches(&keyword).contains("elemental");
        Some(Self { classes, is_elemental })
    }
}

impl<'a> Program<'_, 'a> {
    /// Whether an element of `ty` has a final procedure, or a part that has one or is allocatable.
    pub fn needs_destruction(&self, ty: &str) -> bool {
        let layers = Layers::of(ty);
        let description =
            names(layers.element).next().and_then(|it| self.symbol(&format!("@{it}")));
        let is_trivial = |op: Op| {
            ["no_final", "no_destroy"].iter().all(|&flag| self.tree[op].get(flag).is_some())
        };
        layers.is_polymorphic
            || layers.owns_memory()
            || description.is_some_and(|it| !is_trivial(it))
    }

    /// The one that suits what `assignment` sets.
    pub fn defined_assignment(&mut self, assignment: Op) -> Result<Option<DefinedAssignment<'a>>> {
        let layers = Layers::of(self.tree.ty(self.tree[assignment].operands[1]));
        let Some(name) = names(layers.element).next() else { return Ok(None) };
        // The table lacks one that takes `class(*)`.
        let mut all = if layers.is_polymorphic { Vec::new() } else { self.assignments(name) };
        all.extend(self.bound_assignments(name, assignment)?);
        // An extension also lists those of its parent, which may take no other type.
        let accepts = |dummy: &&str| {
            let (declared, taken) = (names(dummy).next(), Layers::of(dummy));
            let extends = declared.is_none_or(|it| self.lineage(name).any(|known| known == it));
            taken.extents.is_empty() && (declared == Some(name) || taken.is_polymorphic && extends)
        };
        Ok(all.into_iter().find(|it| {
            (it.is_elemental || layers.extents.is_empty()) && it.dummies.iter().all(accepts)
        }))
    }

    /// Whether the intrinsic assignment of `ty` may call a defined one for a component.
    pub fn has_assigned_part(&self, ty: &str) -> bool {
        names(ty).skip(1).any(|name| !self.assignments(name).is_empty())
    }

    /// The type called `name`, and then each that it extends.
    fn lineage<'s>(&'s self, name: &'s str) -> impl Iterator<Item = &'s str> {
        std::iter::successors(Some(name), |name| {
            names(self.tree[self.symbol(&format!("@{name}"))?].text("parent_type")).next()
        })
    }

    /// The bindings for `assignment(=)` of the type called `name`.
    fn bound_assignments(&mut self, name: &str, cause: Op) -> Result<Vec<DefinedAssignment<'a>>> {
        let description = self.symbol(&format!("@{name}"));
        let Some(description) =
            description.filter(|&it| !self.tree.find(it, &[BINDING]).is_empty())
        else {
            return Ok(Vec::new());
        };
        let (assigning, mut found) = (self.assigning_names(name, description), Vec::new());
        for entry in self.tree.find(description, &[BINDING]) {
            let binding = self.tree[entry].string("method");
            if !assigning.iter().any(|it| it == binding) {
                continue;
            }
            let callee = Callee::Binding(self.tree[entry].text("method"));
            let own =
                self.tree.keep(format!("!fir.class<{}>", self.tree[description].text("type")));
            let Some((owner, procedure)) = self.implementation(name, binding) else {
                let Interface { classes, is_elemental } = self.interface(name, binding, cause)?;
                let accepts = |class: &Option<String>| {
                    class.as_deref().is_some_and(|class| {
                        class == "*" || self.lineage(name).any(|it| source_name(it) == class)
                    })
                };
                if classes.iter().all(accepts) {
                    found.push(DefinedAssignment { callee, dummies: [own; 2], is_elemental });
                }
                continue;
            };
            let Some(mut dummies) = self.dummies(procedure) else { continue };
            // An extension's differs only in the type of the passed object.
            if let Some(passed) = dummies
                .iter_mut()
                .find(|it| Layers::of(it).is_polymorphic && names(it).next() == Some(owner))
            {
                *passed = own;
            }
            found.push(DefinedAssignment {
                callee,
                dummies,
                is_elemental: self.tree[procedure].text("fir.proc_attrs").contains("elemental"),
            });
        }
        Ok(found)
    }

    /// What follows `assignment(=) =>` in the definitions of a type and its ancestors. An abstract
    /// type has no table of special procedures that would say so.
    fn assigning_names(&mut self, name: &str, description: Op) -> Vec<String> {
        let mut statements = self.whole_file(description).to_vec();
        statements.extend(self.module_files(name).concat());
        let definitions = self.definitions(name, &statements).into_iter();
        let generics = definitions.filter_map(|it| it.text.split_once("::assignment(=)=>"));
        generics.flat_map(|(_, list)| list.split(',')).map(str::to_owned).collect()
    }

    /// That of a deferred `binding`, as the file of its module or else the source spells it. flang's
    /// MLIR has none.
    fn interface(&mut self, name: &str, binding: &str, cause: Op) -> Result<Interface> {
        let mut files = self.module_files(name);
        files.push(self.whole_file(cause).to_vec());
        let found = files.iter().find_map(|statements| {
            let mut definitions = self.definitions(name, statements).into_iter();
            let interface = definitions.find_map(|it| type_of(it, "procedure", binding))?;
            Interface::find(statements, interface)
        });
        let message = "flang does not say what the deferred assignment of this copy takes";
        let hint = "share the variable, and assign it to another in a BLOCK in the region";
        found.ok_or_else(|| self.refuse(cause, message, hint))
    }

    /// Those of the modules that define the type called `name` and its ancestors.
    fn module_files(&mut self, name: &str) -> Vec<Vec<Statement>> {
        let modules = self.lineage(name).filter_map(|it| it.strip_prefix("_QM"));
        let modules = modules.filter_map(|it| it.split(char::is_uppercase).next());
        let modules: Vec<String> = modules.map(str::to_owned).collect();
        modules.iter().map(|it| self.module_file(it).to_vec()).collect()
    }

    /// Those `statements` that stand in the definitions of the type called `name` and its ancestors.
    fn definitions<'s>(&self, name: &str, statements: &'s [Statement]) -> Vec<&'s Statement> {
        let (mut is_in_lineage, mut found) = (false, Vec::new());
        for statement in statements {
            if let Some(defined) = defined_type(&statement.text) {
                is_in_lineage = self.lineage(name).any(|it| source_name(it) == defined);
            } else if is_in_lineage {
                found.push(statement);
            }
        }
        found
    }

    /// The type called `name` or else an extension, and the procedure that it has for `binding`.
    /// flang declares none for a deferred one.
    fn implementation(&self, name: &str, binding: &str) -> Option<(&'a str, Op)> {
        let tree = &self.tree;
        let members = tree[tree.entry(Tree::MODULE)].ops.iter().copied();
        let types = members.filter(|&it| tree[it].name == "fir.type_info");
        let found = types.filter_map(|description| {
            let owner = tree[description].string("sym_name");
            let distance = self.lineage(owner).position(|it| it == name)?;
            let mut entries = tree.find(description, &[BINDING]).into_iter();
            let entry = entries.find(|&it| tree[it].string("method") == binding)?;
            Some((distance, (owner, self.symbol(tree[entry].text("proc"))?)))
        });
        found.min_by_key(|it| it.0).map(|it| it.1)
    }

    /// The types of the arguments of a subroutine that has two.
    fn dummies(&self, procedure: Op) -> Option<[&'a str; 2]> {
        let types = self.tree[procedure].text("function_type").strip_suffix(" -> ()")?;
        Attr::new(types).items().map(Attr::text).collect::<Vec<_>>().try_into().ok()
    }

    /// The table of `_QMmTtK8` is `_QMmE.s.t.8`. Each row has its kind before its procedure.
    fn assignments(&self, name: &str) -> Vec<DefinedAssignment<'a>> {
        let table = name.rsplit_once('T').and_then(|(scope, name)| {
            self.symbol(&format!("@{scope}E.s.{}", name.replace('K', ".")))
        });
        let (tree, mut kind, mut found) = (&self.tree, "", Vec::new());
        for op in table.map_or_else(Vec::new, |it| tree.inside(it)) {
            if tree[op].name == "fir.insert_value"
                && tree[op].text("coor").starts_with("[\"which\"")
                && let Some(constant) = tree.definer(tree[op].operands[1])
            {
                kind = tree[constant].text("value");
            } else if tree[op].name == "fir.address_of"
                && matches!(kind, SCALAR_ASSIGNMENT | ELEMENTAL_ASSIGNMENT)
                && let Some(procedure) = self.symbol(tree[op].text("symbol"))
                && let Some(dummies) = self.dummies(procedure)
            {
                found.push(DefinedAssignment {
                    callee: Callee::Procedure(tree[op].text("symbol")),
                    dummies,
                    is_elemental: kind == ELEMENTAL_ASSIGNMENT,
                });
            }
        }
        found
    }
}

/// The `t` of a `statement` such as `class(t), intent(in) :: name`, in which `class` is the `keyword`.
fn type_of<'s>(statement: &'s Statement, keyword: &str, name: &str) -> Option<&'s str> {
    let ty = *statement.arguments(keyword).first().filter(|_| statement.head() == keyword)?;
    let rest = &statement.text[keyword.len() + ty.len() + 2..];
    split(rest.rsplit("::").next()?, ',').contains(&name).then_some(ty)
}

/// The `t` of `type, extends(base) :: t(k)`.
fn defined_type(statement: &str) -> Option<&str> {
    let rest = statement.strip_prefix("type").filter(|it| !it.starts_with('('))?;
    rest.rsplit("::").next()?.split('(').next()
}

/// The `t` of `_QMmTtK8`.
fn source_name(unique: &str) -> &str {
    unique.rsplit('T').next().and_then(|it| it.split('K').next()).unwrap_or(unique)
}

/// The unique name of each derived type that `ty` mentions, the outermost first.
fn names(ty: &str) -> impl Iterator<Item = &str> {
    ty.split(TYPE).skip(1).filter_map(|rest| rest.split(['{', '(', '<', '>', ',']).next())
}
