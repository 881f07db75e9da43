-- Which replica reads a platform's stream of updates, and how far the stream has been read. It decides nothing, and
-- so is not sealed.
CREATE TABLE listeners (
    platform   TEXT PRIMARY KEY,
    holder     TEXT NOT NULL,
    held_until BIGINT NOT NULL,
    read_up_to TEXT
);

-- The updates that have been dealt with, so that a repeat is dropped. `approval_number` is the request on which the
-- update counted as a review, if it did.
CREATE TABLE handled_updates (
    id              TEXT PRIMARY KEY,
    handled_at      BIGINT NOT NULL,
    approval_number BIGINT
);
CREATE INDEX handled_updates_by_time ON handled_updates (handled_at);

-- Finds the request that a message is the card of.
CREATE INDEX outbox_by_reference ON outbox (reference) WHERE kind = 'card' AND reference IS NOT NULL;
