//! Numbered metadata, and the facts that it gives the optimiser: aliasing and loop hints.

use std::fmt::{self, Write};

use cranelift_entity::SecondaryMap;
use omplower_ir::{Access, AliasClass, LoopHints, Module, Toggle, Unroll};
use rustc_hash::FxHashMap;

use crate::Emitter;
use crate::names::Quoted;
use crate::print::Print;
use crate::references::Reference;

/// A reference to a numbered node.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Node(pub u32);

impl Print for Node {
    fn print(self, emitter: &mut Emitter<'_>) {
        put!(emitter, Reference::Node(self.0));
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Reference::Node(self.0).fmt(f)
    }
}

/// The nodes so far.
#[derive(Default)]
pub(crate) struct Metadata {
    pub text: String,
    pub count: u32,
    /// The tag for accesses of each class. A root has none, as it may overlap everything.
    alias_tags: SecondaryMap<AliasClass, Option<Node>>,
    access_groups: FxHashMap<u32, Node>,
}

impl Metadata {
    pub fn new(module: &Module) -> Self {
        let mut metadata = Self::default();
        let mut types = SecondaryMap::<AliasClass, Node>::new();
        for class in module.alias_classes() {
            let (name, parent) = module.alias_class_data(class);
            let name = Quoted(name);
            let ty = match parent.map(|parent| types[parent]) {
                Some(parent) => metadata.node(format_args!("!{{!{name}, {parent}, i64 0}}")),
                None => metadata.node(format_args!("!{{!{name}}}")),
            };
            types[class] = ty;
            metadata.alias_tags[class] =
                parent.map(|_| metadata.node(format_args!("!{{{ty}, {ty}, i64 0}}")));
        }
        metadata
    }

    pub fn start_function(&mut self) {
        self.access_groups = FxHashMap::default();
    }

    pub fn node(&mut self, content: fmt::Arguments<'_>) -> Node {
        let node = self.reserve();
        self.define(node, content);
        node
    }

    /// A node to which others can refer before it is [defined](Self::define).
    pub fn reserve(&mut self) -> Node {
        self.count += 1;
        Node(self.count - 1)
    }

    pub fn define(&mut self, node: Node, content: fmt::Arguments<'_>) {
        writeln!(self.text, "{node} = {content}").expect("a string takes any text");
    }

    fn access_group(&mut self, group: u32) -> Node {
        self.access_groups.get(&group).copied().unwrap_or_else(|| {
            let node = self.node(format_args!("distinct !{{}}"));
            self.access_groups.insert(group, node);
            node
        })
    }
}

impl Emitter<'_> {
    pub(crate) fn access_metadata(&mut self, access: Access) {
        let tag = access.alias.and_then(|class| self.metadata.alias_tags[class]);
        let group = access.group.map(|group| self.metadata.access_group(group));
        put!(self, tag.map(|tag| (", !tbaa ", tag)));
        put!(self, group.map(|group| (", !llvm.access.group ", group)));
    }

    pub(crate) fn loop_hints(&mut self, hints: Option<&LoopHints>) {
        let Some(&hints) = hints else { return };
        let LoopHints { vectorize, width, interleave, unroll, unroll_and_jam, independent } = hints;
        let properties = self.capture(|this| {
            let switch = |toggle| if toggle == Toggle::On { "i1 true" } else { "i1 false" };
            this.loop_property("vectorize.enable", vectorize.map(switch));
            this.loop_property("vectorize.width", width.map(|width| ("i32 ", width)));
            this.loop_property("interleave.count", interleave.map(|count| ("i32 ", count)));
            this.unroll_property("unroll", unroll);
            this.unroll_property("unroll_and_jam", unroll_and_jam);
            let group = independent.map(|group| this.metadata.access_group(group));
            this.loop_property("parallel_accesses", group);
        });
        let itself = Node(self.metadata.count);
        self.metadata.node(format_args!("distinct !{{{itself}{properties}}}"));
        put!(self, ", !llvm.loop ", itself);
    }

    fn loop_property(&mut self, name: &str, value: Option<impl Print>) {
        if let Some(value) = value {
            put!(self, ", !{!\"llvm.loop.", name, "\", ", value, "}");
        }
    }

    fn unroll_property(&mut self, transformation: &str, unroll: Option<Unroll>) {
        let (word, factor) = match unroll {
            None => return,
            Some(Unroll::Off) => ("disable", None),
            Some(Unroll::Auto) => ("enable", None),
            Some(Unroll::Full) => ("full", None),
            Some(Unroll::By(factor)) => ("count", Some((", i32 ", factor))),
        };
        put!(self, ", !{!\"llvm.loop.", transformation, ".", word, "\"", factor, "}");
    }
}
