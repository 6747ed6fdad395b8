/// Declares a struct that can gain fields without breaking its users.
///
/// `new` takes the fields before `..`. Those after it start at their defaults.
macro_rules! record {
    (
        $(#[$meta:meta])*
        pub struct $name:ident {
            $($(#[$field_meta:meta])* pub $field:ident: $type:ty,)*
            $(.. $($(#[$rest_meta:meta])* pub $rest:ident: $rest_type:ty,)*)?
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$field_meta])* pub $field: $type,)*
            $($($(#[$rest_meta])* pub $rest: $rest_type,)*)?
        }

        impl $name {
            /// Makes one from its required fields. Any others start at their defaults.
            pub fn new($($field: impl Into<$type>),*) -> Self {
                Self { $($field: $field.into(),)* $($($rest: Default::default(),)*)? }
            }
        }
    };
}
