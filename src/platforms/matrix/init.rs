//! Matrix's part of `signoff init`: the steps that give the relay an account and a room.

use anyhow::Result;

use super::INFO;
use crate::platforms::{Guide, Init, people_example};

const ACCOUNT: &str = "On your homeserver, register an ordinary account for the bot. With Synapse:

   register_new_matrix_user -c homeserver.yaml -u signoff --no-admin";

const LOG_IN: &str = r#"Log the bot in, and copy access_token from the answer:

   export MATRIX_URL=https://matrix.example.com
   curl "$MATRIX_URL/_matrix/client/v3/login" -H 'Content-Type: application/json' -d '{"type": "m.login.password",
     "identifier": {"type": "m.id.user", "user": "signoff"}, "password": "THE_PASSWORD"}'
   export MATRIX_ACCESS_TOKEN=..."#;

pub fn init(init: &Init<'_>) -> Result<Guide> {
    let mut guide = Guide {
        settings: people_example(&INFO, "@ana:example.com"),
        before: vec![ACCOUNT.to_owned(), LOG_IN.to_owned()],
        ..Guide::default()
    };
    match init.channel {
        Some(room) => guide.before.push(format!(
            "Create the room {room} with end-to-end encryption turned off, and invite the bot and the reviewers."
        )),
        None => guide.after.push("Each reviewer accepts the bot's invitation, which comes with their first card.".to_owned()),
    }
    guide.before.push(
        "Name each reviewer as matrix:@NAME:SERVER. To name them by address, list their accounts under [[people]]."
            .to_owned(),
    );
    Ok(guide)
}
