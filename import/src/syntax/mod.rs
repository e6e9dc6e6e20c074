//! MLIR's generic form as a tree, with no knowledge of any dialect.
//!
//! Types, attribute values and locations stay slices of the source, which the parser only steps
//! over. They are read when, and if, conversion asks for them.

mod attribute;
mod location;
mod names;
mod parser;
mod pieces;
mod scan;

use std::sync::atomic::{AtomicBool, Ordering};

use rustc_hash::FxHashMap;

pub use attribute::Attr;
pub use names::{Name, Names};
pub use parser::parse;
pub use scan::is_in_word;

use crate::error::{Error, Result};

/// How deeply brackets may nest in a type or attribute, and how long a chain of aliases may be.
pub const MAX_DEPTH: usize = omplower_ir::limits::TYPE_DEPTH;

/// The dialects that can be converted.
pub const DIALECTS: [&str; 3] = ["llvm", "omp", "acc"];

/// A whole input.
pub struct File<'a> {
    pub module: Operation<'a>,
    /// What each `#name` stands for.
    pub aliases: FxHashMap<&'a str, Attr<'a>>,
    /// The data of each `dense_resource`.
    pub resources: FxHashMap<&'a str, Attr<'a>>,
    pub names: Names<'a>,
}

/// `%result = "name"(operands)[successors] <{properties}> (regions) {attributes} : type loc(..)`
pub struct Operation<'a> {
    pub name: &'a str,
    pub result: Option<Name>,
    /// `()` if there is no result.
    pub result_type: &'a str,
    pub operands: &'a [Name],
    /// With commas between them.
    pub operand_types: &'a str,
    pub successors: &'a [&'a str],
    /// Properties and attributes alike.
    pub entries: &'a [Entry<'a>],
    pub regions: &'a [Region<'a>],
    /// What `loc(..)` encloses.
    pub location: Option<&'a str>,
    pub line: u32,
    pub column: u32,
}

/// A property or attribute, which remembers whether conversion has asked for it.
pub struct Entry<'a> {
    pub key: &'a str,
    pub value: Attr<'a>,
    pub consumed: Flag,
}

/// A `Cell<bool>` that may be made on another thread.
#[derive(Default)]
pub struct Flag(AtomicBool);

/// An absent region has no blocks.
pub struct Region<'a> {
    pub blocks: &'a [Block<'a>],
}

pub struct Block<'a> {
    /// Empty for an entry block without arguments.
    pub label: &'a str,
    pub arguments: &'a [Argument<'a>],
    pub operations: &'a [Operation<'a>],
}

pub struct Argument<'a> {
    pub name: Name,
    pub ty: &'a str,
}

impl Flag {
    pub fn get(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn set(&self, value: bool) {
        self.0.store(value, Ordering::Relaxed);
    }
}

impl<'a> File<'a> {
    /// What `attr` stands for if it is an alias, or else itself.
    pub fn resolve(&self, attr: Attr<'a>) -> Attr<'a> {
        self.aliases.get(attr.text()).copied().unwrap_or(attr)
    }
}

impl<'a> Region<'a> {
    pub fn is_absent(&self) -> bool {
        self.blocks.is_empty()
    }

    /// The arguments of the entry block.
    pub fn arguments(&self) -> &'a [Argument<'a>] {
        self.blocks.first().map_or(&[], |entry| entry.arguments)
    }

    /// The operations, unless there are several blocks.
    pub fn straight_line(&self) -> Option<&'a [Operation<'a>]> {
        match self.blocks {
            [] => Some(&[]),
            [block] => Some(block.operations),
            _ => None,
        }
    }
}

