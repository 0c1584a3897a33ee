//! Declaring a setting once: its field, its default, its range, and its text in the API and in TOML.

use crate::{Error, Result};

/// A part of the configuration: a table of settings, or a group of tables.
pub(super) trait Section {
    /// Appends the TOML of the section at the dotted `path`.
    fn write(&self, path: &str, toml: &mut String);

    /// Fails at the first setting that is out of its range.
    fn check(&self, path: &str) -> Result<()>;
}

pub(super) fn comment(lines: &[&str], toml: &mut String) {
    toml.extend(lines.iter().map(|line| format!("#{line}\n")));
}

pub(super) fn out_of_range(name: String, value: String, range: String) -> Error {
    Error::Invalid(format!("{name} is {value}, but must be from {range}"))
}

/// A table of settings, each as `name: type = default, range;`.
macro_rules! settings {
    (
        $(#[doc = $about:literal])*
        $name:ident { $($(#[doc = $doc:literal])* $field:ident: $type:ty = $default:expr $(, $range:expr)?;)* }
    ) => {
        $(#[doc = $about])*
        #[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[doc = $doc])* pub $field: $type,)*
        }

        impl $name {
            pub(crate) const DEFAULT: Self = Self { $($field: $default,)* };
        }

        impl Default for $name {
            fn default() -> Self {
                Self::DEFAULT
            }
        }

        impl $crate::config::settings::Section for $name {
            fn write(&self, path: &str, toml: &mut String) {
                toml.push('\n');
                $crate::config::settings::comment(&[$($about),*], toml);
                toml.push_str(&format!("[{path}]\n"));
                $(
                    $crate::config::settings::comment(&[$($doc),*], toml);
                    toml.push_str(&format!("{} = {:?}", stringify!($field), self.$field));
                    $(toml.push_str(&format!("  # {} to {}", $range.start(), $range.end()));)?
                    toml.push('\n');
                )*
            }

            fn check(&self, path: &str) -> $crate::Result<()> {
                $($(if !$range.contains(&self.$field) {
                    return Err($crate::config::settings::out_of_range(
                        format!("{path}.{}", stringify!($field)),
                        self.$field.to_string(),
                        format!("{} to {}", $range.start(), $range.end()),
                    ));
                })?)*
                Ok(())
            }
        }
    };
}
pub(super) use settings;

/// A group of sections, each as `name: type;`.
macro_rules! sections {
    ($(#[doc = $about:literal])* $name:ident { $($(#[doc = $doc:literal])* $field:ident: $type:ty;)* }) => {
        $(#[doc = $about])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[doc = $doc])* pub $field: $type,)*
        }

        impl $name {
            pub(crate) const DEFAULT: Self = Self { $($field: <$type>::DEFAULT,)* };
        }

        impl $crate::config::settings::Section for $name {
            fn write(&self, path: &str, toml: &mut String) {
                $(self.$field.write(format!("{path}.{}", stringify!($field)).trim_start_matches('.'), toml);)*
            }

            fn check(&self, path: &str) -> $crate::Result<()> {
                $(self.$field.check(format!("{path}.{}", stringify!($field)).trim_start_matches('.'))?;)*
                Ok(())
            }
        }
    };
}
pub(super) use sections;
