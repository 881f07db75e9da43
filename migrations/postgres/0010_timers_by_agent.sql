-- Finds each agent's first timers, so that agents take turns when many are due at once.
CREATE INDEX approvals_by_agent_timer ON approvals (agent_id, timer_at) WHERE timer_at IS NOT NULL;

-- An ordinary record is about as large as the default target, and compressing it would cost more than all else in its row.
ALTER TABLE approvals SET (toast_tuple_target = 8160);
