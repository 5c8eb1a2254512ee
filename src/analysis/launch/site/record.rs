//! What a walk through a function writes down.

use std::ops::Range;

use foldhash::HashMap;

use crate::analysis::launch::machine::{Cell, Effect, Machine, Memory};

/// AArch64 reaches far into a large frame in two additions, the first a multiple of this.
const FAR_OFFSET: u64 = 4096;

/// A path's way from the `<<<...>>>` of a launch to the call of the runtime. The arguments are built in between.
#[derive(Clone, Default)]
pub(super) struct Setup {
    /// The address after the call that pushes the configuration.
    pub site: u64,
    /// How many calls deep the function with the launch is.
    pub depth: usize,
    /// Whether that function was compiled with no optimization, so that every object has a place of its own.
    pub is_unoptimized: bool,
    pub start_time: u32,
    /// How many branches on known conditions the path has passed.
    pub decisions: u32,
    /// The stack addresses that were read or handed on, and when. What was stored there before was not for the kernel.
    pub uses: Vec<(u64, u32)>,
    /// Those that were read.
    pub reads: Vec<(u64, u32)>,
    /// The calls that were followed with a stack address as their first argument, as those of constructors are.
    pub constructors: Vec<Constructor>,
    /// The addresses that the stub pops the configuration to.
    pub configuration: Vec<u64>,
    /// When the last call that was not the stub's returned.
    pub last_call_time: u32,
    /// Whether the stub is called, and not inlined.
    pub calls_stub: bool,
    /// The branches on unknown conditions that the path has passed. Its memory lacks what only their other sides store.
    pub forks: Vec<u64>,
}

#[derive(Clone)]
pub(super) struct Constructor {
    /// From the object that it was given, to the next one that it was.
    pub place: Range<u64>,
    pub time: Range<u32>,
}

impl Setup {
    /// Whether one call, which was given the address `object`, made both stores.
    pub fn constructs(&self, object: u64, first: &Cell, cell: &Cell) -> bool {
        self.constructors.iter().any(|call| {
            call.place.start == object
                && call.place.contains(&cell.address)
                && call.time.contains(&first.time)
                && call.time.contains(&cell.time)
        })
    }

    pub fn join(&mut self, other: Self) {
        for (own, other) in [(&mut self.uses, other.uses), (&mut self.reads, other.reads)] {
            let shared = own.iter().zip(&other).take_while(|(own, other)| own == other).count();
            own.extend(other.into_iter().skip(shared));
            own.sort_unstable_by_key(|(address, time)| (*time, *address));
            own.dedup();
        }
        self.start_time = self.start_time.max(other.start_time);
        self.decisions = self.decisions.max(other.decisions);
        self.last_call_time = self.last_call_time.max(other.last_call_time);
        for fork in other.forks {
            if !self.forks.contains(&fork) {
                self.forks.push(fork);
            }
        }
    }
}

/// The state of the stack when a kernel is handed to the runtime.
pub(super) struct Launch {
    pub handle: u64,
    pub array: u64,
    /// The address of each argument that is on the stack.
    pub arguments: Vec<Option<u64>>,
    pub memory: Memory,
    /// `None` if the program made the array itself. Its pointers may then lead to parts of larger objects.
    pub setup: Option<Setup>,
}

/// A use of some bytes of the frame.
#[derive(PartialEq)]
pub(super) struct Access {
    /// An address that is handed to a function has one byte here, and one that is only indexed has none.
    pub bytes: Range<u64>,
    /// The launch that it is made in.
    pub site: Option<u64>,
    /// How many launches the walk had come to by then.
    pub order: usize,
}

/// What all of a function does with its frame.
#[derive(Default)]
pub(super) struct FrameUse {
    /// The start and end of each read.
    reads: Vec<(u64, u64)>,
    /// The addresses that it takes. Every object that another function sees starts at one of these.
    taken: Vec<u64>,
    /// The addresses that it hands on or stores.
    escaped: Vec<u64>,
    /// The values of the stack pointer that were copied, and from which any object may be reached.
    bases: Vec<u64>,
    /// Each write on any path.
    writes: Vec<Access>,
    /// The addresses from which an unknown number of bytes may be written.
    exposed: Vec<Access>,
    /// For each launch, how many the walk had come to with it.
    orders: HashMap<u64, usize>,
    /// The launches that may write anywhere.
    opaque_sites: Vec<u64>,
    /// Whether some of its code was not followed.
    pub is_partial: bool,
}

