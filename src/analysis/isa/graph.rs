//! A function's basic blocks and loops.

use std::ops::Range;

use super::{
    decode::Flow,
    function::Function,
    listing::{Line, Listing},
};

/// Loops nested deeper than this are shown at this depth, so that time stays in proportion.
const MAX_DEPTH: usize = 64;

/// Instructions that run one after another.
#[derive(Debug, Clone)]
pub struct Block {
    /// The address of its first line.
    pub address: u64,
    /// Its positions in the [`Listing`].
    pub lines: Range<usize>,
    /// The block that its last instruction may jump to.
    pub target: Option<usize>,
    /// Whether the next block may follow it.
    pub falls_through: bool,
    /// Whether some instruction jumps to it.
    pub is_target: bool,
    /// The number of loops that it lies in.
    pub loop_depth: u32,
    /// Whether it is the first block of a loop.
    pub starts_loop: bool,
}

/// The control-flow graph of one function.
#[derive(Debug)]
pub struct Graph {
    /// By address.
    pub blocks: Vec<Block>,
}

/// Where a line may jump to, inside its function or not.
fn target(function: &Function<'_>, line: &Line) -> Option<u64> {
    line.instruction.as_ref()?.branch_target(line.address).or_else(|| {
        let index = function.long_jumps.binary_search_by_key(&line.address, |jump| jump.from).ok()?;
        Some(function.long_jumps.get(index)?.to)
    })
}

impl Graph {
    /// Splits the listing of `function` at every jump and jump target.
    pub fn new(function: &Function<'_>, listing: &Listing) -> Self {
        let mut starts = vec![0];
        // The position of each line that ends a block, where it jumps to, and whether it goes on too.
        let mut ends = Vec::new();
        for (position, line) in listing.lines.iter().enumerate() {
            let Some(instruction) = line.instruction.as_ref().filter(|it| it.flow() != Flow::Next) else { continue };
            let target = target(function, line).and_then(|address| listing.position(address));
            let goes_on = matches!(instruction.flow(), Flow::Branch | Flow::Call | Flow::IndirectCall | Flow::Trap);
            if target.is_some() || !goes_on {
                starts.extend([Some(position + 1), target].into_iter().flatten());
                ends.push((position, target, goes_on));
            }
        }
        starts.push(listing.lines.len());
        starts.sort_unstable();
        starts.dedup();
        let mut blocks = Vec::with_capacity(starts.len());
        for &[start, end] in starts.array_windows() {
            blocks.push(Block {
                address: listing.lines.get(start).map_or(0, |line| line.address),
                lines: start..end,
                target: None,
                falls_through: end < listing.lines.len(),
                is_target: false,
                loop_depth: 0,
                starts_loop: false,
            });
        }
        let block_of = |position: usize| starts.partition_point(|start| *start <= position).saturating_sub(1);
        for (position, target, goes_on) in ends {
            let target = target.map(block_of);
            if let Some(block) = blocks.get_mut(block_of(position)) {
                block.target = target;
                block.falls_through &= goes_on;
            }
            if let Some(block) = target.and_then(|target| blocks.get_mut(target)) {
                block.is_target = true;
            }
        }
        let mut graph = Self { blocks };
        graph.find_loops();
        graph
    }

    /// The block that holds `address`.
    pub fn block_at(&self, address: u64) -> Option<&Block> {
        self.blocks.get(self.blocks.partition_point(|block| block.address <= address).checked_sub(1)?)
    }

    /// The blocks that may follow one.
    pub fn successors(&self, index: usize) -> impl Iterator<Item = usize> + use<> {
        let block = self.blocks.get(index);
        let next = block.filter(|block| block.falls_through).map(|_| index + 1);
        next.into_iter().chain(block.and_then(|block| block.target))
    }

    /// One depth-first search, after Wei, Mao, Zou and Chen (2007). It also copes with loops that have two entries.
    #[expect(clippy::indexing_slicing, reason = "every index is that of a block")]
    fn find_loops(&mut self) {
        let count = self.blocks.len();
        let mut search = Search { header: vec![None; count], path_position: vec![0; count] };
        let (mut visited, mut order) = (vec![false; count], Vec::with_capacity(count));
        let mut path = Vec::new();
        let mut entering = (count > 0).then_some(0);
        loop {
            if let Some(block) = entering.take() {
                visited[block] = true;
                order.push(block);
                path.push((block, self.successors(block)));
                search.path_position[block] = path.len();
            }
            let Some((block, successors)) = path.last_mut() else { break };
            let block = *block;
            match successors.next() {
                Some(next) if !visited[next] => entering = Some(next),
                Some(next) if search.path_position[next] > 0 => {
                    self.blocks[next].starts_loop = true;
                    search.add_header(block, Some(next));
                }
                Some(next) => search.add_header(block, search.open_header(next)),
                None => {
                    path.pop();
                    search.path_position[block] = 0;
                    if let Some((parent, _)) = path.last() {
                        search.add_header(*parent, search.header[block]);
                    }
                }
            }
        }
        // A loop's header is visited before its other blocks.
        for block in order {
            let outside = search.header[block].map_or(0, |header| self.blocks[header].loop_depth);
            self.blocks[block].loop_depth = outside + u32::from(self.blocks[block].starts_loop);
        }
    }
}

struct Search {
    /// For each block, the header of the innermost loop around it, other than one that it starts.
    header: Vec<Option<usize>>,
    /// Counted from 1; 0 for a block that is not on the search's current path.
    path_position: Vec<usize>,
}

#[expect(clippy::indexing_slicing, reason = "every index is that of a block")]
impl Search {
    /// The innermost header around `block` that is on the current path.
    fn open_header(&self, block: usize) -> Option<usize> {
        let headers = std::iter::successors(self.header[block], |header| self.header[*header]);
        headers.take(MAX_DEPTH).find(|header| self.path_position[*header] > 0)
    }

    /// Weaves `header` into the chain of headers around `block`, which is ordered by position on the path.
    fn add_header(&mut self, mut block: usize, header: Option<usize>) {
        let Some(mut header) = header else { return };
        for _ in 0..MAX_DEPTH {
            if block == header {
                return;
            }
            match self.header[block] {
                None => return self.header[block] = Some(header),
                Some(known) if self.path_position[known] < self.path_position[header] => {
                    self.header[block] = Some(header);
                    (block, header) = (header, known);
                }
                Some(known) => block = known,
            }
        }
    }
}
