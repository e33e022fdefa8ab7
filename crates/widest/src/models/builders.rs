//! Typed setters over a learner's table of parameters.

/// Gives a learner that wraps `Settings` its constructor and a setter for each listed parameter.
macro_rules! builders {
    ($learner:ident, $table:ident; $($(#[$doc:meta])+ $method:ident($name:literal: $value:ty);)+) => {
        impl Default for $learner {
            fn default() -> Self {
                Self::new()
            }
        }

        impl $learner {
            /// A learner with the default settings.
            pub fn new() -> Self {
                Self($crate::learn::Settings::new($table))
            }

            $($(#[$doc])+
            pub fn $method(mut self, value: $value) -> Self {
                self.0.put($name, value);
                self
            })+

            /// Multiplies the weight of each class's rows, in the order of the class codes.
            pub fn class_weights(mut self, weights: impl Into<Vec<f64>>) -> Self {
                self.0.put("class_weight", weights.into());
                self
            }

            /// Gives every class the same total weight.
            pub fn balanced(mut self) -> Self {
                self.0.put("class_weight", "balanced");
                self
            }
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

        impl From<$name> for $crate::learn::Value {
            fn from(choice: $name) -> Self {
                match choice {
                    $($name::$choice => Self::word($word),)+
                }
            }
        }
    };
}
