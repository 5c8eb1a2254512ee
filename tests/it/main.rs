//! The integration tests, as one program: each module is a topic.

mod bad_input;
mod bundle;
mod bundler;
mod code_object_rules;
mod containers;
mod diff;
mod embed;
mod explain;
mod gate;
mod hardware;
mod inputs;
mod kernels;
mod launch;
mod layers;
mod list;
mod manual;
mod openmp;
mod packages;
mod policy;
mod properties;
mod prune;
mod schemas;
mod size;
mod support;
mod unbundle;
