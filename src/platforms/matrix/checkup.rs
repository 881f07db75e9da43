//! What `signoff doctor` checks on Matrix. It accepts the invitations to the rules' rooms, and posts nothing.

use super::Matrix;
use super::messages::MESSAGE;
use super::rooms::state;
use crate::chat::{Finding, Health};
use crate::failure::Failure;

pub async fn check_up(matrix: &Matrix, rooms: &[&str]) -> Result<Vec<Finding>, Vec<Finding>> {
    const ACCOUNT: &str = "Matrix account";
    let own_id = matrix.api.own_id().await;
    let own_id = own_id.map_err(|error| vec![Finding::failed(ACCOUNT, error)])?;
    let mut findings = vec![Finding::new(Health::Good, ACCOUNT, format!("the token is that of {own_id}"))];
    for room in rooms {
        let checked = check_room(matrix, own_id, room).await;
        findings.push(Finding::of(format!("room matrix:{room}"), checked));
    }
    Ok(findings)
}

async fn check_room(matrix: &Matrix, own_id: &str, name: &str) -> Result<(Health, String), Failure> {
    let room = matrix.rooms.for_cards(name).await?;
    let read = async |kind| state(&matrix.api, &room, kind, "").await.map(Option::unwrap_or_default);
    let levels = read("m.room.power_levels").await?;
    let own_level = levels["users"][own_id].as_i64().or(levels["users_default"].as_i64()).unwrap_or(0);
    let needed = levels["events"][MESSAGE].as_i64().or(levels["events_default"].as_i64()).unwrap_or(0);
    let is_open = read("m.room.join_rules").await?["join_rule"] == "public"
        || read("m.room.history_visibility").await?["history_visibility"] == "world_readable";
    Ok(if own_level < needed {
        (
            Health::Fault,
            format!("posting there takes power level {needed}, and the bot has {own_level}: raise it"),
        )
    } else if is_open {
        (
            Health::Warning,
            "anyone can read the requests that are posted there: make the room private".to_owned(),
        )
    } else {
        (Health::Good, "the bot is in it, and it is not encrypted".to_owned())
    })
}
