//! A compressed tar or cpio file is read once, in order, while other threads work on the members that have come out.

use std::sync::{
    atomic::{AtomicUsize, Ordering::Relaxed},
    mpsc,
};

use super::members::{Content, Member, Members};
use crate::{
    Result,
    io::input::reader::{Origin, Reader},
};

impl Reader<'_> {
    /// Reads the members that `produce` delivers. When every thread has one, the producer takes the next itself, and so
    /// never runs ahead.
    pub(super) fn in_order(
        &self,
        origin: &Origin,
        produce: impl FnOnce(&mut dyn FnMut(Member)) -> Result<()>,
    ) -> Members {
        let (results, received) = mpsc::channel();
        let (handed_out, mut list) = (&AtomicUsize::new(0), Vec::new());
        let produced = rayon::in_place_scope(|scope| {
            produce(&mut |Member { name, content }| {
                let has_idle_thread = handed_out.load(Relaxed) + 1 < rayon::current_num_threads();
                if !matches!(content, Content::Held(_)) || !has_idle_thread {
                    list.push(Member { content: self.settle(origin, &name, content), name });
                    return;
                }
                let (results, position) = (results.clone(), list.len());
                list.push(Member { name: name.clone(), content: Content::Read(None) });
                handed_out.fetch_add(1, Relaxed);
                scope.spawn(move |_| {
                    // The receiver outlives the scope.
                    let _ = results.send((position, self.settle(origin, &name, content)));
                    handed_out.fetch_sub(1, Relaxed);
                });
            })
        });
        for (position, content) in received.try_iter() {
            if let Some(member) = list.get_mut(position) {
                member.content = content;
            }
        }
        Members { list, error: produced.err() }
    }
}
