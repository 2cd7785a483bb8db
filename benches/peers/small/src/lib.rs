//! Empty, so that `cargo build --lib` builds the libraries and neither program.
