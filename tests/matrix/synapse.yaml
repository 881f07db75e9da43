# Laid over a generated configuration. This Synapse talks to no other server, and limits nothing that the tests do.
federation_domain_whitelist: []
trusted_key_servers: []
report_stats: false
presence: { enabled: false }
enable_media_repo: false

enable_registration: true
enable_registration_without_verification: true
bcrypt_rounds: 4

rc_message: &unlimited { per_second: 1000, burst_count: 1000 }
rc_registration: *unlimited
rc_room_creation: *unlimited
rc_login: { address: *unlimited, account: *unlimited }
rc_joins: { local: *unlimited }
rc_joins_per_room: *unlimited
rc_invites: { per_room: *unlimited, per_user: *unlimited, per_issuer: *unlimited }
