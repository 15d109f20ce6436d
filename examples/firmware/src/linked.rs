//! Linked boards with 8-byte frames, of which 30% are lost. They reset one by one, and then all at once.

use core::cell::{RefCell, RefMut};

use firmware::bench::{Bench, NODES, ids};
use firmware::device::Device;
use firmware::main_loop;
use heapless::Vec;
use mutex_link::{Config, Link, MIN_FRAME, NodeId, Protocol, Slot};
use serde::Serialize;
use serde::de::DeserializeOwned;

const MAX_MILLIS: u64 = 1_000_000;

/// After how many entries which boards reset.
const RESETS: [(u32, &[u16]); 4] = [(10, &[1]), (20, &[0]), (30, &[2]), (40, &[0, 1, 2])];

/// Lets every node take all its turns, and returns the number of entries.
#[inline(never)]
pub fn run<P, const OUTBOX: usize, const INBOX: usize>(new: impl Fn(NodeId) -> P) -> u32
where
    P: Protocol<Message: Serialize + DeserializeOwned>,
{
    let config = Config { frame_size: MIN_FRAME, ..Config::default() };
    let mut slots = [const { [const { Slot::<OUTBOX, INBOX>::new() }; NODES] }; NODES];
    let slots = slots.each_mut().map(RefCell::new);
    let boot = |id: NodeId, bench: &mut Bench| {
        let (serial_number, count) = (id.0.into(), bench.boot_counts[id.index()] + 1);
        bench.board(id).store_boot_count(count);
        let slots = RefMut::map(slots[id.index()].borrow_mut(), |it| &mut it[..]);
        Link::with_boot_count(new(id), serial_number, count, config, slots).unwrap()
    };
    let (mut bench, mut resets) = (Bench::new(30), RESETS.into_iter().peekable());
    let mut links: Vec<_, NODES> = ids().map(|id| boot(id, &mut bench)).collect();
    while bench.millis < MAX_MILLIS {
        bench.millis += 1;
        // Until a board has noticed the first reset, the next could take away its last witness.
        let may_reset = resets.len() == RESETS.len() || bench.log_lines > 0;
        let is_due = |reset: &(u32, _)| may_reset && reset.0 <= bench.resource.entries();
        if let Some((_, boards)) = resets.next_if(is_due) {
            for id in boards.iter().copied().map(NodeId) {
                bench.cut_power(id);
                drop(links.remove(id.index()));
                assert!(links.insert(id.index(), boot(id, &mut bench)).is_ok());
            }
        }
        for (id, link) in ids().zip(&mut links) {
            main_loop::turn(link, &mut bench.board(id)).unwrap();
        }
        if bench.resource.has_served(ids()) {
            assert_eq!(resets.len(), 0, "no board noticed a reset");
            return bench.resource.entries();
        }
    }
    panic!("the linked nodes are stuck");
}
