//! A Huffman tree for each kind of byte.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::syntax::KINDS;

/// Below `LEAVES` it is a byte, and from there on an index of [`Trees::branches`].
pub type Node = u32;
pub const LEAVES: Node = 256;

pub struct Trees {
    pub roots: Vec<Node>,
    /// The children, for `false` and for `true`. The leaves' entries are unused.
    pub branches: Vec<[Node; 2]>,
}

impl Trees {
    fn new() -> Self {
        Self { roots: Vec::new(), branches: vec![[0; 2]; LEAVES as usize] }
    }

    fn branch(&mut self, children: [Node; 2]) -> Node {
        self.branches.push(children);
        self.branches.len() as Node - 1
    }

    /// `counts` has, for each kind, how often each byte comes.
    pub fn huffman(counts: &[[u32; 256]]) -> Self {
        let mut trees = Self::new();
        for counts in counts {
            let used = counts.iter().zip(0..).filter(|(count, _)| **count > 0);
            let mut heap: BinaryHeap<_> = used.map(|(&count, byte)| Reverse((count, byte))).collect();
            let root = loop {
                let Reverse((count, rarest)) = heap.pop().unwrap_or_default();
                let Some(Reverse((more, next))) = heap.pop() else { break rarest };
                heap.push(Reverse((count + more, trees.branch([rarest, next]))));
            };
            trees.roots.push(root);
        }
        trees
    }

    /// For each kind and each byte, the decisions that lead to it.
    pub fn paths(&self) -> Vec<Vec<Vec<bool>>> {
        let of_kind = |&root: &Node| {
            let (mut paths, mut pending) = (vec![Vec::new(); LEAVES as usize], vec![(root, Vec::new())]);
            while let Some((node, path)) = pending.pop() {
                if node < LEAVES {
                    paths[node as usize] = path;
                } else {
                    let children = self.branches[node as usize].into_iter().zip([false, true]);
                    pending.extend(children.map(|(child, bit)| (child, [&path[..], &[bit]].concat())));
                }
            }
            paths
        };
        self.roots.iter().map(of_kind).collect()
    }

    /// In postorder, after the count of leaves: each leaf, and how many branches end at it.
    pub fn write(&self, to: &mut Vec<u8>) {
        for &root in &self.roots {
            let mut leaves = Vec::new();
            self.list(root, &mut leaves);
            to.push((leaves.len() - 1) as u8);
            to.extend(leaves.as_flattened());
        }
    }

    fn list(&self, node: Node, leaves: &mut Vec<[u8; 2]>) {
        if node < LEAVES {
            return leaves.push([node as u8, 0]);
        }
        self.branches[node as usize].iter().for_each(|&child| self.list(child, leaves));
        leaves.last_mut().into_iter().for_each(|[_, ended]| *ended += 1);
    }

    pub fn read(from: &mut &[u8]) -> Option<Self> {
        let (mut trees, mut stack) = (Self::new(), Vec::new());
        for _ in 0..KINDS {
            for _ in 0..=*from.split_off_first()? {
                stack.push(Node::from(*from.split_off_first()?));
                for _ in 0..*from.split_off_first()? {
                    let (second, first) = (stack.pop()?, stack.pop()?);
                    stack.push(trees.branch([first, second]));
                }
            }
            trees.roots.push(stack.pop()?);
        }
        Some(trees)
    }
}
