//! The simulated hosts, as the controller reaches them: a stream of frames, and a journal.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use saltmarsh_fleet::HostProblem;
use saltmarsh_fleet::graph::Role;
use saltmarsh_fleet::inventory::Host;
use saltmarsh_fleet::transport::{Connection, Transport};
use saltmarsh_model::program::Debt;
use saltmarsh_model::wire::{self, FromRunner, Greeting, ToRunner};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::task::unconstrained;

use crate::fleets::Fleet;

#[derive(Clone)]
pub struct Machines(Arc<Vec<Mutex<Machine>>>);

#[derive(Default)]
pub struct Machine {
    is_absent: bool,
    boots: usize,
    pub journal: Vec<Debt>,
    stream: Option<DuplexStream>,
    received: Vec<u8>,
    /// Messages on their way. The simulation decides when each arrives.
    pub inbound: VecDeque<ToRunner>,
    pub outbound: VecDeque<FromRunner>,
}

impl Machines {
    pub fn of(fleet: &Fleet) -> Self {
        let machine = |role| Machine { is_absent: role == Role::Absent, ..Machine::default() };
        Self(Arc::new(fleet.hosts.iter().map(|host| Mutex::new(machine(host.role))).collect()))
    }

    pub fn get(&self, host: usize) -> MutexGuard<'_, Machine> {
        self.0[host].lock().unwrap()
    }
}

impl Transport for Machines {
    fn connect<'a>(&'a self, host: &'a Host) -> BoxFuture<'a, Result<Connection, HostProblem>> {
        Box::pin(std::future::ready(self.get(host.id[1..].parse().unwrap()).connect()))
    }
}

impl Machine {
    fn connect(&mut self) -> Result<Connection, HostProblem> {
        if self.is_absent {
            return Err(HostProblem::unreachable("it is switched off", "switch it on"));
        }
        self.disconnect();
        let (ours, theirs) = tokio::io::duplex(1 << 20);
        (self.stream, self.boots) = (Some(theirs), self.boots + 1);
        let (input, output) = tokio::io::split(ours);
        let debts = self.journal.iter().filter(|debt| debt.watcher.host.is_some());
        let (boot, debts) = (self.boot(), debts.cloned().collect());
        Ok(Connection {
            greeting: Greeting { boot, debts, ..Greeting::default() },
            input: Box::new(BufReader::new(input)),
            output: Box::new(output),
            last_words: Default::default(),
            closing: Box::pin(async {}),
        })
    }

    pub fn boot(&self) -> String {
        self.boots.to_string()
    }

    /// The messages that were on their way are lost.
    pub fn disconnect(&mut self) {
        self.stream = None;
        self.received.clear();
        self.inbound.clear();
        self.outbound.clear();
    }

    /// Queues what the controller has written.
    pub fn receive(&mut self) {
        let Some(stream) = &mut self.stream else { return };
        unconstrained(stream.read_buf(&mut self.received)).now_or_never();
        while let Some((length, rest)) = self.received.split_first_chunk()
            && let Some(body) = rest.get(..u32::from_le_bytes(*length) as usize)
        {
            let end = 4 + body.len();
            match wire::decode(body).unwrap() {
                ToRunner::Heartbeat => {}
                message => self.inbound.push_back(message),
            }
            self.received.drain(..end);
        }
    }

    /// Writes the next message, and returns it.
    pub fn transmit(&mut self) -> Option<FromRunner> {
        let (message, mut frame) = (self.outbound.pop_front()?, Vec::new());
        wire::encode(&message, &mut frame).unwrap();
        let written = unconstrained(self.stream.as_mut()?.write_all(&frame)).now_or_never();
        written.expect("the stream is full").expect("the controller has hung up");
        Some(message)
    }
}
