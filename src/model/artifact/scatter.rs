//! Sending each payload of a bundle to its own writer, without holding a compressed bundle in memory.

use std::io::{self, Write};

use rayon::prelude::*;

use crate::{
    Cause, Result,
    base::bytes,
    format::bundle::compressed::{Compressed, HashCheck},
    model::artifact::{Bundle, Entry, Storage, in_order},
};

/// Below this, starting threads costs more than they save.
const PARALLEL_FROM: u64 = 4 << 20;

/// Writes each entry of `bundle` to its writer. After an error, discard what was written.
pub fn copy_entries<W: Write + Send>(bundle: &Bundle, routes: Vec<(&Entry, W)>, check: HashCheck) -> Result<()> {
    if let Storage::Compressed(stored, _) = &bundle.storage {
        let inflated = Compressed::parse(stored)?.inflate_to(&mut Scatter { routes, position: 0 }, check);
        return inflated.map_err(|error| match error.cause() {
            Cause::Io(_) => error,
            _ => bundle.locate(error.at(bundle.offset)),
        });
    }
    let contents = bundle.open(check)?;
    let copy = |(entry, mut writer): (&Entry, W)| Ok(writer.write_all(&contents.payload(entry)?)?);
    if routes.iter().map(|(entry, _)| entry.size).sum::<u64>() < PARALLEL_FROM {
        return routes.into_iter().try_for_each(copy);
    }
    in_order(routes.into_par_iter().map(copy)).map(drop)
}

struct Scatter<'a, W> {
    routes: Vec<(&'a Entry, W)>,
    position: u64,
}

impl<W: Write> Write for Scatter<'_, W> {
    fn write(&mut self, chunk: &[u8]) -> io::Result<usize> {
        for (entry, writer) in &mut self.routes {
            let up_to_end = bytes::head(chunk, (entry.offset + entry.size).saturating_sub(self.position));
            writer.write_all(bytes::tail(up_to_end, entry.offset.saturating_sub(self.position)))?;
        }
        self.position += chunk.len() as u64;
        Ok(chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
