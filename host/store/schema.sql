-- Rows are only ever added, apart from the manifest, checkpoints, replies and the ledger. A later attempt with the same
-- series, number and budget supersedes an earlier one, which is kept.

CREATE TABLE manifest (id INTEGER PRIMARY KEY CHECK (id = 1), body TEXT NOT NULL);

CREATE TABLE pools (fingerprint TEXT PRIMARY KEY, body TEXT NOT NULL);

-- Transcripts form a tree. `chain` digests a message with all before it, so a shared prefix is stored once.
CREATE TABLE messages (
    id INTEGER PRIMARY KEY,
    chain BLOB NOT NULL UNIQUE,
    parent INTEGER REFERENCES messages,
    body TEXT NOT NULL
);

CREATE TABLE attempts (
    id INTEGER PRIMARY KEY,
    series TEXT NOT NULL,
    number INTEGER NOT NULL,
    budget INTEGER NOT NULL,  -- 0 outside a sweep
    last_message INTEGER REFERENCES messages,
    body TEXT NOT NULL
);
CREATE INDEX attempts_by_key ON attempts (series, budget, number);

-- An attempt's last milestone, until the attempt is finished.
CREATE TABLE checkpoints (
    series TEXT NOT NULL,
    number INTEGER NOT NULL,
    last_message INTEGER REFERENCES messages,
    body TEXT NOT NULL,
    PRIMARY KEY (series, number)
);

CREATE TABLE selections (id INTEGER PRIMARY KEY, series TEXT NOT NULL, selector TEXT NOT NULL, body TEXT NOT NULL);
CREATE INDEX selections_by_key ON selections (series, selector);

CREATE TABLE labels (id INTEGER PRIMARY KEY, body TEXT NOT NULL);

CREATE TABLE verdicts (question TEXT PRIMARY KEY, body TEXT NOT NULL);

-- All that each model has used, in attempts that were cut off or superseded too. `model` is its title, a line break and
-- the name of the sitting, by which a merge knows what two folders have from one run. Format 1 has the title alone.
CREATE TABLE ledger (model TEXT PRIMARY KEY, body TEXT NOT NULL);

-- Each task's gold answer and further columns, named by their content.
CREATE TABLE tasks (name TEXT PRIMARY KEY, body TEXT NOT NULL);

-- The series of each set of causes that a plan has had. A later row is a later plan's.
CREATE TABLE series (causes TEXT PRIMARY KEY, body TEXT NOT NULL);

-- The replies of attempts that are under way. There are few, so they need no index.
CREATE TABLE replies (id INTEGER PRIMARY KEY, series TEXT NOT NULL, number INTEGER NOT NULL, body TEXT NOT NULL);
