//! The table of names.

use std::num::{NonZeroU16, ParseIntError};
use std::str::FromStr;

use lamport_mutex::Variant as Lamport;
use mutex_core::NodeId;
use neilsen_mizuno::Variant as NeilsenMizuno;
use ricart_agrawala::Variant as RicartAgrawala;
use suzuki_kasami::Variant as SuzukiKasami;

use super::recipe::{Quorums, Recipe, Shape};

pub(super) struct Entry {
    pub name: &'static str,
    /// The name of the option that a plain name stands for.
    pub alias: Option<&'static str>,
    pub about: &'static str,
    pub recipe: Recipe,
    pub parameter: Option<Parameter>,
}

/// A value that may follow a name and `=`.
pub(super) struct Parameter {
    pub example: &'static str,
    pub meaning: &'static str,
    pub parse: fn(&str) -> Result<Recipe, ParseIntError>,
}

const fn entry(name: &'static str, about: &'static str, recipe: Recipe) -> Entry {
    Entry { name, alias: None, about, recipe, parameter: None }
}

impl Entry {
    const fn also(mut self, alias: &'static str) -> Self {
        self.alias = Some(alias);
        self
    }

    const fn with_value(
        mut self,
        example: &'static str,
        meaning: &'static str,
        parse: fn(&str) -> Result<Recipe, ParseIntError>,
    ) -> Self {
        self.parameter = Some(Parameter { example, meaning, parse });
        self
    }
}

const fn bounded_numbers(window: NonZeroU16) -> Recipe {
    Recipe::SuzukiKasami(SuzukiKasami::BoundedNumbers { window })
}

const fn on_tree(shape: Shape) -> Recipe {
    Recipe::NeilsenMizuno(shape, NeilsenMizuno::Textbook)
}

const fn reversing(shape: Shape) -> Recipe {
    Recipe::NeilsenMizuno(shape, NeilsenMizuno::PathReversal)
}

#[rustfmt::skip]
pub(super) static ENTRIES: &[Entry] = &[
    entry("primary-site", "node 0 grants the lock, first come first served", Recipe::PrimarySite(NodeId(0)))
        .with_value("2", "another primary", |id| Ok(Recipe::PrimarySite(NodeId(id.trim().parse()?)))),

    entry("lamport", "a queue on every node; needs ordered links", Recipe::Lamport(Lamport::Textbook)),
    entry("lamport:omitted-replies", "a later request serves as the reply", Recipe::Lamport(Lamport::OmittedReplies)),

    entry("ricart-agrawala", "permission from every node", Recipe::RicartAgrawala(RicartAgrawala::Textbook)),
    entry("ricart-agrawala:retained-permissions", "Carvalho-Roucairol: keep a permission until asked", Recipe::RicartAgrawala(RicartAgrawala::RetainedPermissions)),
    entry("ricart-agrawala:bounded-numbers", "request numbers modulo 2N-1", Recipe::RicartAgrawala(RicartAgrawala::BoundedNumbers)),

    entry("maekawa", "votes from a quorum, by a cyclic cover", Recipe::Maekawa(Quorums::Cyclic))
        .also("maekawa:cyclic"),
    entry("maekawa:plane", "a projective plane: 3, 7, 13, 21, 31... nodes", Recipe::Maekawa(Quorums::Plane)),
    entry("maekawa:grid", "a row and a column", Recipe::Maekawa(Quorums::Grid)),
    entry("maekawa:triangle", "the edges at one vertex of a complete graph", Recipe::Maekawa(Quorums::Triangle)),
    entry("maekawa:tree", "Agrawal-El Abbadi: a path from root to leaf", Recipe::Maekawa(Quorums::Tree)),
    entry("maekawa:majority", "more than half of the nodes", Recipe::Maekawa(Quorums::Majority)),
    entry("maekawa:weighted", "most of the votes, where node 0 has N/2", Recipe::Maekawa(Quorums::Weighted(None)))
        .with_value("3,1,1,2", "each node's votes", |votes| Ok(Recipe::Maekawa(Quorums::Weighted(Some(numbers(votes)?))))),
    entry("maekawa:explicit", "a list of quorums; by default, a wheel", Recipe::Maekawa(Quorums::Explicit(None)))
        .with_value("1,2/2,0/0,1", "each node's quorum", |list| Ok(Recipe::Maekawa(Quorums::Explicit(Some(quorums(list)?))))),

    entry("suzuki-kasami", "a token, asked for by broadcast", Recipe::SuzukiKasami(SuzukiKasami::Textbook)),
    entry("suzuki-kasami:bounded-numbers", "request numbers that wrap, with a window of 8", bounded_numbers(NonZeroU16::new(8).unwrap()))
        .with_value("1", "another window", |window| Ok(bounded_numbers(window.trim().parse()?))),

    entry("raymond", "a token along a balanced tree", Recipe::Raymond(Shape::Balanced))
        .also("raymond:balanced")
        .with_value("-,0,0,1", "each node's parent", |list| Ok(Recipe::Raymond(parents(list)?))),
    entry("raymond:line", "along a line", Recipe::Raymond(Shape::Line)),
    entry("raymond:star", "along a star", Recipe::Raymond(Shape::Star)),

    entry("neilsen-mizuno", "a direct token, asked for along a star", on_tree(Shape::Star))
        .also("neilsen-mizuno:star")
        .with_value("-,0,0,1", "each node's parent", |list| Ok(on_tree(parents(list)?))),
    entry("neilsen-mizuno:balanced", "along a balanced tree", on_tree(Shape::Balanced)),
    entry("neilsen-mizuno:line", "along a line", on_tree(Shape::Line)),
    entry("neilsen-mizuno:path-reversal", "Naimi-Tréhel: the star reshapes itself", reversing(Shape::Star))
        .with_value("-,0,0,1", "each node's parent", |list| Ok(reversing(parents(list)?))),
];

fn numbers<T: FromStr>(list: &str) -> Result<Vec<T>, T::Err> {
    list.split(',').map(|number| number.trim().parse()).collect()
}

fn quorums(list: &str) -> Result<Vec<Vec<u16>>, ParseIntError> {
    list.split('/').map(numbers).collect()
}

/// Each node's parent, with `-` for the root.
fn parents(list: &str) -> Result<Shape, ParseIntError> {
    let parent = |text: &str| match text.trim() {
        "-" => Ok(None),
        id => id.parse().map(|id| Some(NodeId(id))),
    };
    list.split(',').map(parent).collect::<Result<_, _>>().map(Shape::Parents)
}
