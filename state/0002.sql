-- Store format 2. It adds only indexes, so a driver that is running when a newer nightloop migrates its store goes on.

-- The tasks that may be on the board though no task file lists them.
CREATE INDEX unfinished_tasks ON tasks (id) WHERE done IS NULL;

-- `awaited`, `rejected` or null. A query uses this only if it has the very same expression.
CREATE INDEX tasks_by_review ON tasks (iif(json_valid(record), record ->> 'review', NULL), id);