impl<'a> Operation<'a> {
    /// Consumes the property or attribute `key`.
    #[inline]
    pub fn get(&self, key: &str) -> Option<Attr<'a>> {
        let entry = self.entries.iter().find(|entry| entry.key == key)?;
        entry.consumed.set(true);
        Some(entry.value)
    }

    /// Consumes `key`, which must be there.
    pub fn require(&self, key: &str) -> Result<Attr<'a>> {
        self.get(key).ok_or_else(|| self.malformed(&format!("needs `{key}`")))
    }

    /// Consumes `key`, and reads it if it is there.
    pub fn read<T>(&self, key: &str, read: impl Fn(Attr<'a>) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    /// Consumes a unit or boolean.
    pub fn flag(&self, key: &str) -> bool {
        self.get(key).is_some_and(Attr::is_set)
    }

    /// Consumes `key`, which may only have the value `usual`.
    pub fn only(&self, key: &str, usual: &str) -> Result<()> {
        match self.get(key) {
            Some(value) if value.untyped() != usual => Err(value.unsupported(key)),
            _ => Ok(()),
        }
    }

    /// Consumes the list `key`, which has `count` items.
    pub fn list(&self, key: &str, count: usize) -> Result<Vec<Attr<'a>>> {
        let items: Vec<_> = self.get(key).into_iter().flat_map(Attr::items).collect();
        if items.len() != count {
            return Err(self.malformed(&format!("needs {count} items in `{key}`")));
        }
        Ok(items)
    }

    /// The operands, of which there must be `N`.
    pub fn exact_operands<const N: usize>(&self) -> Result<[Name; N]> {
        self.operands.try_into().map_err(|_| self.malformed(&format!("takes {N} operands")))
    }

    /// The type of the operand at `position`, or nothing if there are too few.
    pub fn operand_type(&self, position: usize) -> &'a str {
        attribute::separated(self.operand_types).nth(position).map_or("", Attr::text)
    }

    /// The regions, of which there must be `N`.
    pub fn exact_regions<const N: usize>(&self) -> Result<&'a [Region<'a>; N]> {
        self.regions.try_into().map_err(|_| self.malformed(&format!("has {N} regions")))
    }

    /// The operands in `count` groups, whose sizes the operation gives if there are several.
    pub fn groups(&self, count: usize) -> Result<Vec<&'a [Name]>> {
        match count {
            0 => self.exact_operands::<0>().map(|_| Vec::new()),
            1 => Ok(vec![self.operands]),
            _ => self.split(self.operands, "operandSegmentSizes", count),
        }
    }

    /// [`Operation::groups`] for a fixed count.
    pub fn exact_groups<const N: usize>(&self) -> Result<[&'a [Name]; N]> {
        let groups = self.groups(N)?;
        Ok(std::array::from_fn(|index| groups[index]))
    }

    /// Cuts `names` into the `count` groups whose sizes `key` lists.
    pub fn split(&self, mut names: &'a [Name], key: &str, count: usize) -> Result<Vec<&'a [Name]>> {
        let mismatch = || self.malformed(&format!("has operands that do not match `{key}`"));
        let mut groups = Vec::with_capacity(count);
        for size in self.require(key)?.items() {
            groups.push(names.split_off(..size.int()?).ok_or_else(mismatch)?);
        }
        if groups.len() == count && names.is_empty() { Ok(groups) } else { Err(mismatch()) }
    }

    /// An error whose message is the operation's name and then `complaint`.
    pub fn malformed(&self, complaint: &str) -> Error {
        Error::malformed(self.name, format!("`{}` {complaint}", self.name))
    }

    /// The error for an operation that no dialect converts.
    pub fn unknown(&self) -> Error {
        match self.name.split_once('.') {
            Some((dialect, _)) if !DIALECTS.contains(&dialect) => Error::not_lowered(self.name),
            _ => Attr::new(self.name).unsupported("operation"),
        }
    }

    /// Like [`Operation::malformed`], for what is valid and cannot be converted.
    pub fn unsupported(&self, complaint: &str) -> Error {
        Error::unsupported(self.name, format!("`{}` {complaint}", self.name))
    }
}
