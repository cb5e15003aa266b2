//! Serves what a runner asks for in the middle of its program.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use saltmarsh_model::program::Mode;
use saltmarsh_model::wire::{ControllerCall, ControllerReply, MAX_PIECE, Notice, Piece, ToRunner};
use saltmarsh_model::{Failure, shortage};
use tokio::sync::mpsc;

use super::options::Intent;
use super::remote::{Permission, attempt};
use super::state::{Run, Task};
use super::supply::{guard_holds, no_such_step, supply};
use super::{elsewhere, visit};
use crate::Job;
use crate::graph::StateRef;
use crate::job::Placement;
use crate::link::{Link, LinkEvent};
use crate::workers::Lane;

impl Run<'_> {
    /// `None` if the runner asks for more at once than its program can need.
    pub fn accept(&mut self, host: usize, id: u64, request: ControllerCall) -> Option<()> {
        let (link, errand) = (Arc::clone(self.job.fleet.link(host)?), self.errand(host, &request));
        let run = &mut self.hosts[host];
        if run.serving.len() >= run.max_requests {
            run.serving.retain(|_, task| !task.is_finished());
        }
        let pieces = if let ControllerCall::Pieces(pieces) = &request { pieces.len() } else { 0 };
        if run.serving.len() >= run.max_requests || pieces > run.max_pieces {
            return None;
        }
        run.serving.insert(id, Task::spawn(errand.serve(link, id, request)));
        Some(())
    }

    fn errand(&self, host: usize, request: &ControllerCall) -> Errand {
        let step = match *request {
            ControllerCall::Supply { step }
            | ControllerCall::Guard { step, .. }
            | ControllerCall::Attempt { step, .. }
            | ControllerCall::Delegate { step, .. } => Some(step),
            ControllerCall::Pieces(_) => None,
        };
        let state = StateRef { host, step: step.unwrap_or_default() };
        let run_mode = self.intent(host).mode();
        let forecast = self.job.state(state).filter(|_| step.is_some() && run_mode == Mode::DryRun);
        let visit = forecast.and_then(|(_, _, work)| work.placement.delegate());
        Errand {
            job: Arc::clone(self.job),
            state,
            permission: self.permission(host, request),
            run_mode,
            visit: None,
            last_pending: visit.and_then(|_| self.last_pending(host, state.step, |_| true)),
            writer_of_source: forecast.and_then(|_| self.writer_of_source(state)),
            link_events: self.link_events.clone(),
        }
    }

    /// What a state that runs in the controller may do. A runner can only ask for less.
    fn permission(&self, host: usize, call: &ControllerCall) -> Permission {
        let overlay = self.server_overlay.of_host(host);
        let (ControllerCall::Attempt { step, peek: false, .. }
        | ControllerCall::Delegate { step, mode: Mode::Apply, .. }) = call
        else {
            return Permission { mode: Mode::DryRun, promise: None, overlay, is_peek: true };
        };
        let intent = self.intent(host);
        let promise = match intent {
            Intent::Keep(promises) => {
                Some(promises.get(host).and_then(|it| it.get(*step)).cloned().unwrap_or_default())
            }
            _ => None,
        };
        Permission { mode: intent.mode(), promise, overlay, is_peek: false }
    }
}

/// What it takes to serve the requests about one state.
#[derive(Clone)]
pub struct Errand {
    pub job: Arc<Job>,
    pub state: StateRef,
    pub permission: Permission,
    /// That of the state's host, also during a look ahead.
    pub run_mode: Mode,
    /// The delegate and the visit's number, if the request comes from there.
    pub visit: Option<(usize, u64)>,
    /// Dry run: the last state before a delegated one that has work to do.
    pub last_pending: Option<String>,
    /// Dry run: the state that may yet write a `host://` source.
    pub writer_of_source: Option<String>,
    pub link_events: mpsc::Sender<(usize, LinkEvent)>,
}

