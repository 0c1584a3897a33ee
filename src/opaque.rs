//! `Debug` for types whose fields are megabytes of weights or data.

/// Shows a type by its name, and by those of its fields that are listed.
macro_rules! opaque_debug {
    ($name:ident $(<$life:lifetime>)? $(, $field:ident)*) => {
        impl std::fmt::Debug for $name $(<$life>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name))$(.field(stringify!($field), &self.$field))*.finish_non_exhaustive()
            }
        }
    };
}
pub(crate) use opaque_debug;
