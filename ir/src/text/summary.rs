//! Digests of the types, alias classes and recipes that many items may mention.
//!
//! Each is made once, from the digests of its parts. The canonical style prints the digest in place
//! of anything large, so that the fingerprints of a module take time in proportion to its size.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use twox_hash::XxHash3_128;

use super::printer::{Printer, Style};
use crate::{AliasClass, Module, Symbol, Type, TypeData};

/// What comes to more bytes than this, with all that it mentions, is large.
const LARGE: usize = 4096;

/// Roughly the keywords and punctuation that go with each part.
const OVERHEAD: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Summary {
    pub digest: u128,
    /// Roughly its length when it is written out in full.
    size: usize,
}

impl Summary {
    /// The summary of something that has this `text` of its own, and mentions `parts`.
    fn new(text: &str, parts: &[Summary]) -> Self {
        let mut bytes = XxHash3_128::oneshot(text.as_bytes()).to_le_bytes().to_vec();
        bytes.extend(parts.iter().flat_map(|part| part.digest.to_le_bytes()));
        let size =
            parts.iter().fold(OVERHEAD + text.len(), |size, part| size.saturating_add(part.size));
        Self { digest: XxHash3_128::oneshot(&bytes), size }
    }

    /// The token that stands for it, if it is large.
    pub fn stand_in(self) -> Option<String> {
        (self.size > LARGE).then(|| format!("#{:032x}", self.digest))
    }
}

#[derive(Default)]
pub(super) struct Summaries {
    /// The functions that count by their content, as recipes do, and not by their names.
    pub anonymous_functions: FxHashSet<Symbol>,
    types: FxHashMap<Type, Summary>,
    classes: FxHashMap<AliasClass, Summary>,
    items: FxHashMap<Symbol, Summary>,
}

/// An item's own text, and the other items that it mentions by number.
struct Item {
    text: String,
    mentions: Vec<Symbol>,
}

impl Summaries {
    /// `ty` must be within the limit on depth.
    pub fn of_type(&mut self, module: &Module, ty: Type) -> Summary {
        if let Some(&known) = self.types.get(&ty) {
            return known;
        }
        let (text, members) = match &module[ty] {
            TypeData::Array { element, length } => {
                (format!("[{length}]"), std::slice::from_ref(element))
            }
            TypeData::Vector { element, lanes } => {
                (format!("<{lanes}>"), std::slice::from_ref(element))
            }
            TypeData::Struct { fields, packed: false } => ("{}".to_owned(), &fields[..]),
            TypeData::Struct { fields, packed: true } => ("packed {}".to_owned(), &fields[..]),
            TypeData::Int(_) | TypeData::Float(_) | TypeData::Ptr => {
                (module.display_type(ty), &[][..])
            }
        };
        let members: Vec<_> = members.iter().map(|&member| self.of_type(module, member)).collect();
        *self.types.entry(ty).or_insert(Summary::new(&text, &members))
    }

    pub fn of_class(&mut self, module: &Module, class: AliasClass) -> Summary {
        let ancestry = std::iter::successors(Some(class), |&it| module.alias_class_data(it).1);
        let new: Vec<_> = ancestry.take_while(|class| !self.classes.contains_key(class)).collect();
        for class in new.into_iter().rev() {
            let (name, parent) = module.alias_class_data(class);
            let parent = parent.map(|parent| self.classes[&parent]);
            self.classes.insert(class, Summary::new(&format!("alias {name}"), parent.as_slice()));
        }
        self.classes[&class]
    }

    /// Summarises `root` after all that it mentions, a cycle at a time.
    ///
    /// This is the path-based search for strongly connected components, with a stack of its own.
    pub fn of_item(&mut self, module: &Module, root: Symbol) -> Summary {
        // The items that have been met and have no summary yet, and where each cycle may begin.
        let mut open = IndexMap::<Symbol, Item, FxBuildHasher>::default();
        let mut starts = Vec::new();
        let mut steps = vec![Step::Enter(root)];
        while let Some(step) = steps.pop() {
            match step {
                Step::Enter(symbol) if self.items.contains_key(&symbol) => {}
                Step::Enter(symbol) if let Some(place) = open.get_index_of(&symbol) => {
                    while starts.pop_if(|start| *start > place).is_some() {}
                }
                Step::Enter(symbol) => {
                    let item = self.print(module, symbol);
                    starts.push(open.len());
                    steps.push(Step::Leave(open.len()));
                    steps.extend(item.mentions.iter().copied().map(Step::Enter));
                    open.insert(symbol, item);
                }
                Step::Leave(place) => {
                    if starts.pop_if(|start| *start == place).is_some() {
                        self.summarise_cycle(&open.drain(place..).collect());
                    }
                }
            }
        }
        self.items[&root]
    }

    fn print(&mut self, module: &Module, symbol: Symbol) -> Item {
        let mut printer = Printer::new(module, Style::Canonical);
        printer.summaries = std::mem::take(self);
        printer.anonymous.insert(symbol);
        printer.item(symbol);
        *self = std::mem::take(&mut printer.summaries);
        Item {
            mentions: printer.anonymous.iter().skip(1).copied().collect(),
            text: printer.finish(),
        }
    }

    /// Summarises one item, or several that mention one another, each as its place in the whole.
    fn summarise_cycle(&mut self, cycle: &FxHashMap<Symbol, Item>) {
        let alone = |symbol: Symbol| {
            let Item { text, mentions } = &cycle[&symbol];
            let outside: Vec<_> =
                mentions.iter().filter_map(|it| self.items.get(it).copied()).collect();
            Summary::new(text, &outside)
        };
        // The numbering must not depend on where the search has entered the cycle.
        let first = cycle.keys().copied().min_by_key(|&symbol| (alone(symbol).digest, symbol));
        let mut order: IndexSet<Symbol, FxBuildHasher> = first.into_iter().collect();
        let mut members = Vec::new();
        while let Some(&symbol) = order.get_index(members.len()) {
            let link = |&other: &Symbol| match cycle.contains_key(&other) {
                true => order.insert_full(other).0.to_string(),
                false => "-".to_owned(),
            };
            let links: Vec<String> = cycle[&symbol].mentions.iter().map(link).collect();
            members.push(Summary::new(&links.join(" "), &[alone(symbol)]));
        }
        let whole = Summary::new("", &members);
        for (place, symbol) in order.into_iter().enumerate() {
            self.items.insert(symbol, Summary::new(&place.to_string(), &[whole]));
        }
    }
}

enum Step {
    Enter(Symbol),
    /// All that the item at this place mentions has been entered.
    Leave(usize),
}
