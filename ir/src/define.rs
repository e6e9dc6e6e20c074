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
//! `Some`, `true` or not empty. Tokens after a `;` close the form, and `"\n"` starts a line. The
//! operand walk, the printer, the parser and the fingerprint all follow from this, so none of them
//! can forget a field.

/// Turns a template into code that prints it, tests for its start, or parses it.
///
/// Printing reads a variable for each field, and parsing defines one.
macro_rules! template {
    (starts $p:ident;) => { false };
    ($action:ident $p:ident;) => {};

    (print $p:ident; $token:literal $($rest:tt)*) => {
        $p.template_token($token);
        template!(print $p; $($rest)*);
    };
    (print $p:ident; [$guard:literal] $field:ident: $ty:ty, $($rest:tt)*) => {
        $crate::text::Guarded::print_after($field, $guard, $p);
        template!(print $p; $($rest)*);
    };
    (print $p:ident; $field:ident: $ty:ty, $($rest:tt)*) => {
        $p.print($field);
        template!(print $p; $($rest)*);
    };

    (starts $p:ident; $token:literal $($rest:tt)*) => { $p.at($token) };
    (starts $p:ident; [$guard:literal] $field:ident: $ty:ty, $($rest:tt)*) => {
        $p.at($guard) || template!(starts $p; $($rest)*)
    };
    (starts $p:ident; $field:ident: $ty:ty, $($rest:tt)*) => {
        <$ty as $crate::text::Syntax>::starts($p)
            || <$ty as $crate::text::Syntax>::absent().is_some() && template!(starts $p; $($rest)*)
    };

    (parse $p:ident; $token:literal $($rest:tt)*) => {
        $p.template_token($token)?;
        template!(parse $p; $($rest)*);
    };
    (parse $p:ident; [$guard:literal] $field:ident: $ty:ty, $($rest:tt)*) => {
        let $field = $crate::text::Guarded::parse_after($guard, $p)?;
        template!(parse $p; $($rest)*);
    };
    (parse $p:ident; $field:ident: $ty:ty, $($rest:tt)*) => {
        let $field = $p.parse()?;
        template!(parse $p; $($rest)*);
    };
}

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

            /// The first variant that `word` names.
            #[allow(unreachable_patterns)]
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

        impl $crate::text::Syntax for $name {
            fn print(&self, p: &mut $crate::text::Printer<'_>) {
                p.token(self.name());
            }
            fn starts(p: &mut $crate::text::Parser<'_>) -> bool {
                p.at_one_of(&[$($word),*])
            }
            fn parse(p: &mut $crate::text::Parser<'_>) -> $crate::text::Parsed<Self> {
                p.keyword(&[$($word),*]).map(|index| Self::ALL[index])
            }
        }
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

        impl $crate::text::Syntax for $name {
            fn print(&self, p: &mut $crate::text::Printer<'_>) {
                p.flags(self);
            }
            fn starts(p: &mut $crate::text::Parser<'_>) -> bool {
                p.at_flag::<Self>().is_some()
            }
            fn parse(p: &mut $crate::text::Parser<'_>) -> $crate::text::Parsed<Self> {
                Ok(p.flags())
            }
            fn absent() -> Option<Self> {
                Some(Self::empty())
            }
        }
    )*};
}

/// A struct with one form. After `for` stand the shapes of the directives that it starts with.
macro_rules! records {
    ($(
        $(#[$meta:meta])*
        pub struct $name:ident $(for $($shape:ident)|+)? {
            $($(#[$field_meta:meta])* $($token:literal)* $([$guard:literal])? $field:ident: $ty:ty),*
            $(,)? $(; $($close:literal)*)?
        }
    )*) => {$(
        structs! { $(#[$meta])* pub struct $name { $($(#[$field_meta])* $field: $ty,)* } }

        impl $crate::text::Syntax for $name {
            fn print(&self, p: &mut $crate::text::Printer<'_>) {
                let Self { $($field),* } = self;
                template!(print p; $($($token)* $([$guard])? $field: $ty,)* $($($close)*)?);
            }
            fn starts(p: &mut $crate::text::Parser<'_>) -> bool {
                $(p.at_directive(&[$($crate::Shape::$shape),+]) &&)?
                template!(starts p; $($($token)* $([$guard])? $field: $ty,)* $($($close)*)?)
            }
            fn parse(p: &mut $crate::text::Parser<'_>) -> $crate::text::Parsed<Self> {
                template!(parse p; $($($token)* $([$guard])? $field: $ty,)* $($($close)*)?);
                Ok(Self { $($field),* })
            }
        }
    )*};
}

/// A struct whose text form is written by hand.
macro_rules! structs {
    ($(
        $(#[$meta:meta])*
        pub struct $name:ident { $($(#[$field_meta:meta])* $field:ident: $ty:ty,)* }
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
    (@syntax $name:ident $([$($variant:tt)*] [$($template:tt)*])*) => {
        impl $crate::text::Syntax for $name {
            fn print(&self, p: &mut $crate::text::Printer<'_>) {
                match self { $($($variant)* => { template!(print p; $($template)*); })* }
            }
            fn starts(p: &mut $crate::text::Parser<'_>) -> bool {
                $(template!(starts p; $($template)*))||*
            }
            fn parse(p: &mut $crate::text::Parser<'_>) -> $crate::text::Parsed<Self> {
                // A closure for each variant keeps this frame, which recurs, small.
                let parse: fn(&mut $crate::text::Parser<'_>) -> $crate::text::Parsed<Self> =
                    $(if template!(starts p; $($template)*) {
                        |p| {
                            template!(parse p; $($template)*);
                            Ok($($variant)*)
                        }
                    } else)* {
                        return Err(p.unexpected());
                    };
                parse(p)
            }
        }
    };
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

        forms! { @syntax $name $(
            [Self::$variant $(($inner))? $({ $($field),* })?]
            [$($word)? $($inner: $inner_ty,)?
             $($($($token)* $([$guard])? $field: $ty,)* $($($close)*)?)?]
        )*}
    )*};
}
