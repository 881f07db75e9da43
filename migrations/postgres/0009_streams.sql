-- How far each of the settings' streams has got, and which replica is sending it.
CREATE TABLE streams (
    name   TEXT PRIMARY KEY,
    record TEXT NOT NULL,
    seal   TEXT NOT NULL
);
