//! Macros for what every learner has: its settings, typed setters, and named choices.

/// The two methods of `Learner` that reach the `Settings` in this field.
macro_rules! settings_in {
    ($($field:tt).+) => {
        fn settings(&self) -> &$crate::learn::Settings {
            &self.$($field).+
        }

        fn settings_mut(&mut self) -> &mut $crate::learn::Settings {
            &mut self.$($field).+
        }
    };
}

/// A setter for each listed parameter.
macro_rules! setters {
    ($($(#[$doc:meta])+ $method:ident($name:literal: $value:ty);)*) => {$(
        $(#[$doc])+
        pub fn $method(mut self, value: $value) -> Self {
            $crate::Learner::settings_mut(&mut self).put($name, value);
            self
        }
    )*};
}

/// The setters of a classifier's `class_weight`.
macro_rules! class_weight_setters {
    () => {
        /// Multiplies the weight of each class's rows, in the order of the class codes.
        pub fn class_weight(mut self, weights: impl Into<Vec<f64>>) -> Self {
            $crate::Learner::settings_mut(&mut self).put("class_weight", weights.into());
            self
        }

        /// Gives every class the same total weight.
        pub fn balanced(mut self) -> Self {
            $crate::Learner::settings_mut(&mut self).put("class_weight", "balanced");
            self
        }
    };
}

/// Gives a learner `new` and `Default`.
macro_rules! constructor {
    ($learner:ident, $value:expr) => {
        impl Default for $learner {
            fn default() -> Self {
                Self::new()
            }
        }

        impl $learner {
            /// A learner with the default settings.
            pub fn new() -> Self {
                $value
            }
        }
    };
}

/// Gives a classifier that wraps `Settings` its constructor and its setters.
macro_rules! builders {
    ($learner:ident, $table:ident; $($setters:tt)+) => {
        constructor!($learner, Self($crate::learn::Settings::new($table)));

        impl $learner {
            setters!($($setters)+);
            class_weight_setters!();
        }
    };
}

/// Declares the enum for a parameter's named choices.
macro_rules! choices {
    ($(#[$doc:meta])+ $name:ident { $($(#[$choice_doc:meta])+ $choice:ident = $word:literal,)+ }) => {
        $(#[$doc])+
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$choice_doc])+ $choice,)+
        }

        // Not every parameter needs all of these.
        #[allow(dead_code)]
        impl $name {
            pub(crate) const NAMES: &[&str] = &[$($word),+];

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$choice => $word,)+
                }
            }

            pub(crate) fn named(name: &str) -> Option<Self> {
                match name {
                    $($word => Some(Self::$choice),)+
                    _ => None,
                }
            }
        }

        impl From<$name> for $crate::learn::Value {
            fn from(choice: $name) -> Self {
                Self::word(choice.name())
            }
        }
    };
}
