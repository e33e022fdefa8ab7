//! Tests of what people are shown.

mod page;
