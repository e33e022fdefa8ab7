//! Readers of tables, and LIBSVM's model and range files.
