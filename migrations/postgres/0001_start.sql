-- A `record` is JSON and is the truth; its `seal` is a MAC under the secret key. The columns beside a
-- record repeat parts of it, only so that it can be found. Times are milliseconds since the Unix epoch.

-- The newest point of the history. Every write locks this one row.
CREATE TABLE head (
    id     BIGINT PRIMARY KEY CHECK (id = 1),
    record TEXT NOT NULL,
    seal   TEXT NOT NULL
);

CREATE TABLE events (
    seq             BIGINT PRIMARY KEY,
    kind            TEXT NOT NULL,
    approval_number BIGINT,
    body            TEXT NOT NULL,
    seal            TEXT NOT NULL
);
CREATE INDEX events_by_approval ON events (approval_number, seq);
-- Each reviewer's record, in the console. Creating a request adds nothing to it.
CREATE INDEX events_by_person
    ON events ((substring(body FROM '"id":"([^"]*)"')), seq)
    WHERE kind IN ('review.recorded', 'review.refused');

CREATE TABLE approvals (
    number     BIGINT PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    agent_id   TEXT COLLATE "C" NOT NULL,
    status     TEXT NOT NULL,
    task_id    TEXT,
    created_at BIGINT NOT NULL,
    timer_at   BIGINT,
    unclaimed  BIGINT NOT NULL,
    seal       TEXT NOT NULL,
    record     TEXT NOT NULL
);
CREATE INDEX approvals_by_agent ON approvals (agent_id, number);
CREATE INDEX approvals_by_agent_status ON approvals (agent_id, status, number);
CREATE INDEX approvals_by_status ON approvals (status, number);
CREATE INDEX approvals_by_time ON approvals (created_at);
CREATE INDEX approvals_by_task ON approvals (task_id, number) WHERE task_id IS NOT NULL;
CREATE INDEX approvals_by_timer ON approvals (timer_at) WHERE timer_at IS NOT NULL;
CREATE INDEX approvals_unclaimed ON approvals (agent_id, number) WHERE unclaimed = 1;

-- Finds a request by its idempotency key, and the latest use or rejection of a tool call.
CREATE TABLE lookups (
    digest          TEXT COLLATE "C" PRIMARY KEY,
    approval_number BIGINT NOT NULL
);

CREATE TABLE principals (
    id      TEXT PRIMARY KEY,
    name    TEXT COLLATE "C" NOT NULL UNIQUE,
    pending BIGINT NOT NULL DEFAULT 0,
    record  TEXT NOT NULL,
    seal    TEXT NOT NULL
);

CREATE TABLE credentials (
    digest       TEXT COLLATE "C" PRIMARY KEY,
    principal_id TEXT NOT NULL
);

-- Cards, thread replies and webhooks. A row holds no content: that is rendered from the record when it is sent.
-- It is `ready`, or waits until `due_at` (a retry, or the end of a lease), or has neither and rests.
-- `seal` covers a card's `reference`, so that the relay edits no message but that request's card.
CREATE TABLE outbox (
    approval_number BIGINT NOT NULL,
    kind            TEXT NOT NULL,
    place           TEXT NOT NULL,
    copy            TEXT NOT NULL DEFAULT '',
    lane            TEXT COLLATE "C" NOT NULL,
    rank            BIGINT NOT NULL,
    agent_id        TEXT COLLATE "C" NOT NULL,
    queued_at       BIGINT NOT NULL,
    ready           BIGINT NOT NULL DEFAULT 1,
    due_at          BIGINT,
    lease           TEXT,
    wanted          BIGINT NOT NULL DEFAULT 0,
    attempts        BIGINT NOT NULL DEFAULT 0,
    error           TEXT,
    reference       TEXT,
    seal            TEXT,
    url             TEXT,
    PRIMARY KEY (approval_number, kind, place, copy)
);
CREATE INDEX outbox_ready ON outbox (lane, rank, agent_id, approval_number) WHERE ready = 1;
CREATE INDEX outbox_due ON outbox (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX outbox_failing ON outbox (kind, approval_number) WHERE error IS NOT NULL;

-- The pace of each chat channel, shared by all replicas. `booked_until` is in microseconds.
CREATE TABLE lanes (
    lane         TEXT COLLATE "C" PRIMARY KEY,
    booked_until BIGINT NOT NULL,
    paused_until BIGINT,
    last_agent   TEXT NOT NULL
);
