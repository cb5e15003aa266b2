//! A TCP connection that the host's runner makes for us, carried over its one stream.

use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::wire::{HostCall, HostReply};
use saltmarsh_model::{Failure, Value};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};

use crate::link::{Link, wrong_answer};

const BUFFER: usize = 256 * 1024;
const HANGUP_TIMEOUT: Duration = Duration::from_secs(5);

/// The connection ends when the stream is dropped, or after `lifetime` without traffic.
pub async fn dial(
    link: Arc<Link>,
    host: String,
    port: u16,
    lifetime: Duration,
) -> Result<DuplexStream, Failure> {
    let HostReply::Stream(stream) = link.ask(HostCall::Dial { host, port }, lifetime).await? else {
        return Err(wrong_answer());
    };
    let (ours, theirs) = tokio::io::duplex(BUFFER);
    tokio::spawn(async move {
        let (mut reader, mut writer) = tokio::io::split(ours);
        let receive = async {
            while let Ok(HostReply::Value(Value::Bytes(bytes))) =
                link.ask(HostCall::Receive { stream }, lifetime).await
                && !bytes.is_empty()
                && writer.write_all(&bytes).await.is_ok()
            {}
        };
        let send = async {
            let mut buffer = vec![0; BUFFER];
            while let Ok(count @ 1..) = reader.read(&mut buffer).await {
                let bytes = buffer[..count].to_vec().into();
                // The peer may have closed after a last word, which is still to be received.
                if link.ask(HostCall::Send { stream, bytes }, lifetime).await.is_err() {
                    std::future::pending::<()>().await;
                }
            }
        };
        tokio::select! {
            () = receive => {}
            () = send => {}
        }
        drop((reader, writer));
        link.ask(HostCall::Hangup { stream }, HANGUP_TIMEOUT).await
    });
    Ok(theirs)
}
