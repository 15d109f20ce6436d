//! The figures of one run, as Markdown or JSON.

use std::collections::BTreeMap;

use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;

use crate::Options;
use crate::contender::Contender;
use crate::history::quantile;
use crate::keeper::{Server, Site};
use crate::scenario::Scenario;
use crate::targets::{self, Target};

/// Each scenario's main metric comes before its others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    HandoffsPerSecond,
    AcquisitionsPerSecond,
    RelockNs,
    MedianWaitUs,
    BusiestNodePercent,
    Fairness,
    P99WaitUs,
}

impl Metric {
    fn heading_and_decimals(self) -> (&'static str, usize) {
        match self {
            Self::HandoffsPerSecond => ("Hand-offs/s", 0),
            Self::AcquisitionsPerSecond => ("Acquisitions/s", 0),
            Self::RelockNs => ("Unlock and lock, ns", 0),
            Self::MedianWaitUs => ("Median wait, µs", 1),
            Self::BusiestNodePercent => ("Busiest node, % of a core", 3),
            Self::Fairness => ("Jain fairness", 3),
            Self::P99WaitUs => ("p99 wait, µs", 0),
        }
    }

    fn show(self, value: f64) -> String {
        format!("{value:.*}", self.heading_and_decimals().1)
    }
}

/// What one turn gave.
pub type Figures = Vec<(Metric, f64)>;

#[derive(Serialize)]
pub struct Report {
    pub scenario: Scenario,
    pub nodes: u16,
    pinned: bool,
    multi_thread: bool,
    servers: BTreeMap<Server, String>,
    /// Every turn's figures.
    turns: BTreeMap<Contender, BTreeMap<Metric, Vec<f64>>>,
}

impl Report {
    pub fn new(scenario: Scenario, options: &Options, site: &Site) -> Self {
        Self {
            scenario,
            nodes: options.nodes,
            pinned: !options.unpinned,
            multi_thread: options.multi_thread,
            servers: site
                .servers
                .iter()
                .map(|(&id, server)| (id, server.version.clone()))
                .collect(),
            turns: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, contender: Contender, figures: Figures) {
        for (metric, value) in figures {
            self.turns.entry(contender).or_default().entry(metric).or_default().push(value);
        }
    }

    pub fn median(&self, contender: Contender, metric: Metric) -> Option<f64> {
        self.quantile(contender, metric, 0.5)
    }

    /// Each contender's main figure stands under its own name, at the top level.
    pub fn to_json(&self) -> String {
        #[derive(Serialize)]
        struct Json<'a> {
            metric: Metric,
            #[serde(flatten)]
            medians: BTreeMap<Contender, Option<f64>>,
            targets: Vec<Target>,
            #[serde(flatten)]
            report: &'a Report,
        }
        let metric = self.metrics()[0];
        let medians = self.turns.keys().map(|&who| (who, self.median(who, metric))).collect();
        let json = Json { metric, medians, targets: targets::of(self), report: self };
        serde_json::to_string(&json).expect("every key is a string")
    }

    pub fn to_markdown(&self) -> String {
        let Self { scenario, nodes, .. } = self;
        let cores = if self.pinned { "pinned" } else { "unpinned" };
        let runtime = if self.multi_thread { ", multi-threaded runtime" } else { "" };
        let mut text = format!("### {scenario:?}: {nodes} nodes, {cores}{runtime}\n\n");
        text += &format!("{}\n", self.figures_table());
        let targets = targets::of(self);
        if !targets.is_empty() {
            let rows = targets.iter().map(|Target { what, measured, goal, met }| {
                let verdict = if *met { "met" } else { "missed" };
                vec![what.to_string(), format!("{measured:.3}"), goal.to_string(), verdict.into()]
            });
            text += &format!("\n{}\n", table(vec!["Target", "Measured", "Goal", "Result"], rows));
        }
        text
    }

    fn figures_table(&self) -> Table {
        let metrics = self.metrics();
        let mut header = vec!["Contender"];
        header.extend(metrics.iter().map(|metric| metric.heading_and_decimals().0));
        header.insert(2, "Range of turns");
        let rows = self.turns.keys().map(|&who| {
            let show = |metric: Metric, fraction| {
                metric.show(self.quantile(who, metric, fraction).unwrap_or(f64::NAN))
            };
            let mut row = vec![who.to_string()];
            row.extend(metrics.iter().map(|&metric| show(metric, 0.5)));
            row.insert(2, format!("{} to {}", show(metrics[0], 0.0), show(metrics[0], 1.0)));
            row
        });
        table(header, rows)
    }

    fn metrics(&self) -> Vec<Metric> {
        self.turns.values().take(1).flat_map(BTreeMap::keys).copied().collect()
    }

    fn quantile(&self, contender: Contender, metric: Metric, fraction: f64) -> Option<f64> {
        Some(quantile(&mut self.turns.get(&contender)?.get(&metric)?.clone(), fraction))
    }
}

fn table(header: Vec<&str>, rows: impl Iterator<Item = Vec<String>>) -> Table {
    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN).set_header(header).add_rows(rows);
    let numbers = table.column_iter_mut().skip(1);
    numbers.for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table
}
