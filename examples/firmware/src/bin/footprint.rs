//! A program to weigh, not to run: one node of an eight-node cluster, fed input that the compiler
//! cannot see through.
//!
//! `--cfg 'algorithm="raymond"'` chooses the node, and `--cfg link` wraps it in a link. With neither
//! this is the empty program, whose size is subtracted.

#![no_std]
#![no_main]
#![allow(dead_code, unused_imports, reason = "each build uses a different part")]

use core::hint::black_box;

use mutex_core::{Event, NodeId, Protocol};
use mutex_link::{Config, Incarnation, Link, Slot, smallest_inbox, smallest_outbox};

const NODES: usize = 8;

macro_rules! choose {
    ($($name:literal => $algorithm:ident,)+) => {
        $(#[cfg(algorithm = $name)] type Node = $algorithm::Node<NODES>;)+

        #[cortex_m_rt::entry]
        fn main() -> ! {
            #[cfg(any($(algorithm = $name),+))]
            if let Ok(node) = Node::new(black_box(NodeId(0)), black_box(NODES as u16)) {
                #[cfg(not(link))]
                drive_bare(node);
                #[cfg(link)]
                drive_link::<_, { smallest_outbox::<Node>() }, { smallest_inbox::<Node>() }>(node);
            }
            halt()
        }
    };
}

choose! {
    "lamport" => lamport_mutex,
    "ricart-agrawala" => ricart_agrawala,
    "maekawa" => maekawa,
    "suzuki-kasami" => suzuki_kasami,
    "raymond" => raymond,
    "neilsen-mizuno" => neilsen_mizuno,
    "primary-site" => primary_site,
}

fn drive_bare(mut node: impl Protocol) {
    while black_box(node.handle(black_box(Event::Request), |action| _ = black_box(action))).is_ok()
    {
    }
}

fn drive_link<P, const OUTBOX: usize, const INBOX: usize>(node: P)
where
    P: Protocol<Message: serde::Serialize + serde::de::DeserializeOwned>,
{
    let (incarnation, config) = black_box((Incarnation(0), Config::default()));
    let mut slots = [const { Slot::<OUTBOX, INBOX>::new() }; NODES];
    let Ok(mut link) = Link::new(node, incarnation, config, &mut slots[..]) else {
        return;
    };
    loop {
        black_box(link.can_request());
        black_box([link.request(), link.requeue(), link.release(), link.cancel()].as_slice());
        black_box(link.receive(black_box(NodeId(1)), black_box(&[])));
        _ = black_box(link.poll(black_box(0)));
    }
}

fn halt() -> ! {
    loop {
        cortex_m::asm::wfi();
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    halt()
}
