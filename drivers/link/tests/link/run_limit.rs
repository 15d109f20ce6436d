//! A boot count has room for only so many runs. Those after it wait until the next count is stored.

use mutex_link::{
    Config, Error, Fault, Fence, Incarnation, Link, MAX_BOOT_COUNT, NodeId, Output, Slot,
};

use crate::protocols::Strided;

const RUNS: usize = 256;

type Board = Link<Strided<raymond::Node<2>>, Vec<Slot<512>>>;

/// Its fences are so far apart that each grant ends its run.
fn board(id: u16, size: u16, boot_count: Option<u32>) -> Board {
    let node = Strided { node: raymond::Node::new(NodeId(id), size).unwrap(), shift: 23 };
    let (config, slots) = (Config::default(), vec![Slot::new(); 2]);
    match boot_count {
        Some(count) => Link::with_boot_count(node, 0, count, config, slots).unwrap(),
        None => Link::new(node, Incarnation(0), config, slots).unwrap(),
    }
}

/// A perfect network of boards that store nothing by themselves.
#[derive(Default)]
struct Bench {
    boards: Vec<Board>,
    fence: Option<Fence>,
    /// What node 0 has reported of itself. `None` is a recovery.
    reports: Vec<Option<Fault>>,
}

impl Bench {
    fn settle(&mut self) {
        while (0..self.boards.len()).any(|id| self.poll(id)) {}
    }

    fn poll(&mut self, id: usize) -> bool {
        match self.boards[id].poll(0) {
            Output::Send { to, datagram } => {
                let datagram = datagram.to_vec();
                self.boards[to.index()].receive(NodeId(id as u16), &datagram);
            }
            Output::Enter(fence) => assert!(self.fence.replace(fence) < Some(fence)),
            Output::Fault { peer: NodeId(0), fault } if id == 0 => self.reports.push(Some(fault)),
            Output::Recovered(NodeId(0)) if id == 0 => self.reports.push(None),
            Output::Fault { .. } | Output::Recovered(_) => {}
            Output::Wait { .. } => return false,
        }
        true
    }

    fn take_and_release(&mut self) -> Result<(), Error> {
        self.settle();
        self.boards[0].request()?;
        self.settle();
        self.boards[0].release()
    }
}

#[test]
fn runs_go_on_past_a_boot_count_only_once_the_next_is_stored() {
    let mut bench =
        Bench { boards: vec![board(0, 2, Some(7)), board(1, 2, None)], ..<_>::default() };
    (0..RUNS).for_each(|_| bench.take_and_release().unwrap());
    assert!(matches!(bench.take_and_release(), Err(Error::NotAccepted { .. })));
    assert_eq!(bench.reports, [Some(Fault::BootCountBehind { needed: 8 })]);

    bench.boards[0].boot_count_stored(8);
    bench.take_and_release().unwrap();
    bench.boards = vec![board(0, 2, Some(9)), board(1, 2, None)];
    bench.take_and_release().unwrap();
    assert_eq!(bench.reports.len(), 1);
}

#[test]
fn no_run_starts_past_the_highest_boot_count() {
    let mut bench = Bench { boards: vec![board(0, 1, Some(MAX_BOOT_COUNT))], ..Bench::default() };
    (0..RUNS).for_each(|_| bench.take_and_release().unwrap());
    assert_eq!(bench.take_and_release(), Err(Error::OutOfRestarts));
    assert_eq!(bench.reports, [Some(Fault::OutOfRestarts)]);
    assert!(bench.fence < Some(Fence(1 << 53)));
}

#[test]
fn nothing_needs_storing_if_no_node_counts_its_boots() {
    let mut bench = Bench { boards: vec![board(0, 1, None)], ..Bench::default() };
    (0..RUNS + 2).for_each(|_| bench.take_and_release().unwrap());
}
