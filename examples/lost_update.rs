//! Two clerks add to one balance, which each reads and then writes in separate messages.
//!
//! First in, first out, the second clerk always starts late enough. Only `--shuffle` finds the bug:
//!
//! `cargo run --example lost_update -- hunt --shuffle`

use loopdbg::{Exception, Result, gather, sleep, spawn, task, wait_on};
use tokio::sync::{mpsc, oneshot};

enum Message {
    Read(oneshot::Sender<u32>),
    Write(u32),
}

type Bank = mpsc::UnboundedSender<Message>;

async fn bank(mut inbox: mpsc::UnboundedReceiver<Message>) {
    let mut balance = 0;
    while let Some(message) = wait_on("a message", inbox.recv()).await {
        match message {
            Message::Read(reply) => drop(reply.send(balance)),
            Message::Write(new) => balance = new,
        }
    }
}

async fn read(bank: &Bank) -> Result<u32> {
    let (reply, answer) = oneshot::channel();
    bank.send(Message::Read(reply))?;
    Ok(wait_on("the balance", answer).await?)
}

async fn clerk(bank: Bank, amount: u32, chores: u32) -> Result {
    for _ in 0..chores {
        sleep(0).await;
    }
    let balance = read(&bank).await?;
    println!("read {balance}, writing {}", balance + amount);
    Ok(bank.send(Message::Write(balance + amount))?)
}

async fn day() -> Result {
    let (sender, inbox) = mpsc::unbounded_channel();
    spawn(bank(inbox)).await;
    gather([
        task("early", clerk(sender.clone(), 10, 0)),
        task("late", clerk(sender.clone(), 5, 2)),
    ])
    .await?;
    match read(&sender).await? {
        15 => Ok(()),
        balance => Err(Exception::new("LostUpdate", format!("the balance is {balance}, not 15"))),
    }
}

fn main() {
    loopdbg::main(day)
}
