//! The named things of a module: functions, globals and recipes.

use crate::{
    FunctionFlags, Intrinsic, Loc, MemoryEffects, Module, Region, Regions, Signature, Storage,
    Symbol, Type, Value,
};

/// What a [`Symbol`] stands for.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub enum Definition {
    /// It has been mentioned, and not yet declared.
    #[default]
    Missing,
    Function(Function),
    Global(Global),
    Recipe(Recipe),
}

/// A [`Symbol`]'s name, place and definition.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct SymbolData {
    pub(crate) name: String,
    /// What the source calls it, if the linker's name is mangled. Only messages use it.
    pub source_name: Option<String>,
    pub loc: Loc,
    pub definition: Definition,
    /// What the name makes it.
    pub(crate) intrinsic: Option<&'static Intrinsic>,
    pub(crate) naming: Naming,
    pub(crate) owner: Owner,
}

/// How a symbol got its name, and so what it is called when its [unit](crate::Unit) is linked.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Naming {
    #[default]
    Exact,
    /// It may have any name that starts with the `stem` first bytes of its own.
    Fresh { stem: usize, is_shared: bool },
}

/// Which [unit](crate::Unit) a symbol's definition belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Owner {
    #[default]
    This,
    Other {
        is_declaration: bool,
    },
}

impl SymbolData {
    /// The name that the linker sees.
    #[inline]
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name to show to the author of the program.
    pub fn source_name(&self) -> &str {
        self.source_name.as_deref().unwrap_or(&self.name)
    }
}

/// A function, or the declaration of one. Those named `llvm.*` are LLVM's intrinsics.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Function {
    pub linking: Linking,
    pub signature: Signature,
    pub flags: FunctionFlags,
    pub memory: Option<MemoryEffects>,
    /// Handed to LLVM as they are, such as `"target-cpu" = "znver3"`.
    pub settings: Vec<Setting>,
    /// The routine that the unwinder asks about its frame. `try` and `resume` need one.
    pub personality: Option<Symbol>,
    /// What ends the program when an exception meets `noexcept` or the border of a region in it.
    pub terminate: Option<Symbol>,
    /// Its entry block's parameters are the function's. A declaration has none.
    pub body: Option<Region>,
}

/// A global variable, or the declaration of one.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Global {
    pub linking: Linking,
    pub ty: Type,
    /// It is never written.
    pub constant: bool,
    pub thread_local: bool,
    pub align: Option<u32>,
    /// A constant. A declaration has none.
    pub initialiser: Option<Value>,
}

records! {
    /// How the linker treats a function or global.
    #[derive(Default)]
    pub struct Linking {
        linkage: Option<Linkage>,
        visibility: Option<Visibility>,
        /// The linker keeps any one of the definitions with this name, and drops the others whole.
        ["comdat"] comdat: bool,
        ["section"] section: Option<String>,
        automatic: Option<Automatic>,
    }

    /// Has the loader call a function.
    #[derive(Copy)]
    pub struct Automatic {
        moment: Moment,
        /// At most 65,535, which is the default. The lowest starts first and ends last.
        ["priority"] priority: Option<u32>,
    }

    /// One of LLVM's string attributes.
    pub struct Setting {
        key: String,
        "=" value: String,
    }

    /// How to handle private copies of a type that is more than plain data.
    ///
    /// Each step is a region that takes addresses as its entry block's parameters, sees no other
    /// values, and ends in a bare `yield`.
    #[derive(Copy)]
    pub struct Recipe {
        /// What is allocated for each copy.
        storage: Type,
        /// `(copy, original)`: constructs the copy; in a reduction, as the identity.
        "{" "\n" ["init"] init: Option<Region>,
        /// `(to, from)`: assigns to a constructed variable.
        "\n" ["copy"] copy: Option<Region>,
        /// `(into, from)`: folds one partial result into another.
        "\n" ["combine"] combine: Option<Region>,
        /// `(copy)`: releases what the copy owns.
        "\n" ["destroy"] destroy: Option<Region>;
        "}"
    }
}

