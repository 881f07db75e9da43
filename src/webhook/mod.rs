//! Webhooks: what an event says, how it is signed, where it may go, and one attempt to deliver it.

mod event;
mod guard;
mod keep_alive;
mod sender;
mod signature;

pub use event::Event;
pub use guard::{AllowList, MAX_URL};
pub use sender::Sender;
pub use signature::{new_secret, standard_headers};