impl Errand {
    /// Replies over `link`. It is boxed, as a visit serves requests in its turn.
    pub fn serve(
        self,
        link: Arc<Link>,
        id: u64,
        request: ControllerCall,
    ) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let reply = match request {
                ControllerCall::Pieces(pieces) => match self.send_pieces(id, pieces, &link).await {
                    Ok(()) => return,
                    Err(failure) => Err(failure),
                },
                request => Box::pin(self.answer(request)).await,
            };
            link.send_within_budget(ToRunner::Reply { id, reply }).await;
        })
    }

    /// Progress may be dropped when the run is busy.
    pub fn show_progress(&self, text: String) {
        let notice = Notice::Progress { step: self.state.step, text };
        let _ = self.link_events.try_send((self.state.host, LinkEvent::Notices(vec![notice])));
    }

    /// Nothing is read until there is room for it in the budget.
    async fn send_pieces(
        &self,
        id: u64,
        pieces: Vec<Piece>,
        link: &Arc<Link>,
    ) -> Result<(), Failure> {
        let total = pieces.iter().fold(0, |total: u64, piece| total.saturating_add(piece.length));
        let prepared =
            self.job.hosts[self.state.host].prepared.clone().filter(|_| total <= MAX_PIECE);
        let prepared =
            prepared.ok_or_else(|| Failure::new("the runner asked for too much at once"))?;
        if let [Piece { digest, offset, length }] = pieces[..]
            && let Some(file) = prepared.contents.host_file(digest)
        {
            // The question to its host needs room in the budget too, so none is held meanwhile.
            let piece = file.piece(offset, length).await?;
            let reply = Ok(ControllerReply::Pieces(vec![piece.into()]));
            link.send_within_budget(ToRunner::Reply { id, reply }).await;
            return Ok(());
        }
        let (reservation, own_link) = (link.reserve(total as usize).await, Arc::clone(link));
        let read = self.job.fleet.workers.run(Lane::Disk, move || {
            let contents =
                pieces.iter().map(|piece| prepared.contents.read(*piece).map(Into::into));
            let reply = Ok(ControllerReply::Pieces(contents.collect::<Result<_, _>>()?));
            Ok::<_, Failure>((own_link.encode(&ToRunner::Reply { id, reply }), reservation))
        });
        let (frame, reservation) =
            read.await.map_err(|error| Failure::new(shortage::explain(&error)))??;
        link.send_frame(frame, reservation);
        Ok(())
    }

    async fn answer(self, request: ControllerCall) -> Result<ControllerReply, Failure> {
        let (job, state) = (Arc::clone(&self.job), self.state);
        let (prepared, _, work) = job.state(state).ok_or_else(no_such_step)?;
        // What was rendered for an earlier attempt is no longer needed.
        prepared.contents.release(state.step);
        match (request, &self.writer_of_source) {
            (ControllerCall::Attempt { react, timeout, .. }, _) => match work.placement {
                Placement::Follows(leader) => {
                    Ok(elsewhere::follow(&job.fleet.host(leader).id, self.permission.mode))
                }
                Placement::Delegate(delegate) if self.visit.is_none() => {
                    visit::attempt(self, delegate, react, timeout).await
                }
                _ => Ok(attempt(self, react, timeout).await),
            },
            (ControllerCall::Delegate { react, timeout, .. }, _) => {
                (work.placement == Placement::Own).then_some(()).ok_or_else(no_such_step)?;
                match attempt(self, react, timeout).await {
                    ControllerReply::Delegated { result, .. } => {
                        result.map(ControllerReply::Outcome)
                    }
                    other => Ok(other),
                }
            }
            (ControllerCall::Guard { place, .. }, _) => {
                guard_holds(&job, state, place).await.map(ControllerReply::Holds)
            }
            (_, Some(writer)) => Ok(ControllerReply::KnownAfter(writer.clone())),
            (_, None) => {
                let supplied = supply(&job, state, work.function, work.task.arguments.clone());
                Ok(ControllerReply::Supplied(supplied.await?.into()))
            }
        }
    }
}
