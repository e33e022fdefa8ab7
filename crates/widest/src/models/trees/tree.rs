//! One fitted tree.

/// Nodes and features are numbered below this, which leaves room for three flags in 32 bits.
pub(crate) const INDEX_LIMIT: usize = 1 << 29;

const MISSING_RIGHT: u32 = 1;
const CATEGORY: u32 = 2;
const SAW_MISSING: u32 = 4;

/// The low bits of a leaf's NaN hold its class, which spares most votes a look-up, or else this.
const MIXED: u32 = u32::MAX;
const LEAF_NAN: u64 = 0x7FF8 << 48;

/// What sends a row to the left.
#[derive(Clone, Debug)]
pub(crate) enum Condition {
    AtMost(f64),
    /// Rising category codes.
    Among(Vec<u32>),
}

#[derive(Clone, Debug)]
pub(crate) struct SplitRule {
    pub(crate) feature: u32,
    pub(crate) condition: Condition,
    pub(crate) missing_left: bool,
    /// Whether the node had missing values in training.
    pub(crate) saw_missing: bool,
}

/// A node as prediction reads it. A leaf is its own left child, and sends every row there.
#[derive(Clone, Copy, Debug)]
pub(super) struct PackedNode {
    /// For a category, the position of its set. For a leaf it is a NaN, which no value is above.
    pub(super) threshold: f64,
    pub(super) feature: u32,
    /// The left child above the flags. The right child follows it.
    link: u32,
}

impl PackedNode {
    #[inline(always)]
    pub(super) fn left(self) -> usize {
        (self.link >> 3) as usize
    }

    /// The class of a leaf that has only one, with a share of 1.
    #[inline(always)]
    pub(super) fn pure_class(self) -> Option<usize> {
        Some(self.threshold.to_bits() as u32).filter(|&class| class != MIXED).map(|c| c as usize)
    }

    pub(super) fn flags(self) -> u32 {
        self.link & 7
    }
}

/// A tree's nodes, level by level from the root, which is node 0.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    pub(super) nodes: Vec<PackedNode>,
    sets: Vec<Vec<u32>>,
    inner: u32,
    /// Where each node's part of `classes` and `shares` ends. A forest keeps only the leaves'.
    ends: Vec<u32>,
    classes: Vec<u32>,
    shares: Vec<f64>,
}

/// One node of a [`Tree`].
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Node<'a> {
    /// The classes that training left here, and their shares.
    Leaf { classes: &'a [u32], shares: &'a [f64] },
    /// A value up to the threshold, which may be infinite, goes left.
    Number { feature: usize, threshold: f64, missing_left: bool, left: usize, right: usize },
    /// These codes go left, and all others right.
    Category { feature: usize, codes: &'a [u32], missing_left: bool, left: usize, right: usize },
}

impl SplitRule {
    /// The rule that has a packed node's flags. `condition` is told whether it concerns a category.
    pub(super) fn from_flags(
        feature: u32,
        flags: u32,
        condition: impl FnOnce(bool) -> Option<Condition>,
    ) -> Option<Self> {
        let (missing_left, saw_missing) = (flags & MISSING_RIGHT == 0, flags & SAW_MISSING != 0);
        Some(Self {
            feature,
            condition: condition(flags & CATEGORY != 0)?,
            missing_left,
            saw_missing,
        })
    }
}

