-- What the console counts. A row has a line of text for each thing that happened to one of 128 consecutive requests,
-- and none for a request that a rule approves at once. It decides nothing, so it is not sealed: `verify` recounts it.
CREATE TABLE tallies (
    block INTEGER PRIMARY KEY,
    marks TEXT NOT NULL
);

-- This row has the relay count the requests that are already stored, in the same transaction.
INSERT INTO tallies (block, marks) SELECT -1, 'uncounted' FROM head;

CREATE INDEX events_of_restores ON events (seq) WHERE kind = 'database.restored';
