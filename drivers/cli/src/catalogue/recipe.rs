//! From an algorithm's options to its constructor.

use anyhow::{Result, ensure};
use maekawa::quorums::{self, QuorumSystem};
use mutex_core::{ConfigError, NodeId, Tree};

use super::{Constructor, Node};

/// Something to do with the nodes of any algorithm.
pub(super) trait Job {
    type Output;

    fn run<P: Node>(self, new: Constructor<P>) -> Self::Output;
}

#[derive(Clone, Debug)]
pub(super) enum Recipe {
    PrimarySite(NodeId),
    Lamport(lamport_mutex::Variant),
    RicartAgrawala(ricart_agrawala::Variant),
    Maekawa(Quorums),
    SuzukiKasami(suzuki_kasami::Variant),
    Raymond(Shape),
    NeilsenMizuno(Shape, neilsen_mizuno::Variant),
}

/// `None` stands for a list that is made up to suit the cluster size.
#[derive(Clone, Debug)]
pub(super) enum Quorums {
    Cyclic,
    Plane,
    Grid,
    Triangle,
    Tree,
    Majority,
    Weighted(Option<Vec<u32>>),
    Explicit(Option<Vec<Vec<u16>>>),
}

#[derive(Clone, Debug)]
pub(super) enum Shape {
    Balanced,
    Line,
    Star,
    Parents(Vec<Option<NodeId>>),
}

impl Recipe {
    pub fn build<const CAP: usize, J: Job>(&self, size: u16, job: J) -> Result<J::Output> {
        ConfigError::check_size(size.into(), CAP)?;
        Ok(match *self {
            Self::PrimarySite(primary) => {
                ConfigError::check_member(primary, size)?;
                job.run(&|id, size| primary_site::Node::<CAP>::with_primary(id, size, primary))
            }
            Self::Lamport(variant) => {
                job.run(&|id, size| lamport_mutex::Node::<CAP>::with_variant(id, size, variant))
            }
            Self::RicartAgrawala(variant) => {
                job.run(&|id, size| ricart_agrawala::Node::<CAP>::with_variant(id, size, variant))
            }
            Self::Maekawa(ref quorums) => quorums.build::<CAP, J>(size, job)?,
            Self::SuzukiKasami(variant) => {
                job.run(&|id, size| suzuki_kasami::Node::<CAP>::with_variant(id, size, variant))
            }
            Self::Raymond(ref shape) => {
                let tree = shape.tree::<CAP>(size)?;
                job.run(&|id, _| raymond::Node::with_tree(id, &tree))
            }
            Self::NeilsenMizuno(ref shape, variant) => {
                let tree = shape.tree::<CAP>(size)?;
                job.run(&|id, _| neilsen_mizuno::Node::with_tree(id, &tree, variant))
            }
        })
    }
}

impl Quorums {
    fn build<const CAP: usize, J: Job>(&self, size: u16, job: J) -> Result<J::Output> {
        match self {
            Self::Cyclic => vote::<CAP, J>(&quorums::Cyclic::new(size), size, job),
            Self::Plane => vote::<CAP, J>(&quorums::Plane::new(size)?, size, job),
            Self::Grid => vote::<CAP, J>(&quorums::Grid::new(size), size, job),
            Self::Triangle => vote::<CAP, J>(&quorums::Triangle::new(size), size, job),
            Self::Tree => vote::<CAP, J>(&quorums::BinaryTree::new(size), size, job),
            Self::Majority => vote::<CAP, J>(&quorums::Majority::new(size), size, job),
            Self::Weighted(votes) => {
                let votes = votes.clone().unwrap_or_else(|| heavy_first_node(size));
                vote::<CAP, J>(&quorums::Weighted::new(&votes)?, size, job)
            }
            Self::Explicit(list) => {
                let list = list.clone().unwrap_or_else(|| wheel(size));
                vote::<CAP, J>(&quorums::Explicit::new(size, &list)?, size, job)
            }
        }
    }
}

fn vote<const CAP: usize, J: Job>(
    system: &impl QuorumSystem,
    size: u16,
    job: J,
) -> Result<J::Output> {
    check_listed(system.cluster_size(), size)?;
    Ok(job.run(&|id, _| maekawa::Node::<CAP>::with_quorums(id, system)))
}

fn check_listed(listed: u16, size: u16) -> Result<()> {
    ensure!(listed == size, "the list is for {listed} nodes, so it needs --nodes {listed}");
    Ok(())
}

fn heavy_first_node(size: u16) -> Vec<u32> {
    (0..size).map(|id| if id == 0 { size.div_ceil(2).into() } else { 1 }).collect()
}

/// Node 0 asks every spoke, and so leaves itself out. A spoke asks node 0 and itself.
fn wheel(size: u16) -> Vec<Vec<u16>> {
    let rim = if size == 1 { vec![0] } else { (1..size).collect() };
    [rim].into_iter().chain((1..size).map(|spoke| vec![0, spoke])).collect()
}

impl Shape {
    fn tree<const CAP: usize>(&self, size: u16) -> Result<Tree<CAP>> {
        let tree = match self {
            Self::Balanced => Tree::balanced(size),
            Self::Line => Tree::line(size),
            Self::Star => Tree::star(size),
            Self::Parents(parents) => Tree::from_parents(parents),
        }?;
        check_listed(tree.size(), size)?;
        Ok(tree)
    }
}
