//! The macros by which each opcode, construct and clause is defined once.
//!
//! A definition lists fields in the order of the text form, with the tokens between them:
//!
//! ```text
//! Alloca { "alloca" ty: Type, ["count"] count: Option<Value> }
//! Call   { "call" callee: Value, "(" args: Vec<Value>; ")" }
//! ```
//!
//! A bare token always stands there. A token in brackets stands only when its field is present:
//! `Some`, `true` or not empty. Tokens after a `;` close the form. The operand walk, the printer,
//! the parser and the fingerprint all follow from this, so none of them can forget a field.

/// An enumeration whose every variant is one word of the text form.
macro_rules! keywords {
    ($(
        $(#[$meta:meta])*
        pub enum $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)* }
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $(#[doc = concat!("`", $word, "`")] #[doc = ""] $(#[$variant_meta])* $variant,)*
        }

        impl $name {
            /// Every variant, in order.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The word in the text form.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }

            /// The variant that `word` names.
            pub fn from_name(word: &str) -> Option<Self> {
                match word { $($word => Some(Self::$variant),)* _ => None }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.name())
            }
        }

        impl $crate::Walk for $name {}
    )*};
}

/// A set of words, each its flag's name in lower case.
macro_rules! flag_sets {
    ($($(#[$meta:meta])* pub struct $name:ident: $bits:ty { $($flags:tt)* })*) => {$(
        bitflags::bitflags! {
            $(#[$meta])*
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
            pub struct $name: $bits { $($flags)* }
        }

        impl $crate::Walk for $name {}
    )*};
}

/// A struct with one form.
macro_rules! records {
    ($(
        $(#[$meta:meta])*
        pub struct $name:ident {
            $($(#[$field_meta:meta])* $($token:literal)* $([$guard:literal])? $field:ident: $ty:ty),*
            $(,)? $(; $($close:literal)*)?
        }
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs)]
        pub struct $name { $($(#[$field_meta])* pub $field: $ty,)* }

        impl $crate::Walk for $name {
            fn walk(&self, visit: &mut impl FnMut($crate::Part)) {
                $(self.$field.walk(visit);)*
            }
            fn walk_mut(&mut self, visit: &mut impl FnMut($crate::PartMut<'_>)) {
                $(self.$field.walk_mut(visit);)*
            }
        }
    )*};
}

/// An enumeration with a form for each variant, told apart by the first token.
///
/// A variant is a word, `Name = "word"`; a wrapper, `Name(binding: Type)`; or a form in braces.
macro_rules! forms {
    ($(
        $(#[$meta:meta])*
        pub enum $name:ident {$(
            $(#[$variant_meta:meta])*
            $variant:ident
            $(= $word:literal)?
            $(($inner:ident: $inner_ty:ty))?
            $({
                $($($token:literal)* $([$guard:literal])? $field:ident: $ty:ty),*
                $(,)? $(; $($close:literal)*)?
            })?,
        )*}
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs)]
        pub enum $name {
            $($(#[$variant_meta])* $variant $(($inner_ty))? $({ $($field: $ty),* })?,)*
        }

        impl $crate::Walk for $name {
            fn walk(&self, visit: &mut impl FnMut($crate::Part)) {
                match self {$(
                    Self::$variant $(($inner))? $({ $($field),* })? => {
                        $($inner.walk(visit);)?
                        $($($field.walk(visit);)*)?
                    }
                )*}
            }
            fn walk_mut(&mut self, visit: &mut impl FnMut($crate::PartMut<'_>)) {
                match self {$(
                    Self::$variant $(($inner))? $({ $($field),* })? => {
                        $($inner.walk_mut(visit);)?
                        $($($field.walk_mut(visit);)*)?
                    }
                )*}
            }
        }
    )*};
}
