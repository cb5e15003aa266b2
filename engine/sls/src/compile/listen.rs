//! `listen`: a state's reaction runs as a state of its own, after all the others.

use saltmarsh_model::{Chunk, RequisiteKind};

pub fn add_listeners(chunks: &mut Vec<Chunk>) {
    let mut listeners = Vec::new();
    for chunk in chunks.iter_mut() {
        let heard = chunk.requisites.extract_if(.., |it| it.kind == RequisiteKind::Listen);
        let requisites: Vec<_> = heard.collect();
        if !requisites.is_empty() {
            listeners.push(Chunk {
                id: format!("listener_{}", chunk.id),
                listener: true,
                requisites,
                remote_requisites: Vec::new(),
                ..chunk.clone()
            });
        }
    }
    chunks.append(&mut listeners);
}
