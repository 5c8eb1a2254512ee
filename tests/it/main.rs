//! The integration tests, as one program: each module is a topic.

mod list;
mod support;