impl FrameUse {
    #[inline]
    pub fn note(&mut self, effect: Effect, site: Option<u64>, machine: &Machine) {
        match effect {
            Effect::Read { address, width } => self.reads.push((address, address.saturating_add(width.into()))),
            Effect::Wrote { address, width } => self.writes.push(self.access(address, width, site)),
            Effect::Indexed(address) => {
                self.taken.push(address);
                self.escape(address);
                self.exposed.push(self.access(address, 0, site));
            }
            Effect::Escaped(address) => self.escape(address),
            Effect::Unfollowed => self.lose_track(site),
            Effect::Pointed { base, from, to } => {
                let stack = machine.stack_pointer().unwrap_or(0);
                if base == machine.abi.stack_pointer && from == to && !self.bases.contains(&to) {
                    self.bases.push(to);
                }
                // A pointer that is made from a pointer to an object stays in that object.
                let is_from_frame = base == machine.abi.stack_pointer
                    || base == machine.abi.frame_pointer
                    || self.bases.contains(&from)
                    || from.abs_diff(stack) >= FAR_OFFSET / 2;
                if is_from_frame {
                    self.taken.push(to);
                }
            }
            _ => {}
        }
    }

    /// Notes an address that goes to code which is not followed.
    pub fn expose(&mut self, address: u64, site: Option<u64>) {
        self.taken.push(address);
        self.exposed.push(self.access(address, 1, site));
    }

    pub fn escape(&mut self, address: u64) {
        self.escaped.push(address);
    }

    fn access(&self, address: u64, width: u8, site: Option<u64>) -> Access {
        Access { bytes: address..address.saturating_add(width.into()), site, order: self.orders.len() }
    }

    pub fn begin_launch(&mut self, site: u64) {
        let order = self.orders.len() + 1;
        self.orders.entry(site).or_insert(order);
    }

    /// Every access of a lower order was walked before the launch at `site`.
    pub fn order_of(&self, site: u64) -> Option<usize> {
        self.orders.get(&site).copied()
    }

    pub fn lose_track(&mut self, site: Option<u64>) {
        self.opaque_sites.extend(site.filter(|site| self.opaque_sites.last() != Some(site)));
    }

    /// Prepares for the questions below.
    pub fn sort(&mut self) {
        self.taken.sort_unstable();
        self.escaped.sort_unstable();
        self.reads.sort_unstable();
        self.reads.dedup();
        for accesses in [&mut self.writes, &mut self.exposed] {
            accesses.sort_unstable_by_key(|it| (it.bytes.start, it.bytes.end, it.site, it.order));
            accesses.dedup();
        }
        self.opaque_sites.sort_unstable();
    }

    /// The writes that start in `place`.
    pub fn writes(&self, place: Range<u64>) -> std::slice::Iter<'_, Access> {
        within(&self.writes, place).iter()
    }

    /// The addresses in `place` that go to code that is not followed.
    pub fn exposures(&self, place: Range<u64>) -> std::slice::Iter<'_, Access> {
        within(&self.exposed, place).iter()
    }

    /// Whether the launch at `site` may write to `place` in a way that is not recorded.
    pub fn hides_writes(&self, site: u64, place: Range<u64>) -> bool {
        self.opaque_sites.binary_search(&site).is_ok() || self.exposures(place).any(|it| it.site == Some(site))
    }

    /// Whether an address in `place` may go to other code.
    pub fn escapes(&self, place: Range<u64>) -> bool {
        let first = self.escaped.get(self.escaped.partition_point(|address| *address < place.start));
        self.is_partial || first.is_some_and(|address| *address < place.end)
    }

    /// The first address after `address` that is taken.
    pub fn next_taken(&self, address: u64) -> Option<u64> {
        self.taken.get(self.taken.partition_point(|taken| *taken <= address)).copied()
    }

    /// Whether any of the bytes from `start` to `end` may be read. No read is wider than 8 bytes.
    pub fn may_read(&self, start: u64, end: u64) -> bool {
        let first = self.reads.partition_point(|(from, _)| from.saturating_add(8) <= start);
        let mut near = self.reads.iter().skip(first).take_while(|(from, _)| *from < end);
        self.is_partial || near.any(|(_, to)| *to > start)
    }
}

fn within(sorted: &[Access], place: Range<u64>) -> &[Access] {
    let [start, end] = [place.start, place.end].map(|address| sorted.partition_point(|it| it.bytes.start < address));
    sorted.get(start..end).unwrap_or_default()
}
