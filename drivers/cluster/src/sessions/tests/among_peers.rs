//! Three members whose messages arrive at once, and one client whose calls are written by hand.

use super::*;

type Primary = primary_site::Node<3>;
type Wire = <Primary as mutex_core::Protocol>::Message;

struct Trio {
    nodes: [Cluster<Primary>; 3],
    now: Time,
    replies: Vec<ReplyBody>,
    /// Those of the messages between members.
    kinds: Vec<&'static str>,
}

impl Trio {
    /// Client 1 holds the lock through node 0. Each node's incarnation is its id.
    fn with_holder() -> (Self, Fence) {
        let nodes = [0, 1, 2].map(|id| {
            let config = Config { lease: Duration::from_secs(1), ..Config::new(NodeId(id), 3) };
            let incarnation = Incarnation(id.into());
            let boot = Boot { now: Time(0), incarnation, stored: Some(Epoch::ZERO) };
            Cluster::new(config, boot, Primary::new).unwrap()
        });
        let mut trio = Self { nodes, now: Time(0), replies: Vec::new(), kinds: Vec::new() };
        trio.run(START);
        match trio.calls(0, [hello(1, 1), heartbeat(), request(0, lock(), None)]) {
            ReplyBody::Granted { fence, .. } => (trio, fence),
            other => panic!("{other:?}"),
        }
    }

    /// Gives a node one input, and carries out all that follows.
    fn input(&mut self, id: u16, input: impl FnOnce(&mut Cluster<Primary>, Time, Sink<'_, Wire>)) {
        let (mut outputs, id) = (VecDeque::new(), NodeId(id));
        input(&mut self.nodes[id.index()], self.now, &mut |output| outputs.push_back((id, output)));
        while let Some((from, output)) = outputs.pop_front() {
            match output {
                Output::Send { to, message } => {
                    self.kinds.push(message.kind());
                    let out = |output| outputs.push_back((to, output));
                    self.nodes[to.index()].receive(self.now, from, message, out).unwrap();
                }
                Output::Store(epoch) => {
                    let out = |output| outputs.push_back((from, output));
                    self.nodes[from.index()].stored(self.now, epoch, out).unwrap();
                }
                Output::Reply { reply, .. } => self.replies.push(reply.0),
                _ => {}
            }
        }
    }

    fn run(&mut self, millis: u64) {
        for _ in 0..millis / 10 {
            self.now = self.now + Duration::from_millis(10);
            (0..3).for_each(|id| self.input(id, |node, now, out| node.tick(now, out)));
        }
    }

    /// Returns the last reply.
    fn calls(&mut self, id: u16, calls: [CallBody; 3]) -> ReplyBody {
        for call in calls.map(Call) {
            self.input(id, |node, now, out| {
                node.receive_call(now, ConnectionId(1), Rights::Client, call, out).unwrap();
            });
        }
        self.replies.pop().unwrap()
    }
}

#[test]
fn a_hold_that_has_moved_in_is_extended_only_while_its_latest_keeper_is_in_the_view() {
    let (mut trio, fence) = Trio::with_holder();
    for (count, node, incarnation, is_extended) in
        [(2, 0, 0, true), (3, 2, 9, false), (4, 2, 2, true)]
    {
        let keeper = Some(Keeper { node: NodeId(node), incarnation: Incarnation(incarnation) });
        let hello = CallBody::Hello { attempt: attempt(1, count), keeper };
        let reply = trio.calls(1, [hello, claim(Mode::Exclusive, fence), heartbeat()]);
        let ReplyBody::Renewal { extension, .. } = reply else { panic!("{reply:?}") };
        assert_eq!(extension.is_some(), is_extended, "attempt {count}");
    }
}

/// Its asker may have left, or may not have promised the new view, and would drop the answer.
#[test]
fn a_check_from_an_earlier_view_is_not_answered() {
    let (mut trio, _) = Trio::with_holder();
    let request = Request::default().without_waiting();
    trio.input(1, |node, now, out| _ = node.submit(now, &lock(), request, None, out).unwrap());
    trio.input(0, |node, now, out| node.propose(now, Members::all(3), out).unwrap());
    trio.run(300);
    trio.kinds.retain(|kind| ["check", "found"].contains(kind));
    assert_eq!(trio.kinds, ["check", "check", "found"]);
}