keywords! {
    /// LLVM's linkage kinds. A symbol with none is external.
    pub enum Linkage {
        Internal = "internal",
        Private = "private",
        Weak = "weak",
        WeakOdr = "weak_odr",
        Linkonce = "linkonce",
        LinkonceOdr = "linkonce_odr",
        Common = "common",
        ExternWeak = "extern_weak",
        AvailableExternally = "available_externally",
    }

    /// When the loader calls a function.
    pub enum Moment {
        /// Before `main`, or when its library is loaded.
        Constructor = "constructor",
        /// At exit, or when its library is unloaded.
        Destructor = "destructor",
    }

    /// Limits who sees a symbol of a shared library.
    pub enum Visibility {
        Hidden = "hidden",
        Protected = "protected",
    }
}

impl Linking {
    /// Whether only this module can name the symbol.
    pub fn is_local(&self) -> bool {
        matches!(self.linkage, Some(Linkage::Internal | Linkage::Private))
    }
}

impl From<Linkage> for Linking {
    fn from(linkage: Linkage) -> Self {
        Self { linkage: Some(linkage), ..Self::default() }
    }
}

impl Function {
    /// The value of the setting `key`. Of several, LLVM keeps the last.
    pub fn setting(&self, key: &str) -> Option<&str> {
        self.settings.iter().rfind(|setting| setting.key == key).map(|it| it.value.as_str())
    }
}

impl Global {
    /// The declaration of an external variable.
    pub fn new(ty: Type) -> Self {
        let linking = Linking::default();
        Self { linking, ty, constant: false, thread_local: false, align: None, initialiser: None }
    }
}

impl Definition {
    /// A function without its body, or a global without its initialiser. A recipe has no header.
    pub(crate) fn header(&self) -> Self {
        match self {
            Self::Function(function) => Self::Function(Function {
                personality: None,
                terminate: None,
                body: None,
                ..function.clone()
            }),
            Self::Global(global) => Self::Global(Global { initialiser: None, ..global.clone() }),
            Self::Recipe(_) | Self::Missing => Self::Missing,
        }
    }

    /// The body of a function, or the steps of a recipe.
    pub fn regions(&self) -> Regions {
        match self {
            Self::Function(function) => function.body.into_iter().collect(),
            Self::Recipe(recipe) => crate::Walk::regions(recipe),
            Self::Missing | Self::Global(_) => Regions::new(),
        }
    }
}

impl Module {
    /// The symbol with that name. If it is new, its definition is [`Definition::Missing`].
    pub fn symbol(&mut self, name: &str) -> Symbol {
        self.find_symbol(name).unwrap_or_else(|| self.new_symbol(name.to_owned(), Naming::Exact))
    }

    /// The symbol with that name, if it has been mentioned.
    pub fn find_symbol(&self, name: &str) -> Option<Symbol> {
        self.symbols_by_name.get(name).copied()
    }

    /// A new symbol named `stem`, or `stem.N` if that is taken.
    pub fn fresh_symbol(&mut self, stem: &str) -> Symbol {
        let name = self.unused_name(stem);
        self.new_symbol(name, Naming::Fresh { stem: stem.len(), is_shared: false })
    }

    fn new_symbol(&mut self, name: String, naming: Naming) -> Symbol {
        self.symbols_by_name.insert(name.clone(), self.symbols.next_key());
        let intrinsic = Intrinsic::named(&name);
        self.symbols.push(SymbolData { name, intrinsic, naming, ..SymbolData::default() })
    }

    /// Says of a fresh symbol that every unit means the same by its stem, so that linking keeps one.
    #[doc(hidden)]
    pub fn share_among_units(&mut self, symbol: Symbol) {
        if let Naming::Fresh { is_shared, .. } = &mut self[symbol].naming {
            *is_shared = true;
        }
    }

    /// Whether `symbol` belongs to this unit. All do in a module that has not been divided.
    #[doc(hidden)]
    pub fn owns(&self, symbol: Symbol) -> bool {
        self[symbol].owner == Owner::This
    }

