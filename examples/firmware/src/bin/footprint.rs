//! A program to weigh, not to run: one node of an eight-node cluster, fed input that the compiler
//! cannot see through.
//!
//! `--cfg 'algorithm="raymond"'` chooses the node, and `--cfg link` wraps it in a link. The feature
//! `cluster` makes it one member of the cluster example. With none of them this is the empty program, whose size is subtracted.

#![no_std]
#![no_main]
#![allow(dead_code, unused_imports, reason = "each build uses a different part")]

use core::hint::black_box;

use mutex_core::{Event, NodeId, Protocol};
use mutex_link::{Config, Link, Slot, smallest_inbox, smallest_outbox};

#[cfg(feature = "cluster")]
#[path = "cluster/member.rs"]
mod member;

#[cfg(feature = "cluster")]
#[global_allocator]
static HEAP: emballoc::Allocator<{ member::HEAP_BYTES }> = emballoc::Allocator::new();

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
            #[cfg(feature = "cluster")]
            drive_member();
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
    "homing-token" => homing_token,
    "banerjee-chrysanthis" => banerjee_chrysanthis,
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
    let (board, count, config) = black_box((0, 0, Config::default()));
    let mut slots = [const { Slot::<OUTBOX, INBOX>::new() }; NODES];
    let Ok(mut link) = Link::with_boot_count(node, board, count, config, &mut slots[..]) else {
        return;
    };
    loop {
        black_box(link.can_request());
        link.boot_count_stored(black_box(0));
        black_box([link.request(), link.requeue(), link.release(), link.cancel()].as_slice());
        black_box(link.receive(black_box(NodeId(1)), black_box(&[])));
        _ = black_box(link.poll(black_box(0)));
    }
}

#[cfg(feature = "cluster")]
fn drive_member() {
    let mut slots = [const { member::Slot::new() }; 3];
    let member =
        member::Member::new(black_box(NodeId(0)), black_box(0), black_box(None), &mut slots);
    let device = black_box(None::<&mut dyn firmware::device::Device>);
    if let (Ok(mut member), Some(device)) = (member, device) {
        loop {
            member.turn(device, black_box(&mut |_| ()));
        }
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
