-- Finds each agent's first timers, so that agents take turns when many are due at once.
CREATE INDEX approvals_by_agent_timer ON approvals (agent_id, timer_at) WHERE timer_at IS NOT NULL;