    /// Whether `symbol` is a function or global whose content no unit of the module has.
    #[doc(hidden)]
    pub fn is_declaration(&self, symbol: Symbol) -> bool {
        match (self[symbol].owner, &self[symbol].definition) {
            (Owner::Other { is_declaration }, _) => is_declaration,
            (_, Definition::Function(function)) => function.body.is_none(),
            (_, Definition::Global(global)) => global.initialiser.is_none(),
            (_, Definition::Recipe(_) | Definition::Missing) => false,
        }
    }

    /// Gives `symbol` another name like its own, so that its own becomes free.
    #[doc(hidden)]
    pub fn rename_aside(&mut self, symbol: Symbol) {
        let old = self[symbol].name.clone();
        let new = self.unused_name(&old);
        self.symbols_by_name.remove(&old);
        self.symbols_by_name.insert(new.clone(), symbol);
        self[symbol].name = new;
    }

    fn unused_name(&mut self, stem: &str) -> String {
        let mut name = String::with_capacity(stem.len() + 8);
        name.push_str(stem);
        if !self.symbols_by_name.contains_key(stem) {
            return name;
        }
        let suffix = match self.last_suffix.get_mut(stem) {
            Some(suffix) => suffix,
            None => self.last_suffix.entry(stem.to_owned()).or_default(),
        };
        name.push('.');
        loop {
            *suffix += 1;
            name.truncate(stem.len() + 1);
            name.push_str(itoa::Buffer::new().format(*suffix));
            if !self.symbols_by_name.contains_key(&name) {
                return name;
            }
        }
    }

    /// Defines `symbol`, and puts it last in the module. The verifier refuses a second definition.
    pub fn define(&mut self, symbol: Symbol, loc: Loc, definition: Definition) {
        (self[symbol].loc, self[symbol].definition) = (loc, definition);
        self.defined.push(symbol);
    }

    /// The defined symbols, in order.
    pub fn symbols(&self) -> &[Symbol] {
        &self.defined
    }

    /// Drops the definitions for which `keep` is false. Nothing may refer to them any more.
    #[doc(hidden)]
    pub fn retain_symbols(&mut self, mut keep: impl FnMut(Symbol, &SymbolData) -> bool) {
        self.defined.retain(|&symbol| {
            let kept = keep(symbol, &self.symbols[symbol]);
            if !kept {
                self.symbols[symbol].definition = Definition::Missing;
            }
            kept
        });
    }

    /// The function that `symbol` names.
    #[inline]
    pub fn function(&self, symbol: Symbol) -> Option<&Function> {
        match &self.symbols.get(symbol)?.definition {
            Definition::Function(function) => Some(function),
            _ => None,
        }
    }

    /// The function that `symbol` names, to be changed.
    pub fn function_mut(&mut self, symbol: Symbol) -> Option<&mut Function> {
        match &mut self.symbols.get_mut(symbol)?.definition {
            Definition::Function(function) => Some(function),
            _ => None,
        }
    }

    /// The global that `symbol` names.
    #[inline]
    pub fn global(&self, symbol: Symbol) -> Option<&Global> {
        match &self.symbols.get(symbol)?.definition {
            Definition::Global(global) => Some(global),
            _ => None,
        }
    }

    /// The recipe that `symbol` names.
    #[inline]
    pub fn recipe(&self, symbol: Symbol) -> Option<&Recipe> {
        match &self.symbols.get(symbol)?.definition {
            Definition::Recipe(recipe) => Some(recipe),
            _ => None,
        }
    }

    /// Every function that has a body, with that body.
    pub fn bodies(&self) -> Vec<(Symbol, Region)> {
        let with_body = |&symbol| Some((symbol, self.function(symbol)?.body?));
        self.defined.iter().filter(|&&symbol| self.owns(symbol)).filter_map(with_body).collect()
    }

    /// The type that is allocated for `storage`, unless it names something that is no recipe.
    #[doc(hidden)]
    pub fn storage_type(&self, storage: Storage) -> Option<Type> {
        match storage {
            Storage::Type(ty) => Some(ty),
            Storage::Recipe(recipe) => Some(self.recipe(recipe)?.storage),
        }
    }
}