#[allow(clippy::len_without_is_empty)]
impl Tree {
    /// Adds the next node in level order, which settles where its children will be.
    pub(crate) fn push(&mut self, rule: Option<SplitRule>, classes: &[u32], shares: &[f64]) {
        let class = if shares == [1.0] { classes[0] } else { MIXED };
        let threshold = f64::from_bits(LEAF_NAN | u64::from(class));
        let mut packed = PackedNode { threshold, feature: 0, link: (self.len() as u32) << 3 };
        if let Some(SplitRule { feature, condition, missing_left, saw_missing }) = rule {
            let flags =
                (MISSING_RIGHT * u32::from(!missing_left)) | (SAW_MISSING * u32::from(saw_missing));
            packed.feature = feature;
            packed.link = (2 * self.inner + 1) << 3 | flags;
            self.inner += 1;
            match condition {
                Condition::AtMost(threshold) => packed.threshold = threshold,
                Condition::Among(codes) => {
                    packed.threshold = self.sets.len() as f64;
                    packed.link |= CATEGORY;
                    self.sets.push(codes);
                }
            }
        }
        self.nodes.push(packed);
        self.classes.extend(classes);
        self.shares.extend(shares);
        self.ends.push(self.classes.len() as u32);
    }

    /// Whether every node's children have been added.
    pub(super) fn is_complete(&self) -> bool {
        self.len() > 2 * self.inner as usize
    }

    /// The number of nodes.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// One node. Panics if there is no such node.
    pub fn node(&self, at: usize) -> Node<'_> {
        let packed = self.nodes[at];
        let feature = packed.feature as usize;
        let (left, right) = (packed.left(), packed.left() + 1);
        let missing_left = packed.link & MISSING_RIGHT == 0;
        if left == at {
            let (classes, shares) = self.shares(at);
            Node::Leaf { classes, shares }
        } else if packed.link & CATEGORY == 0 {
            Node::Number { feature, threshold: packed.threshold, missing_left, left, right }
        } else {
            let codes = &self.sets[packed.threshold as usize];
            Node::Category { feature, codes, missing_left, left, right }
        }
    }

    /// Whether a node's test sends a row to the left.
    #[inline]
    pub(crate) fn goes_left(&self, at: usize, row: crate::data::Row) -> bool {
        let packed = self.nodes[at];
        self.child::<false>(packed, row.get(packed.feature as usize)) == packed.left()
    }

    /// A node's left child, unless it is a leaf.
    pub(super) fn left(&self, at: usize) -> Option<usize> {
        Some(self.nodes[at].left()).filter(|&left| left != at)
    }

    pub(super) fn saw_missing(&self, at: usize) -> bool {
        self.nodes[at].link & SAW_MISSING != 0
    }

    #[inline(always)]
    pub(super) fn shares(&self, at: usize) -> (&[u32], &[f64]) {
        let span =
            at.checked_sub(1).map_or(0, |last| self.ends[last] as usize)..self.ends[at] as usize;
        (&self.classes[span.clone()], &self.shares[span])
    }

    pub(crate) fn highest_feature(&self) -> usize {
        self.nodes.iter().map(|node| node.feature as usize).max().unwrap_or(0)
    }

    pub(crate) fn leaves(&self) -> usize {
        self.inner as usize + 1
    }

    pub(super) fn depth(&self) -> usize {
        // The last node is among the deepest, and a node's parent is the inner node of half its rank.
        let inner = Vec::from_iter((0..self.len()).filter(|&at| self.left(at).is_some()));
        let parent = |&at: &usize| at.checked_sub(1).map(|before| inner[before / 2]);
        std::iter::successors(Some(self.len() - 1), parent).count() - 1
    }

    pub(super) fn has_categories(&self) -> bool {
        !self.sets.is_empty()
    }

    pub(crate) fn bytes(&self) -> usize {
        20 * self.len() + 12 * self.shares.len()
    }

    /// The child that takes a row with this value. `PLAIN` promises that it is neither missing nor
    /// a category.
    #[inline(always)]
    pub(super) fn child<const PLAIN: bool>(&self, packed: PackedNode, value: f64) -> usize {
        let mut right = value > packed.threshold;
        if !PLAIN {
            if packed.link & CATEGORY != 0 {
                let code = value as u32;
                let codes = &self.sets[packed.threshold as usize];
                right = !(f64::from(code) == value && codes.binary_search(&code).is_ok());
            }
            right = if value.is_nan() { packed.link & MISSING_RIGHT != 0 } else { right };
        }
        packed.left() + usize::from(right)
    }
}
